"""Manage: background tasks."""

from typing import Literal

from atomic_agent.core.errors import UsageError
from atomic_agent.core.events import Mode
from atomic_agent.desktop.desk import Desk
from atomic_agent.store.schedule import Schedule, local_time
from atomic_agent.store.tasks import Spec, Tasks


async def listing(desk: Desk) -> object:
    with Tasks(desk.state) as tasks:
        found, unattended = tasks.list(), tasks.unattended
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
        for it in found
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
    with Tasks(desk.state) as tasks:
        tasks.create(Spec(desk.censor()(message.strip()), folder, schedule, mode=mode))


async def change(desk: Desk, id: str, action: Literal["pause", "resume", "cancel"]) -> None:
    with Tasks(desk.state) as tasks:
        getattr(tasks, action)(id)


async def work(desk: Desk) -> None:
    await desk.worker.start()
