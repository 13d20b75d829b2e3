"""Reading a JSON file of our own: never a newer one, and never part of a damaged one."""

from typing import TypeVar

import msgspec

from atomic_agent.core.errors import UsageError
from atomic_agent.store.text import read_text

SIZE_LIMIT = 256 << 20

T = TypeVar("T")


class _Head(msgspec.Struct):
    version: int = 1


def newer(what: str) -> UsageError:
    return UsageError(f"{what} was made by a newer atomic-agent. Upgrade to open it.")


def read_versioned(path: str, kind: type[T], newest: int, cure: str) -> T | None:
    """None if there is no such file. `cure` tells the user what to do with a damaged one."""
    if (text := read_text(path, SIZE_LIMIT)) is None:
        return None
    try:
        if msgspec.json.decode(text, type=_Head).version > newest:
            raise newer(path)
        return msgspec.json.decode(text, type=kind)
    except (msgspec.MsgspecError, RecursionError) as error:
        raise UsageError(f"{path} is damaged ({error}). {cure}") from None
