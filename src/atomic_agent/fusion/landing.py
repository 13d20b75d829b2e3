"""Combining what passed, and applying it as one change set or keeping it."""

import msgspec

from atomic_agent.core.errors import Conflict, Refusal
from atomic_agent.core.events import ChangesLanding, CheckResult
from atomic_agent.core.text import listed
from atomic_agent.core.tool import Intent
from atomic_agent.fusion.checks import Checks, expand, failures
from atomic_agent.fusion.job import Job, Shop, merged
from atomic_agent.fusion.keeping import Keeper
from atomic_agent.fusion.verdict import judge
from atomic_agent.workspace import journal

OUTPUT = 1200


class Landing:
    def __init__(self, shop: Shop, checks: Checks, keeper: Keeper, shared: tuple[str, ...]) -> None:
        self._shop = shop
        self._checks = checks
        self._keeper = keeper
        self._shared = shared  # the plan's own checks
        self._failed_before = False  # whether one of those did
        self.landed: list[Job] = []

    async def land(self, jobs: list[Job], failed_before: bool) -> None:
        """Give each job that passed in its own view its final status."""
        self._failed_before = failed_before
        jobs = _compatible([job for job in jobs if job.edits])
        stale = journal.stale(self._shop.folder.root, self._keeper.changes(jobs))
        while not self.landed and (jobs := await self._fitting(self._without(jobs, stale))):
            try:
                await self._apply(jobs)
            except Conflict as conflict:
                stale = conflict.paths
                if not any(path in job.edits for job in jobs for path in stale):
                    stale = list(merged(jobs))
            except Refusal as refusal:
                for job in jobs:
                    job.end("denied", str(refusal))
                self._keeper.keep(jobs, "kept")

    def _without(self, jobs: list[Job], stale: list[str]) -> list[Job]:
        for job in jobs:
            if job.passed and (clash := [path for path in stale if path in job.edits]):
                job.end("conflict", f"The user changed {listed(clash)} meanwhile.")
                self._keeper.keep([job], "kept")
        return _standing(jobs)

    async def _fitting(self, jobs: list[Job]) -> list[Job]:
        while failing := [it.command for it in await self._together(jobs) if not it.passed]:
            for check in failing:
                while await self._exclude(check, jobs):
                    jobs = _standing(jobs)
        if jobs and not _pass(results := await self._together(jobs, self._shared)):
            for job in jobs:
                job.failed_before |= self._failed_before
                job.end("failed", f"On the combined tree:\n{failures(results, OUTPUT)}")
        return jobs

    async def _exclude(self, check: str, jobs: list[Job]) -> bool:
        """Fail the job that breaks this check when they are added in order, if there is one.

        It is found by halving, since trying each in turn would run the check once for each.
        """

        async def tried(count: int) -> list[CheckResult]:
            due = [check] if any(check in job.task.checks for job in jobs[:count]) else []
            return await self._checks.run(due, merged(jobs[:count]), None, "combined")

        good, bad = 0, len(jobs)
        if _pass(await tried(bad)):
            return False
        while bad - good > 1:
            middle = (good + bad) // 2
            good, bad = (middle, bad) if _pass(await tried(middle)) else (good, middle)
        jobs[good].end("failed", f"With the other tasks:\n{failures(await tried(bad), OUTPUT)}")
        return True

    async def _together(self, jobs: list[Job], more: tuple[str, ...] = ()) -> list[CheckResult]:
        commands = [check for job in jobs for check in job.task.checks]
        return await self._checks.run([*commands, *more], merged(jobs), None, "combined")

    async def _apply(self, jobs: list[Job]) -> None:
        """Land them all, unless one has stopped passing, as it does when the user stops it."""
        if not all(job.passed for job in jobs):
            return
        shop, record = self._shop, self._keeper.record(jobs, "applied")
        if not record.changes:
            for job in jobs:
                job.end("failed", "Taken together, the tasks change nothing.")
            return

        async def preview() -> str:
            return shop.folder.history.diff(record)

        paths = record.files or [change.path for change in record.changes]
        intent = Intent("write", listed(paths), tuple(f"{shop.folder.root}/{it}" for it in paths))
        results = tuple(await self._together(jobs, self._shared))
        await shop.judge("action").authorize("fs.write", intent, preview, results)
        if not all(job.passed for job in jobs):
            return
        self._judge(jobs)
        record = self._keeper.successor(record)
        entries = {it.path: msgspec.json.encode(it.new).decode() for it in record.changes}
        verdicts = [job.result(self._shared) for job in jobs]
        shop.log.append(ChangesLanding(record.id, entries, verdicts))
        shop.folder.apply(record)
        self.landed = jobs
        self._keeper.supersede(jobs)

    def _judge(self, jobs: list[Job]) -> None:
        # Checks of the combined tree prove no more of one piece than of them all.
        together = self._keeper.changes(jobs) if self._shared else []
        for job in jobs:
            made = self._keeper.changes([job])
            job.files = sorted({it.package or it.path for it in made if it.is_file})
            job.failed_before |= self._failed_before
            checks = [expand(it, self._shop.checks) for it in job.task.checks + self._shared]
            commands, blobs = [it.command for it in checks], self._shop.folder.history.blobs
            changes = {it.path: it for it in together + made}
            own = [change for change in changes.values() if not change.package]
            status, detail = judge(own, commands, job.failed_before, blobs)
            remarks = [detail]
            if packages := sorted(set(filter(None, job.installed.values()))):
                remarks.append(f"It installed packages in {listed(packages, 3)}.")
            if checks and (rung := self._shop.folder.walls.found) and not rung.full:
                how = "unconfined" if rung.by == "nothing" else f"partly confined ({rung.name})"
                remarks.append(f"Checked in a copy, {how}.")
            job.end(status, " ".join(filter(None, remarks)))


def _standing(jobs: list[Job]) -> list[Job]:
    """Those that still pass, which no job does that builds on one that does not."""
    for job in jobs:
        lost = [it.task.id for it in job.builds_on if not it.passed]
        if job.passed and lost and not job.skip_if_blocked():
            job.end("failed", f"It builds on {lost[0]}, which did not land.")
    return [job for job in jobs if job.passed]


def _compatible(jobs: list[Job]) -> list[Job]:
    """Without those that would overwrite work that they never saw, such as another's lockfile."""
    authors: dict[str, Job] = {}
    for job in _standing(jobs):
        seen = set(job.builds_on)
        for path, entry in job.edits.items():
            if (other := authors.get(path)) and other not in seen and other.edits[path] != entry:
                job.end("failed", f"{other.task.id} changed {path} as well. Resume it.")
        if job.passed:
            authors |= dict.fromkeys(job.edits, job)
    return _standing(jobs)


def _pass(results: list[CheckResult]) -> bool:
    return all(result.passed for result in results)
