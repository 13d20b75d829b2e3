"""Weak models, and servers with no parser, write their calls and their thoughts as text."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from atomic_agent.core.messages import Assistant, ToolCall, finished_call, new_call_id
from atomic_agent.core.tool import ToolSpec, wire_name

# Quoted markup is matched too, so that it is passed over: it is talk about a call.
MARKUP = re.compile(
    r"```.*?(?:```|\Z)|`[^`\n]*`"
    r"|(?P<call><tool_call>|\[TOOL_CALLS\]|<\|python_tag\|>|(?=<function=))\s*",
    re.DOTALL,
)
CLOSING = re.compile(r"\s*(?:</tool_call>)?")
FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL)
NAME = re.compile(r'\s*+(?:\[?\s*+\{\s*"name"\s*:\s*"([\w.-]+)"|<function=([\w.-]+)>)')
PARAMETER = re.compile(r"<parameter=([\w.-]+)>\n?(.*?)\n?(</parameter>|\Z)", re.DOTALL)
MOST_MISSES = 100  # marks with no call behind them, each of which costs a pass over the text


def salvage(message: Assistant, tools: Sequence[ToolSpec], short: bool) -> Assistant:
    """The same message, with any thoughts and calls taken out of its text."""
    text, offered = message.text.strip(), {spec.wire_name: spec for spec in tools}
    if text.startswith("<think>"):
        thought, _, text = text.removeprefix("<think>").partition("</think>")
        text = text.strip()
        message = Assistant(text, message.calls, message.reasoning + thought.strip())
    if message.calls or not offered:
        return message
    bare = fenced[1].strip() if (fenced := FENCED.fullmatch(text)) else text
    calls, end = _json_calls(bare, 0)
    prose = ""
    if not calls or end < len(bare) or any(call.name not in offered for call in calls):
        calls, prose = _marked_calls(text, offered)
    if not calls:
        return message
    calls = [replace(call, cut=call.cut or short) for call in calls]
    return Assistant(prose.strip(), tuple(calls), message.reasoning)


def opening_call(text: str) -> str | None:
    """The tool whose call the text's last `<tool_call>` opens, once its name is known."""
    opened = [it for it in MARKUP.finditer(text) if it["call"] is not None]
    return _name(text, opened[-1].end()) if opened else None


def _name(text: str, at: int) -> str | None:
    found = NAME.match(text, at)
    return wire_name(found[1] or found[2]) if found else None


def _marked_calls(text: str, offered: dict[str, ToolSpec]) -> tuple[list[ToolCall], str]:
    calls: list[ToolCall] = []
    prose, kept, at, misses = "", 0, 0, 0
    while misses < MOST_MISSES and (found := MARKUP.search(text, at)):
        start, at = found.end(), max(found.end(), found.start() + 1)
        if found["call"] is None:
            continue
        # Marked as a call, it is one even if no such tool exists: the gate answers that.
        made, end = _json_calls(text, start)
        if not made and (name := _name(text, start)):
            end = text.find("</function>", start) if text[start] == "<" else -1
            if end < 0:  # it never ended, or is no JSON
                made, end = [ToolCall(new_call_id(), name, text[start:], True)], len(text)
            else:
                arguments = dict(_parameters(text[start:end], offered.get(name)))
                made, end = [_call(name, arguments)], end + len("</function>")
        misses += not made
        if made:
            calls += made
            prose += text[kept : found.start()]
            closing = CLOSING.match(text, end)
            at = kept = closing.end() if closing else end
    return calls, prose + text[kept:]


def _json_calls(text: str, at: int) -> tuple[list[ToolCall], int]:
    """The calls in the JSON value that starts there, and where it ends."""
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        value, end = json.JSONDecoder(strict=False).raw_decode(text, at)
        calls = [
            _call(wire_name(it["name"]), it["arguments"] if "arguments" in it else it["parameters"])
            for it in (value if isinstance(value, list) else [value])
        ]
        return calls, end
    return [], at


def _call(name: str, arguments: Any) -> ToolCall:
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return finished_call(new_call_id(), name, text)


def _parameters(text: str, spec: ToolSpec | None) -> Iterator[tuple[str, Any]]:
    properties = spec.parameters.get("properties", {}) if spec else {}
    for name, value, _ in (it for it in PARAMETER.findall(text) if it[2]):
        if properties.get(name, {}).get("type", "string") != "string":
            with suppress(ValueError, RecursionError):
                value = json.loads(value)
        yield name, value
