"""One job from start to provisional verdict: its workers, their attempts and its time limit."""

import asyncio
import contextlib
from collections.abc import Callable
from functools import cache

from atomic_agent.core.errors import AgentError, Denied, Halt, ModelError, ToolError, UsageError
from atomic_agent.core.events import AttemptStarted, CheckResult
from atomic_agent.core.log import Log
from atomic_agent.fusion import resuming
from atomic_agent.fusion.benches import FEEDBACK, ActionBench, Bench, ViewBench, last_call
from atomic_agent.fusion.checks import Checks, cure, failures
from atomic_agent.fusion.job import Job, Shop, merged
from atomic_agent.fusion.roles import Assignment, Desk, Worker
from atomic_agent.gate.dispatch import Toolbox
from atomic_agent.loop.guards import Stuck


class Work:
    """`shared` is what the plan's own checks said before any work."""

    def __init__(self, job: Job, shop: Shop, checks: Checks, shared: list[CheckResult]) -> None:
        self._job = job
        self._task = job.task
        self._shop = shop
        self._checks = checks
        self._shared = shared
        self._seconds = job.task.timeout or shop.settings.task_timeout
        self._notes = [job.notes]
        self._attempts = 0
        self._before = ""  # what failed before the work
        self._problem = ""  # why the latest attempt that was assessed did not pass

    async def run(self) -> None:
        """Give the job a status. Only what ends the whole turn is raised."""
        job = self._job
        if job.status:
            return
        limit = job.deadline = asyncio.timeout(None)  # the clock starts once a worker is free
        try:
            async with limit:
                await self._begin()
        except Halt:
            raise
        except Denied as error:
            job.end("denied", str(error))
        except (AgentError, Stuck) as error:
            self._fail(str(error))
        except Exception as error:  # an executor may be anyone's code
            if limit.expired():
                self._fail(f"It ran out of time (timeout {self._seconds:g} s).")
            else:
                self._fail(
                    str(error) if isinstance(error, OSError) else f"Its executor failed: {error!r}"
                )
        finally:
            job.deadline = None

    async def _begin(self) -> None:
        job = self._job
        for other in job.builds_on:
            await other.ended.wait()
        if job.skip_if_blocked():
            return
        job.builds_on = [it for it in job.builds_on if it.passed]
        self._notes += [
            f"Found out earlier: {it.detail}"
            for it in job.builds_on
            if it.status == "answered" and it.task.id in self._task.after
        ]
        if self._task.kind == "action":
            await self._staff(lambda: ActionBench(job, self._shop))
        else:
            await self._in_view()

    async def _in_view(self) -> None:
        job, task, folder = self._job, self._task, self._shop.folder
        job.base = merged(job.builds_on)
        results = await self._checks.run(task.checks, job.base, task.id, "before")
        job.failed_before = not all(result.passed for result in results)
        resumed, outdated = resuming.start(job, folder)
        self._notes.append(outdated)
        if resumed:
            results = await self._checks.run(task.checks, job.base | resumed, task.id, "before")
        self._before = failures(results + (self._shared if task.files else []), FEEDBACK)

        @cache
        def bench() -> ViewBench:
            """Not before a worker is free, or hundreds of views would be open at once."""
            view = stack.enter_context(folder.view())
            return ViewBench(job, self._shop, self._checks, view, resumed)

        with contextlib.ExitStack() as stack:
            try:
                await self._staff(bench)
            finally:
                if not job.passed:
                    bench().collect()  # for `resume`

    async def _staff(self, bench: Callable[[], Bench]) -> None:
        """Give the job to each of the crew in turn, until one of them ends it."""
        for tool in self._job.extras:
            await tool.ready()
        broke = ""
        for hire in self._shop.crew:
            log, broke = self._shop.log.branch(self._task.id), ""
            try:
                async with hire() as worker:
                    await self._attempt(worker, bench(), self._desk(bench(), log))
            except (Stuck, ModelError, UsageError, ToolError) as error:
                broke = str(error)
                if bench().spoiled(log):
                    return self._break_off(broke, log)
            if self._job.status:
                return None
        return self._fail(broke)

    def _desk(self, bench: Bench, log: Log) -> Desk:
        shop, extras = self._shop, self._job.extras
        rare = any(tool.spec.wire_name not in shop.gate.tools.listed for tool in extras)
        toolbox = Toolbox([*dict.fromkeys([*bench.tools, *extras])], {} if rare else None)
        gate = shop.gate.spawn(bench.role, toolbox, bench.workspace, log)
        return Desk(gate, bench.workspace, log, shop.meter, bench.check)

    async def _attempt(self, worker: Worker, bench: Bench, desk: Desk) -> None:
        job, shop = self._job, self._shop
        if job.deadline and job.deadline.when() is None:
            job.deadline.reschedule(asyncio.get_running_loop().time() + self._seconds)
        notes = "\n\n".join(filter(None, self._notes))
        for number in range(1, shop.settings.attempts + 1):
            self._attempts += 1
            shop.log.append(AttemptStarted(self._task.id, self._attempts, worker.name))
            feedback = self._problem or self._before
            feedback = f"{feedback}\n{cure(feedback)}".rstrip()
            try:
                said = await worker.execute(
                    Assignment(shop.request, self._task, number, feedback, notes), desk
                )
            except ToolError as error:
                if bench.spoiled(desk.log):
                    raise
                self._problem = str(error)
            else:
                if (problem := await bench.assess(said, desk.log)) is None:
                    return
                self._problem = problem

    def _break_off(self, cause: str, log: Log) -> None:
        if (last := last_call(log)) and last.outcome == "denied":
            self._job.end("denied", last.text)
        else:
            self._job.end("failed", cause)

    def _fail(self, cause: str) -> None:
        # The cause comes last, since it is the end of a failure that is reported.
        self._job.end("failed", "\n".join(filter(None, [self._problem, cause])))
