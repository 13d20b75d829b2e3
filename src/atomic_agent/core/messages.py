"""What is said to and by a model, in no provider's format."""

import os
from typing import Any, Self

import msgspec
from msgspec import Struct

Json = dict[str, Any]


class Image(Struct, frozen=True):
    media_type: str
    data: bytes


class ToolCall(Struct, frozen=True, omit_defaults=True):
    id: str
    name: str  # as on the wire
    arguments: str  # the model's own JSON text, so that replay is byte for byte
    cut: bool = False  # the arguments never finished: the call is answered but not run


def new_call_id() -> str:
    return f"call_{os.urandom(8).hex()}"


def finished_call(key: str, name: str, arguments: str, short: bool = False) -> ToolCall:
    """The call at the end of a reply. Arguments that are no whole object are never repaired."""
    # Half a character, which JSON written as text can spell, could never be stored.
    arguments = arguments.encode(errors="backslashreplace").decode() or "{}"
    try:
        whole = isinstance(msgspec.json.decode(arguments), dict)
    except (ValueError, RecursionError):
        whole = False
    return ToolCall(key, name, arguments, short or not whole)


class ReasoningState(Struct, frozen=True):
    """A provider's opaque items, replayed untouched and only to the model that made them."""

    model: str
    items: list[Json]


class User(Struct, frozen=True, omit_defaults=True, tag="user", tag_field="role"):
    text: str
    images: tuple[Image, ...] = ()


class Assistant(Struct, frozen=True, omit_defaults=True, tag="assistant", tag_field="role"):
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    reasoning: str = ""
    state: ReasoningState | None = None


class ToolResult(Struct, frozen=True, omit_defaults=True, tag="tool", tag_field="role"):
    call: ToolCall
    text: str
    error: bool = False
    images: tuple[Image, ...] = ()


Message = User | Assistant | ToolResult


class Usage(Struct, frozen=True):
    """Token counts. `input` includes `cached` and `cache_write`; `output` includes reasoning."""

    requests: int = 0
    input: int = 0
    cached: int = 0
    output: int = 0
    cache_write: int = 0
    estimated: bool = False

    def __add__(self, other: Self) -> "Usage":
        return Usage(
            self.requests + other.requests,
            self.input + other.input,
            self.cached + other.cached,
            self.output + other.output,
            self.cache_write + other.cache_write,
            self.estimated or other.estimated,
        )
