"""A worker for background tasks, which lives as long as the app does."""

import asyncio
import contextlib
import subprocess
import sys
from importlib.util import find_spec

from atomic_agent.core.errors import AgentError
from atomic_agent.core.extras import needs
from atomic_agent.core.text import gist
from atomic_agent.store.tasks import Tasks


class Worker:
    def __init__(self, state: str) -> None:
        self._state = state
        self._process: asyncio.subprocess.Process | None = None
        self._said: asyncio.Task[bytes] | None = None

    async def start(self) -> None:
        """Returns once it is at work, or raises with what it said."""
        with needs("server"):
            if not find_spec("dbos"):  # loading it would take most of a second
                raise ModuleNotFoundError(name="dbos")
        if self._process and self._process.returncode is None:
            return
        process = self._process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "atomic_agent", "task", "worker"),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        )
        assert process.stderr
        self._said = asyncio.create_task(process.stderr.read())
        with Tasks(self._state) as tasks:
            while tasks.unattended:
                if self._said.done():
                    said = self._said.result().decode(errors="replace")
                    raise AgentError(f"The worker did not start: {gist(said)}")
                await asyncio.sleep(0.1)

    async def close(self) -> None:
        """The next worker goes on with a run that this cuts off."""
        if self._process:
            with contextlib.suppress(ProcessLookupError):
                self._process.terminate()
            await self._process.wait()
