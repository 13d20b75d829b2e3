"""One run of a task: a conversation that whichever worker holds it can go on with."""

import asyncio
import logging
import os
import socket
import time
from typing import Any

import msgspec

from atomic_agent.agent import Agent
from atomic_agent.core.errors import AgentError, Busy, Halt
from atomic_agent.core.events import ChangesKept, Event, TurnFinished
from atomic_agent.store.sql import Unreachable
from atomic_agent.store.tasks import Run, Task, Tasks

WATCH = 0.5  # seconds between looks at whether the task was cancelled

logger = logging.getLogger(__name__)


class Superseded(Halt):
    """Another worker holds the run now."""


class Holding:
    """The right to add to a task's open run. Each new claim takes it from the last."""

    def __init__(self, tasks: Tasks, task: Task, token: str) -> None:
        self.task = task
        self._sql = tasks.sql
        self._token = token
        self._session = f"{task.id}-{task.runs}"
        self._kept: list[str] = []
        self._lost: AgentError | None = None

    @classmethod
    def claim(cls, tasks: Tasks, id: str, ticket: int) -> "Holding | None":
        """Open the next run, or take over the open one. None if the ticket is void."""
        token = os.urandom(8).hex()
        claimed = tasks.sql(
            "UPDATE tasks SET holder = ?, runs = runs + CASE WHEN holder IS NULL THEN 1 ELSE 0 END"
            " WHERE id = ? AND ticket = ? AND (state = 'active' OR holder IS NOT NULL)"
            " RETURNING id",
            *(token, id, ticket),
        )
        return cls(tasks, tasks.get(id), token) if claimed else None

    def run(self, state: str) -> Run:
        """Bring the run to its end. Raises if that is left to another claim."""
        try:
            end = asyncio.run(self._when_free(state))
        except Exception as error:  # a fault must end the run, or it would be tried for ever
            if self._lost or isinstance(error, Unreachable):
                raise self._lost or error from None
            known = isinstance(error, AgentError | OSError)
            end = TurnFinished("failed", reason=str(error) if known else repr(error))
        run = Run(
            end.status,
            end.session,
            time.time(),
            end.text,
            end.reason,
            end.files,
            self._kept,
            end.cost_usd,
            socket.gethostname(),
        )
        self._close(run)
        return run

    async def _when_free(self, state: str) -> TurnFinished:
        """A stalled worker of this state folder, or the user, may be in the conversation."""
        told = False
        while self._wanted():
            try:
                return await self._converse(state)
            except Busy:
                if not told:
                    logger.warning("[%s] It waits for another process's turn to end.", self.task.id)
                told = True
                await asyncio.sleep(WATCH)
        return TurnFinished("aborted", reason="The task was cancelled.")

    def _wanted(self) -> bool:
        query = "SELECT 1 FROM tasks WHERE id = ? AND holder = ? AND state != 'cancelled'"
        return bool(self._sql(query, self.task.id, self._token))

    async def _converse(self, state: str) -> TurnFinished:
        task = self.task
        settings: dict[str, Any] = {"max_steps": task.max_steps} if task.max_steps else {}
        async with Agent(
            task.workspace,
            model=task.model,
            workers=task.workers,
            mode=task.mode,
            session=self._session,
            budget=task.budget,
            state=state,
            **settings,
        ) as agent:
            log = agent.log
            query = "SELECT body FROM task_events WHERE task = ? AND number >= ? ORDER BY number"
            for (body,) in self._sql(query, task.id, len(log.events)):
                log.append(msgspec.json.decode(body, type=Event))  # from another machine
            log.mirror(lambda event: self._save(len(log.events), event))
            end = next((it for it in log.events if isinstance(it, TurnFinished)), None)
            if end is None:
                watching = asyncio.create_task(self._watch(agent))
                try:
                    end = await (agent.resume() if agent.unfinished else agent.run(task.message))
                finally:
                    watching.cancel()
            self._kept = [event.id for event in log.events if isinstance(event, ChangesKept)]
            return end

    async def _watch(self, agent: Agent) -> None:
        while True:
            await asyncio.sleep(WATCH)
            try:
                if not self._wanted():
                    agent.abort()
            except Unreachable:
                continue

    def _save(self, number: int, event: Event) -> None:
        """Intent is logged before each effect, so a worker that cannot log can do nothing more."""
        if self._lost:  # for good, or the failure would be logged as the turn's end
            raise self._lost
        lock = " FOR SHARE" if self._sql.shared else ""
        try:
            if not self._sql(
                "INSERT INTO task_events SELECT id, ?, ? FROM tasks WHERE id = ? AND holder = ?"
                f"{lock} RETURNING number",
                *(number, msgspec.json.encode(event).decode(), self.task.id, self._token),
            ):
                raise Superseded
        except (Superseded, Unreachable) as error:
            self._lost = error
            raise

    def _close(self, run: Run) -> None:
        task = self.task
        due = task.schedule.after(time.time())
        with self._sql.transaction():
            if not self._sql(
                "UPDATE tasks SET holder = NULL, ticket = ticket + 1, due = ?, state = CASE"
                " WHEN state != 'cancelled' AND ? THEN 'finished' ELSE state END"
                " WHERE id = ? AND holder = ? RETURNING id",
                *(due, due is None, task.id, self._token),
            ):
                raise Superseded
            result, untold = msgspec.json.encode(run).decode(), int(bool(task.notify))
            self._sql(
                "INSERT INTO task_runs VALUES (?, ?, ?, ?)", task.id, task.runs, result, untold
            )
            self._sql("DELETE FROM task_events WHERE task = ?", task.id)
