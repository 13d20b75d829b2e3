"""What a tool is: a schema, a declaration of what a call would do, and the doing."""

from abc import ABC, abstractmethod
from binascii import crc32
from collections.abc import MutableMapping
from functools import lru_cache
from typing import Any, ClassVar, Generic, Literal, TypeVar

import msgspec
from msgspec import Struct

from atomic_agent.core.errors import ToolError
from atomic_agent.core.messages import Image, Json
from atomic_agent.core.workspace import Handle, Workspace

Effect = Literal[
    "read",  # reads its paths, if it has any, and changes nothing
    "write",  # changes its paths
    "command",  # runs its command
    "delegate",  # hands changes to workers; the gate judges their change set later
    "remember",  # changes memory, which never asks
    "change",  # anything else
]
Reach = Literal["network", "host"]
Outcome = Literal["ok", "error", "refused", "denied"]


class ToolSpec(Struct, frozen=True):
    name: str
    description: str
    parameters: Json

    @property
    def wire_name(self) -> str:
        return wire_name(self.name)


@lru_cache(1024)
def wire_name(name: str) -> str:
    """The name as every provider takes it: at most 64 letters, digits, dashes and underscores."""
    plain = name.replace(".", "_")
    fit = fitted(plain)
    if fit == plain and len(fit) <= 64 and name.count(".") <= 2:
        return fit
    return f"{fit[:55]}_{crc32(name.encode(errors='replace')):08x}"


def fitted(name: str) -> str:
    return "".join(it if it.isascii() and (it.isalnum() or it == "-") else "_" for it in name)


def schema(required: Json, optional: Json | None = None) -> Json:
    """An object's JSON Schema. A plain string stands for a property of that type."""
    fields = required | (optional or {})
    properties = {key: {"type": it} if isinstance(it, str) else it for key, it in fields.items()}
    return {"type": "object", "properties": properties} | (
        {"required": list(required)} if required else {}
    )


class Intent(Struct, frozen=True, omit_defaults=True):
    """What one call would do. The default, which declares nothing, is a change."""

    effect: Effect = "change"
    summary: str = ""
    paths: tuple[str, ...] = ()  # absolute and resolved
    command: str | None = None
    reach: Reach | None = None
    category: str | None = None  # its approval category, where the effect does not imply one


class Output(Struct, frozen=True):
    text: str
    outcome: Outcome = "ok"
    images: tuple[Image, ...] = ()
    final: str | None = None  # ends the turn with this text, with no further request


class Context(Struct, frozen=True):
    """What a running call is given."""

    call: str
    workspace: Handle
    seen: MutableMapping[str, str]  # digests of files as the model last saw them; add to it


A = TypeVar("A")


class Tool(ABC, Generic[A]):
    spec: ToolSpec
    effect: Effect = "change"  # of its calls in general, which is all that its name tells
    arguments: ClassVar[Any] = dict  # the type that `parse` converts to

    async def ready(self) -> None:
        """Complete `spec`, if that takes I/O. It is awaited before a model is shown the spec."""

    def parse(self, arguments: Json) -> A:
        try:
            parsed: A = msgspec.convert(arguments, self.arguments, strict=False)
        except msgspec.ValidationError as error:
            raise ToolError(f"Bad arguments for {self.spec.wire_name}: {error}") from None
        return parsed

    def intent(self, arguments: A, workspace: Workspace) -> Intent:
        return Intent(self.effect)

    async def preview(self, arguments: A, context: Context) -> str:
        """What an approval card shows. The context can only read."""
        return msgspec.json.format(msgspec.json.encode(arguments)).decode()

    @abstractmethod
    async def run(self, arguments: A, context: Context) -> Output: ...
