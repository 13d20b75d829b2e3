"""`atomic-agent memory`."""

import argparse
import time

from atomic_agent.cli.options import count, json_option
from atomic_agent.cli.output import say, say_json, say_table
from atomic_agent.core.text import line
from atomic_agent.knowledge.memory import Memory, Note, fact_key
from atomic_agent.store.state import state_folder

SHOWN = 20  # notes
KEY = "the fact's name, such as editor"


def arguments(parser: argparse.ArgumentParser) -> None:
    action = parser.add_subparsers(dest="action", required=True).add_parser
    listing = action("list", help="show the facts, and then the notes")
    listing.add_argument("--notes", action="store_true", help="show only the notes, and all")
    setting = action("set", help="pin a fact, which every conversation is told")
    setting.add_argument("key", help=KEY)
    setting.add_argument("value", nargs="+", help="what it says")
    action("remove", help="hide a fact from the agent").add_argument("key", help=KEY)
    history = action("history", help="show every version of a fact, or of all")
    history.add_argument("key", nargs="?", help=KEY)
    noting = action("note", help="store a note, which is found by search")
    noting.add_argument("text", nargs="+", help="the note")
    recall = action("recall", help="search the notes")
    recall.add_argument("text", nargs="+", help="words to look for")
    recall.add_argument(
        "--limit", type=count, default=10, metavar="N", help="at most (default: 10)"
    )
    action("forget", help="delete a note").add_argument("id", type=count, help="its number")
    for it in (listing, history, recall):
        json_option(it)


def main(options: argparse.Namespace) -> None:
    with Memory(state_folder()) as memory:
        match options.action:
            case "list" if options.notes:
                _show_notes(memory.notes(), options.json)
            case "list" if options.json:
                say_json([*memory.facts(), *memory.notes()])
            case "list":
                rows = [(fact.id, fact.value) for fact in memory.facts()]
                notes = memory.notes(SHOWN + 1)
                rows += [(f"note {it.id}", line(it.text)) for it in notes[:SHOWN]]
                rows += [("…", "Older notes: memory list --notes")] * len(notes[SHOWN:])
                say_table(rows, "No facts yet. Pin one with: atomic-agent memory set KEY VALUE")
            case "set":
                memory.set(options.key, " ".join(options.value))
                say(f"Remembered {fact_key(options.key)}.")
            case "remove":
                memory.remove(options.key)
                say(f"Removed {fact_key(options.key)}. Its versions stay in `memory history`.")
            case "history" if options.json:
                say_json(memory.history(options.key))
            case "history":
                versions = memory.history(options.key)
                cells = [
                    (_day(it.time), it.source, it.id, it.value or "(removed)") for it in versions
                ]
                say_table(cells, "No such fact was ever saved.")
            case "note":
                say(f"Stored note {memory.add_note(' '.join(options.text))}.")
            case "recall":
                _show_notes(memory.recall(" ".join(options.text), options.limit), options.json)
            case "forget":
                memory.forget(options.id)
                say(f"Deleted note {options.id}.")


def _show_notes(notes: list[Note], as_json: bool) -> None:
    if as_json:
        return say_json(notes)
    return say_table([(it.id, _day(it.time), line(it.text, 200)) for it in notes], "No notes.")


def _day(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(moment))
