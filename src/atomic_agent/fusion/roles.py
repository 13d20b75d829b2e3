"""The two roles, and what each is given. A model and a Python function get the same."""

import os
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Literal, Protocol

import msgspec
from msgspec import Struct

from atomic_agent.core.errors import Refusal, ToolError
from atomic_agent.core.events import TaskResult
from atomic_agent.core.log import Log
from atomic_agent.core.messages import Image, ToolCall
from atomic_agent.core.tool import Intent, wire_name
from atomic_agent.core.workspace import Handle, Workspace
from atomic_agent.fusion.plan import Task
from atomic_agent.gate.dispatch import Gate
from atomic_agent.loop.budget import Meter
from atomic_agent.tools.files import digest
from atomic_agent.workspace.reading import as_text

Check = Callable[[], Awaitable[str]]


class Assignment(Struct, frozen=True):
    """One attempt at a task."""

    request: str  # the user's, word for word
    task: Task
    attempt: int  # from 1, for each worker that takes the task
    feedback: str = ""  # the failing checks' output, or why the last attempt did not pass
    notes: str = ""  # project rules, the task's skill, and the answers that it waited for


class Desk:
    """Where a task is worked on. All that is done here goes through the gate."""

    def __init__(
        self, gate: Gate, workspace: Workspace, log: Log, meter: Meter, check: Check | None = None
    ) -> None:
        self.gate = gate
        self.log = log  # the task's own conversation, kept across its attempts
        self.meter = meter
        self._workspace = workspace
        self._check = check

    async def check(self) -> str:
        """Have the host run the task's checks on the work so far. Returns what fails, if any."""
        return await self._check() if self._check else ""

    async def call(self, tool: str, /, **arguments: object) -> str:
        """Call a tool as a model would. Raises `ToolError` unless it succeeds."""
        text = msgspec.json.encode(arguments).decode()
        result = await self.gate.dispatch(ToolCall(os.urandom(6).hex(), wire_name(tool), text))
        if result.outcome != "ok":
            raise ToolError(result.text)
        return result.text

    async def read(self, path: str, limit: int | None = None) -> str | None:
        """A whole text file, or None if there is none. It then counts as seen."""
        real = self._workspace.resolve(path)
        decision = self.gate.decide("fs.read", Intent("read", path, (real,)))
        if decision.verdict != "allow":
            raise Refusal(f"{path} may not be read without the user's approval.")
        data = await Handle(self._workspace, decision.grant).read(real)
        if data is None:
            return None
        if b"\0" in data or (limit is not None and len(data) > limit):
            raise ToolError(f"{path} is binary, or too large to show whole.")
        self.gate.seen[real] = digest(data)
        return as_text(data)

    async def write(self, path: str, text: str) -> None:
        await self.call("fs.write", path=path, content=text)

    async def run(self, command: str) -> str:
        return await self.call("shell.run", command=command)


class Executor(Protocol):
    async def __call__(self, assignment: Assignment, desk: Desk, /) -> str | None:
        """Do the work. What it returns answers a question, and never sets a status."""


class Worker(Struct, frozen=True):
    name: str
    execute: Callable[[Assignment, Desk], Awaitable[str]]


# Waits for a free worker, and holds it for all of one task's attempts.
Hire = Callable[[], AbstractAsyncContextManager[Worker]]


class Brief(Struct, frozen=True):
    """What a turn asks of its orchestrator."""

    request: str  # the user's, word for word
    context: str = ""  # what a planning model is told besides: an outline, the files it names
    images: tuple[Image, ...] = ()


class Report(Struct, frozen=True):
    """How a delegation went, by the host's evidence."""

    status: Literal["ok", "partial", "failed"]
    tasks: tuple[TaskResult, ...]
    text: str  # as a planning model reads it


class PlannerDesk(Protocol):
    """All that an orchestrator can do. Its calls go through the planner's gate, one at a time."""

    async def call(self, tool: str, /, **arguments: object) -> str:
        """Call a tool as a model would. Raises `ToolError` unless it succeeds."""

    async def read(self, path: str) -> str | None:
        """A whole text file, or None if there is none."""

    async def run(self, command: str) -> str:
        """Run a command in a throwaway view."""

    async def delegate(self, *tasks: Task, checks: Sequence[str] = ()) -> Report:
        """Have the tasks done, checked and applied. Raises `ToolError` if none could start."""


class Orchestrator(Protocol):
    async def __call__(self, brief: Brief, desk: PlannerDesk, /) -> str | None:
        """Plan one turn. What it returns is the turn's text, and never sets a status."""
