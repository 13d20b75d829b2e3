"""Settings: the managed local models."""

from msgspec.structs import asdict

from atomic_agent.desktop.desk import Desk
from atomic_agent.models.llama import managed
from atomic_agent.models.llama.catalog import size_text
from atomic_agent.store.config import load_config


async def listing(desk: Desk) -> object:
    config = load_config(desk.state)
    used = {config.model, *(config.workers or ())}
    return [
        asdict(it) | {"size": size_text(it.size), "used": it.ref in used}
        for it in managed.listing(desk.state)
    ]


async def pull(desk: Desk, name: str) -> None:
    desk.downloads.start(name)


async def cancel(desk: Desk, name: str) -> None:
    desk.downloads.cancel(name)


async def use(desk: Desk, name: str) -> None:
    managed.use(desk.state, name, as_worker=True)
    desk.reconfigure()


async def stop(desk: Desk, name: str) -> None:
    await managed.service(desk.state, name).stop()
