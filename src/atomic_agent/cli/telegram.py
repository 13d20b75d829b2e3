"""`atomic-agent telegram`."""

import argparse

from atomic_agent.cli import options as shared
from atomic_agent.cli.logs import show_logs
from atomic_agent.cli.output import say
from atomic_agent.cli.serving import until_stopped
from atomic_agent.store.state import state_folder


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--pair", action="store_true", help="forget the owner, and pair again")
    shared.agent_options(parser)


def main(options: argparse.Namespace) -> None:
    from atomic_agent.bridges.telegram.bot import Bridge

    show_logs()
    until_stopped(Bridge(state_folder(), shared.agent_settings(options), say).serve(options.pair))
