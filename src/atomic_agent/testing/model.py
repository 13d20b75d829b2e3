"""A model that says what a test tells it to."""

import asyncio
import inspect
import itertools
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable

import msgspec

from atomic_agent.core.errors import ModelError
from atomic_agent.core.messages import Assistant, ToolCall, ToolResult, Usage
from atomic_agent.core.model import (
    FREE,
    CallChunk,
    Chunk,
    ModelInfo,
    Price,
    Reply,
    Request,
    TextChunk,
)
from atomic_agent.core.tool import wire_name

Line = str | ToolCall | Assistant | Reply | Exception
Step = Line | Callable[[Request], Line | Awaitable[Line]]

USAGE = Usage(requests=1, input=100, output=10)
_ids = itertools.count(1)


def call(name: str, /, **arguments: object) -> ToolCall:
    """A step that calls one tool. For several at once, use `Assistant(calls=(...))`."""
    return ToolCall(f"call_{next(_ids)}", wire_name(name), msgspec.json.encode(arguments).decode())


class ScriptedModel:
    """Answers each request with its next step: text, a call, an error, or a function's result."""

    def __init__(
        self,
        *steps: Step,
        ref: str = "test/scripted",
        price: Price | None = FREE,
        context: int | None = None,
    ) -> None:
        self.info = ModelInfo(ref, price == FREE, price, context)
        self.steps = deque(steps)
        self.requests: list[Request] = []

    @property
    def results(self) -> list[ToolResult]:
        """The tool results in the latest request."""
        return [it for it in self.requests[-1].messages if isinstance(it, ToolResult)]

    async def ready(self) -> None:
        pass

    async def close(self) -> None:
        pass

    async def stream(self, request: Request) -> AsyncGenerator[Chunk]:
        self.requests.append(request)
        await asyncio.sleep(0)  # a real model lets other tasks run
        if not self.steps:
            raise ModelError(f"The script has no step for request {len(self.requests)}.")
        step = self.steps.popleft()
        line = step(request) if callable(step) else step
        reply = _reply(await line if inspect.isawaitable(line) else line)
        if reply.message.reasoning:
            yield TextChunk(reply.message.reasoning, reasoning=True)
        if reply.message.text:
            yield TextChunk(reply.message.text)
        for it in reply.message.calls:
            yield CallChunk(it.id, it.name, it.arguments)
        yield reply


def _reply(line: Line) -> Reply:
    match line:
        case Exception():
            raise line
        case Reply():
            return line
        case Assistant():
            return Reply(line, USAGE)
        case ToolCall():
            return Reply(Assistant(calls=(line,)), USAGE)
        case str():
            return Reply(Assistant(line), USAGE)
