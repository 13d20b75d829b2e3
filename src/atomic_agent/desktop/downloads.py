"""Downloads of local models, which go on whatever the page shows."""

import asyncio
from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from atomic_agent.core.errors import AgentError
from atomic_agent.core.events import Event, Notice, Progress
from atomic_agent.core.log import Log
from atomic_agent.models.llama import catalog


class Download(Struct, frozen=True):
    says: str = "Starting."
    done: int = 0
    total: int = 0
    failed: bool = False


class Downloads:
    def __init__(self, state: str, changed: Callable[[], None]) -> None:
        self._state = state
        self._changed = changed
        self._shown: dict[str, Download] = {}
        self._running: dict[str, asyncio.Task[None]] = {}
        self.ended = 0  # a page may never see a short download running

    def state(self) -> dict[str, Download]:
        return dict(self._shown)

    def start(self, name: str) -> None:
        entry = catalog.find(self._state, name)
        if entry.id not in self._running:
            self._shown[entry.id] = Download()
            self._running[entry.id] = task = asyncio.create_task(self._pull(entry))
            task.add_done_callback(lambda _: self._ended(entry.id))

    def cancel(self, name: str) -> None:
        """What has arrived is kept, and the next download goes on from there."""
        if name in self._running:
            self._running[name].cancel()

    async def close(self) -> None:
        for name in self._running:
            self.cancel(name)
        await asyncio.gather(*self._running.values(), return_exceptions=True)

    async def _pull(self, entry: catalog.Entry) -> None:
        from atomic_agent.models.llama.pull import pull

        def show(event: Event) -> None:
            before = self._shown[entry.id]
            if isinstance(event, Progress):
                self._shown[entry.id] = replace(before, done=event.done, total=event.total)
            elif isinstance(event, Notice):
                self._shown[entry.id] = replace(before, says=event.text)
            self._changed()

        log = Log()
        log.subscribe(show)
        await pull(self._state, entry, log)

    def _ended(self, name: str) -> None:
        task = self._running.pop(name)
        self.ended += 1
        if error := not task.cancelled() and task.exception():
            known = isinstance(error, AgentError | OSError)
            self._shown[name] = Download(str(error) if known else repr(error), failed=True)
        else:
            del self._shown[name]
        self._changed()
