"""Printing. On a terminal, text from a model or a file cannot steer it."""

import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress

import msgspec

from atomic_agent.core.text import inert


def say(text: str) -> None:
    """A result, on standard output."""
    print(inert(text) if sys.stdout.isatty() else text, flush=True)


def note(text: str) -> None:
    """Progress or a remark, on standard error."""
    with suppress(OSError):  # nobody reads it, which is no reason to stop the work
        print(inert(text), file=sys.stderr, flush=True)


def fail(message: str, code: int) -> int:
    note(f"atomic-agent: {message}")
    return code


def say_json(value: object) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(value) + b"\n")
    sys.stdout.flush()


def say_table(rows: Iterable[Sequence[object]], empty: str) -> None:
    cells = [[" ".join(str(cell).split()) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    say("\n".join(lines) or empty)
