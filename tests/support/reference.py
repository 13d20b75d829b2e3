"""Makes docs/commands.md from the parsers. To bring that up to date, run this file."""

import argparse
from pathlib import Path

from atomic_agent.cli import parsers
from atomic_agent.cli.parser import actions, documented, family

PAGE = Path(__file__).parents[2] / "docs/commands.md"
HEAD = """\
# Commands

<!-- Generated: uv run python tests/support/reference.py -->

`atag` is short for `atomic-agent`. With no command, the terminal UI opens. A command that has a
`list` action does that when given none, and one that needs a missing extra prints the line that
installs it. An error is one line on standard error, with exit code 2 for bad usage or configuration
and 1 for the rest; a turn has [more codes](scripting.md).

"""


def reference():
    found = parsers()
    shared = {_row(it): it for it in documented(found["tui"])}
    lines = _table(
        "Command", [(f"[`{name}`](#{name})", it.description) for name, it in found.items()]
    )
    for name, command in found.items():
        lines += ["", f"## {name}", "", command.description, "", "```text"]
        lines += [_usage(it) for it in actions(command).values() or [command]] + ["```"]
        rows = []
        for parser in family(command):
            action = parser.prog.split()[2:]
            rows += [(f"**`{action[0]}`**", parser.description)] if action else []
            own = [_row(it) for it in documented(parser)]
            if name != "tui" and len(common := [it for it in own if it in shared]) > 2:
                flags = ", ".join(f"`{max(shared[it].option_strings, key=len)}`" for it in common)
                own = [*(it for it in own if it not in shared), (flags, "as for [`tui`](#tui)")]
            rows += own
        lines += ["", *_table("Argument", rows)]
        lines += ["", command.epilog] if command.epilog else []
    return HEAD + "\n".join(lines) + "\n"


def _table(heading, rows):
    cells = [[cell.replace("|", "\\|") for cell in row] for row in [(heading, "Meaning"), *rows]]
    return [f"| {' | '.join(row)} |" for row in [cells[0], ("---", "---"), *cells[1:]]]


def _value(it: argparse.Action):
    """Not argparse's own wording, which changes between Python's releases."""
    return "|".join(it.choices) if it.choices else it.metavar or it.dest.upper()


def _row(it):
    names = ", ".join(it.option_strings)
    return f"`{names if it.nargs == 0 else f'{names} {_value(it)}'.strip()}`", it.help


def _usage(parser):
    shapes = {None: "{}", "?": "[{}]", "*": "[{}...]", "+": "{}..."}
    words = [it for it in documented(parser) if not it.option_strings]
    flags = [it for it in documented(parser) if it.option_strings]
    parts = [f"{it.option_strings[-1]} {_value(it)}" for it in flags if it.required]
    parts += [shapes[it.nargs].format(_value(it)) for it in words]
    return " ".join([parser.prog, *parts, *["[OPTIONS]"] * bool(flags)])


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
