"""`atomic-agent` with no command: the terminal UI."""

import argparse
import shlex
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
    from atomic_agent.tui.launch import launch

    app = launch(**settings)
    agent = app.home and app.home.live.agent
    if agent and any(isinstance(event, TurnStarted) for event in agent.log.events):
        folder = ["--workspace", agent.root] if options.workspace else []
        again = shlex.join(["atomic-agent", "--session", agent.session, *folder])
        note(f"To go on with this conversation: {again}")
    if app.error:
        raise app.error
    return app.return_code
