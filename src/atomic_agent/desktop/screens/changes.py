"""A folder's change sets."""

import asyncio

from atomic_agent.agent import Agent
from atomic_agent.commands.conversation import require_idle
from atomic_agent.commands.wording import ago
from atomic_agent.core.text import listed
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
    (record,) = _idle(desk, id).folder.history.undo(name=name)
    return f"Undid {listed(record.files)}."


async def apply(desk: Desk, id: str, name: str) -> str:
    agent = _idle(desk, id)
    return f"Applied {listed(agent.folder.history.restore(name, agent.rules.current()).files)}."


def _idle(desk: Desk, conversation: str) -> Agent:
    agent = desk.conversation(conversation).live.agent
    require_idle(agent)
    return agent
