"""Argument parsers that report a mistake in one line."""

import argparse
from collections.abc import Mapping
from types import ModuleType
from typing import NoReturn


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"atomic-agent: {message}. See `{self.prog} --help`.\n")


def parser_for(name: str, summary: str, module: ModuleType) -> Parser:
    parser = Parser(prog=f"atomic-agent {name}", description=f"{summary}.", allow_abbrev=False)
    module.arguments(parser)
    return parser


def overview(commands: Mapping[str, str]) -> Parser:
    from importlib.metadata import version

    parser = Parser(
        prog="atomic-agent",
        description="A cloud model plans, and local models write. "
        "With no command, the terminal UI opens.",
    )
    parser.add_argument("--version", action="version", version=version("atomic-agent"))
    choices = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in commands.items():
        choices.add_parser(name, help=summary)
    return parser
