"""One delegation: work in views, land what passed, run the actions, and report."""

import asyncio

from atomic_agent.core.errors import AgentError, Halt
from atomic_agent.core.events import DelegationStarted, TaskFinished, TaskResolved, TaskResult
from atomic_agent.core.text import listed
from atomic_agent.core.tool import Output
from atomic_agent.fusion import report
from atomic_agent.fusion.checks import Checks
from atomic_agent.fusion.harvest import Baseline
from atomic_agent.fusion.intake import admit
from atomic_agent.fusion.job import Job, Shop
from atomic_agent.fusion.landing import Landing
from atomic_agent.fusion.plan import Plan
from atomic_agent.fusion.scope import Scope
from atomic_agent.fusion.working import Work
from atomic_agent.loop.turn import open_tasks


class Delegation:
    def __init__(self, plan: Plan, shop: Shop) -> None:
        self.jobs = admit(plan, shop)
        self._plan = plan
        self._shop = shop
        self._checks = _checks(shop)
        self._baseline = Baseline(shop.folder.root, shop.folder.history.blobs)
        self._landing = Landing(shop, self._checks, self._baseline, plan.checks)

    async def run(self) -> Output:
        log = self._shop.log
        unmet = open_tasks(log.turn())
        log.append(DelegationStarted(tuple(task.card for task in self._plan.tasks)))
        try:
            await self._baseline.take([job.scope for job in self.jobs])
            await self._work()
            await self._landing.land(self.jobs)
            await self._act()
        except (asyncio.CancelledError, Halt) as error:
            self._abandon(str(error) or "It was cancelled.")
            raise
        except (AgentError, OSError) as error:
            self._abandon(str(error))
        finally:
            for job in self.jobs:
                self._report(job)
        by_id = {job.task.id: job.result(self._plan.checks) for job in self.jobs}
        results = [by_id[task.id] for task in self._plan.tasks]
        remarks = await review(self._shop, unmet, results, bool(self._landing.landed))
        return report.output(results, remarks, self._plan.final)

    async def _work(self) -> None:
        async def work(job: Job) -> None:
            for other in job.builds_on:
                await other.ended.wait()
            await Work(job, self._shop, self._checks).run()
            if not (job.passed and job.edits):
                self._report(job)
            job.ended.set()

        try:
            async with asyncio.TaskGroup() as group:
                for job in self.jobs:
                    if job.task.kind != "action":
                        group.create_task(work(job))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    async def _act(self) -> None:
        expected = any(job.task.kind == "change" for job in self.jobs)
        for job in sorted(self.jobs, key=lambda job: job.task.kind == "action"):
            if job.task.kind == "action" and expected and not self._landing.landed:
                job.end("skipped", "No change was applied.")
            elif job.task.kind == "action":
                await Work(job, self._shop, self._checks).run()
            self._report(job)

    def _abandon(self, reason: str) -> None:
        """Nothing that is still open passes, and finished work is kept."""
        left = [it for it in self.jobs if not it.reported and it not in self._landing.landed]
        finished = [job for job in left if job.passed]
        for job in left:
            if job.passed or job.status is None:
                job.end("failed", reason)
        self._landing.keep(finished, "kept")

    def _report(self, job: Job) -> None:
        if not job.reported:
            job.reported = True
            if not job.passed:
                self._landing.keep([job], "failed")
            self._shop.log.append(TaskFinished(job.result(self._plan.checks)))


async def review(
    shop: Shop, unmet: dict[int, TaskResult], later: list[TaskResult], changed: bool
) -> list[str]:
    """Close the earlier tasks that later work has made up for. Returns a line on each."""
    checks, remarks = _checks(shop), []
    for index, task in unmet.items():
        own = []
        if changed and task.failed_before:
            own = await checks.run(task.checks, {}, task.id, "applied")
        enough = ("verified",) if task.checks else ("verified", "unverified", "answered", "done")
        heirs = [it for it in later if it.kind == task.kind and it.status in enough]
        scope = Scope(pattern for heir in heirs for pattern in heir.scope)
        if own and all(result.passed for result in own):
            remark = f"The checks of {task.id} pass now."
        elif heirs and all(map(scope.covers, task.scope)):
            replaced = [it for it in task.checks if not any(it in heir.checks for heir in heirs)]
            remark = f"{task.id} was done again."
            remark += f" Its check was replaced: {listed(replaced)}" if replaced else ""
        else:
            continue
        shop.log.append(TaskResolved(index, remark))
        remarks.append(remark)
    return remarks


def _checks(shop: Shop) -> Checks:
    return Checks(
        shop.folder, shop.judge("worker"), shop.log, shop.checks, shop.settings.check_timeout
    )
