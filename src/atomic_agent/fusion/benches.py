"""Where a job is worked on, and the evidence that ends it: a view, or the real workspace."""

import os
import re
from collections.abc import Sequence
from typing import Any, Protocol

from atomic_agent.core.events import CheckResult, Role, ToolFinished, ToolStarted
from atomic_agent.core.log import Log
from atomic_agent.core.text import head, line, listed, tail
from atomic_agent.core.tool import Intent, Tool
from atomic_agent.core.workspace import Workspace
from atomic_agent.fusion.checks import Checks, failures
from atomic_agent.fusion.fence import Fenced
from atomic_agent.fusion.harvest import harvest
from atomic_agent.fusion.job import Job, Shop
from atomic_agent.fusion.report import DROPPED
from atomic_agent.workspace.entries import FOLDER, Edits, printable
from atomic_agent.workspace.ignored import cache
from atomic_agent.workspace.naming import briefly
from atomic_agent.workspace.view import View

FEEDBACK = 1500
ANSWER = 2000
LEFT_OUT = "The checks saw no empty folders, nor ignored files that a command made:"
LOOKS = re.compile(
    r"(git( --no-pager)? (status|log|diff|show|rev-parse|(branch|remote)( -[av]+)?$)"
    r"|ls|cat|pwd|echo|cd|head|tail|grep|which)( |$)"
)


class Bench(Protocol):
    role: Role
    tools: Sequence[Tool[Any]]  # besides those that the task was granted
    workspace: Workspace

    async def check(self) -> str:
        """What the task's checks say of the work so far, if they fail."""

    async def assess(self, said: str, log: Log) -> str | None:
        """After an attempt: end the job, or return what is still wrong."""

    def spoiled(self, log: Log) -> bool:
        """Whether an attempt that broke off rules out another."""


class ActionBench:
    role: Role = "action"
    tools: Sequence[Tool[Any]] = ()

    def __init__(self, job: Job, shop: Shop) -> None:
        self.workspace: Workspace = shop.folder
        self._job = job

    async def check(self) -> str:
        return ""

    async def assess(self, said: str, log: Log) -> str | None:
        if not (last := last_call(log)):
            return "It called none of its tools."
        if last.outcome == "ok":
            self._job.end("done", line(last.text, 200))
        else:
            self._job.end("denied" if last.outcome == "denied" else "failed", tail(last.text, 600))
        return None

    def spoiled(self, log: Log) -> bool:
        return last_call(log) is not None  # it may have had its effect


class ViewBench:
    role: Role = "worker"

    def __init__(self, job: Job, shop: Shop, checks: Checks, view: View, resumed: Edits) -> None:
        self.tools = shop.tools
        self._fence = Fenced(view, job.scope, job.base | resumed)
        self.workspace: Workspace = self._fence
        self._job = job
        self._shop = shop
        self._checks = checks
        self._view = view
        self._resumed = resumed
        self._checked: dict[object, list[CheckResult]] = {}  # so that each is logged once

    async def check(self) -> str:
        self.collect()
        return failures(await self._results(), FEEDBACK)

    async def assess(self, said: str, log: Log) -> str | None:
        job = self._job
        self.collect()
        if job.task.kind == "question":
            if not said.strip():
                return "It gave no answer."
            job.end("answered", head(said.strip(), ANSWER))
            return None
        lost = f"\n{DROPPED} {briefly(job.dropped)}." if job.dropped else ""
        if not job.edits:
            return f"Nothing changed in {listed(job.scope.patterns)}.{lost}"
        results = await self._results()
        if lacking := next(filter(None, map(self._checks.lacking, results)), None):
            cause = f"Its check cannot run here, as there is no {lacking}."
            job.end("failed", f"{cause} Resume it with another check.")
        elif failing := failures(results, FEEDBACK):
            return failing + lost + self._left_out()
        else:
            job.end("unverified")
        return None

    def spoiled(self, log: Log) -> bool:
        return False

    def collect(self) -> None:
        """Note on the job what the view holds now."""
        job, view, blobs = self._job, self._view, self._shop.folder.history.blobs
        meant = self._fence.written.union(self._resumed)
        job.edits, dropped = harvest(view, blobs, job.scope, job.base, meant, self._writable)
        job.dropped = sorted(self._fence.refused.union(dropped))
        job.installed = view.installed()
        files = [
            path
            for path, entry in job.edits.items()
            if entry != FOLDER and (entry or not os.path.isdir(f"{view.root}/{path}"))
        ]
        job.files = sorted({job.installed.get(path) or path for path in files})

    def _left_out(self) -> str:
        """The worker sees these and the checks do not, which it could never work out."""
        job, touched = self._job, self._view.touched()
        taken = {*job.edits, *job.base, *job.dropped, *map(os.path.dirname, touched)}
        rest = [it for it in touched - taken if job.scope.covers(it) and not cache(it)]
        names = sorted(
            printable(it) for it in rest if not os.path.lexists(f"{self._view.root}/{it}")
        )
        return f"\n{LEFT_OUT} {briefly(names, 4)}." if names else ""

    async def _results(self) -> list[CheckResult]:
        job, task = self._job, self._job.task
        if (tree := frozenset(job.edits.items())) not in self._checked:
            edits = job.base | job.edits
            self._checked[tree] = await self._checks.run(task.checks, edits, task.id, "after")
        return self._checked[tree]

    def _writable(self, path: str) -> bool:
        gate = self._shop.judge("worker")

        def denied(*paths: str) -> bool:
            return gate.decide("fs.write", Intent("write", path, paths)).verdict == "deny"

        # While nothing at all may be written, the work is refused when it lands, and so kept.
        return not denied(f"{self._shop.folder.root}/{path}") or denied()


def last_call(log: Log) -> ToolFinished | None:
    """A look that succeeds makes up for nothing, as `git status` for a commit that failed."""
    last, deed, looking = None, None, False
    for event in log.events:
        if isinstance(event, ToolStarted):
            looking = _looks(event.intent)
        elif isinstance(event, ToolFinished):
            last, deed, looking = event, deed if looking else event, False
    return deed if deed and deed.outcome != "ok" else last


def _looks(intent: Intent) -> bool:
    if not intent.command:
        return intent.effect == "read"
    from atomic_agent.gate.shell import parse

    parsed = parse(intent.command)
    return parsed.plain and all(LOOKS.match(" ".join(words)) for words in parsed.commands)
