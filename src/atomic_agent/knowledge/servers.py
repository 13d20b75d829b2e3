"""MCP server entries and named checks: the user's, and a trusted project's."""

import hashlib
import os
import re
from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import Struct

from atomic_agent.core.errors import AgentError, UsageError
from atomic_agent.core.text import line
from atomic_agent.knowledge.trust import Item, Trust
from atomic_agent.store.config import (
    Config,
    McpServer,
    checked,
    load_config,
    parse_config,
    set_value,
    set_values,
)


class Entry(Struct, frozen=True):
    """A server as it is shown: with no variables, headers or query, which may hold keys."""

    id: str
    transport: str
    target: str
    enabled: bool = True
    project: bool = False
    trusted: bool = True
    problem: str | None = None  # the entry stands for a project's file that cannot be read


def find_server(state: str, root: str, name: str) -> McpServer:
    """The user's server of that name, or else a trusted project's."""
    found = load_config(state).mcp.servers
    for item in [] if name in found else Trust(state, root).current():
        if item.kind == "settings" and item.trusted:
            found = project_settings(item).mcp.servers | found
    if name not in found:
        raise UsageError(f"There is no trusted server {name}. See `atomic-agent mcp list`.")
    return found[name]


def list_servers(state: str, root: str | None = None) -> list[Entry]:
    """The user's servers and, given its folder, a project's, trusted or not."""
    found = [shown_entry(*it) for it in load_config(state).mcp.servers.items()]
    for item in Trust(state, root).items(deep=False) if root else []:
        try:
            servers = project_settings(item).mcp.servers if item.kind == "settings" else {}
            found += [shown_entry(name, it, True, item.trusted) for name, it in servers.items()]
        except UsageError as error:
            found.append(Entry(item.id, "file", "", False, True, item.trusted, str(error)))
    return found


def add_server(state: str, name: str, server: McpServer, overwrite: bool = False) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][\w-]{0,63}", name, re.ASCII):
        raise UsageError(f"{name} cannot name a server. Use up to 64 letters, digits, - and _.")
    if name in load_config(state).mcp.servers and not overwrite:
        raise AgentError(f"There is a server {name} already. Pass --overwrite to replace it.")
    put_servers(state, {name: server})


def put_servers(state: str, servers: dict[str, McpServer]) -> None:
    set_values(state, ["mcp", "servers"], msgspec.json.decode(msgspec.json.encode(servers)))


def remove_server(state: str, name: str) -> None:
    """Remove the entry, with its login and what was cached of it."""
    server = load_config(state).mcp.servers.get(name)
    if server is None:
        raise UsageError(f"There is no server {name}. See `atomic-agent mcp list`.")
    set_value(state, ["mcp", "servers", name], None)
    log_out(state, server)
    if os.path.exists(cached := cache_path(state, server)):
        os.unlink(cached)


def log_out(state: str, server: McpServer) -> None:
    import shutil

    shutil.rmtree(login_path(state, server), ignore_errors=True)


def login_path(state: str, server: McpServer) -> str:
    return os.path.join(state, "mcp-logins", _digest(server.url))


def cache_path(state: str, server: McpServer) -> str:
    return os.path.join(state, "cache", f"mcp-1-{_digest(server)}.json")


def project_settings(item: Item) -> Config:
    """The checks and servers in one of a project's files, from the text that was trusted."""
    if item.problem:
        raise UsageError(item.problem)
    if item.id.endswith(".json"):
        import json  # slow to load, and every start with a server loads this module

        try:
            entries = json.loads(item.text or "{}", parse_int=str, parse_float=str)  # as in a port
            entries = entries.get("mcpServers", {})
            servers = {name: _foreign(fields) for name, fields in entries.items()}
            msgspec.json.encode(servers)  # which refuses an escape for half a character
        except (ValueError, TypeError, AttributeError, RecursionError) as error:
            raise UsageError(f"{item.id}: {error}. Correct it.") from None
        return checked({"mcp": {"servers": servers}}, item.id)
    config = parse_config(item.text, item.id)
    if others := sorted(msgspec.to_builtins(config).keys() - {"checks", "mcp"}):
        raise UsageError(f"{item.id} may hold only checks and mcp. Remove {', '.join(others)}.")
    return config


def expanded(name: str, server: McpServer, variable: Callable[[str], str | None]) -> McpServer:
    """The entry with each ${NAME} or ${NAME:-default} filled in."""

    def value(found: re.Match[str]) -> str:
        text = variable(found[1]) or found[2]
        if text is None:
            raise UsageError(
                f"The MCP server {name} needs the variable {found[1]}. "
                f"Set it, or run `atomic-agent key set {found[1]}`."
            )
        return msgspec.json.encode(text).decode()[1:-1]

    text = re.sub(r'\$\{(\w+)(?::-([^}"\\]*))?\}', value, msgspec.json.encode(server).decode())
    return msgspec.json.decode(text, type=McpServer)


def _foreign(fields: dict[str, Any]) -> dict[str, Any]:
    """An entry of .mcp.json, which other agents read too and may have added keys to."""
    known = {
        key: fields[key]
        for key in ("command", "args", "env", "cwd", "url", "headers")
        if fields.get(key) is not None
    }
    enabled = not _on(fields.get("disabled", False)) and _on(fields.get("enabled", True))
    more = {"sse": fields.get("type") == "sse", "enabled": enabled}
    return known | more


def _on(value: object) -> bool:
    return str(value).lower() not in ("false", "no", "off", "0", "none")


def shown_entry(name: str, server: McpServer, project: bool = False, trusted: bool = True) -> Entry:
    from atomic_agent.knowledge.secrets import masked

    target = " ".join([server.command or "", *server.args]) if server.command else server.url or ""
    transport = "stdio" if server.command else "sse" if server.sse else "http"
    return Entry(name, transport, line(masked(target), 200), server.enabled, project, trusted)


def _digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value)).hexdigest()[:24]
