"""The seam between the loop and whatever produces replies."""

from collections.abc import AsyncGenerator, Sequence
from typing import Any, Literal, Protocol

from msgspec import Struct

from atomic_agent.core.errors import ModelError
from atomic_agent.core.messages import Assistant, Message, Usage
from atomic_agent.core.tool import ToolSpec

Stop = Literal["end", "length", "cut"]
Effort = Literal["low", "medium", "high"]


class Price(Struct, frozen=True):
    """US dollars per million tokens."""

    input: float
    cached: float
    output: float
    cache_write: float
    tiers: tuple[tuple[int, "Price"], ...] = ()  # for requests of more input tokens, ascending

    def at(self, tokens: int) -> "Price":
        return next((price for start, price in reversed(self.tiers) if tokens > start), self)

    def of(self, usage: Usage) -> float:
        """The cost of one request."""
        rates = self.at(usage.input)
        return (
            max(usage.input - usage.cached - usage.cache_write, 0) * rates.input
            + usage.cached * rates.cached
            + usage.cache_write * rates.cache_write
            + usage.output * rates.output
        ) / 1e6


FREE = Price(0, 0, 0, 0)


class ModelInfo(Struct, frozen=True):
    ref: str  # provider/model
    local: bool = False
    price: Price | None = None  # None: unknown
    context: int | None = None
    style: Literal["tools", "direct"] = "tools"
    slots: int = 4  # requests that it serves at once
    max_output: int | None = None


class Rival(Struct, frozen=True):
    """A token that the model might have written in the place of another."""

    at: int  # characters into the reply
    chosen: str
    token: str
    log_odds: float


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
    effort: Effort | None = None
    memo: dict[Any, Any] | None = None  # the adapter's, kept from one step to the next
    opening: str = ""  # of the reply, written for the model, which goes on from there
    rivals: list[Rival] | None = None  # filled as the reply streams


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
    cost: float | None = None  # what the provider says that it charged


Chunk = TextChunk | CallChunk | Usage | Reply  # Usage: the counts so far, in case it is cut


class Unreachable(ModelError):
    """The connection failed."""


class Resend(ModelError):
    """The cause is put right, so sending again is no retry. Any message is for the user."""


class Model(Protocol):
    info: ModelInfo

    async def ready(self) -> None:
        """Start or inspect the server, if that is still to do, and complete `info`."""

    def stream(self, request: Request) -> AsyncGenerator[Chunk]:
        """Yield chunks, then a `Reply`, or raise `ModelError`. Closing it stops the model."""

    async def close(self) -> None: ...


class Inspectable:
    """A model that can add to its `info`, at a cost that is paid only when the fact is needed."""

    async def find_price(self) -> None:
        raise NotImplementedError

    async def find_window(self) -> None:
        raise NotImplementedError


async def price_of(model: Model) -> Price | None:
    if isinstance(model, Inspectable):
        await model.find_price()
    return model.info.price


async def window_of(model: Model) -> int | None:
    if isinstance(model, Inspectable):
        await model.find_window()
    return model.info.context
