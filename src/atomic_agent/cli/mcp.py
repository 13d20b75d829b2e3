"""`atomic-agent mcp`."""

import argparse
import asyncio
import os
import re
import shlex

from atomic_agent.cli.options import json_option, workspace_option
from atomic_agent.cli.output import say, say_json, say_table
from atomic_agent.core.errors import ToolError, UsageError
from atomic_agent.core.text import line
from atomic_agent.core.tool import ToolSpec
from atomic_agent.knowledge.servers import (
    Entry,
    add_server,
    find_server,
    list_servers,
    log_out,
    remove_server,
)
from atomic_agent.store.config import McpServer
from atomic_agent.store.discreet import DiscreetLog
from atomic_agent.store.state import state_folder
from atomic_agent.tools.mcp import Server
from atomic_agent.workspace.folder import existing_folder


def arguments(parser: argparse.ArgumentParser) -> None:
    action = parser.add_subparsers(dest="action", required=True).add_parser
    listing = action("list", help="show your servers and the project's, starting none")
    add = action("add", help="add a server, as NAME URL or as NAME -- COMMAND").add_argument
    add("name", help="what to call it; its tools are named mcp.NAME.TOOL")
    add("target", nargs="+", help="a URL, or a command and its arguments")
    text = "a variable for a command; repeat for more"
    add("-e", "--env", action="append", default=[], metavar="NAME=VALUE", help=text)
    text = "a header for a URL; repeat for more"
    add("-H", "--header", action="append", default=[], metavar="'NAME: VALUE'", help=text)
    add("--sse", action="store_true", help="the URL speaks the older SSE transport")
    add("--overwrite", action="store_true", help="replace a server of the same name")
    remove = action("remove", help="remove a server, and its login")
    show = action("show", help="start a server, and list its tools")
    login = action("login", help="sign in to a server, in your browser")
    for it in (remove, show, login):
        it.add_argument("name", help="as in `mcp list`")
    for it in (listing, show, login):
        workspace_option(it)
        json_option(it)


def main(options: argparse.Namespace) -> None:
    state = state_folder()
    if options.action == "add":
        add_server(state, options.name, _server(options), options.overwrite)
        return say(f"Added {options.name}. Try it with: atomic-agent mcp show {options.name}")
    if options.action == "remove":
        remove_server(state, options.name)
        return say(f"Removed {options.name}.")
    root = existing_folder(options.workspace or ".")
    if options.action != "list":
        specs = asyncio.run(_tools(state, root, options.name, options.action == "login"))
        if options.json:
            return say_json(specs)
        return say_table([(it.name, line(it.description, 80)) for it in specs], "It has no tools.")
    entries = list_servers(state, root)
    if options.json:
        return say_json(entries)
    rows = [(it.id, it.transport, it.problem or it.target, _remarks(it)) for it in entries]
    return say_table(rows, "No servers yet. Add one with: atomic-agent mcp add NAME -- COMMAND")


async def _tools(state: str, root: str, name: str, login: bool) -> list[ToolSpec]:
    log = DiscreetLog((), None, ())
    server = Server(name, find_server(state, root, name), state, root, log.withhold)
    if login:
        if not server.entry.url:
            raise UsageError(f"{name} is a program, which has no login. Give it a key in its env.")
        log_out(state, server.entry)
    try:
        await server.connect(login)
    except ToolError as error:  # it quotes what the server said
        raise ToolError(log.withheld(str(error))) from None
    finally:
        await server.close()
    return [server.spec(tool) for tool in server.tools]


def _server(options: argparse.Namespace) -> McpServer:
    first, *rest = options.target
    if re.match("(?i)https?://", first):
        if rest or options.env:
            raise UsageError("A URL takes no arguments or variables. Give a key with --header.")
        return McpServer(url=first, headers=_pairs(options.header, ":"), sse=options.sse)
    if options.header or options.sse:
        raise UsageError("--header and --sse are for a URL, which starts with http:// or https://.")
    if not rest and not os.path.exists(first):  # a whole command line, in quotes
        try:
            first, *rest = shlex.split(first)
        except ValueError:
            raise UsageError("Write it as: mcp add NAME -- COMMAND [ARGUMENT]...") from None
    # The server starts in whichever folder the agent works in.
    command = os.path.abspath(first) if os.sep in first and os.path.exists(first) else first
    return McpServer(command, tuple(rest), _pairs(options.env, "="))


def _pairs(texts: list[str], mark: str) -> dict[str, str]:
    parts = [text.partition(mark) for text in texts]
    if not all(name.strip() and found for name, found, _ in parts):
        raise UsageError(f"Write each as NAME{mark}VALUE.")
    return {name.strip(): value.strip() for name, _, value in parts}


def _remarks(entry: Entry) -> str:
    said = {"project": entry.project, "not trusted": not entry.trusted, "off": not entry.enabled}
    return ", ".join(text for text, holds in said.items() if holds)
