"""Saving, removing and recalling what the agent remembers."""

from typing import Any

from msgspec import Struct

from atomic_agent.core.events import Notice
from atomic_agent.core.log import Log
from atomic_agent.core.text import line
from atomic_agent.core.tool import A, Context, Effect, Intent, Output, Tool, ToolSpec, schema
from atomic_agent.core.workspace import Workspace
from atomic_agent.knowledge.memory import Memory, check_fact, fact_key, show_facts, show_notes


class _MemoryTool(Tool[A]):
    effect: Effect = "remember"

    def __init__(self, memory: Memory, log: Log) -> None:
        self._memory = memory
        self._log = log

    def _announce(self, text: str) -> Output:
        """No change to memory asks first, so the user is shown each one."""
        self._log.append(Notice(line(text, 300)))
        return Output(text)


class Key(Struct):
    key: str


class Pair(Key):
    value: str | int | float  # models send a number as a number


class SetFact(_MemoryTool[Pair]):
    spec = ToolSpec(
        "memory.profile.set",
        "Remember a lasting fact about the user, for every conversation. No secrets. "
        "A planner delegates it, as an action.",
        schema({"key": "string", "value": "string"}),
    )
    arguments = Pair

    def intent(self, arguments: Pair, workspace: Workspace) -> Intent:
        return Intent("remember", check_fact(arguments.key, str(arguments.value))[0])

    async def run(self, arguments: Pair, context: Context) -> Output:
        key, value = check_fact(arguments.key, str(arguments.value))
        self._memory.set(key, value, "agent")
        return self._announce(f"Remembered {key}: {value}")


class RemoveFact(_MemoryTool[Key]):
    spec = ToolSpec("memory.profile.remove", "Forget a fact.", schema({"key": "string"}))
    arguments = Key

    async def run(self, arguments: Key, context: Context) -> Output:
        self._memory.remove(arguments.key, "agent")
        return self._announce(f"Removed {fact_key(arguments.key)} from memory.")


class ListFacts(_MemoryTool[Any]):
    spec = ToolSpec("memory.profile.list", "Show all facts.", schema({}))
    effect = "read"

    async def run(self, arguments: Any, context: Context) -> Output:
        return Output(show_facts(self._memory.facts()) or "There are no facts.")


class Text(Struct):
    text: str


class StoreNote(_MemoryTool[Text]):
    spec = ToolSpec("memory.notes.store", "Keep a note for later.", schema({"text": "string"}))
    arguments = Text

    async def run(self, arguments: Text, context: Context) -> Output:
        number = self._memory.add_note(arguments.text, "agent")
        return self._announce(f"Stored note {number}: {line(arguments.text, 200)}")


class Query(Struct):
    query: str


class RecallNotes(_MemoryTool[Query]):
    spec = ToolSpec("memory.notes.recall", "Search the notes.", schema({"query": "string"}))
    effect = "read"
    arguments = Query

    async def run(self, arguments: Query, context: Context) -> Output:
        found = show_notes(self._memory.recall(arguments.query, 8), arguments.query, 3000)
        return Output(found or "No note matches.")


class Number(Struct):
    id: int


class ForgetNote(_MemoryTool[Number]):
    spec = ToolSpec("memory.notes.forget", "Delete a note.", schema({"id": "integer"}))
    arguments = Number

    async def run(self, arguments: Number, context: Context) -> Output:
        self._memory.forget(arguments.id)
        return self._announce(f"Deleted note {arguments.id}.")


RARE = (RemoveFact, ListFacts, StoreNote, RecallNotes, ForgetNote)
