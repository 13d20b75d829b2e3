"""`atomic-agent undo`."""

import argparse

from atomic_agent.cli.options import count, workspace_option
from atomic_agent.cli.output import say
from atomic_agent.core.errors import AgentError
from atomic_agent.core.text import listed
from atomic_agent.store.state import state_folder
from atomic_agent.workspace.folder import existing_folder
from atomic_agent.workspace.history import History


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group().add_argument
    add("steps", nargs="?", type=count, help="how many turns to take back (default: 1)")
    add("--set", metavar="ID", help="take back this change set alone")
    workspace_option(parser)


def main(options: argparse.Namespace) -> None:
    root = existing_folder(options.workspace or ".")
    records = History(state_folder(), root).undo(options.steps or 1, options.set)
    if not records:
        raise AgentError(f"There is nothing to undo in {root}.")
    say(f"Undid {listed(sorted({path for record in records for path in record.files}))}.")
