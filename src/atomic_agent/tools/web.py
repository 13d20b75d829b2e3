"""Searching and reading the web. What does the work is loaded on first use."""

from collections.abc import Awaitable, Callable

from msgspec import Struct

from atomic_agent.core.text import line
from atomic_agent.core.tool import Context, Intent, Output, Tool, ToolSpec, schema
from atomic_agent.core.workspace import Workspace

# The gate's way to judge something more, in mid-call. It raises unless that may go ahead.
Authorize = Callable[[str, Intent, Callable[[], Awaitable[str]]], Awaitable[object]]

PAGE = 20_000


class SearchArguments(Struct):
    query: str


class WebSearch(Tool[SearchArguments]):
    spec = ToolSpec("web.search", "Search the web.", schema({"query": "string"}))
    effect = "read"
    arguments = SearchArguments

    def __init__(self, server: Callable[[], str | None]) -> None:
        self._server = server

    def intent(self, arguments: SearchArguments, workspace: Workspace) -> Intent:
        return Intent("read", line(arguments.query), category="http")

    async def preview(self, arguments: SearchArguments, context: Context) -> str:
        return arguments.query

    async def run(self, arguments: SearchArguments, context: Context) -> Output:
        from atomic_agent.tools.fetching import search

        return Output(await search(arguments.query, self._server()))


class FetchArguments(Struct):
    url: str
    offset: int | None = None


class Fetch(Tool[FetchArguments]):
    spec = ToolSpec(
        "web.fetch",
        "Read a web page or document as text. offset counts characters.",
        schema({"url": "string"}, {"offset": "integer"}),
    )
    effect = "read"
    arguments = FetchArguments

    def __init__(self, authorize: Authorize) -> None:
        self._authorize = authorize
        self._last = ("", "")  # so that the pages of one text belong together

    def intent(self, arguments: FetchArguments, workspace: Workspace) -> Intent:
        from atomic_agent.tools.fetching import Address

        # By its name alone: looking the name up would already send it out.
        address = Address.of(arguments.url)
        return Intent("read", address.url, category="local_network" if address.near else "http")

    async def preview(self, arguments: FetchArguments, context: Context) -> str:
        return arguments.url

    async def run(self, arguments: FetchArguments, context: Context) -> Output:
        from atomic_agent.tools.fetching import Address, fetch

        async def approve(url: str) -> None:
            async def preview() -> str:
                return f"{url}\nThis is on your own network. It was reached from {arguments.url}"

            await self._authorize(
                self.spec.name, Intent("read", url, category="local_network"), preview
            )

        start = max(arguments.offset or 0, 0)
        if not start or self._last[0] != arguments.url:
            self._last = (arguments.url, await fetch(Address.of(arguments.url), approve))
        text, end = self._last[1], start + PAGE
        more = f"\n[Characters {start}-{end} of {len(text)}. Go on with offset {end}.]"
        return Output(text[start:end] + more * (end < len(text)) or "[There is no text here.]")
