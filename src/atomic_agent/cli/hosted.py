"""`atomic-agent hosted`: the Planner as a web service."""

import argparse
import asyncio
import os

from atomic_agent.cli.output import note, say
from atomic_agent.workspace.folder import existing_folder


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--local", metavar="DIR", help="for you alone, on this repository, without GitHub")
    add(
        "--host",
        default=os.environ.get("SERVER_HOST", "").strip() or "127.0.0.1",
        help="the address to listen on (default: $SERVER_HOST, or 127.0.0.1)",
    )
    add(
        "--port",
        type=int,
        default=os.environ.get("PORT", "").strip() or None,
        metavar="N",
        help="0 picks a free one (default: $PORT, or 8790, or with --local a free one)",
    )


def main(options: argparse.Namespace) -> None:
    from atomic_agent.cli.logs import show_logs
    from atomic_agent.hosted.serve import serve

    root = None if options.local is None else existing_folder(options.local)
    port = (0 if root else 8790) if options.port is None else options.port
    show_logs()
    asyncio.run(serve(options.host, port, root, _ready))


def _ready(url: str, diagnostic: list[str]) -> None:
    note("\n".join(diagnostic))
    say(url)
