"""`atomic-agent telegram`."""

import argparse
import asyncio
import contextlib
import signal

from atomic_agent.cli import options as shared
from atomic_agent.cli.logs import show_logs
from atomic_agent.cli.output import say
from atomic_agent.store.state import state_folder


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--pair", action="store_true", help="forget the owner, and pair again")
    shared.agent_options(parser)


def main(options: argparse.Namespace) -> None:
    from atomic_agent.bridges.telegram.bot import Bridge

    async def serve() -> None:
        bridge = Bridge(state_folder(), shared.agent_settings(options), say)
        serving = asyncio.create_task(bridge.serve(options.pair))
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, serving.cancel)
        with contextlib.suppress(asyncio.CancelledError):
            await serving

    show_logs()
    asyncio.run(serve())
