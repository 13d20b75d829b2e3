"""Manage: what the agent remembers. It is only read here."""

from msgspec.structs import asdict

from atomic_agent.commands.wording import ago
from atomic_agent.core.text import head
from atomic_agent.desktop.desk import Desk
from atomic_agent.knowledge.memory import Memory

NOTES = 200


async def listing(desk: Desk) -> object:
    with Memory(desk.state) as memory:
        facts, notes = memory.facts(), memory.notes(NOTES)
    return {
        "facts": [asdict(it) | {"when": ago(it.time)} for it in facts],
        "notes": [asdict(it) | {"text": head(it.text, 2000), "when": ago(it.time)} for it in notes],
    }
