"""Change sets as they are stored, and the bound on what they keep."""

import contextlib
import os
import time
from collections.abc import Sequence
from typing import Literal

import msgspec
from msgspec import Struct

from atomic_agent.core.errors import UsageError
from atomic_agent.store.files import publish
from atomic_agent.store.versioned import read_versioned
from atomic_agent.workspace.entries import Blobs, Change

VERSION = 1
DAMAGED = "Move it away to go on."
TURNS = 100
BYTES = 512 << 20
STRAY_SECONDS = 7 * 86400  # content that no set names may belong to work that is under way

# kept: finished work that could not be applied. failed: work that did not pass, for `resume`.
State = Literal["applied", "undone", "kept", "failed"]


class ChangeSet(Struct, frozen=True):
    id: str
    state: State
    title: str
    turn: str  # `undo` takes back all the sets of one turn together
    changes: list[Change]
    time: float  # of its latest change of state
    size: int = 0  # of the content on both sides
    version: int = VERSION

    @property
    def files(self) -> list[str]:
        """A folder of installed packages counts as one."""
        return sorted({it.package or it.path for it in self.changes if it.is_file})


def change_set(changes: Sequence[Change], title: str, turn: str, state: State) -> ChangeSet:
    return ChangeSet(os.urandom(4).hex(), state, title, turn, list(changes), time.time())


class Records:
    def __init__(self, folder: str, blobs: Blobs) -> None:
        self.folder = folder
        self.blobs = blobs

    def path(self, name: str) -> str:
        return os.path.join(self.folder, f"{os.path.basename(name)}.json")

    def all(self) -> list[ChangeSet]:
        """Oldest first."""
        files = os.listdir(self.folder) if os.path.isdir(self.folder) else []
        records = (self.find(it.removesuffix(".json")) for it in files if it.endswith(".json"))
        return sorted(filter(None, records), key=lambda record: record.time)

    def find(self, name: str) -> ChangeSet | None:
        return read_versioned(self.path(name), ChangeSet, VERSION, DAMAGED)

    def get(self, name: str) -> ChangeSet:
        if record := self.find(name):
            return record
        raise UsageError(f"This folder has no change set {name}. See `atomic-agent changes list`.")

    def save(self, record: ChangeSet, ending: str = "") -> None:
        sides = {side for change in record.changes for side in (change.old, change.new)}
        sized = msgspec.structs.replace(record, size=sum(map(self.blobs.size, sides)))
        self.blobs.flush()
        publish(self.path(record.id) + ending, msgspec.json.encode(sized))

    def prune(self) -> None:
        """Forget the oldest turns. The latest stays, and so does work that waits to be applied."""
        turns, size, dropped = set(), 0, list[ChangeSet]()
        records = self.all()
        for record in reversed([it for it in records if it.state != "kept"]):
            turns.add(record.turn)
            size += record.size
            if dropped or len(turns) > TURNS or (size > BYTES and len(turns) > 1):
                dropped.append(record)
        # A turn is undone whole, so it is forgotten whole.
        ended = {record.turn for record in dropped}
        names = [it.id for it in records if it.turn in ended and it.state != "kept"]
        swept = os.path.join(self.folder, "swept")
        if names or not os.path.exists(swept) or os.path.getmtime(swept) < time.time() - 86400:
            self.drop(names)
            with open(swept, "wb"):
                pass

    def drop(self, names: Sequence[str]) -> None:
        records = [self.get(name) for name in names]
        for record in records:
            os.unlink(self.path(record.id))
        needed = _contents(self.all())
        freed, latest = _contents(records), max((it.time for it in records), default=0)
        folder = self.blobs.folder
        for name in set(os.listdir(folder) if os.path.isdir(folder) else ()) - needed:
            with contextlib.suppress(FileNotFoundError):
                used = os.path.getmtime(path := os.path.join(folder, name))
                if used <= (latest if name in freed else time.time() - STRAY_SECONDS):
                    os.unlink(path)


def _contents(records: Sequence[ChangeSet]) -> set[str]:
    changes = (change for record in records for change in record.changes)
    return {side.content for change in changes for side in (change.old, change.new) if side}
