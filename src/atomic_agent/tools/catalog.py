"""Reading about a tool that is not listed in the prompt."""

from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import Struct

from atomic_agent.core.errors import ToolError
from atomic_agent.core.text import listed
from atomic_agent.core.tool import Context, Intent, Output, Tool, ToolSpec, schema
from atomic_agent.core.workspace import Workspace


class ViewArguments(Struct):
    name: str


class ToolView(Tool[ViewArguments]):
    spec = ToolSpec(
        "tool.view", "Show an unlisted tool's schema, or load a skill.", schema({"name": "string"})
    )
    effect = "read"
    arguments = ViewArguments

    def __init__(self, unlisted: Mapping[str, Tool[Any]]) -> None:
        self._unlisted = unlisted

    def intent(self, arguments: ViewArguments, workspace: Workspace) -> Intent:
        return Intent("read", arguments.name)

    async def run(self, arguments: ViewArguments, context: Context) -> Output:
        tool = self._unlisted.get(arguments.name)
        if tool is None:
            known = listed(sorted(self._unlisted), 40) or "none"
            raise ToolError(f"There is no tool {arguments.name}. Unlisted tools: {known}.")
        return Output(msgspec.json.encode(tool.spec).decode())
