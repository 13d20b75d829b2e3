"""Argument parsers that behave alike in every command, and report a mistake in one line."""

import argparse
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from types import ModuleType
from typing import Any, NoReturn

DESCRIPTION = "A cloud model plans, and local models write. With no command, the terminal UI opens."
START = "To start: `atomic-agent demo`, or `atomic-agent` in a project. `COMMAND --help` says more."


class Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        # Adding a flag makes a formatter, which loads shutil unless it is given a width.
        narrow = partial(argparse.HelpFormatter, width=80)
        super().__init__(**settings, allow_abbrev=False, formatter_class=narrow)
        self.register("action", "parsers", _Actions)

    def format_help(self) -> str:
        self.formatter_class = argparse.HelpFormatter
        return super().format_help()

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"atomic-agent: {message}. See `{self.prog} --help`.\n")

    def read(self, words: Sequence[str]) -> argparse.Namespace:
        """With no action, a command lists. Flags may stand anywhere among the other words."""
        if "list" in actions(self) and (not words or words[0].startswith("-")):
            words = words if words[:1] in (["-h"], ["--help"]) else ["list", *words]
        options, rest = self.parse_known_args(words)
        if not rest:
            return options
        with suppress(TypeError):  # which says that this parser's words cannot be mixed
            return self.parse_intermixed_args(words)
        return self.parse_args(words)


class _Actions(argparse._SubParsersAction):  # type: ignore[type-arg]
    def __init__(self, *values: Any, metavar: str = "ACTION", **settings: Any) -> None:
        settings["metavar"] = metavar
        super().__init__(*values, **settings)

    def add_parser(self, name: str, **settings: Any) -> Any:
        text = settings["help"]
        return super().add_parser(name, description=f"{text[0].upper()}{text[1:]}.", **settings)


def parser_for(name: str, summary: str, module: ModuleType) -> Parser:
    parser = Parser(prog=f"atomic-agent {name}", description=f"{summary}.")
    module.arguments(parser)
    return parser


def overview(commands: Mapping[str, str], first: str) -> NoReturn:
    """Answer a first word that is no command."""
    parser = Parser(prog="atomic-agent", description=DESCRIPTION, epilog=START)
    if first not in ("help", "-h", "--help", "--version"):
        from difflib import get_close_matches

        close = get_close_matches(first.lower(), commands, 1, 0.7)
        cure = f"Try `atomic-agent {close[0]}`" if close else 'For a request: atomic-agent run "…"'
        parser.error(f"There is no command {first[:40]!r}. {cure}")
    from importlib.metadata import version

    parser.add_argument("--version", action="version", version=version("atomic-agent"))
    choices = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, summary in commands.items():
        choices.add_parser(name, help=summary)
    parser.parse_args(["--help" if first == "help" else first])
    parser.exit()


def actions(parser: argparse.ArgumentParser) -> Mapping[str, argparse.ArgumentParser]:
    """The parsers of a command's actions, such as `list`, if it has any."""
    return next((it.choices for it in parser._actions if isinstance(it, _Actions)), {})


def family(parser: argparse.ArgumentParser) -> Iterator[argparse.ArgumentParser]:
    yield parser
    yield from actions(parser).values()


def documented(parser: argparse.ArgumentParser) -> list[argparse.Action]:
    """Its own flags and words, without the hidden ones and those that every parser has."""
    common = (_Actions, argparse._HelpAction)
    return [
        it for it in parser._actions if not isinstance(it, common) and it.help != argparse.SUPPRESS
    ]
