"""What a host is told of a turn: its parts while it runs, and its result."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Collection
from typing import Any, Literal

import msgspec
from msgspec import Struct

from atomic_agent.core.errors import AgentError
from atomic_agent.core.events import (
    Delta,
    Event,
    ModelReplied,
    ModelRequested,
    Status,
    ToolFinished,
    ToolStarted,
)
from atomic_agent.core.messages import Json, ToolCall, Usage

PartType = Literal[
    "stream-start",
    "text-start",
    "text-delta",
    "text-end",
    "reasoning-start",
    "reasoning-delta",
    "reasoning-end",
    "tool-call",
    "tool-result",
    "retry",  # the text and reasoning since the last finish-step are void
    "finish-step",
    "finish",
    "suspend",
    "abort",
]


class Call(Struct, frozen=True):
    id: str
    name: str
    arguments: Json

    @classmethod
    def of(cls, call: ToolCall, name: str) -> "Call":
        return cls(call.id, name, msgspec.json.decode(call.arguments or "{}"))


class Result(Struct, frozen=True):
    status: Status | Literal["suspended"]
    text: str = ""
    output: Any = None  # the validated value, if the turn had an output schema
    usage: Usage = Usage()  # of all the turn's requests
    cost_usd: float | None = 0.0  # None: the price is unknown
    reason: str = ""  # why the status is not ok
    pending: Call | None = None  # the call that a suspended turn waits for


class TurnError(AgentError):
    """A turn failed, passed its budget or was aborted. The session can go on."""

    def __init__(self, result: Result) -> None:
        super().__init__(result.reason)
        self.result = result


class Part(Struct, frozen=True, omit_defaults=True):
    type: PartType
    text: str = ""  # of a delta or a tool-result
    call: Call | None = None  # of a tool-call or a tool-result
    error: bool = False  # of a tool-result
    usage: Usage | None = None  # of a finish-step
    result: Result | None = None  # of the last part: finish, suspend or abort


class Parts:
    """Turns the log's events into parts, and holds them for one listener at a time."""

    def __init__(self, tools: Collection[str], structured: bool, pending: list[ToolCall]) -> None:
        self._tools = tools  # other calls, invented ones and the result's, are not shown
        self._structured = structured
        self._pending = deque(pending)
        self._running: Call | None = None
        self._step: Usage | None = None
        self._asking = False
        self._block: Literal["text", "reasoning"] | None = None
        self._queue: deque[Part | BaseException] = deque([Part("stream-start")])
        self._changed = asyncio.Event()
        self._listener = 0

    def take(self, event: Event) -> None:
        match event:
            case ModelRequested():
                self._end_step()
                if self._asking:
                    self._put(Part("retry"))
                self._asking = True
            case Delta(text, "reasoning"):
                self._write("reasoning", text)
            case Delta(text, "text") if not self._structured:
                self._write("text", text)
            case ModelReplied(message, usage=usage):
                self._switch(None)
                self._asking, self._step, self._pending = False, usage, deque(message.calls)
            case ToolStarted(tool=name) if name in self._tools and self._pending:
                self._running = Call.of(self._pending[0], name)
                self._put(Part("tool-call", call=self._running))
            case ToolFinished(text=text, outcome=outcome) if self._pending:
                self._pending.popleft()
                if self._running:
                    self._put(Part("tool-result", text, self._running, outcome != "ok"))
                self._running = None

    def end(self, result: Result | BaseException) -> None:
        if isinstance(result, Result) and self._structured and result.text:
            self._write("text", result.text)
        self._end_step()
        if isinstance(result, BaseException):
            self._put(result)
        elif result.status == "ok":
            self._put(Part("finish", result=result))
        elif result.status in ("suspended", "aborted"):
            self._put(Part("suspend" if result.pending else "abort", result=result))
        else:
            self._put(TurnError(result))

    def listen(self) -> AsyncIterator[Part]:
        """The parts that nobody has had yet. The earlier listener's iteration ends."""
        self._listener += 1
        self._changed.set()
        return self._deliver(self._listener)

    async def _deliver(self, listener: int) -> AsyncIterator[Part]:
        while listener == self._listener:
            if not self._queue:
                self._changed.clear()
                await self._changed.wait()
                continue
            part = self._queue.popleft()
            if isinstance(part, BaseException):
                raise part
            yield part
            if part.result:
                return

    def _write(self, block: Literal["text", "reasoning"], text: str) -> None:
        self._switch(block)
        self._put(Part("text-delta" if block == "text" else "reasoning-delta", text))

    def _switch(self, block: Literal["text", "reasoning"] | None) -> None:
        if block != self._block:
            if self._block:
                self._put(Part("text-end" if self._block == "text" else "reasoning-end"))
            if block:
                self._put(Part("text-start" if block == "text" else "reasoning-start"))
            self._block = block

    def _end_step(self) -> None:
        self._switch(None)
        if self._step:
            self._put(Part("finish-step", usage=self._step))
        self._step = None

    def _put(self, part: Part | BaseException) -> None:
        self._queue.append(part)
        self._changed.set()
