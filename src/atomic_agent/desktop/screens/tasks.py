"""Manage: background tasks."""

import asyncio
from collections.abc import Callable
from typing import Literal, TypeVar

from atomic_agent.core.errors import UsageError
from atomic_agent.core.events import Mode
from atomic_agent.desktop.desk import Desk
from atomic_agent.store.schedule import Schedule, local_time
from atomic_agent.store.tasks import Spec, Tasks

LISTED = 200  # and any older ones that have not ended

T = TypeVar("T")


async def listing(desk: Desk) -> object:
    found, unattended = await _with_tasks(desk, lambda it: (it.list(), it.unattended))
    rows = [
        {
            "id": it.id,
            "title": it.title,
            "status": it.status,
            "folder": it.workspace,
            "schedule": str(it.schedule),
            "next": it.next_run and local_time(it.next_run),
            "session": it.last.session if it.last and desk.sessions.find(it.last.session) else None,
        }
        for index, it in enumerate(found)
        if index < LISTED or it.status in ("pending", "running", "paused")
    ]
    return {"tasks": rows, "unattended": unattended}


async def create(
    desk: Desk,
    message: str,
    folder: str,
    mode: Mode,
    how: Literal["at", "every", "cron"],
    when: str,
) -> None:
    if how != "at" and not when.strip():
        raise UsageError('Say when it repeats, such as 2h or "0 9 * * mon-fri".')
    schedule = Schedule.parse(**{how: when.strip() or None})
    spec = Spec(desk.censor()(message.strip()), folder, schedule, mode=mode)
    await _with_tasks(desk, lambda it: it.create(spec))


async def change(desk: Desk, id: str, action: Literal["pause", "resume", "cancel"]) -> None:
    await _with_tasks(desk, lambda it: getattr(it, action)(id))


async def work(desk: Desk) -> None:
    await desk.worker.start()


async def _with_tasks(desk: Desk, use: Callable[[Tasks], T]) -> T:
    """In a thread: their database may be on another machine, and turns must not wait for it."""

    def run() -> T:
        with Tasks(desk.state) as tasks:
            return use(tasks)

    return await asyncio.to_thread(run)
