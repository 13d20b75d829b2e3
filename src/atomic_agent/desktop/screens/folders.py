"""The sidebar: choosing a folder, and starting or deleting a conversation."""

import asyncio
import os
from collections.abc import Sequence
from contextlib import closing

from atomic_agent.desktop.desk import Desk
from atomic_agent.desktop.view import folders
from atomic_agent.store.sessions import Session, Sessions
from atomic_agent.workspace.folder import existing_folder

LISTED = 500  # subfolders
FOUND = 50  # conversations


async def begin(desk: Desk, folder: str) -> str:
    return desk.begin(folder)


async def pick(desk: Desk) -> str | None:
    """With the system's own dialog."""
    frame = desk.frame()
    return await asyncio.to_thread(frame.pick_folder) if frame else None


async def browse(desk: Desk, folder: str) -> object:
    """For the page's dialog, since a browser does not tell where a picked folder is."""
    root = existing_folder(folder)

    def scan() -> list[str]:
        with os.scandir(root) as found:
            return [it.name for it in found if it.is_dir() and it.name.isprintable()]

    names = await asyncio.to_thread(scan)
    names = sorted((it for it in names if not it.startswith(".")), key=str.casefold)[:LISTED]
    inside = [(name, os.path.join(root, name)) for name in names]
    return {"path": root, "parent": os.path.dirname(root), "inside": inside}


async def quit(desk: Desk) -> None:
    desk.quit()


async def delete(desk: Desk, id: str) -> None:
    desk.delete(id)


async def search(desk: Desk, words: str) -> object:
    def read() -> Sequence[Session]:
        with closing(Sessions(desk.state)) as sessions:
            return sessions.search(words, limit=FOUND)

    return folders(desk, await asyncio.to_thread(read))
