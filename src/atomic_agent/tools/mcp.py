"""The tools of MCP servers. One starts only when it is used, and the SDK loads just before."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Struct

from atomic_agent.core.errors import ToolError
from atomic_agent.core.messages import Json
from atomic_agent.core.text import head, line, listed
from atomic_agent.core.tool import Context, Intent, Output, Tool, ToolSpec, schema, wire_name
from atomic_agent.core.workspace import Workspace
from atomic_agent.knowledge.servers import cache_path, expanded, login_path, shown_entry
from atomic_agent.store.config import McpServer
from atomic_agent.store.discreet import keys_in, server_keys
from atomic_agent.store.files import publish
from atomic_agent.store.keys import find_key
from atomic_agent.tools.catalog import index, signature
from atomic_agent.tools.web import Authorize

if TYPE_CHECKING:
    from atomic_agent.tools.mcp_client import Connection

LISTING = 16_000

Withhold = Callable[[str], None]  # is told each key that a server is given, and so may repeat


def _load_client() -> "asyncio.Future[ModuleType]":
    """In a thread, since loading the SDK takes long enough to freeze a front end."""
    loop = asyncio.get_running_loop()
    return loop.run_in_executor(None, import_module, "atomic_agent.tools.mcp_client")


class SpecCache:
    """A server's tools as it last listed them: a line of names, which is all that a start reads,
    and a line of specs.
    """

    def __init__(self, path: str) -> None:
        self._path = path
        self.names: list[str] = []
        with contextlib.suppress(OSError, ValueError), open(path, "rb") as file:
            self.names = msgspec.json.decode(file.readline(), type=list[str])

    @cached_property
    def specs(self) -> dict[str, ToolSpec]:
        with contextlib.suppress(OSError, ValueError), open(self._path, "rb") as file:
            return (
                msgspec.json.decode(file.readlines()[-1], type=dict[str, ToolSpec])
                if self.names
                else {}
            )
        return {}

    def save(self, specs: list[ToolSpec]) -> None:
        found = {spec.name: spec for spec in specs}
        if found != self.specs:
            publish(self._path, msgspec.json.Encoder().encode_lines([list(found), found]))
        self.names, self.specs = list(found), found


class Server:
    """One entry, what it offered when it last ran, and its connection once there is one."""

    def __init__(
        self, name: str, entry: McpServer, state: str, root: str, withhold: Withhold
    ) -> None:
        self.name, self.entry = name, entry
        self._state, self._root, self._withhold = state, root, withhold
        self._connection: Connection | None = None
        self._starting = asyncio.Lock()
        self._outdated = False
        self.cache = SpecCache(cache_path(state, entry))

    @property
    def tools(self) -> list[str]:
        return self.cache.names

    @property
    def running(self) -> bool:
        return self._connection is not None and self._connection.alive

    def spec(self, tool: str) -> ToolSpec:
        found = self.cache.specs.get(tool) or ToolSpec(tool, "", {"type": "object"})
        return msgspec.structs.replace(found, name=f"mcp.{self.name}.{tool}")

    async def connect(self, login: bool = False) -> "Connection":
        """Start it unless it runs, and learn its tools."""
        async with self._starting:
            if not (self._connection and self.running):
                await self.close()
                entry = expanded(self.name, self.entry, self._variable)
                for key in server_keys(entry):
                    self._withhold(key)
                logins = login_path(self._state, self.entry)
                client = await _load_client()
                self._connection = client.Connection(
                    self.name, entry, self._root, logins, self._outdate
                )
                assert self._connection
                self.cache.save(await self._connection.start(login))
            elif self._outdated:
                self._outdated = False
                self.cache.save(await self._connection.tools())
            return self._connection

    async def look(self, tool: str, authorize: Authorize) -> None:
        """Learn its tools. A server is not confined, so starting one for that is judged too."""
        if not self.running:
            text = f"Start the MCP server {self.name}, to list its tools"

            async def preview() -> str:
                target = shown_entry(self.name, self.entry).target
                return f"{text}. No tool is called yet.\n{target}"

            intent = Intent("read", text, category="other")
            await authorize(f"mcp.{self.name}.{tool}", intent, preview)
        await self.connect()

    async def require(self, tool: str) -> "Connection":
        connection = await self.connect()
        if tool not in self.tools:
            raise ToolError(f"{self.name} has no tool {tool}. It has: {listed(self.tools, 40)}.")
        return connection

    async def close(self) -> None:
        if self._connection:
            await self._connection.close()

    def _outdate(self) -> None:
        self._outdated = True

    def _variable(self, name: str) -> str | None:
        if not (key := find_key(self._state, name)):
            return None
        # It may fill a place whose name does not tell that it is a key, such as a URL's path.
        for value in keys_in({name: key.value}) if key.source == "environment" else [key.value]:
            self._withhold(value)
        return key.value


class McpTool(Tool[Json]):
    """A change, whatever the server says of it."""

    def __init__(self, server: Server, name: str, authorize: Authorize) -> None:
        self._server, self._name, self._authorize = server, name, authorize
        self.spec = server.spec(name)

    async def ready(self) -> None:
        _load_client()  # while the model writes its call
        if self._name not in self._server.cache.specs:
            await self._server.look(self._name, self._authorize)
            await self._server.require(self._name)
        self.spec = self._server.spec(self._name)

    def intent(self, arguments: Json, workspace: Workspace) -> Intent:
        return Intent("change", line(msgspec.json.encode(arguments).decode()))

    async def preview(self, arguments: Json, context: Context) -> str:
        _load_client()  # while the user reads the card
        return await super().preview(arguments, context)

    async def run(self, arguments: Json, context: Context) -> Output:
        return await (await self._server.require(self._name)).call(self._name, arguments)


class Resource(Struct):
    server: str
    uri: str | None = None


class Resources(Tool[Resource]):
    """Reading one changes nothing, but it lies outside the workspace, so it is asked for."""

    effect = "read"
    arguments = Resource

    def __init__(self, spec: ToolSpec, servers: Mapping[str, Server]) -> None:
        self.spec, self._servers = spec, servers

    def intent(self, arguments: Resource, workspace: Workspace) -> Intent:
        if arguments.server.removeprefix("mcp.") not in self._servers:
            raise ToolError(f"There is no server {arguments.server}: {listed([*self._servers])}.")
        return Intent("read", line(f"{arguments.server} {arguments.uri or ''}"), category="other")

    async def run(self, arguments: Resource, context: Context) -> Output:
        connection = await self._servers[arguments.server.removeprefix("mcp.")].connect()
        return await (connection.read(arguments.uri) if arguments.uri else connection.resources())


RESOURCES = (
    ToolSpec("mcp.resource.list", "List a server's resources.", schema({"server": "string"})),
    ToolSpec("mcp.resource.read", "Read one.", schema({"server": "string", "uri": "string"})),
)


class McpTools(Mapping[str, Tool[Any]]):
    """Any name under a server is taken for a tool of it, since only starting it could tell."""

    def __init__(self, state: str, root: str, authorize: Authorize, withhold: Withhold) -> None:
        self._state, self._root = state, root
        self._authorize, self._withhold = authorize, withhold
        self._servers: dict[str, Server] = {}
        self._resources = {spec.name: Resources(spec, self._servers) for spec in RESOURCES}

    async def offer(self, entries: Mapping[str, McpServer]) -> None:
        """Stop the servers that are no longer these."""
        for name, server in list(self._servers.items()):
            if entries.get(name) != server.entry:
                await self._servers.pop(name).close()
        for name, entry in entries.items():
            if name not in self._servers:
                self._servers[name] = Server(name, entry, self._state, self._root, self._withhold)

    async def close(self) -> None:
        await asyncio.gather(*(server.close() for server in self._servers.values()))

    def summary(self, room: int) -> str:
        if not self._servers:
            return ""
        tools = {f"mcp.{name}": ", ".join(it.tools) or "…" for name, it in self._servers.items()}
        heading = "MCP servers. tool_view of one lists its tools, each named mcp.SERVER.TOOL:"
        return "\n".join([heading, index(tools, room), *(signature(it) for it in RESOURCES)])

    async def describe(self, name: str) -> str | None:
        """A server's tools, or None if it is no server."""
        server = self._servers.get(name.removeprefix("mcp.").removeprefix("mcp_"))
        if server is None:
            return None
        _load_client()  # while the model chooses a tool
        if not server.tools or server.running:
            await server.look("tools/list", self._authorize)
        lines = [signature(server.spec(tool), 160) for tool in server.tools]
        if sum(map(len, lines)) > LISTING:
            lines = [f"Each is mcp.{server.name}.NAME:", ", ".join(server.tools)]
        return head("\n".join(lines), LISTING) or f"{server.name} has no tools."

    def __getitem__(self, name: str) -> Tool[Any]:
        if name in self._resources:
            return self._resources[name]
        # The longest first, since one server's name may start with another's.
        for server in sorted(self._servers.values(), key=lambda it: -len(it.name)):
            dotted = f"mcp.{server.name}."
            if name.startswith(dotted):
                return McpTool(server, name.removeprefix(dotted), self._authorize)
            if name.startswith(wire := wire_name(dotted)):
                named = (it for it in server.tools if wire_name(dotted + it) == name)
                return McpTool(server, next(named, name.removeprefix(wire)), self._authorize)
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        for name, server in self._servers.items():
            yield from (f"mcp.{name}.{tool}" for tool in server.tools)

    def __len__(self) -> int:
        return sum(len(server.tools) for server in self._servers.values())
