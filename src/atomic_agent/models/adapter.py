"""What the adapters have in common. Each adds how to write a request and how to read a reply."""

import asyncio
import binascii
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Iterable, Iterator, Sequence
from contextlib import aclosing, contextmanager
from itertools import groupby
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, TypeVar

import msgspec
from msgspec.structs import replace

from atomic_agent.core.errors import AgentError, ModelError
from atomic_agent.core.messages import (
    Assistant,
    Image,
    Json,
    Message,
    ToolResult,
    Usage,
    User,
)
from atomic_agent.core.model import (
    CallChunk,
    Chunk,
    Inspectable,
    ModelInfo,
    Reply,
    Request,
    Resend,
    TextChunk,
    Unreachable,
)
from atomic_agent.loop import sizes
from atomic_agent.models import replay
from atomic_agent.models.http import Server
from atomic_agent.models.presets import vendor, without_login

if TYPE_CHECKING:
    from atomic_agent.models.prices import Listing

PROBE_SECONDS = 5
REPLY_LIMIT = 2_000_000  # characters, beyond any model's longest reply
HEARTBEATS = 6  # a server that only shows that it is alive gets so many times its timeout
DETAIL = "high"  # left to choose, GPT reads every pixel of a photograph, at five times the price
WRONG_SHAPE = (AttributeError, TypeError, LookupError, ValueError, ArithmeticError, RecursionError)

T = TypeVar("T")
Said = User | ToolResult


class Reader(Protocol):
    def take(self, event: Json) -> Iterator[Chunk]: ...

    def reply(self) -> Reply | None:
        """None if the stream never reached its end."""


class Adapter(Inspectable, ABC):
    """It holds nothing of any one conversation, so many can share it."""

    path: str
    usual_limit: int | None = None  # on a reply's tokens, where the protocol needs one
    # Features that not every model has, and the words by which a server's refusal names each.
    # Asking the server spares us a table of models, which would be stale within a month.
    optional: ClassVar[dict[str, tuple[str, ...]]] = {}

    def __init__(self, name: str, info: ModelInfo, server: Server) -> None:
        self.name = name
        self.info = info
        self.server = server
        self.vendor = vendor(info.ref.partition("/")[0], server.base_url)
        self.price_cache: str | None = None  # a file
        self.refused: frozenset[str] = frozenset()
        self._priced_until = 0.0 if info.price is None else float("inf")
        self._measured = self._replied = False
        self._inspecting = asyncio.Lock()

    @abstractmethod
    def body(self, request: Request) -> Json: ...

    @abstractmethod
    def reader(self) -> Reader: ...

    @abstractmethod
    def assistant(self, message: Assistant) -> Iterable[Json]:
        """The items that replay one reply."""

    @abstractmethod
    def said(self, messages: Sequence[Said]) -> Iterable[Json]:
        """The items for all that was said between two replies. Tool results come first."""

    @abstractmethod
    async def listed(self) -> list[str]:
        """The names of the provider's models."""

    def replays_cut_calls(self) -> bool:
        return False

    async def loaded_window(self) -> int | None:
        """What the server says of this model's window."""
        return None

    async def ready(self) -> None:
        return None

    async def close(self) -> None:
        await self.server.close()

    async def find_price(self) -> None:
        if time.time() < self._priced_until:
            return
        async with self._inspecting:
            if time.time() >= self._priced_until:
                found = await self._listing()
                self.info, self._priced_until = replace(self.info, price=found.price), found.until

    async def find_window(self) -> None:
        if self._measured or self.info.context:
            return
        async with self._inspecting:
            if self._measured:
                return
            window = await self.loaded_window()
            if not window and not self.info.local:
                window = (await self._listing()).context
            self.info = replace(self.info, context=window)
            # A local server may load its model, and so fix the window, only at the first request.
            self._measured = self._replied or not self.info.local

    async def probe(self, path: str, *keys: str | int, body: object = None) -> Any:
        """One part of a document that the server may well not have."""
        try:
            async with asyncio.timeout(PROBE_SECONDS):
                found = await self.server.json(path, body)
            for key in keys:
                found = found[key]
        except (AgentError, TimeoutError, *WRONG_SHAPE):
            return None
        return found

    def events(self, request: Request) -> AsyncGenerator[Any]:
        return self.server.events(self.path, self.body(request))

    async def stream(self, request: Request) -> AsyncGenerator[Chunk]:
        reader, refused = self.reader(), self.refused
        size, latest, begun = 0, time.monotonic(), False
        try:
            async with aclosing(self.events(request)) as events:
                async for event in events:
                    with self._shaped():
                        if event and (event.get("error") or event.get("type") == "error"):
                            raise self.server.failure(None, as_text(event))
                        chunks = list(reader.take(event)) if event else []
                        grown = sum(map(_size, chunks))
                    begun = True
                    size, latest = size + grown, time.monotonic() if grown else latest
                    self._require_progress(size, latest)
                    for chunk in chunks:
                        yield chunk
        except ModelError as error:
            if isinstance(error, Unreachable) and begun:
                yield Usage(1)  # it had begun, so it is billed, though it may have shown nothing
            # Some servers hang up rudely once the reply is whole. It is paid for, so it is kept.
            if not (isinstance(error, Unreachable) and self._reply(reader)):
                raise self._learn(error, request, refused) from None
        if reply := self._reply(reader):
            self._replied = True
            yield reply

    def history(self, request: Request) -> list[msgspec.Raw]:
        """The messages as JSON. Those that the last request held are not encoded again."""
        memo = {} if request.memo is None else request.memo
        messages, owner = tuple(request.messages), (self, self.refused)
        items: list[msgspec.Raw]
        last_owner, done, items, ids = memo.pop("history", None) or (None, (), [], replay.Ids())
        fresh = messages[len(done) :]
        stale = last_owner != owner or messages[: len(done)] != done
        # What follows must start a new item, as it would if all were encoded at once.
        if stale or (fresh and not self._starts_item(fresh[0])):
            fresh, items, ids = messages, [], replay.Ids()
        items = items + [msgspec.Raw(msgspec.json.encode(it)) for it in self._items(fresh, ids)]
        memo["history"] = (owner, messages, items, ids)
        return items

    def own_state(self, message: Assistant) -> list[Json] | None:
        """Its calls are as the model made them: give them the ids and names of the message's."""
        state = None if "state" in self.refused else message.state
        return state.items if state and state.model == self.info.ref else None

    def limit(self, request: Request) -> int | None:
        credit: int | None = (request.memo or {}).get("affordable")
        limits = [request.max_output, self.info.max_output, credit]
        most = min(filter(None, limits), default=self.usual_limit)
        if most and "overhang" in self.refused and (window := self.info.context):
            return min(most, max(window - 2 * sizes.of_request(request), window // 8))
        return most

    def unless(self, feature: str, value: Any) -> Any:
        return None if feature in self.refused else value

    @contextmanager
    def _shaped(self) -> Iterator[None]:
        try:
            yield
        except WRONG_SHAPE:
            message = f"{self.info.ref} sent an event of the wrong shape."
            raise ModelError(message, retry=True) from None

    def _reply(self, reader: Reader) -> Reply | None:
        """Only one that will open again, once it is stored."""
        with self._shaped():
            reply = reader.reply()
            return reply and _checked(reply)

    def _require_progress(self, size: int, latest: float) -> None:
        if size > REPLY_LIMIT:
            raise ModelError(
                f"{self.info.ref} did not stop after {REPLY_LIMIT:,} characters. "
                "Ask again, or use another model."
            )
        if (waited := time.monotonic() - latest) > HEARTBEATS * self.server.silence:
            raise ModelError(
                f"{self.info.ref} sent only signs of life for {waited:.0f} s. "
                "If it is just slow, raise its provider's timeout."
            )

    async def _listing(self) -> "Listing":
        from atomic_agent.models.prices import look_up

        url = without_login(self.server.base_url)
        return await asyncio.to_thread(look_up, self.vendor, self.name, url, self.price_cache)

    def _starts_item(self, message: Message) -> bool:
        return isinstance(message, Assistant) and self._sendable(message) is not None

    def _items(self, messages: Sequence[Message], ids: replay.Ids) -> Iterator[Json]:
        sendable = (replay.distinct(it, ids) for it in map(self._sendable, messages) if it)
        for _, group in groupby(sendable, lambda it: isinstance(it, Assistant)):
            said: list[Said] = []
            for message in group:
                if isinstance(message, Assistant):
                    yield from self.assistant(message)
                else:
                    said.append(message)
            if said:
                yield from self.said(sorted(said, key=lambda it: isinstance(it, User)))

    def _sendable(self, message: Message) -> Message | None:
        return replay.sendable(message, self.replays_cut_calls(), self.refused)

    def _learn(self, error: ModelError, request: Request, refused: frozenset[str]) -> ModelError:
        from atomic_agent.models.failures import Overflow, Rejected

        if isinstance(error, Overflow) and error.window:
            asked, self.info = self.limit(request), replace(self.info, context=error.window)
            # Some servers want room in the window for the longest reply that is allowed.
            if asked and str(asked) in str(error):
                self.refused |= {"overhang"}
                if "overhang" not in refused or self.limit(request) != asked:
                    return Resend("")
        if not isinstance(error, Rejected):
            return error
        if "images" not in refused and replay.has_images(request) and _blind(error.words):
            return self.go_blind()
        if (most := error.longest_reply()) and most < (self.info.max_output or most + 1):
            self.info = replace(self.info, max_output=most)
            return Resend("")
        most, memo = error.affordable_reply(), request.memo
        if most and memo is not None and most < (self.limit(request) or most + 1):
            told, memo["affordable"] = "affordable" in memo, most  # for this turn
            low = f"The credit for {self.info.ref} is low: it pays for a reply of {most:,} tokens."
            return Resend("" if told else low)
        for feature, signs in self.optional.items():
            if feature not in refused and any(sign in error.words for sign in signs):
                self.refused |= {feature}
                return Resend("")
        # It stays in the history, where it would spoil every later request. Servers do not say
        # which image they mean, and mostly it is the largest.
        sent = [
            it for it in replay.images(request) if refused.isdisjoint(["images", replay.mark(it)])
        ]
        if sent and "image" in error.words:
            self.refused |= {replay.mark(max(sent, key=lambda it: len(it.data)))}
            return Resend(f"{error} An image is left out.")
        return error

    def go_blind(self) -> Resend:
        self.refused |= {"images"}
        return Resend(f"{self.info.ref} cannot see images, so they are left out.")


def _checked(value: T) -> T:
    """Readers put in whatever the server sent, and a struct does not check its own fields."""
    return msgspec.json.decode(msgspec.json.encode(value), type=type(value))


def _size(chunk: Chunk) -> int:
    match chunk:
        case TextChunk(str(text)) | CallChunk(str(), str(), str(text)):
            return len(text)
    _checked(chunk)
    return 0


def _blind(words: str) -> bool:
    # A complaint about one image, such as its size, is no reason to withhold them all.
    lacking = ("not support", "only supported", "unknown variant", "no endpoints", "not a multi")
    about = ("image", "vision", "multimodal")
    return any(it in words for it in lacking) and any(it in words for it in about)


def present(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value is not None}


def as_text(value: object) -> str:
    return msgspec.json.encode(value).decode()


def base64(image: Image) -> str:
    return binascii.b2a_base64(image.data, newline=False).decode()


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{base64(image)}"


def withheld(ref: str, reason: object) -> ModelError:
    return ModelError(f"{ref} withheld its reply ({reason}). Rephrase, or use another model.")
