"""A folder's change sets."""

import asyncio

from atomic_agent.commands.wording import ago
from atomic_agent.desktop.desk import Desk
from atomic_agent.web.diffs import coloured

LISTED = 300


async def listing(desk: Desk, id: str) -> object:
    sets = await asyncio.to_thread(desk.conversation(id).live.agent.folder.history.sets)
    return [
        {"id": it.id, "title": it.title, "state": it.state, "when": ago(it.time)}
        for it in reversed(sets[-LISTED:])
    ]


async def files(desk: Desk, id: str, name: str) -> object:
    history = desk.conversation(id).live.agent.folder.history
    return await asyncio.to_thread(lambda: coloured(history.diff(history.get(name))))


async def undo(desk: Desk, id: str, name: str) -> str:
    return (await desk.conversation(id).live.command(f"/changes undo {name}")).text


async def apply(desk: Desk, id: str, name: str) -> str:
    return (await desk.conversation(id).live.command(f"/changes apply {name}")).text
