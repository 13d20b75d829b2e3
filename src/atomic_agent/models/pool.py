"""Shares the workers' slots among tasks, and moves a task off a server that has died."""

import asyncio
import contextlib
import copy
import time
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator, Sequence

from atomic_agent.core.errors import AgentError, ContextOverflow, Halt, ModelError
from atomic_agent.core.model import (
    FREE,
    Chunk,
    Inspectable,
    Model,
    Reply,
    Request,
    Resend,
    Unreachable,
    price_of,
    window_of,
)

REST = 30.0  # seconds for which a server that has failed gets no new task


class Pool:
    def __init__(self, models: Sequence[Model]) -> None:
        self.models = list(models)
        self._first = self.models  # those that take tasks
        self._spare: list[Model] = []  # those that take a task which would otherwise wait
        self._busy = Counter[int]()
        self._failed: dict[int, float] = {}
        self._waiting: list[asyncio.Event] = []

    def tiers(self) -> list["Pool"]:
        """The pools that try a task in turn. A last worker that is another model takes over."""
        *others, last = self.models
        provider, _, name = last.info.ref.partition("/")
        peers = [it.info.ref.partition("/") for it in others]
        if not others or any(name == peer[2] for peer in peers):
            return [self]
        small, large = copy.copy(self), copy.copy(self)  # they count the same slots
        small._first, large._first = others, [last]
        if last.info.price == FREE and all(provider != peer[0] for peer in peers):
            small._spare = [last]
        return [small, large]

    async def warm(self) -> None:
        """Start the servers. A failure is left for the task that needs one to report."""
        first = self.tiers()[0]._first if self.models else []
        await asyncio.gather(*(model.ready() for model in first), return_exceptions=True)

    @contextlib.asynccontextmanager
    async def lease(self) -> AsyncIterator[Model]:
        """One slot on the least busy worker, held for a whole task so that its cache is kept."""
        seat = Seat(self, await self.take(self.choices()))
        try:
            while True:
                with contextlib.suppress(Resend):
                    await seat.ready()
                    break
            yield seat
        finally:
            if seat.seated:
                self.give_back(seat.model)

    def choices(self) -> list[Model]:
        return self._first + self._spare

    async def take(self, choices: list[Model]) -> Model:
        while True:
            now = time.monotonic()
            well = [it for it in choices if now > self._failed.get(id(it), 0)] or choices
            if free := [it for it in well if self._load(it) < 1]:
                model = min(free, key=lambda it: (it in self._spare, self._load(it)))
                self._busy[id(model)] += 1
                return model
            self._waiting.append(asyncio.Event())
            await self._waiting[-1].wait()

    def give_back(self, model: Model) -> None:
        self._busy[id(model)] -= 1
        while self._waiting:
            self._waiting.pop(0).set()

    def rest(self, model: Model) -> None:
        self._failed[id(model)] = time.monotonic() + REST

    def _load(self, model: Model) -> float:
        return self._busy[id(model)] / model.info.slots


class Seat(Inspectable):
    """A task's worker. If its server dies, the task's conversation goes on at another."""

    def __init__(self, pool: Pool, model: Model) -> None:
        self.model = model
        self.seated = True  # false while it waits for another
        self.info = model.info
        self._pool = pool
        self._left: list[Model] = []
        self._failures = 0

    async def ready(self) -> None:
        async with self._watched() as model:
            await model.ready()

    async def stream(self, request: Request) -> AsyncGenerator[Chunk]:
        async with self._watched() as model, contextlib.aclosing(model.stream(request)) as chunks:
            async for chunk in chunks:
                if isinstance(chunk, Reply):
                    self._failures = 0
                    yield chunk
                    return
                yield chunk
            # So it looks when a server dies behind a proxy.
            raise ModelError(f"{model.info.ref} stopped in the middle of its reply.", retry=True)

    async def find_price(self) -> None:
        async with self._watched() as model:
            await price_of(model)

    async def find_window(self) -> None:
        async with self._watched() as model:
            await window_of(model)

    async def close(self) -> None:
        """The pool's owner closes its models."""

    @contextlib.asynccontextmanager
    async def _watched(self) -> AsyncIterator[Model]:
        model = self.model
        try:
            yield model
        except (Halt, Resend, ContextOverflow):
            raise
        except AgentError as error:
            self._failures += 1
            # One passing error is not worth the cache.
            answered = isinstance(error, ModelError) and not isinstance(error, Unreachable)
            if answered and self._failures == 1:
                raise
            await self._move(model, error)
        finally:
            self.info = self.model.info

    async def _move(self, model: Model, error: AgentError) -> None:
        self._pool.rest(model)
        styles = ("tools", model.info.style)
        others = [it for it in self._pool.choices() if it is not model and it not in self._left]
        if not (others := [it for it in others if it.info.style in styles]):
            raise error
        self._left.append(model)
        self.seated, self._failures = False, 0
        self._pool.give_back(model)
        self.model, self.seated = await self._pool.take(others), True
        raise Resend(f"{error} Moving to {self.model.info.ref}.")
