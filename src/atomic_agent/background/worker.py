"""The worker: it hands each task's next run to DBOS, and runs those that DBOS hands back.

DBOS keeps the time and the order, and lets one run at a time into a folder. Its own schedules are
not used: they fire every tick that a sleeping laptop missed, and none that a stopped one did.
"""

import contextlib
import logging
import os
import threading
import time
from collections.abc import Callable, Iterator

import msgspec
from dbos import DBOS, SetEnqueueOptions, SetWorkflowID
from sqlalchemy.exc import DBAPIError

from atomic_agent.background.durable import PATIENCE, Executor, sweep
from atomic_agent.background.run import Holding, Superseded
from atomic_agent.core.errors import AgentError
from atomic_agent.core.text import line
from atomic_agent.store.files import locked
from atomic_agent.store.sql import Unreachable, shared_url
from atomic_agent.store.tasks import Run, Task, Tasks, workers_folder

QUEUE = "tasks"
TELLING = "atomic_agent.telling"
TICK = 0.5
SWEEP = 3.0
AHEAD = 7200.0  # later runs are not queued yet, since each sweep reads the whole queue
RETELL = 30.0  # seconds before a result that could not be sent is tried again

logger = logging.getLogger(__name__)

Notifier = Callable[[Task, Run], None]


class Worker:
    def __init__(
        self, state: str, notify: Notifier, concurrency: int, patience: float = PATIENCE
    ) -> None:
        self._state = state
        self._notify = notify
        self._concurrency = concurrency
        self._tasks = Tasks(state)
        self._sql = self._tasks.sql
        self._sql.ready(make=True)
        address = shared_url() or os.path.join(state, "task-queue.sqlite")
        self.executor = Executor(address, QUEUE, workers_folder(state), patience)
        self._offered: set[str] = set()
        self._stirred = threading.Event()
        self._retell = 0.0
        self._telling = threading.Thread()

        @DBOS.workflow(name="continue_task")
        def continue_task(id: str, ticket: int) -> None:
            try:
                self._continue(id, ticket)
            finally:
                self._stirred.set()

        self._workflow = continue_task

    def work(self, until_idle: bool = False) -> None:
        """For ever or, with `until_idle`, until no task that could run here is due."""
        self.executor.launch()
        self._queue = DBOS.register_queue(
            QUEUE,
            worker_concurrency=self._concurrency,
            partition_concurrency=1,
            polling_interval_sec=TICK,
            on_conflict="always_update",
        )
        logger.info("Worker %s is waiting for tasks.", self.executor.id)
        swept = 0.0
        while True:
            try:
                if time.monotonic() - swept > SWEEP:
                    swept = time.monotonic()
                    self._offered = sweep()
                busy = self._offer()
                if not self._telling.is_alive():
                    if until_idle and not busy:
                        return self._tell()
                    self._telling = threading.Thread(target=self._tell, daemon=True)
                    self._telling.start()
            except (Unreachable, DBAPIError) as error:
                logger.warning("%s", line(str(error), 300))
                time.sleep(5)
            if self._stirred.wait(TICK):
                time.sleep(0.02)  # DBOS frees the folder just after the workflow has returned
                self._stirred.clear()
                DBOS.wake_queue(QUEUE)

    def _offer(self) -> bool:
        """Queue the next run of each task that can run here. Returns whether any is due."""
        busy = False
        for id, ticket, workspace, due in self._sql(
            "SELECT id, ticket, workspace, due FROM tasks"
            " WHERE (state = 'active' OR holder IS NOT NULL) AND due < ? ORDER BY due",
            time.time() + AHEAD,
        ):
            name = f"{id}-{ticket}"
            if name not in self._offered and self._has(workspace):
                delay = max(0.0, due - time.time()) or None
                options = SetEnqueueOptions(queue_partition_key=workspace, delay_seconds=delay)
                with SetWorkflowID(name), options:  # so any number of workers queue it once
                    self._queue.enqueue(self._workflow, id, ticket)
                self._offered.add(name)
                DBOS.wake_queue(QUEUE)
            busy = busy or (due <= time.time() and self._has(workspace))
        return busy

    def _has(self, workspace: str) -> bool:
        # With no other machine to wait for, a run whose folder is gone should fail and say so.
        return not self._sql.shared or os.path.isdir(workspace)

    def _continue(self, id: str, ticket: int) -> None:
        try:
            if not self._has(self._tasks.get(id).workspace):
                # Voided, for a worker that has the folder to queue it again.
                self._sql(
                    "UPDATE tasks SET ticket = ticket + 1 WHERE id = ? AND ticket = ?", id, ticket
                )
            elif holding := Holding.claim(self._tasks, id, ticket):
                logger.info("[%s] running: %s", id, holding.task.title)
                run = holding.run(self._state)
                logger.info("[%s] %s. %s", id, run.status, line(run.reason or run.text, 200))
        except Superseded:
            logger.warning("[%s] Another worker has taken it over.", id)
        except Unreachable as error:
            logger.warning("[%s] It goes on when the database is back. %s", id, error)

    def _tell(self) -> None:
        """Send the results that are still to send. Any worker that is able to may do it."""
        untold = "SELECT task, number, result FROM task_runs WHERE untold = 1 ORDER BY number"
        try:
            if time.monotonic() < self._retell or not self._sql(f"{untold} LIMIT 1"):
                return
            with contextlib.suppress(BlockingIOError), self._alone():
                for id, number, result in self._sql(untold):
                    self._notify(self._tasks.get(id), msgspec.json.decode(result, type=Run))
                    # Only now, so that a worker which dies in between loses nothing.
                    self._sql(
                        "UPDATE task_runs SET untold = 0 WHERE task = ? AND number = ?", id, number
                    )
        except AgentError as error:
            self._retell = time.monotonic() + RETELL
            logger.warning("A result is still to be sent: %s", error)

    @contextlib.contextmanager
    def _alone(self) -> Iterator[None]:
        """One worker at a time, by a lock that dies with it. Others get `BlockingIOError`."""
        if not self._sql.shared:
            with locked(workers_folder(self._state), wait=False):
                yield
        elif self._sql("SELECT pg_try_advisory_lock(hashtext(?))", TELLING)[0][0]:
            try:
                yield
            finally:
                self._sql("SELECT pg_advisory_unlock(hashtext(?))", TELLING)
        else:
            raise BlockingIOError
