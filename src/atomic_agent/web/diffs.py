"""A unified diff for `diff` in diff.js, which is sent only the rows that someone looks at."""

import os
import re
from collections.abc import Iterator
from html import escape
from itertools import groupby

from atomic_agent.commands.diffs import FileDiff, Row, file_diffs
from atomic_agent.core.messages import Json
from atomic_agent.web.markup import highlighted

PAGE = 400  # rows that a file opens with
MORE = 2000  # and that each request adds
OPENING = 40_000  # characters of rows, after which files start folded

_HEAD = re.compile(r"\n--- .*\n\+\+\+ ")
_HUNK = re.compile(r"\n@@ -\d+(?:,(\d+))? ")


class Diff:
    """`shown` has every file, and the first rows of the first few."""

    def __init__(self, text: str) -> None:
        self.id = os.urandom(6).hex()
        self._parts = list(_by_file(text))
        files, room = [], OPENING
        for index, part in enumerate(self._parts):
            rows = self.rows(index, 0, PAGE) if room > 0 else []
            room -= sum(len(it.text) + 20 for it in rows)
            files.append(_about(part) | {"rows": rows})
        self.shown: Json = {"id": self.id, "files": files}

    def rows(self, file: int, start: int, count: int = MORE) -> list[Row]:
        """With their text turned into HTML."""
        parsed = _opening(self._parts[file], 2 + start + count)
        rows = parsed.rows[start : start + count]
        for at in range(0, len(rows), PAGE):
            for _, run in groupby(rows[at : at + PAGE], lambda it: it.kind == "hunk"):
                _colour(list(run), parsed.path)
        return rows


def _by_file(diff: str) -> Iterator[str]:
    """Quicker than reading each line. Inside a hunk, "--- x" is the removed line "-- x"."""
    start = 0
    for end in (it.start() for it in _HEAD.finditer(diff)):
        if hunk := _HUNK.match(diff, max(diff.rfind("\n@@ -", start, end), start), end):
            old = sum(diff.count(sign, hunk.end(), end) for sign in ("\n ", "\n-"))
            if old < int(hunk[1] or 1):
                continue
        yield diff[start : end + 1]
        start = end + 1
    if diff:
        yield diff[start:]


def _opening(part: str, lines: int) -> FileDiff:
    rest = "".join(part.split("\n", lines)[lines:])
    return file_diffs(part[: len(part) - len(rest)])[0]


def _about(part: str) -> Json:
    head = _opening(part, 2)
    heading = 0 if head.rows else 2  # lines
    return {
        "path": head.path,
        "change": head.change,
        "added": part.count("\n+") - bool(heading),
        "removed": part.count("\n-"),
        "length": part.removesuffix("\n").count("\n") + 1 - heading,
    }


def _colour(rows: list[Row], path: str) -> None:
    sides = [[it for it in rows if it.kind in ("same", kind)] for kind in ("removed", "added")]
    lines = [_side([it.text for it in side], path) for side in sides]
    for row in rows:
        row.text = escape(row.text)
    for side, its_lines in zip(sides, lines, strict=True):
        for row, html in zip(side, its_lines, strict=False):
            row.text = html


def _side(lines: list[str], path: str) -> list[str]:
    """As one text, so that a string of several lines stays a string.

    If one is left open, the hunk may have begun inside it, and code would pass for its text.
    """
    *whole, probe = highlighted("\n".join([*lines, "", "x"]), path=path)
    return [highlighted(it, path=path)[0] for it in lines] if "t-string" in probe else whole
