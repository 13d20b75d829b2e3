"""A session as plain JSON data. It holds no prompt, tool or credential: those are the host's."""

import msgspec
from msgspec import Struct

from atomic_agent.core.errors import UsageError
from atomic_agent.core.events import Event
from atomic_agent.core.messages import Json

VERSION = 1


class Snapshot(Struct):
    version: int
    id: str
    events: list[Event]
    suspended: bool = False
    output_schema: Json | None = None  # of a turn that has not ended

    def dump(self) -> Json:
        return msgspec.json.decode(msgspec.json.encode(self), type=Json)

    @classmethod
    def load(cls, data: object) -> "Snapshot":
        version = data.get("version") if isinstance(data, dict) else None
        if isinstance(version, int) and version > VERSION:
            raise UsageError(
                f"This snapshot has format {version}, and this release reads up to {VERSION}. "
                "Upgrade atomic-agent."
            )
        try:
            return msgspec.convert(data, cls)
        except msgspec.ValidationError as error:
            raise UsageError(f"resume takes what Session.snapshot() returned: {error}.") from None
