"""A folder's change sets."""

import asyncio
from typing import Annotated

from msgspec import Meta

from atomic_agent.commands.wording import ago
from atomic_agent.core.errors import UsageError
from atomic_agent.desktop.desk import Desk

LISTED = 300

Index = Annotated[int, Meta(ge=0, le=10**9)]


async def listing(desk: Desk, id: str) -> object:
    sets = await asyncio.to_thread(desk.conversation(id).live.agent.folder.history.sets)
    return [
        {"id": it.id, "title": it.title, "state": it.state, "when": ago(it.time)}
        for it in reversed(sets[-LISTED:])
    ]


async def diff(desk: Desk, id: str, name: str) -> object:
    conversation = desk.conversation(id)
    return await conversation.open_diff(lambda: conversation.live.diff(name))


async def rows(desk: Desk, id: str, diff: str, file: Index, start: Index) -> object:
    """More of a file in a diff that the page shows, a card's included."""
    opened = desk.conversation(id).diff(diff)
    if file >= len(opened.shown["files"]):
        raise UsageError(f"That diff has no file {file}.")
    return await asyncio.to_thread(opened.rows, file, start)


async def undo(desk: Desk, id: str, name: str) -> str:
    return (await desk.conversation(id).live.command(f"/changes undo {name}")).text


async def apply(desk: Desk, id: str, name: str) -> str:
    return (await desk.conversation(id).live.command(f"/changes apply {name}")).text
