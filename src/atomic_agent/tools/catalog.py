"""What is not listed in the prompt: a line for each, and `tool.view` to read more."""

from collections.abc import Awaitable, Callable, Iterator, Mapping
from typing import Any

import msgspec
from msgspec import Struct

from atomic_agent.core.errors import ToolError
from atomic_agent.core.text import head, line
from atomic_agent.core.tool import Context, Intent, Output, Tool, ToolSpec, schema
from atomic_agent.core.workspace import Workspace

MOST_FOUND = 15
SPEC_LIMIT = 100_000  # characters: a server may list anything


def signature(spec: ToolSpec, limit: int = 100) -> str:
    """One line, which for a simple tool is enough to call it."""
    needed = spec.parameters.get("required") or ()
    names = (it + "?" * (it not in needed) for it in spec.parameters.get("properties") or ())
    return f"{spec.name} {{{', '.join(names)}}}: {line(spec.description.partition('. ')[0], limit)}"


def index(entries: Mapping[str, str], room: int) -> str:
    """A line for each name, with as much of its description as lets them all fit."""
    bare = sum(map(len, entries)) + 3 * len(entries)
    for width in (1024, 250, 120, 60) if bare < room else ():
        if bare + sum(min(len(text), width) for text in entries.values()) <= room:
            return "\n".join(f"{name}: {line(text, width)}" for name, text in entries.items())
    names = ", ".join(entries)
    shown = names if len(names) <= room else f"{names[:room].rpartition(', ')[0]}, …"
    return f"{shown}\n({len(entries)} in all. tool_view of any word searches their descriptions.)"


class Unlisted(Mapping[str, Tool[Any]]):
    """Tools by name or, as models also call them, by their name on the wire."""

    def __init__(self, tools: dict[str, Tool[Any]]) -> None:
        self._tools = tools
        self.update = tools.update
        self.more: Mapping[str, Tool[Any]] = {}

    def __getitem__(self, name: str) -> Tool[Any]:
        named = (it for key, it in self._tools.items() if name in (key, key.replace(".", "_")))
        return next(named, None) or self.more[name]

    def __iter__(self) -> Iterator[str]:
        return iter([*self._tools, *self.more])

    def __len__(self) -> int:
        return len(self._tools) + len(self.more)


class ViewArguments(Struct):
    name: str


class ToolView(Tool[ViewArguments]):
    """`load` gives the text of what is not a tool, or None; `others` describes such things."""

    spec = ToolSpec(
        "tool.view", "Show an unlisted tool's schema, or load a skill.", schema({"name": "string"})
    )
    effect = "read"
    arguments = ViewArguments

    def __init__(
        self,
        unlisted: Mapping[str, Tool[Any]],
        load: Callable[[str], Awaitable[str | None]] | None = None,
        others: Callable[[], Mapping[str, str]] = dict,
    ) -> None:
        self._unlisted = unlisted
        self._load = load
        self._others = others

    def intent(self, arguments: ViewArguments, workspace: Workspace) -> Intent:
        return Intent("read", line(arguments.name))

    async def run(self, arguments: ViewArguments, context: Context) -> Output:
        name = arguments.name.strip()
        if tool := self._unlisted.get(name):
            await tool.ready()
            return Output(head(msgspec.json.encode(tool.spec).decode(), SPEC_LIMIT))
        if self._load and (text := await self._load(name)):
            return Output(text)
        if found := self._search(name):
            return Output(f"Nothing has the name {name}. The nearest:\n{found}")
        raise ToolError(f"There is no tool or skill {name}, and none mentions it.")

    def _search(self, query: str) -> str:
        known = {name: tool.spec.description for name, tool in self._unlisted.items()}
        known |= self._others()
        words = query.casefold().translate(str.maketrans("._-", "   ")).split()
        scores = {
            name: sum(2 * (it in name.casefold()) + (it in text.casefold()) for it in words)
            for name, text in known.items()
        }
        best = sorted(filter(scores.get, scores), key=lambda name: -scores[name])[:MOST_FOUND]
        return "\n".join(f"{name}: {line(known[name], 250)}" for name in best)
