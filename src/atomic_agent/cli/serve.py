"""`atomic-agent serve`: whole turns behind an OpenAI-style endpoint."""

import argparse
import asyncio
import os
from typing import Any

from atomic_agent.cli import options as shared
from atomic_agent.cli.output import note, say
from atomic_agent.core.errors import UsageError

KEY_VARIABLE = "ATOMIC_AGENT_API_KEY"


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--host", default="127.0.0.1", help="the address to listen on (default: 127.0.0.1)")
    add("--port", type=int, default=8787, metavar="N", help="0 picks a free one (default: 8787)")
    add("--api-key", metavar="KEY", help=f"default: ${KEY_VARIABLE}, or else a new one")
    shared.agent_options(parser)


def main(options: argparse.Namespace) -> None:
    inherited = os.environ.pop(KEY_VARIABLE, "")  # so that the agent's commands never see it
    key = (options.api_key or inherited).strip()
    if not (key.isascii() and key.isprintable()):
        raise UsageError("The API key holds a character that no header can. Choose another.")
    asyncio.run(_serve(options.host, options.port, key, shared.agent_settings(options)))


async def _serve(host: str, port: int, given: str, settings: dict[str, Any]) -> None:
    from atomic_agent.agent import Agent
    from atomic_agent.bridges.api.app import application
    from atomic_agent.web.guards import Guard, bearer, new_secret
    from atomic_agent.web.server import Server, is_loopback

    async with Agent(**settings) as agent:  # a wrong model or folder stops the start
        root = agent.root
    key, server = given or new_secret(), Server(host, port)
    keyed = bearer(key)
    guarded = Guard(
        application(settings, key),
        hosts=server.hosts,
        admit=lambda request: request.scope["path"] == "/health" or keyed(request),
        hint="Send the server's key as Authorization: Bearer KEY.",
    )
    say(f"{server.url}/v1" + ("" if given else f"\nAPI key: {key}"))
    note(f"Serving {root} in {settings['mode']} mode. Ctrl-C stops it.")
    if not is_loopback(host):
        note("This is plain HTTP: put a TLS proxy in front, or the key can be read on the way.")
    await server.run(guarded)
