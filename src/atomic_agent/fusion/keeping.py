"""Jobs' work as change sets, and keeping those that do not land."""

import contextlib

from msgspec.structs import replace

from atomic_agent.core.errors import AgentError
from atomic_agent.core.events import ChangesKept, Notice
from atomic_agent.core.text import line
from atomic_agent.fusion.harvest import Baseline
from atomic_agent.fusion.job import Job, Shop, merged
from atomic_agent.workspace.entries import Change
from atomic_agent.workspace.history import ChangeSet, State, change_set


class Keeper:
    """From when a job passes, its work is held in a kept set, in case the process is killed.

    The set that is applied in the end takes over that one's id, and so replaces it.
    """

    def __init__(self, shop: Shop, baseline: Baseline) -> None:
        self._shop = shop
        self._history = shop.folder.history
        self._baseline = baseline
        self._held: str | None = None

    def changes(self, jobs: list[Job]) -> list[Change]:
        """What the jobs change: one job on top of what it builds on, or several in all."""
        edits, base = merged(jobs), jobs[0].base if len(jobs) == 1 else {}
        changes = self._baseline.changes({it: edits[it] for it in edits.keys() - base})
        changes += [Change(it, base[it], edits[it]) for it in edits.keys() & base]
        # Only what an installer wrote is summed up; a worker's own edit there is shown in full.
        packages = {path: job.installed.get(path, "") for job in jobs for path in job.edits}
        return [
            Change(it.path, it.old, it.new, packages[it.path])
            for it in sorted(changes, key=lambda change: change.path)
        ]

    def record(self, jobs: list[Job], state: State) -> ChangeSet:
        title = line("; ".join(job.task.card.title for job in jobs))
        return change_set(self.changes(jobs), title, self._shop.folder.turn, state)

    def successor(self, record: ChangeSet) -> ChangeSet:
        """The record under the held set's id, unless the user has done something with that."""
        if self._held and self._history.state(self._held) == "kept":
            return replace(record, id=self._held)
        return record

    def hold(self, jobs: list[Job]) -> None:
        passed = [it for it in jobs if it.passed and it.edits]
        with contextlib.suppress(AgentError, OSError):  # if the cause lasts, landing reports it
            record = self.successor(self.record(passed, "kept"))
            self._history.save(record)
            self._held = record.id

    def keep(self, jobs: list[Job], state: State) -> None:
        """Save work that did not land, for `changes apply` or `resume`."""
        if not (jobs := [job for job in jobs if job.edits and not job.kept]):
            return
        try:
            self._history.save(record := self.record(jobs, state))
        except (AgentError, OSError) as error:  # the tasks still have to be reported
            self._held = None  # so that it stays
            self._shop.log.append(Notice(f"Work could not be kept: {error}", "warning"))
            return
        for job in jobs:
            job.kept = record.id
        if state == "kept":
            self._shop.log.append(ChangesKept(record.id, record.files))

    def supersede(self, landed: list[Job]) -> None:
        """What these jobs resumed has landed with them, and so waits no longer."""
        for job in landed:
            for name in job.resumed_from:
                with contextlib.suppress(AgentError, OSError):  # it then merely stays listed
                    self._history.strike(name, job.edits)

    def close(self) -> None:
        """Every job's work has been applied or kept."""
        with contextlib.suppress(AgentError, OSError):  # as when it has been applied
            if self._held:
                self._history.discard(self._held)
