"""The seam between the loop and whatever produces replies."""

from collections.abc import AsyncGenerator, Sequence
from typing import Literal, Protocol

from msgspec import Struct

from atomic_agent.core.messages import Assistant, Message, Usage
from atomic_agent.core.tool import ToolSpec

Stop = Literal["end", "length", "cut"]


class Price(Struct, frozen=True):
    """US dollars per million tokens."""

    input: float
    cached: float
    output: float
    cache_write: float

    def of(self, usage: Usage) -> float:
        fresh = usage.input - usage.cached - usage.cache_write
        return (
            fresh * self.input
            + usage.cached * self.cached
            + usage.cache_write * self.cache_write
            + usage.output * self.output
        ) / 1e6


FREE = Price(0, 0, 0, 0)


class ModelInfo(Struct, frozen=True):
    ref: str  # provider/model
    local: bool = False
    price: Price | None = None  # None: unknown
    context: int | None = None
    style: Literal["tools", "direct"] = "tools"
    slots: int = 4  # requests that it serves at once


class Request(Struct, frozen=True):
    """One request. The fields after `tools` never change the prompt; adapters may ignore them."""

    system: str
    messages: Sequence[Message]
    tools: Sequence[ToolSpec] = ()
    allowed: Sequence[ToolSpec] | None = None  # constrain calls to these schemas
    must_call: bool = False
    grammar: str | None = None  # GBNF for a reply without tools
    max_output: int | None = None
    temperature: float | None = None
    effort: Literal["low", "medium", "high"] | None = None


class TextChunk(Struct, frozen=True):
    text: str
    reasoning: bool = False


class CallChunk(Struct, frozen=True):
    """More of a call's arguments. The first chunk of a call comes as soon as its name is known."""

    id: str
    name: str
    arguments: str


class Reply(Struct, frozen=True):
    """The last item of a stream that finished."""

    message: Assistant
    usage: Usage | None = None  # None: the provider gave none
    stop: Stop = "end"


Chunk = TextChunk | CallChunk | Reply


class Model(Protocol):
    info: ModelInfo

    async def ready(self) -> None:
        """Start or inspect the server, if that is still to do, and complete `info`."""

    def stream(self, request: Request) -> AsyncGenerator[Chunk]:
        """Yield chunks, then a `Reply`, or raise `ModelError`. Closing it stops the model."""

    async def close(self) -> None: ...
