"""Drawing a diff. Signs and numbers tell the lines apart without colour too."""

from collections.abc import Sequence

from textual.strip import Strip

from atomic_agent.commands.diffs import FileDiff, file_diffs
from atomic_agent.tui.lines import BLANK, Part, hang, span, wrap

LOOK = {"added": ("+", "green"), "removed": ("-", "red"), "same": (" ", "dim")}


class Diff:
    """A diff as items, each a file's name or one of its lines, drawn only when asked for."""

    def __init__(self, diff: str) -> None:
        self.files = file_diffs(diff)
        self._items = [
            (file, at)
            for file in self.files
            for at in range(-1, len(file.rows))
            if at != 0 or file.rows[0].kind != "hunk"
        ]
        last = max((it.new or it.old or 0 for file in self.files for it in file.rows), default=0)
        self._digits = max(len(str(last)), 3)

    def __len__(self) -> int:
        return len(self._items)

    @property
    def counts(self) -> Sequence[Part]:
        return counts(sum(it.added for it in self.files), sum(it.removed for it in self.files))

    def draw(self, index: int, width: int) -> list[Strip]:
        file, at = self._items[index]
        if at < 0:
            return [BLANK] * bool(index) + wrap(width, *heading(file))
        row = file.rows[at]
        if row.kind == "hunk":
            return [span((f"{'⋮':>{self._digits}}", "dim"))]
        if row.kind == "note":
            return wrap(width, (row.text, "italic"))
        sign, style = LOOK[row.kind]
        parts: list[Part] = [(row.text, style)]
        # Where one line replaces one, what differs is marked.
        first = at - (row.kind == "added")
        kinds = [it.kind for it in file.rows[max(first - 1, 0) : first + 3]]
        if (
            kinds[1:3] == ["removed", "added"]
            and kinds.count("removed") * kinds.count("added") == 1
        ):
            parts = _marked(row.text, file.rows[2 * first + 1 - at].text, style)
        gutter = f"{row.new or row.old or '':>{self._digits}} {sign} "
        body = wrap(width - len(gutter), *parts) or [BLANK]
        return hang((gutter, style), body, (f"{sign} ".rjust(len(gutter)), style))


def heading(file: FileDiff) -> list[Part]:
    change = "" if file.change == "changed" else f" ({file.change})"
    return [(file.path, "bold"), change, *counts(file.added, file.removed)]


def counts(added: int, removed: int) -> list[Part]:
    sides = [(f" +{added}", "green"), (f" -{removed}", "red")]
    return [side for side, count in zip(sides, (added, removed), strict=True) if count]


def _marked(line: str, other: str, style: str) -> list[Part]:
    start = _shared(line, other)
    end = len(line) - _shared(line[start:][::-1], other[start:][::-1])
    if 2 * (end - start) > len(line):
        return [(line, style)]
    return [(line[:start], style), (line[start:end], f"{style} reverse"), (line[end:], style)]


def _shared(one: str, other: str) -> int:
    """How many characters they start with in common."""
    differing = (at for at, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1])
    return next(differing, min(len(one), len(other)))
