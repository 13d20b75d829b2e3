"""`atomic-agent sessions`."""

import argparse
import os
from contextlib import closing

import msgspec

from atomic_agent.cli.options import count, json_option
from atomic_agent.cli.output import say, say_json, say_table
from atomic_agent.core.errors import UsageError
from atomic_agent.store import export
from atomic_agent.store.sessions import Found, Sessions
from atomic_agent.store.state import state_folder

SHOWN = 30


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    actions = ("list", "search", "show", "trace", "export", "delete")
    add("action", nargs="?", choices=actions, default="list", help="default: list")
    add("names", nargs="*", metavar="ID", help="an id or its start; for list and search, words")
    add("--search", metavar="WORDS", help="list: only those in which all these words were said")
    add("--workspace", "--cwd", metavar="DIR", help="list: only this folder's")
    add("--limit", type=count, metavar="N", help=f"list: at most (default: {SHOWN}; all in JSON)")
    add("--turn", type=int, metavar="N", help="only this turn: 1 is the first, -1 the last")
    add("--trace", action="store_true", help="every request, decision, worker's step and check")
    add("-o", "--output", metavar="FILE", help="export: write this new file")
    json_option(parser)


def main(options: argparse.Namespace) -> None:
    with closing(Sessions(state_folder())) as sessions:
        if options.action in ("list", "search"):
            _list(sessions, options)
        elif not options.names or (len(options.names) > 1 and options.action != "delete"):
            raise UsageError(f"Write it as: sessions {options.action} ID. See `sessions list`.")
        elif options.action == "delete":
            for session in [sessions.get(name) for name in options.names]:
                sessions.delete(session.id)
                say(f"Deleted {session.id}: {session.title}")
        else:
            _show(sessions, options)


def _list(sessions: Sessions, options: argparse.Namespace) -> None:
    words = " ".join([*options.names, options.search or ""]).strip()
    folder = os.path.realpath(os.path.expanduser(options.workspace)) if options.workspace else None
    limit = options.limit or (-1 if options.json else SHOWN)
    found = sessions.search(words, folder, limit) if words else sessions.list(folder, limit)
    if options.json:
        return say_json(found)
    rows = [
        (
            it.id,
            export.when(it.updated),
            it.workspace,
            it.excerpt if isinstance(it, Found) else it.title,
        )
        for it in found
    ]
    say_table(rows, "No conversation has those words." if words else "There are no conversations.")
    if len(rows) == SHOWN and not options.limit:
        say(f"These are the latest {SHOWN}. For more, pass --limit.")
    return None


def _show(sessions: Sessions, options: argparse.Namespace) -> None:
    session = sessions.get(options.names[0])
    events = list(sessions.timed(session.id))
    chosen = events if options.turn is None else export.turn(events, options.turn)
    if options.json:
        timed = [{"time": moment} | msgspec.to_builtins(event) for moment, event in chosen]
        document = {"version": 1} | msgspec.to_builtins(session) | {"events": timed}
        text = msgspec.json.encode(document).decode()
    elif options.trace or options.action == "trace":
        text = "\n".join(export.trace(chosen))
    else:
        text = export.markdown(session, chosen, output=options.action == "export")
    if not options.output:
        return say(text)
    try:
        with open(options.output, "x", encoding="utf-8") as file:
            file.write(f"{text}\n")
    except FileExistsError:
        raise UsageError(f"{options.output} exists already. Name another file.") from None
    return None
