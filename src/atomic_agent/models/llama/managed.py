"""`local/NAME`: a model whose server this program installs, starts and stops."""

import asyncio
import os
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from atomic_agent.core.log import Log
from atomic_agent.core.messages import Json
from atomic_agent.core.model import Chunk, Model, Request
from atomic_agent.models.http import Server
from atomic_agent.models.llama import catalog
from atomic_agent.models.llama.adapter import LlamaModel
from atomic_agent.models.llama.service import Address, Service
from atomic_agent.store.config import ModelSettings, load_config, set_value

Slots = dict[asyncio.Task[Any] | None, tuple[int, int]]  # each task's slot, and its lock


def open_local(name: str, state: str, log: Log, overrides: ModelSettings) -> Model:
    return Managed(_service(state, name, overrides), log)


def default_ref(state: str) -> str:
    return catalog.recommended(state).ref


def service(state: str, name: str) -> Service:
    """The server for a model, as config.toml has it: `await` its `start(log)` or `stop()`."""
    ref = catalog.find(state, name).ref
    return _service(state, name, load_config(state).models.get(ref, ModelSettings()))


def _service(state: str, name: str, overrides: ModelSettings) -> Service:
    entry = catalog.find(state, name)
    direct = overrides.style == "direct" if overrides.style else entry.direct
    return Service(state, replace(entry, context=overrides.context or entry.context, direct=direct))


class Listing(Struct, frozen=True):
    id: str
    ref: str
    summary: str
    size: int  # of the download, in bytes
    memory_gb: int
    fits: bool
    recommended: bool
    pulled: bool
    running: bool
    url: str | None  # None while it loads, too


def listing(state: str) -> list[Listing]:
    """Every local model, and how it stands. Nothing is started, and no request is made."""
    best, rows = catalog.recommended(state), []
    for entry in catalog.entries(state):
        server = Service(state, entry)
        address = server.address()
        rows.append(
            Listing(
                entry.id,
                entry.ref,
                entry.summary,
                entry.size or os.path.getsize(catalog.weights(state, entry)),
                entry.memory,
                catalog.fits(entry),
                entry == best,
                catalog.pulled(state, entry),
                server.running(),
                address.url if address else None,
            )
        )
    return rows


def use(state: str, name: str, as_worker: bool) -> str:
    """Save it in config.toml as the worker, or else as the only model. Returns its reference."""
    ref = catalog.find(state, name).ref
    if not as_worker:
        set_value(state, ["model"], ref)
    set_value(state, ["workers"], [ref] if as_worker else None)
    return ref


class Managed:
    def __init__(self, service: Service, log: Log) -> None:
        self.info = service.entry.info
        self._service = service
        self._log = log
        self._connections: dict[Address, _Connection] = {}
        self._slots: Slots = {}  # kept over a restart, as the slots' caches are

    async def ready(self) -> None:
        await self._connect()

    async def stream(self, request: Request) -> AsyncGenerator[Chunk]:
        # Looked for again each time, since the server may have stopped for idleness.
        async with self._service.in_use():
            connection = await self._connect()
            async with aclosing(connection.stream(request)) as chunks:
                async for chunk in chunks:
                    yield chunk

    async def close(self) -> None:
        for connection in self._connections.values():
            await connection.close()

    async def _connect(self) -> LlamaModel:
        address = await self._service.start(self._log)
        if address not in self._connections:
            self._connections[address] = _Connection(self._service, address, self._slots)
        connection = self._connections[address]
        await connection.ready()
        self.info = connection.info
        return connection


class _Connection(LlamaModel):
    """Each asyncio task, which is a turn or a worker's job, keeps one slot until it ends."""

    def __init__(self, service: Service, address: Address, slots: Slots) -> None:
        entry, headers = service.entry, {"authorization": f"Bearer {address.key}"}
        server = Server(entry.ref, address.url, headers, keep_alive=False)
        super().__init__(entry.id, entry.info, server)
        self._service = service
        self._slots = slots

    def body(self, request: Request) -> Json:
        task = asyncio.current_task()
        if task and task not in self._slots:
            if not (claim := self._service.claim_slot(self.info.slots, request.system)):
                return super().body(request)
            self._slots[task] = claim
            task.add_done_callback(lambda done: os.close(self._slots.pop(done)[1]))
        return super().body(request) | {"id_slot": self._slots[task][0]}
