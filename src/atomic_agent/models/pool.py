"""Shares the workers' slots among tasks."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence

from atomic_agent.core.model import Model


class Pool:
    def __init__(self, models: Sequence[Model]) -> None:
        self.models = list(models)
        self._busy = [0] * len(models)
        self._freed = asyncio.Condition()

    async def warm(self) -> None:
        """Start the servers. A failure is left for the task that needs one to report."""
        await asyncio.gather(*(model.ready() for model in self.models), return_exceptions=True)

    @contextlib.asynccontextmanager
    async def lease(self) -> AsyncIterator[Model]:
        """One slot on the least busy worker, held for a whole task so that its cache is kept."""
        async with self._freed:
            await self._freed.wait_for(lambda: self._load(self._idlest()) < 1)
            index = self._idlest()
            self._busy[index] += 1
        try:
            await self.models[index].ready()
            yield self.models[index]
        finally:
            self._busy[index] -= 1
            async with self._freed:
                self._freed.notify_all()

    def _load(self, index: int) -> float:
        return self._busy[index] / self.models[index].info.slots

    def _idlest(self) -> int:
        return min(range(len(self.models)), key=self._load)
