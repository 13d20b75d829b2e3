"""`atomic-agent undo`."""

import argparse

from atomic_agent.cli.options import workspace_option
from atomic_agent.cli.output import say
from atomic_agent.core.errors import AgentError
from atomic_agent.core.text import listed
from atomic_agent.store.state import state_folder
from atomic_agent.workspace.folder import existing_folder
from atomic_agent.workspace.history import History


def arguments(parser: argparse.ArgumentParser) -> None:
    workspace_option(parser)


def main(options: argparse.Namespace) -> None:
    root = existing_folder(options.workspace or ".")
    records = History(state_folder(), root).undo()
    if not records:
        raise AgentError(f"There is nothing to undo in {root}.")
    say(f"Undid {listed(sorted({path for record in records for path in record.files}))}.")
