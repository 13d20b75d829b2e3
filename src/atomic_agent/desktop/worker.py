"""A worker for background tasks, which lives as long as the app does."""

import asyncio
import os
import sys
from importlib.util import find_spec

from atomic_agent.core.errors import AgentError
from atomic_agent.core.extras import needs
from atomic_agent.core.text import gist
from atomic_agent.store.tasks import Tasks
from atomic_agent.workspace import process


class Worker:
    def __init__(self, state: str) -> None:
        self._state = state
        self._running: process.Running | None = None

    async def start(self) -> None:
        """Returns once it is at work, or raises with what it said."""
        with needs("server"):
            if not find_spec("dbos"):  # loading it would take most of a second
                raise ModuleNotFoundError(name="dbos")
        if self._running and self._running.code is None:
            return
        await self.close()
        command = [sys.executable, "-P", "-m", "atomic_agent", "task", "worker"]
        running = self._running = await process.start(command, ".", os.environ, tethered=True)
        with Tasks(self._state) as tasks:
            while tasks.unattended:
                if running.capture.drained.is_set():
                    raise AgentError(f"The worker did not start: {gist(running.capture.text())}")
                await asyncio.sleep(0.1)

    async def close(self) -> None:
        """The next worker goes on with a run that this cuts off."""
        if running := self._running:
            self._running = None
            await running.finish(0)
