"""Approved commands that keep running until their conversation ends."""

import asyncio

from msgspec import Struct

from atomic_agent.core.errors import ToolError
from atomic_agent.core.workspace import Ran
from atomic_agent.workspace.process import Running, wait

MOST = 16
STARTING = 1.0  # seconds in which a command that cannot start will have said so


class Process(Struct):
    id: int
    command: str
    pid: int
    status: str = "running"  # or "stopped", or "exited with CODE"


class Background:
    def __init__(self) -> None:
        self._all: dict[int, tuple[Process, Running, asyncio.Task[None]]] = {}

    def list(self) -> list[Process]:
        return [process for process, _, _ in self._all.values()]

    def get(self, id: int) -> Process:
        if id not in self._all:
            raise ToolError(f"There is no background command {id}.")
        return self._all[id][0]

    def log(self, id: int) -> str:
        """The start and the end of its output so far."""
        status = self.get(id).status
        return f"{self._all[id][1].capture.text().rstrip()}\n[{status.capitalize()}]".lstrip()

    async def stop(self, id: int) -> None:
        if self.get(id).status == "running":
            self.get(id).status = "stopped"
            self._all[id][2].cancel()
        await asyncio.wait([self._all[id][2]])

    async def close(self) -> None:
        await asyncio.gather(*map(self.stop, self._all))

    async def adopt(self, command: str, running: Running) -> Ran:
        if sum(it.status == "running" for it in self.list()) >= MOST:
            await running.finish(0)
            raise ToolError(f"{MOST} commands are in the background. Stop one with proc.kill.")
        process = Process(len(self._all) + 1, command, running.pid)
        watching = asyncio.create_task(self._watch(process, running))
        self._all[process.id] = process, running, watching
        # The end of the output, not of the shell: models often add a `&` of their own.
        if await wait(running.capture.drained, STARTING) and await wait(
            running.capture.exited, 0.1
        ):
            await asyncio.wait([watching])
            return Ran(running.code, running.capture.text())
        how = (
            f'Read its output with tool_call: proc.log {{"id": {process.id}}}; proc.kill stops it.'
        )
        return Ran(0, f"{running.capture.text()}[Running in the background. {how}]")

    async def _watch(self, process: Process, running: Running) -> None:
        try:
            await running.capture.exited.wait()
            await running.capture.drained.wait()
            process.status = f"exited with {running.code}"
        finally:
            await running.finish(0)
