"""Keeping a conversation inside its model's window."""

from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from msgspec.structs import replace

from atomic_agent.core.errors import ContextOverflow, ModelError
from atomic_agent.core.events import HistoryRewritten, ModelReplied, Notice
from atomic_agent.core.log import Log
from atomic_agent.core.messages import Assistant, ToolResult, User
from atomic_agent.core.model import Model, Request, window_of
from atomic_agent.core.tool import ToolSpec
from atomic_agent.loop import sizes
from atomic_agent.loop.asking import ask
from atomic_agent.loop.transcript import Transcript, unsigned

if TYPE_CHECKING:
    from atomic_agent.loop.steps import Loop

Helper = Callable[[], AbstractAsyncContextManager[Model]]

FULL = 0.8  # of the window
# Requests up to these sizes fit any window, so the server is not asked for it.
SAFE_LOCAL, SAFE_CLOUD = 2048, 12_000
SMALLEST_CUT = 1024  # no server that truncates leaves fewer tokens
OVERFLOWS = 3


class ContextUse(Struct, frozen=True):
    """Tokens. The parts are estimates; `used` follows the provider's last count."""

    used: int
    window: int | None
    parts: dict[str, int]


def context_use(log: Log, model: Model, system: str, tools: Sequence[ToolSpec]) -> ContextUse:
    transcript = Transcript(log).update()
    parts = {"system prompt": sizes.of_text(system), "tools": sizes.of_prefix("", tools)}
    for name, kind in (("requests", User), ("replies", Assistant), ("tool output", ToolResult)):
        parts[name] = sizes.of_messages(it for it in transcript.messages if isinstance(it, kind))
    return ContextUse(transcript.used(sizes.of_prefix(system, tools)), model.info.context, parts)


class Window:
    """Sends a loop's requests, first making room for each if it has to."""

    def __init__(self, loop: "Loop", transcript: Transcript) -> None:
        self._loop = loop
        self._transcript = transcript
        self._prefix = sizes.of_prefix(loop.system, loop.gate.tools.specs)
        self._memo: dict[Any, Any] = {}
        self._readied = self._warned = False
        self._density = 1.0  # the provider's tokens for each one that we estimate
        self._floor = 0  # the request's size after the last compaction
        self._ceiling: int | None = None  # from a refusal that named no window

    async def ask(self) -> ModelReplied:
        loop, refusals = self._loop, 0
        while True:
            compacted = await self._make_room()
            request, size = self._request(), self._size()
            self._floor = size if compacted or refusals else self._floor
            try:
                reply = await ask(
                    loop.model,
                    request,
                    loop.log,
                    loop.meter,
                    loop.gate.screen,
                    loop.retries,
                    size,
                    self._transcript.counted,
                )
            except ContextOverflow as error:
                refusals += 1
                window = min(loop.model.info.context or size, int(size * 0.9))
                if refusals > OVERFLOWS or not await self._shrink(window):
                    raise ContextOverflow(f"{error} {self._cure()}") from None
                self._ceiling = None if loop.model.info.context else size
            else:
                self._check(reply, size)
                return reply

    async def compact(self) -> bool:
        return await self._shrink(None)

    def _size(self) -> int:
        return self._prefix + self._transcript.update().size

    def _request(self) -> Request:
        loop, transcript = self._loop, self._transcript.update()
        specs, allowed = loop.gate.tools.specs, loop.gate.allowed()
        request = Request(
            loop.system,
            tuple(transcript.messages),
            specs,
            allowed if len(allowed) < len(specs) else None,
            effort=transcript.effort,
            memo=self._memo,
        )
        logged = len(loop.log.events)
        request = loop.shape(request) if loop.shape else request
        if any(isinstance(event, HistoryRewritten) for event in loop.log.events[logged:]):
            return replace(request, messages=tuple(map(unsigned, request.messages)))
        return request

    async def _make_room(self) -> bool:
        """Returns whether it had to."""
        model, size = self._loop.model, self._size()
        if not self._readied:  # a server may tell its window only once it has started
            self._readied = True
            with suppress(ModelError):  # `ask` tries again, and reports it
                await model.ready()
        if model.info.style == "direct":  # its requests are not made from the history
            return False
        if not model.info.context and size > (SAFE_LOCAL if model.info.local else SAFE_CLOUD):
            await window_of(model)
        if not (window := model.info.context or self._ceiling):
            return False
        if count := self._transcript.counted:
            self._density = min(max(count.usage.input / (self._prefix + count.size), 1.0), 2.0)
        room = int(window / self._density)
        # Where little can be freed, compacting at every step would only cost the cache.
        if full := size > max(room * FULL, (self._floor + room) / 2):
            await self._shrink(room)
        # Never sent in the hope that it fits, since a server may cut it without a word.
        if model.info.context and self._size() > window:
            raise ContextOverflow(
                f"The request needs about {self._size():,} tokens, and the window of "
                f"{model.info.ref} holds {window:,}. {self._cure()}"
            )
        return full

    async def _shrink(self, window: int | None) -> bool:
        from atomic_agent.loop.compaction import compact

        room = None if window is None else window - self._prefix
        return await compact(self._loop, self._transcript.update(), room)

    def _check(self, reply: ModelReplied, size: int) -> None:
        read = reply.usage.input
        if SMALLEST_CUT <= read < size / 2 and not self._warned and read < self._plain() / 2:
            self._warned = True
            text = (
                f"{reply.model} read only {read:,} of about {size:,} tokens, so its server has "
                f"probably cut the prompt. {self._cure()}"
            )
            self._loop.log.append(Notice(text, "warning"))

    def _plain(self) -> int:
        """The size without images and reasoning, which providers count in many ways."""
        return self._prefix + sum(sizes.of_text(it.text) for it in self._transcript.messages)

    def _cure(self) -> str:
        table = f'[models."{self._loop.model.info.ref}"]'
        if not self._loop.model.info.local:
            return f"Send less, choose a model that takes more, or correct context under {table}."
        return (
            "Send less, or give the model a larger context window on its server (llama.cpp: -c, "
            f"Ollama: OLLAMA_CONTEXT_LENGTH) and set context under {table} to match."
        )
