"""`atomic-agent` with no command: the terminal UI."""

import argparse
import asyncio
import gc
import signal
import sys

from atomic_agent.cli import options as shared
from atomic_agent.cli.output import note
from atomic_agent.core.errors import UsageError
from atomic_agent.core.events import TurnStarted


def arguments(parser: argparse.ArgumentParser) -> None:
    shared.agent_options(parser)
    shared.session_options(parser)


def main(options: argparse.Namespace) -> int | None:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise UsageError("The terminal UI needs a terminal. In a script, use `atomic-agent run`.")
    settings = shared.agent_settings(options) | shared.session_settings(options)
    gc.disable()  # importing makes many objects and no garbage; frozen, they never delay a key
    from textual import constants

    # A key may wait two of Textual's frames for its echo. What moves by itself has its own pace.
    constants.MAX_FPS = 250  # type: ignore[misc]
    from atomic_agent.tui.app import Terminal

    app = Terminal(**settings)
    gc.freeze()
    gc.set_threshold(*gc.get_threshold()[:2], 10**9)  # the app does full collections in pauses
    gc.enable()

    async def run() -> None:
        if sys.platform != "win32":
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                asyncio.get_running_loop().add_signal_handler(number, app.exit)
        await app.run_async()

    asyncio.run(run())
    agent = app.home and app.home.live.agent
    if agent and any(isinstance(event, TurnStarted) for event in agent.log.events):
        note(f"To go on with this conversation: atomic-agent --session {agent.session}")
    if app.error:
        raise app.error
    return app.return_code
