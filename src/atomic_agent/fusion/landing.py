"""Combining what passed, and applying it as one change set or keeping it."""

import msgspec

from atomic_agent.core.errors import Conflict, Refusal
from atomic_agent.core.events import ChangesKept, ChangesLanding, CheckResult
from atomic_agent.core.text import line, listed
from atomic_agent.core.tool import Intent
from atomic_agent.fusion.checks import Checks, expand, failures
from atomic_agent.fusion.harvest import Baseline
from atomic_agent.fusion.job import Job, Shop, merged
from atomic_agent.fusion.verdict import judge
from atomic_agent.workspace import journal
from atomic_agent.workspace.entries import Change
from atomic_agent.workspace.history import ChangeSet, State, change_set
from atomic_agent.workspace.packages import package_folder

OUTPUT = 1200


class Landing:
    def __init__(
        self, shop: Shop, checks: Checks, baseline: Baseline, shared: tuple[str, ...]
    ) -> None:
        self._shop = shop
        self._checks = checks
        self._baseline = baseline
        self._shared = shared  # the plan's own checks
        self.landed: list[Job] = []

    async def land(self, jobs: list[Job]) -> None:
        """Give each job that passed in its own view its final status."""
        jobs = [job for job in jobs if job.passed and job.edits]
        if jobs and not _pass(await self._checks.run(self._shared, {}, None, "before")):
            for job in jobs:
                job.failed_before = True
        changes = self._baseline.changes(merged(jobs))
        stale = journal.stale(self._shop.folder.root, changes)
        while jobs := await self._fitting(self._without(jobs, stale)):
            try:
                await self._apply(jobs)
            except Conflict as conflict:
                stale = conflict.paths
                if not any(path in job.edits for job in jobs for path in stale):
                    stale = list(merged(jobs))
            except Refusal as refusal:
                for job in jobs:
                    job.end("denied", str(refusal))
                return self.keep(jobs, "kept")
            else:
                return None
        return None

    def keep(self, jobs: list[Job], state: State) -> None:
        """Save work that did not land, for `changes apply` or `resume`."""
        if jobs := [job for job in jobs if job.edits and not job.kept]:
            record = self._record(jobs, state)
            self._shop.folder.history.save(record)
            for job in jobs:
                job.kept = record.id
            if state == "kept":
                self._shop.log.append(ChangesKept(record.id, record.files))

    def _without(self, jobs: list[Job], stale: list[str]) -> list[Job]:
        for job in jobs:
            if clash := [path for path in stale if path in job.edits]:
                job.end("conflict", f"The user changed {listed(clash)} meanwhile.")
                self.keep([job], "kept")
        return [job for job in jobs if job.passed and not self._orphaned(job)]

    def _orphaned(self, job: Job) -> bool:
        lost = [it.task.id for it in job.builds_on if not it.passed]
        if lost and not job.skip_if_blocked():
            job.end("failed", f"It builds on {lost[0]}, which did not land.")
        return bool(lost)

    async def _fitting(self, jobs: list[Job]) -> list[Job]:
        if not _pass(await self._together(jobs)):
            candidates, jobs = jobs, []
            for job in candidates:
                if self._orphaned(job):
                    continue
                if _pass(results := await self._together([*jobs, job])):
                    jobs.append(job)
                else:
                    job.end("failed", f"With the other tasks:\n{failures(results, OUTPUT)}")
        if jobs and not _pass(results := await self._together(jobs, self._shared)):
            for job in jobs:
                job.end("failed", f"On the combined tree:\n{failures(results, OUTPUT)}")
            return []
        return jobs

    async def _together(self, jobs: list[Job], more: tuple[str, ...] = ()) -> list[CheckResult]:
        commands = [check for job in jobs for check in job.task.checks]
        return await self._checks.run([*commands, *more], merged(jobs), None, "combined")

    async def _apply(self, jobs: list[Job]) -> None:
        shop, record = self._shop, self._record(jobs, "applied")

        async def preview() -> str:
            return shop.folder.history.diff(record)

        paths = record.files or [change.path for change in record.changes]
        intent = Intent("write", listed(paths), tuple(f"{shop.folder.root}/{it}" for it in paths))
        results = tuple(await self._together(jobs, self._shared))
        await shop.judge("action").authorize("fs.write", intent, preview, results)
        self._judge(jobs)
        entries = {it.path: msgspec.json.encode(it.new).decode() for it in record.changes}
        verdicts = [job.result(self._shared) for job in jobs]
        shop.log.append(ChangesLanding(record.id, entries, verdicts))
        shop.folder.apply(record)
        self.landed = jobs

    def _judge(self, jobs: list[Job]) -> None:
        for job in jobs:
            checks = [expand(it, self._shop.checks) for it in job.task.checks + self._shared]
            # Checks of the combined tree prove no more of one piece than of them all.
            changes = self._changes(jobs if self._shared else [job])
            commands, blobs = [it.command for it in checks], self._shop.folder.history.blobs
            own = [change for change in changes if not change.package]
            status, detail = judge(own, commands, job.failed_before, blobs)
            remarks = [detail]
            if packages := sorted(set(filter(None, map(package_folder, job.installed)))):
                remarks.append(f"It installed packages in {listed(packages, 3)}.")
            if checks and (rung := self._shop.folder.walls.found) and not rung.full:
                how = "unconfined" if rung.by == "nothing" else f"partly confined ({rung.name})"
                remarks.append(f"Checked in a copy, {how}.")
            job.end(status, " ".join(filter(None, remarks)))

    def _record(self, jobs: list[Job], state: State) -> ChangeSet:
        title = line("; ".join(job.task.card.title for job in jobs))
        return change_set(self._changes(jobs), title, self._shop.folder.turn, state)

    def _changes(self, jobs: list[Job]) -> list[Change]:
        # Only what an installer wrote is summed up; a worker's own edit there is shown in full.
        installed = {path: path in job.installed for job in jobs for path in job.edits}
        return [
            Change(it.path, it.old, it.new, (installed[it.path] and package_folder(it.path)) or "")
            for it in self._baseline.changes(merged(jobs))
        ]


def _pass(results: list[CheckResult]) -> bool:
    return all(result.passed for result in results)
