"""`atomic-agent acp`: the Agent Client Protocol, for editors and for hosts."""

import argparse
import asyncio
import contextlib
import os
import signal
import stat
import sys
from typing import Any

from atomic_agent.cli import options as shared
from atomic_agent.core.errors import UsageError


def arguments(parser: argparse.ArgumentParser) -> None:
    shared.agent_options(parser)
    add = parser.add_argument
    text = "only the client's prompt and MCP tools, and nothing on disk; --budget is a session's"
    add("--sealed", action="store_true", help=text)
    text = "with --sealed, whose keys to use (default: auto, your own)"
    add("--auth", choices=("auto", "ai-gateway"), help=text)


def main(options: argparse.Namespace) -> None:
    if not (_streams(0) and _streams(1)):
        raise UsageError("acp talks to a client over pipes, not files. Start it from an editor.")
    if options.workspace:
        raise UsageError("The client names each session's folder. Leave out --workspace.")
    if options.sealed:
        from atomic_agent.bridges.acp.sealed import Sealed

        asyncio.run(_serve(Sealed(_sealed(options))))
    elif options.auth:
        raise UsageError("--auth is for --sealed. Pass both, or neither.")
    else:
        from atomic_agent.bridges.acp.editor import Editor

        asyncio.run(_serve(Editor(shared.agent_settings(options))))


def _streams(descriptor: int) -> bool:
    """Whether asyncio can wait on it. On /dev/null it would wait for ever."""
    mode = os.fstat(descriptor).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) or os.isatty(descriptor)


def _sealed(options: argparse.Namespace) -> dict[str, Any]:
    if not options.model:
        raise UsageError("--sealed chooses no model by itself. Pass --model PROVIDER/MODEL.")
    if options.worker or options.mode != "default":
        raise UsageError("--sealed has no workers and no modes. Leave out --worker and --mode.")
    limits = {"budget": options.budget, "max_steps": options.max_steps}
    return {"model": options.model, "auth": options.auth or "auto"} | limits


async def _serve(bridge: Any) -> None:
    serving = asyncio.create_task(bridge.serve())
    if sys.platform != "win32":  # so that turns end, and workers and servers stop with us
        for number in (signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, serving.cancel)
    with contextlib.suppress(asyncio.CancelledError):
        await serving
