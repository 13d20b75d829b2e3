"""`atomic-agent import`: moving in from another agent."""

import argparse
import sys

import msgspec

from atomic_agent.cli.options import json_option
from atomic_agent.cli.output import say, say_json
from atomic_agent.core.events import Progress
from atomic_agent.importers import SOURCES, detect, run_import
from atomic_agent.store.state import state_folder

WIDTH = 30


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    text = "without one, each that is installed is previewed"
    add("source", nargs="?", type=str.lower, choices=SOURCES, help=text)
    add("--home", metavar="DIR", help="the home folder to look in (default: yours)")
    add("--dry-run", action="store_true", help="say what would happen, and write nothing")
    add("--migrate-secrets", action="store_true", help="copy API keys and tokens too")
    add("--overwrite", action="store_true", help="replace what has the same name here")
    json_option(parser)


def main(options: argparse.Namespace) -> int:
    reports = [
        run_import(
            source,
            state_folder(),
            options.home,
            dry_run=options.dry_run or not options.source,
            migrate_secrets=options.migrate_secrets,
            overwrite=options.overwrite,
            progress=_bar if sys.stderr.isatty() else None,
        )
        for source in ([options.source] if options.source else detect(options.home))
    ]
    if options.json:
        shown = [msgspec.structs.asdict(it) | {"counts": it.counts()} for it in reports]
        say_json(shown[0] if options.source else shown)
    elif options.source:
        say("\n".join(reports[0].lines()))
        if options.dry_run:
            say("This was a dry run: nothing was written.")
    else:
        for report in reports:
            say("\n  ".join([report.source, *report.lines()]) + "\n")
        hint = "Nothing was written. To import one: atomic-agent import SOURCE"
        say(hint if reports else f"Found none of {', '.join(SOURCES)}. Try --home DIR.")
    return int({item.status for report in reports for item in report.items} == {"error"})


def _bar(progress: Progress) -> None:
    done, total = progress.done, progress.total
    if total > 20 and (done == total or done % (total // 200 + 1) == 0):
        bar = ("█" * (WIDTH * done // total)).ljust(WIDTH, "░")
        text = f"{progress.label} {bar} {done:,}/{total:,}" if done < total else ""
        print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)
