"""`atomic-agent changes`."""

import argparse
import time

from atomic_agent.cli.options import json_option, workspace_option
from atomic_agent.cli.output import say, say_json, say_table
from atomic_agent.core.errors import UsageError
from atomic_agent.core.text import line, listed
from atomic_agent.store.approval_rules import RuleFiles
from atomic_agent.store.state import state_folder
from atomic_agent.workspace.folder import existing_folder
from atomic_agent.workspace.history import ChangeSet, History, owner


def arguments(parser: argparse.ArgumentParser) -> None:
    actions = ("list", "show", "apply", "discard")
    parser.add_argument("action", nargs="?", choices=actions, default="list", help="default: list")
    text = "a change set (default: the latest; to apply, the latest that was kept)"
    parser.add_argument("id", nargs="?", help=text)
    workspace_option(parser)
    json_option(parser)
    parser.epilog = "Finished work that was not applied is kept here. `undo` takes back the rest."


def main(options: argparse.Namespace) -> None:
    state, root = state_folder(), existing_folder(options.workspace or ".")
    here = root
    if options.id and not options.workspace:  # a background task's set is applied from anywhere
        root = owner(state, options.id) or root
    history = History(state, root)
    if options.action == "list":
        records = history.sets()[::-1]
        if options.json:
            return say_json([_summary(record) for record in records])
        rows = [
            (it.id, it.state, _when(it), line(it.title, 50), listed(it.files, 3)) for it in records
        ]
        return say_table(rows, f"{root} has no change sets.")
    record = history.get(options.id) if options.id else _latest(history, options.action)
    if options.action == "show":
        if options.json:
            return say_json(_summary(record) | {"diff": history.diff(record)})
        heading = f"{record.id}, {record.state} {_when(record)}: {record.title}"
        return say(f"{heading}\n{history.diff(record)}".removesuffix("\n"))
    if options.action == "discard":
        history.discard(record.id)
        return say(f"Discarded {record.id}.")
    history.restore(record.id, RuleFiles(state, root).current())
    if options.json:
        return say_json(_summary(history.get(record.id)))
    if record.state == "applied":
        return say(f"{record.id} is applied already.")
    return say(f"Applied {listed(record.files)}{'' if root == here else f' in {root}'}.")


def _latest(history: History, action: str) -> ChangeSet:
    records = [it for it in history.sets() if action == "show" or it.state == "kept"]
    if action == "apply" and not records:
        raise UsageError(f"No work waits to be applied in {history.root}.")
    if not records or action == "discard":
        raise UsageError(f"Name a change set to {action}. See `atomic-agent changes list`.")
    return records[-1]


def _summary(record: ChangeSet) -> dict[str, object]:
    return {name: getattr(record, name) for name in ("id", "state", "title", "time", "files")}


def _when(record: ChangeSet) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(record.time))
