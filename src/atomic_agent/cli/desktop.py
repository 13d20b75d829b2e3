"""`atomic-agent desktop`."""

import argparse
import os

from atomic_agent.cli.options import workspace_option
from atomic_agent.cli.output import note, say
from atomic_agent.store.state import state_folder
from atomic_agent.workspace.folder import existing_folder


def arguments(parser: argparse.ArgumentParser) -> None:
    workspace_option(parser)
    add = parser.add_mutually_exclusive_group().add_argument
    add("--no-window", action="store_true", help="only serve the page, and print its URL")
    add("--install", action="store_true", help="add a launcher to this system's applications")


def main(options: argparse.Namespace) -> None:
    from atomic_agent.desktop.launcher import install
    from atomic_agent.desktop.running import App

    if options.install:
        return say(f"Added {install()}")
    folder = existing_folder(options.workspace or ".")
    # A launcher starts the app in one of these, which is not to say that it should work there.
    incidental = folder in (os.path.realpath(os.path.expanduser("~")), os.path.dirname(folder))
    app = App(state_folder(), None if incidental and not options.workspace else folder)
    say(app.door.url)
    return app.serve() if options.no_window else app.show(note)
