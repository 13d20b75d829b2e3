"""Python functions in the two roles."""

import asyncio
import contextlib
import inspect
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from functools import partial
from typing import Any

import msgspec

from atomic_agent.core.errors import AgentError, ToolError
from atomic_agent.core.events import Event, ToolFinished, TurnFinished, TurnStarted
from atomic_agent.core.log import Log
from atomic_agent.core.messages import Assistant, ToolCall, Usage, new_call_id
from atomic_agent.core.model import FREE, Chunk, ModelInfo, Reply, Request, TextChunk
from atomic_agent.core.tool import wire_name
from atomic_agent.fusion import report
from atomic_agent.fusion.job import Shop
from atomic_agent.fusion.plan import Task
from atomic_agent.fusion.roles import (
    Assignment,
    Brief,
    Desk,
    Executor,
    Hire,
    Orchestrator,
    Report,
    Worker,
)
from atomic_agent.loop.turn import tasks as finished_tasks
from atomic_agent.models.pool import Pool

Call = tuple[ToolCall, asyncio.Future[ToolFinished]]


def crew(executor: Executor | None, models: Sequence[Hire], pool: Pool) -> Sequence[Hire]:
    """The function goes first. Only worker models, never the planner, take over from it."""
    if executor is None:
        return models
    return [partial(_hire, executor), *(models if pool.models else ())]


@contextlib.asynccontextmanager
async def _hire(function: Executor) -> AsyncIterator[Worker]:
    async def execute(assignment: Assignment, desk: Desk) -> str:
        return await _said(function, assignment, desk)

    yield Worker(_name(function), execute)


class Orchestrated:
    """An orchestrator in the shape of a model, whose replies are the calls that it makes.

    So the one loop drives it, and it meets the planner's gate and guards with no way around them.
    """

    def __init__(self, function: Orchestrator, log: Log, shop: Callable[[], Shop]) -> None:
        self.info = ModelInfo(_name(function), local=True, price=FREE)
        self._function = function
        self._log = log
        self._shop = shop
        self._turn: _Planning | None = None
        log.subscribe(self._follow)

    async def ready(self) -> None:
        pass

    async def close(self) -> None:
        pass

    async def stream(self, request: Request) -> AsyncGenerator[Chunk]:
        self._turn = self._turn or _Planning(self._function, self._shop())
        message = await self._turn.next()
        if message.text:
            yield TextChunk(message.text)
        yield Reply(message, Usage())

    def _follow(self, event: Event) -> None:
        if self._turn and isinstance(event, ToolFinished):
            self._turn.answer(event)
        elif self._turn and isinstance(event, TurnFinished):
            self._turn.running.cancel()
            self._turn = None


class _Planning:
    """One turn's run of the function, and the desk that it works at."""

    def __init__(self, function: Orchestrator, shop: Shop) -> None:
        started = shop.log.turn()[0]
        assert isinstance(started, TurnStarted)
        self._shop = shop
        self._calls = asyncio.Queue[Call | None]()  # None: the function has ended
        self._current: Call | None = None
        self._result: ToolFinished | None = None
        self._summary = "Nothing was delegated."
        self._one_plan = asyncio.Lock()
        brief = Brief(started.text, started.context, started.images)
        self.running = asyncio.create_task(_said(function, brief, self))
        self.running.add_done_callback(lambda _: self._calls.put_nowait(None))

    async def next(self) -> Assistant:
        # Handed over only now, so that the function stands still if the loop ends the turn.
        if self._current and self._result and not self._current[1].done():
            self._current[1].set_result(self._result)
        self._result = None
        self._current = None if self.running.done() else await self._calls.get()
        if self._current:
            return Assistant(calls=(self._current[0],))
        if self.running.cancelled():
            raise AgentError("The orchestrator was cancelled.")
        if error := self.running.exception():
            raise AgentError(f"The orchestrator failed: {error!r}") from error
        return Assistant(self.running.result().strip() or self._summary)

    def answer(self, result: ToolFinished) -> None:
        if self._current and self._current[0].id == result.call:
            self._result = result

    async def call(self, tool: str, /, **arguments: object) -> str:
        result = await self._dispatch(tool, arguments)
        if result.outcome != "ok":
            raise ToolError(result.text)
        return result.text

    async def read(self, path: str) -> str | None:
        shop = self._shop
        return await Desk(shop.judge("planner"), shop.folder, Log(), shop.meter).read(path)

    async def run(self, command: str) -> str:
        return await self.call("shell.run", command=command)

    async def delegate(self, *tasks: Task, checks: Sequence[str] = ()) -> Report:
        async with self._one_plan:
            before = len(finished_tasks(self._shop.log.turn()))
            result = await self._dispatch("fusion.delegate", {"tasks": tasks, "checks": checks})
            results = finished_tasks(self._shop.log.turn())[before:]
        if not results:
            raise ToolError(result.text)
        self._summary = result.text
        return Report(report.status(results), tuple(results), result.text)

    async def _dispatch(self, tool: str, arguments: object) -> ToolFinished:
        text = msgspec.json.encode(arguments).decode()
        call = ToolCall(new_call_id(), wire_name(tool), text)
        if self._shop.gate.tools.find(tool) and wire_name(tool) not in self._shop.gate.tools.listed:
            return await self._dispatch("tool.call", {"name": tool, "arguments": arguments})
        answered = asyncio.Future[ToolFinished]()
        self._calls.put_nowait((call, answered))
        return await answered


async def _said(function: Callable[..., object], *arguments: Any) -> str:
    said = function(*arguments)
    return str((await said if inspect.isawaitable(said) else said) or "")


def _name(function: object) -> str:
    return f"python/{getattr(function, '__name__', type(function).__name__)}"
