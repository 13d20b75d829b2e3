"""One job from start to provisional verdict: its workers, their attempts and its checks."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from atomic_agent.core.errors import (
    AgentError,
    Denied,
    Halt,
    ModelError,
    Refusal,
    ToolError,
    UsageError,
)
from atomic_agent.core.events import AttemptStarted, Role, ToolFinished
from atomic_agent.core.text import head, line, listed
from atomic_agent.core.tool import Intent, Tool
from atomic_agent.core.workspace import Workspace
from atomic_agent.fusion.checks import Checks, failures
from atomic_agent.fusion.harvest import harvest
from atomic_agent.fusion.job import Job, Shop, merged
from atomic_agent.fusion.roles import Assignment, Check, Desk
from atomic_agent.gate.dispatch import Toolbox
from atomic_agent.loop.guards import Stuck
from atomic_agent.workspace.entries import FOLDER
from atomic_agent.workspace.packages import folded
from atomic_agent.workspace.view import View

FEEDBACK = 1500
ANSWER = 2000

# Takes what an attempt said, and its desk. Returns what is still wrong, if anything.
Assess = Callable[[str, Desk], Awaitable[str | None]]


class Work:
    def __init__(self, job: Job, shop: Shop, checks: Checks) -> None:
        self._job = job
        self._task = job.task
        self._shop = shop
        self._checks = checks
        self._attempts = 0
        self._seconds = job.task.timeout or shop.settings.task_timeout

    async def run(self) -> None:
        """Give the job a status. Only what ends the whole turn is raised."""
        job = self._job
        if job.status or job.skip_if_blocked():
            return
        try:
            # The clock starts once a worker is free.
            async with asyncio.timeout(None) as job.deadline:
                await (self._act() if self._task.kind == "action" else self._in_view())
        except Halt:
            raise
        except TimeoutError:
            job.end("failed", job.detail or f"It ran out of time (timeout {self._seconds:g} s).")
        except (AgentError, Stuck, OSError) as error:
            job.end("denied" if isinstance(error, Denied) else "failed", str(error))
        except Exception as error:  # an executor may be anyone's code
            job.end("failed", f"Its executor failed: {error!r}")
        finally:
            job.deadline = None

    async def _act(self) -> None:
        async def assess(said: str, desk: Desk) -> str | None:
            calls = [event for event in desk.log.events if isinstance(event, ToolFinished)]
            if not calls:
                return "It called none of its tools."
            # Never tried again from here, since a call may have had its effect.
            last = calls[-1]
            if last.outcome == "ok":
                self._job.end("done", line(last.text, 200))
            else:
                self._job.end("denied" if last.outcome == "denied" else "failed", last.text[-600:])
            return None

        await self._attempt("action", [], self._shop.folder, "", assess)

    async def _in_view(self) -> None:
        job, task = self._job, self._task
        job.builds_on = [it for it in job.builds_on if it.passed]
        base = merged(job.builds_on)
        results = await self._checks.run(task.checks, base, task.id, "before")
        job.failed_before = not all(result.passed for result in results)
        resumed = {path: it for path, it in job.resumed.items() if job.scope.covers(path)}
        if resumed:
            results = await self._checks.run(task.checks, base | resumed, task.id, "before")
        refused: set[str] = set()
        checked: dict[object, str] = {}  # so that a worker's own check is not reported twice

        def guard(path: str) -> None:
            if not job.scope.covers(path):
                refused.add(path)
                yours = listed(job.scope.patterns) or "none, as this is a question"
                raise Refusal(f"{path} is not one of your files ({yours}).")

        def collect(view: View) -> None:
            blobs = self._shop.folder.history.blobs
            job.edits, dropped = harvest(view, blobs, job.scope, base, self._writable)
            job.dropped = sorted(refused.union(dropped))
            job.installed = view.installed()
            files = [
                path
                for path, entry in job.edits.items()
                if entry != FOLDER and (entry or not os.path.isdir(f"{view.root}/{path}"))
            ]
            job.files = folded(files, job.installed)

        async def check() -> str:
            collect(view)
            if (tree := frozenset(job.edits.items())) not in checked:
                after = await self._checks.run(task.checks, base | job.edits, task.id, "after")
                checked[tree] = failures(after, FEEDBACK)
            return checked[tree]

        async def assess(said: str, desk: Desk) -> str | None:
            if task.kind == "question":
                if not said.strip():
                    return "It gave no answer."
                job.end("answered", head(said.strip(), ANSWER))
                return None
            collect(view)
            lost = f"\nDropped, as not its files: {listed(job.dropped)}." if job.dropped else ""
            if not job.edits:
                return f"Nothing changed in {listed(job.scope.patterns)}.{lost}"
            if failing := await check():
                return failing + lost
            job.end("unverified")
            return None

        with self._shop.folder.view() as view:
            view.put(base | resumed)
            view.before_write = guard
            try:
                feedback = failures(results, FEEDBACK)
                await self._attempt("worker", self._shop.tools, view, feedback, assess, check)
            finally:
                if not job.passed:
                    collect(view)  # for `resume`

    async def _attempt(
        self,
        role: Role,
        tools: Sequence[Tool[Any]],
        workspace: Workspace,
        feedback: str,
        assess: Assess,
        check: Check | None = None,
    ) -> None:
        job, shop = self._job, self._shop
        answers = [
            f"Found out earlier: {it.detail}"
            for it in job.builds_on
            if it.status == "answered" and it.task.id in self._task.after
        ]
        notes = "\n\n".join(filter(None, [job.notes, *answers]))
        for tool in job.extras:
            await tool.ready()
        rare = any(tool.spec.wire_name not in shop.gate.tools.listed for tool in job.extras)
        toolbox = Toolbox([*dict.fromkeys([*tools, *job.extras])], {} if rare else None)
        for hire in shop.crew:
            log = shop.log.branch(self._task.id)
            gate = shop.gate.spawn(role, toolbox, workspace, log)
            desk = Desk(gate, workspace, log, shop.meter, check)
            try:
                async with hire() as worker:
                    if job.deadline and job.deadline.when() is None:
                        job.deadline.reschedule(asyncio.get_running_loop().time() + self._seconds)
                    for number in range(1, shop.settings.attempts + 1):
                        self._attempts += 1
                        shop.log.append(AttemptStarted(self._task.id, self._attempts, worker.name))
                        assignment = Assignment(shop.request, self._task, number, feedback, notes)
                        try:
                            said = await worker.execute(assignment, desk)
                        except ToolError as error:
                            if role == "action" and log.events:
                                raise
                            feedback = str(error)
                            continue
                        if (problem := await assess(said, desk)) is None:
                            return
                        feedback = problem
            except (Stuck, ModelError, UsageError) as error:
                feedback = str(error)
                calls = [it for it in log.events if isinstance(it, ToolFinished)]
                if role == "action" and calls:
                    raise (
                        Denied(calls[-1].text) if calls[-1].outcome == "denied" else error
                    ) from None
        job.end("failed", feedback)

    def _writable(self, path: str) -> bool:
        gate = self._shop.judge("worker")

        def denied(*paths: str) -> bool:
            return gate.decide("fs.write", Intent("write", path, paths)).verdict == "deny"

        # While nothing at all may be written, the work is refused when it lands, and so kept.
        return not denied(f"{self._shop.folder.root}/{path}") or denied()
