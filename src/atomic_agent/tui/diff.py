"""Drawing a diff. Signs and numbers tell the lines apart without colour too."""

from bisect import bisect
from collections.abc import Sequence
from functools import partial
from itertools import accumulate

from atomic_agent.commands.diffs import FileDiff, Row, file_diffs
from atomic_agent.tui.lines import BLANK, PIECE, Part, Piece, hang, prose, span, wrap

LOOK = {"added": ("+", "green"), "removed": ("-", "red"), "same": (" ", "dim")}


class Diff:
    """A diff as items, each a file's name or one of its lines."""

    def __init__(self, diff: str) -> None:
        self.files = file_diffs(diff)
        for file in self.files:  # its name stands in place of its first hunk's line
            if not file.rows or file.rows[0].kind != "hunk":
                file.rows.insert(0, Row("hunk", ""))
        self._starts = [0, *accumulate(len(file.rows) for file in self.files)]
        ends = (it.new or it.old or 0 for file in self.files for it in file.rows[-3:])
        self._digits = max(len(str(max(ends, default=0))), 3)

    def __len__(self) -> int:
        return self._starts[-1]

    @property
    def counts(self) -> Sequence[Part]:
        return counts(sum(it.added for it in self.files), sum(it.removed for it in self.files))

    def draw(self, index: int, width: int) -> list[Piece]:
        number = bisect(self._starts, index) - 1
        file, at = self.files[number], index - self._starts[number]
        row = file.rows[at]
        if not at:
            return [*[BLANK] * bool(index), partial(wrap, width, *heading(file))]
        if row.kind == "hunk":
            return [span((f"{'⋮':>{self._digits}}", "dim"))]
        if row.kind == "note":
            return prose(width, row.text, "italic")
        sign, style = LOOK[row.kind]
        gutter = f"{row.new or row.old or '':>{self._digits}} {sign} "
        body: list[Piece] = [lambda: wrap(width - len(gutter), *_marked(file.rows, at))]
        if len(row.text) > PIECE:
            body = prose(width - len(gutter), row.text, style)
        return hang((gutter, style), body, (f"{sign} ".rjust(len(gutter)), style))


def heading(file: FileDiff) -> list[Part]:
    change = "" if file.change == "changed" else f" ({file.change})"
    return [(file.path, "bold"), change, *counts(file.added, file.removed)]


def counts(added: int, removed: int) -> list[Part]:
    sides = [(f" +{added}", "green"), (f" -{removed}", "red")]
    return [side for side, count in zip(sides, (added, removed), strict=True) if count]


def _marked(rows: list[Row], at: int) -> list[Part]:
    """Where one line replaces one, what differs is marked."""
    line, style = rows[at].text, LOOK[rows[at].kind][1]
    first = at - (rows[at].kind == "added")
    kinds = [it.kind for it in rows[max(first - 1, 0) : first + 3]]
    if kinds[1:3] != ["removed", "added"] or kinds.count("removed") + kinds.count("added") > 2:
        return [(line, style)]
    other = rows[2 * first + 1 - at].text
    start = _shared(line, other)
    end = len(line) - _shared(line[start:][::-1], other[start:][::-1])
    if 2 * (end - start) > len(line):
        return [(line, style)]
    return [(line[:start], style), (line[start:end], f"{style} reverse"), (line[end:], style)]


def _shared(one: str, other: str) -> int:
    """How many characters they start with in common."""
    differing = (at for at, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1])
    return next(differing, min(len(one), len(other)))
