"""One delegation: work in views, land what passed, run the actions, and report."""

import asyncio

from atomic_agent.core.errors import AgentError, Halt
from atomic_agent.core.events import CheckResult, DelegationStarted, Notice, TaskFinished
from atomic_agent.core.tool import Output
from atomic_agent.fusion import amends, report
from atomic_agent.fusion.checks import cure
from atomic_agent.fusion.harvest import Baseline
from atomic_agent.fusion.intake import admit
from atomic_agent.fusion.job import Job, Shop, merged
from atomic_agent.fusion.keeping import Keeper
from atomic_agent.fusion.landing import Landing
from atomic_agent.fusion.plan import Plan
from atomic_agent.fusion.together import together
from atomic_agent.fusion.working import Work


class Delegation:
    def __init__(self, plan: Plan, shop: Shop) -> None:
        self._plan, self._jobs = admit(plan, shop)
        self._shop = shop
        self._checks = shop.checker()
        self._baseline = Baseline(shop.folder.root, shop.folder.history.blobs)
        self._keeper = Keeper(shop, self._baseline)
        self._landing = Landing(shop, self._checks, self._keeper, self._plan.checks)
        self._shared: list[CheckResult] = []  # the plan's own checks, before any work
        self._acted = False

    async def run(self) -> Output:
        by_id = {job.task.id: job for job in self._jobs}
        planned = [by_id[task.id] for task in self._plan.tasks]
        self._shop.log.append(DelegationStarted(tuple(job.task.card for job in planned)))
        try:
            await self._baseline.take([job.scope for job in self._jobs])
            self._shared = await self._checks.run(self._plan.checks, {}, None, "before")
            await self._work()
            await self._landing.land(self._jobs, not all(it.passed for it in self._shared))
            await self._act()
        except (asyncio.CancelledError, Halt) as error:
            self._abandon(str(error) or "It was cancelled.")
            raise
        except Exception as error:  # whatever it is, what has not landed must not count as passed
            self._abandon(str(error) if isinstance(error, AgentError | OSError) else repr(error))
        finally:
            for job in self._jobs:
                self._report(job)
            self._keeper.close()
        results = [job.result(self._plan.checks) for job in planned]
        remarks = await self._review()
        if advice := cure("".join(it.detail for it in results)):
            self._shop.log.append(Notice(advice, "warning"))
            remarks.append(advice)
        if self._share_a_failure():
            remarks.append(report.TOGETHER)
        return report.output(results, remarks, self._plan.final)

    def stop(self, task: str) -> None:
        """Fail a task at the user's word, unless its status is final."""
        for job in self._jobs:
            if job.task.id == task and not job.reported:
                job.stop()
                if job.ended.is_set():
                    self._report(job)

    async def _work(self) -> None:
        async def work(job: Job) -> None:
            await self._run(job)
            if job.passed and job.edits:
                self._keeper.hold(self._jobs)
            else:
                self._report(job)

        await together(work(job) for job in self._jobs if job.task.kind != "action")

    async def _act(self) -> None:
        actions = [job for job in self._jobs if job.task.kind == "action"]
        for job in self._jobs:
            if job not in actions:
                self._report(job)
        in_vain = any(it.task.kind == "change" for it in self._jobs) and not self._landing.landed
        for job in actions:
            if in_vain:
                job.end("skipped", "No change was applied.")
            else:
                self._acted = True
                await self._run(job)
            self._report(job)

    async def _run(self, job: Job) -> None:
        try:
            await Work(job, self._shop, self._checks, self._shared).run()
        finally:
            job.ended.set()

    def _share_a_failure(self) -> bool:
        unmet = [job for job in self._jobs if job.status in ("failed", "skipped")]
        checks = [check for job in unmet for check in set(job.task.checks)]
        return len(set(checks)) < len(checks) and any(job.kept for job in unmet)

    async def _review(self) -> list[str]:
        if self._acted:  # on the real tree, so that no earlier result is known to hold
            return await amends.review(self._shop.log, self._shop.checker(), {})
        return await amends.review(
            self._shop.log, self._checks, merged(self._landing.landed) or None
        )

    def _abandon(self, reason: str) -> None:
        """Nothing that is still open passes, and finished work is kept."""
        left = [it for it in self._jobs if not it.reported and it not in self._landing.landed]
        finished = [job for job in left if job.passed]
        for job in left:
            if job.passed or job.status is None:
                job.end("failed", reason)
        self._keeper.keep(finished, "kept")

    def _report(self, job: Job) -> None:
        if not job.reported:
            job.reported = True
            if not job.passed:
                self._keeper.keep([job], "failed")
            self._shop.log.append(TaskFinished(job.result(self._plan.checks)))
