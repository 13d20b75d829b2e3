"""`atomic-agent usage`."""

import argparse
from contextlib import closing

from atomic_agent.cli.options import count, json_option
from atomic_agent.cli.output import say, say_json, say_table
from atomic_agent.store.config import load_config
from atomic_agent.store.sessions import Sessions
from atomic_agent.store.state import state_folder
from atomic_agent.store.usage import Grouping, Total

GROUPINGS: tuple[Grouping, ...] = ("day", "model", "project")


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--by", choices=GROUPINGS, help="only these totals (default: all three)")
    text = "how many days to count, today included (default: 30)"
    parser.add_argument("--days", type=count, default=30, metavar="N", help=text)
    json_option(parser)


def main(options: argparse.Namespace) -> None:
    state = state_folder()
    groupings = [options.by] if options.by else GROUPINGS
    with closing(Sessions(state)) as sessions:
        tables = {by: sessions.totals(by, options.days) for by in groupings}
        whole = sessions.totals("all", options.days) or [Total("all", 0, 0, 0, 0, 0, 0, 0)]
        today = sum(it.cost_usd for it in sessions.totals("all", 1))
    total = whole[0]
    if options.json:
        return say_json(tables[options.by] if options.by else {"total": total} | tables)
    if not total.requests:
        return say(f"No requests in the last {options.days} days.")
    for by, rows in tables.items():
        say_table([(by, "requests", "input", "cached", "output", "cost"), *map(_row, rows)], "")
        say("")
    say(
        f"${total.cost_usd:.4f} in the last {options.days} days "
        f"(planner alone, estimated: ${total.solo_estimate_usd:.4f})."
    )
    if total.unpriced:
        say(f"+ leaves out {total.unpriced:,} requests to models whose price is unknown.")
    if (cap := load_config(state).daily_budget) is not None:
        say(f"Today: ${today:.4f} of the daily budget of ${cap:g}.")
    return None


def _row(it: Total) -> tuple[str, ...]:
    counts = (f"{number:,}" for number in (it.requests, it.input, it.cached, it.output))
    return it.id, *counts, f"${it.cost_usd:.4f}{'+' if it.unpriced else ''}"
