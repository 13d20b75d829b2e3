"""A task while it is under way, and what a delegation has to work with."""

import asyncio
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from msgspec import Struct, field

from atomic_agent.core.events import PASSED, Role, TaskResult, TaskStatus
from atomic_agent.core.log import Log
from atomic_agent.core.tool import Tool
from atomic_agent.fusion.checks import Checks
from atomic_agent.fusion.plan import Task
from atomic_agent.fusion.roles import Hire
from atomic_agent.fusion.scope import Scope
from atomic_agent.gate.dispatch import Gate, Toolbox
from atomic_agent.loop.budget import Meter
from atomic_agent.store.config import FusionSettings, NamedCheck
from atomic_agent.workspace.entries import Change, Edits
from atomic_agent.workspace.folder import Folder


class Shop(Struct, frozen=True):
    """All that one turn hands to its delegations."""

    request: str
    folder: Folder
    gate: Gate
    log: Log
    meter: Meter
    crew: Sequence[Hire]  # each later one takes over a task that the one before has failed
    tools: Sequence[Tool[Any]]  # those that every worker has
    settings: FusionSettings
    checks: Mapping[str, NamedCheck]
    notes: Callable[[Task], str] = lambda task: ""  # may raise `ToolError`

    def judge(self, role: Role) -> Gate:
        """A gate without tools, for what the host itself does on a role's behalf."""
        return self.gate.spawn(role, Toolbox([]), self.folder, Log())

    def checker(self) -> Checks:
        """It remembers results, so it is good only while nothing else changes the workspace."""
        timeout = self.settings.check_timeout
        return Checks(self.folder, self.judge("worker"), self.log, self.checks, timeout)


class Job(Struct, eq=False):
    task: Task
    scope: Scope
    extras: list[Tool[Any]]
    notes: str
    resumed: list[Change] = []
    resumed_from: list[str] = []  # the change sets that the resumed task left
    builds_on: list["Job"] = []  # every earlier job that it waits for, directly or not
    ended: asyncio.Event = field(default_factory=asyncio.Event)
    deadline: asyncio.Timeout | None = None
    status: TaskStatus | None = None  # a pass is provisional until the change set has landed
    detail: str = ""
    base: Edits = {}  # what the jobs that it builds on have changed
    edits: Edits = {}
    installed: dict[str, str] = {}  # what an installer wrote, each with its folder of packages
    files: list[str] = []
    dropped: list[str] = []
    failed_before: bool = False
    kept: str | None = None
    stopped: bool = False  # by the user, which nothing overrides
    reported: bool = False

    @property
    def passed(self) -> bool:
        return self.status in PASSED

    def end(self, status: TaskStatus, detail: str = "") -> None:
        if not self.stopped:
            self.status, self.detail = status, detail

    def skip_if_blocked(self) -> bool:
        blockers = [it for it in self.builds_on if it.task.id in self.task.after and not it.passed]
        if blockers:
            self.end("skipped", f"{blockers[0].task.id} did not pass.")
        return bool(blockers)

    def stop(self) -> None:
        self.end("failed", "The user stopped it.")
        self.stopped = True
        if self.deadline and not self.deadline.expired():
            self.deadline.reschedule(0)

    def result(self, shared_checks: tuple[str, ...]) -> TaskResult:
        task = self.task
        return TaskResult(
            task.id,
            self.status or "failed",
            self.files,
            self.detail,
            task.kind,
            self.scope.patterns or task.tools,
            task.checks + (shared_checks if task.kind == "change" else ()),
            self.failed_before,
            tuple(self.dropped),
            self.kept,
        )


def merged(jobs: Iterable[Job]) -> Edits:
    return {path: entry for job in jobs for path, entry in job.edits.items()}
