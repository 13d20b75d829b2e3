"""Jobs as DBOS workflows. A workflow's arguments are a job's id and its ticket, and no more."""

import asyncio
import logging
import threading
import time

from dbos import DBOS, SetWorkflowID

from atomic_agent.background.durable import Executor, sweep
from atomic_agent.core.text import line
from atomic_agent.hosted.jobs import Jobs
from atomic_agent.hosted.planner import Planner

NAME = "planner"
CONCURRENCY = 256  # jobs in one process
TICK = 0.5
SWEEP = 5.0

logger = logging.getLogger(__name__)


class Queue:
    """A job is stored with the message that asks for it. Any process that sees it queues it."""

    def __init__(self, address: str, locks: str, jobs: Jobs, planner: Planner) -> None:
        self.executor = Executor(address, NAME, locks)
        self._jobs = jobs
        self._stirred = threading.Event()
        jobs.stir = self._stirred.set
        loop = asyncio.get_running_loop()

        @DBOS.workflow(name="continue_job")
        async def continue_job(id: str, ticket: int) -> None:
            # DBOS has a loop of its own, and the harness and the pages live on ours.
            work = asyncio.run_coroutine_threadsafe(planner.work(id, ticket), loop)
            try:
                await asyncio.wrap_future(work)
            finally:
                self._stirred.set()

        self._workflow = continue_job
        self._offering = threading.Thread(target=self._offer, daemon=True)

    def launch(self) -> None:
        """It blocks, so call it in a thread."""
        self.executor.launch()
        self._queue = DBOS.register_queue(
            NAME,
            worker_concurrency=CONCURRENCY,
            polling_interval_sec=TICK,
            on_conflict="always_update",
        )
        self._offering.start()

    def _offer(self) -> None:
        offered, swept = set[str](), 0.0
        while True:
            try:
                if time.monotonic() - swept > SWEEP:
                    offered, swept = sweep(), time.monotonic()
                for id, ticket in self._jobs.ready():
                    if (name := f"{id}-{ticket}") not in offered:
                        with SetWorkflowID(name):  # so any number of processes queue it once
                            self._queue.enqueue(self._workflow, id, ticket)
                        offered.add(name)
                        DBOS.wake_queue(NAME)
            except Exception as error:
                logger.warning("Jobs cannot be queued for now: %s", line(str(error), 300))
                time.sleep(2)
            self._stirred.wait(TICK)
            self._stirred.clear()
