"""Cost and savings."""

from atomic_agent.desktop.desk import Desk
from atomic_agent.store.usage import day

DAYS = 30


async def totals(desk: Desk) -> object:
    by_day = {it.id: it for it in desk.sessions.totals("day", DAYS)}
    return {
        "days": [by_day.get(it) or {"id": it} for it in map(day, reversed(range(DAYS)))],
        "all": next(iter(desk.sessions.totals("all", DAYS)), None),
        "models": desk.sessions.totals("model", DAYS),
        "projects": desk.sessions.totals("project", DAYS),
    }
