"""Settings: skills, and the trust without which a folder's own do not count."""

import asyncio

from msgspec.structs import replace

from atomic_agent.core.errors import UsageError
from atomic_agent.core.text import inert
from atomic_agent.desktop.desk import Desk
from atomic_agent.knowledge import installing
from atomic_agent.knowledge.skills import installed
from atomic_agent.knowledge.trust import Item, Trust


async def listing(desk: Desk) -> object:
    return installed(desk.state)


async def install(desk: Desk, source: str) -> None:
    skills = await asyncio.to_thread(installing.install, desk.state, source.strip())
    if problems := [it.problem for it in skills if it.problem]:
        raise UsageError(" ".join(problems))


async def uninstall(desk: Desk, name: str) -> None:
    installing.uninstall(desk.state, name)


async def project(desk: Desk, folder: str) -> list[Item]:
    return _shown(desk, await asyncio.to_thread(Trust(desk.state, folder).items))


async def to_ask(desk: Desk, folder: str) -> list[Item]:
    return _shown(desk, await asyncio.to_thread(Trust(desk.state, folder).to_ask))


async def trust(desk: Desk, folder: str, items: list[Item]) -> None:
    """`items` come back from the page, so a file that has changed since stays untrusted."""
    Trust(desk.state, folder).grant(items)


async def decline(desk: Desk, folder: str) -> None:
    Trust(desk.state, folder).decline()


async def withdraw(desk: Desk, folder: str) -> None:
    Trust(desk.state, folder).withdraw()


def _shown(desk: Desk, items: list[Item]) -> list[Item]:
    censor = desk.censor()
    return [replace(it, text=inert(censor(it.text))) for it in items]
