"""Settings: MCP servers."""

import shlex
from itertools import takewhile

from atomic_agent.core.errors import UsageError
from atomic_agent.desktop.desk import Desk
from atomic_agent.knowledge import servers
from atomic_agent.store.config import McpServer


async def listing(desk: Desk, folder: str | None) -> list[servers.Entry]:
    return servers.list_servers(desk.state, folder)


async def add(desk: Desk, name: str, target: str, token: str = "") -> None:
    """`target` is a URL, or a command line that may start with NAME=VALUE words."""
    target, token = target.strip(), token.strip()
    try:
        if target.lower().startswith(("http://", "https://")):
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            server = McpServer(url=target, headers=headers)
        elif token:
            raise UsageError("A token goes with a URL. Before a command, write NAME=VALUE.")
        else:
            words = shlex.split(target)
            variables = list(takewhile(lambda it: "=" in it, words))
            command, *arguments = words[len(variables) :] or [""]
            env = {key: value for key, _, value in (it.partition("=") for it in variables)}
            server = McpServer(command, tuple(arguments), env)
    except ValueError as error:
        raise UsageError(f"That is no command or URL: {error}.") from None
    servers.add_server(desk.state, name.strip(), server)
    desk.reconfigure()


async def remove(desk: Desk, name: str) -> None:
    servers.remove_server(desk.state, name)
    desk.reconfigure()
