"""Taking a removed fact out of what a conversation has already said."""

import re
from collections.abc import Iterable, Sequence

import msgspec
from msgspec.structs import replace

from atomic_agent.core.messages import Assistant, Message, ToolCall, ToolResult, User
from atomic_agent.knowledge.blocks import PROFILE
from atomic_agent.knowledge.memory import Fact

MARK = "[removed]"
SHORTEST = 3  # a shorter value would match words that have nothing to do with it
QUOTED = r"(?s)(<file path=.*?</file>|<skill name=.*?</skill>)"


def known(facts: Iterable[Fact], messages: Sequence[Message]) -> list[Fact]:
    """Those that this conversation was told or saved. To any other, the words are just words."""
    results = [it.text for it in messages if isinstance(it, ToolResult) and _about_memory(it.call)]
    profiles = [it.text for it in messages if isinstance(it, User) and f"<{PROFILE}>" in it.text]
    said = "\n".join(results + profiles)
    # A report on an action shows only the start of a line.
    starts = ((fact, f"{fact.id}: {fact.value}".partition("\n")[0]) for fact in facts)
    return [
        fact
        for fact, start in starts
        if re.search(re.escape(start[:100]) + r"(?!\w)" * (len(start) <= 100), said)
    ]


def scrubbed(messages: Iterable[Message], facts: Sequence[Fact]) -> list[Message]:
    """The messages without the values. Files and commands stay as they really were."""
    values = sorted({fact.value or "" for fact in facts}, key=len, reverse=True)
    wanted = [rf"(?<={re.escape(it.id)}: ){re.escape(it.value or '')}(?!\w)" for it in facts]
    wanted += [_whole(it) if len(it) >= SHORTEST else rf"\A{re.escape(it)}\Z" for it in values]
    pattern = re.compile("|".join(wanted), re.IGNORECASE)

    def clean(text: str) -> str:
        parts = enumerate(re.split(QUOTED, text))
        return "".join(part if number % 2 else pattern.sub(MARK, part) for number, part in parts)

    def clean_json(value: object) -> object:
        if isinstance(value, dict):
            return {key: it if key == "name" else clean_json(it) for key, it in value.items()}
        if isinstance(value, list):
            return [clean_json(it) for it in value]
        return clean(value) if isinstance(value, str) else value

    def clean_call(call: ToolCall) -> ToolCall:
        if not _about_memory(call):
            return call
        try:
            old = msgspec.json.decode(call.arguments)
        except msgspec.DecodeError:
            return replace(call, arguments=clean(call.arguments))
        new = clean_json(old)
        return call if new == old else replace(call, arguments=msgspec.json.encode(new).decode())

    def clean_message(message: Message) -> Message:
        match message:
            case User(text):
                return replace(message, text=clean(text))
            case ToolResult(call, text) if _about_memory(call):
                return replace(message, call=clean_call(call), text=clean(text))
            case Assistant(text, calls, reasoning):
                # A provider's own record of its reasoning cannot be edited, or even read.
                return Assistant(clean(text), tuple(map(clean_call, calls)), clean(reasoning))
        return message

    return [clean_message(message) for message in messages]


def _whole(value: str) -> str:
    edge = "[A-Za-z0-9_]"  # not \w, since many scripts put no space between words
    return rf"(?<!{edge}){re.escape(value)}(?!{edge})"


def _about_memory(call: ToolCall) -> bool:
    return bool(re.search(r"memory[._](profile|notes)[._]", f"{call.name} {call.arguments}"))
