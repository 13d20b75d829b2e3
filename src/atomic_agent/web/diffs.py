"""A unified diff for `diff` in diff.js."""

from html import escape

from atomic_agent.commands.diffs import FileDiff, file_diffs
from atomic_agent.web.markup import highlighted

COLOUR_LIMIT = 200_000  # characters of a whole diff


def coloured(diff: str) -> list[FileDiff]:
    """Its files, with the text of every row turned into HTML."""
    files = file_diffs(diff)
    for file in files:
        _colour(file, file.path if len(diff) <= COLOUR_LIMIT else "")
    return files


def _colour(file: FileDiff, path: str) -> None:
    """Each side is coloured as one text, so that a string of several lines stays a string."""
    sides = [[it for it in file.rows if it.kind in ("same", kind)] for kind in ("removed", "added")]
    lines = [highlighted("\n".join(it.text for it in side), path=path) for side in sides]
    for row in file.rows:
        row.text = escape(row.text)
    for side, its_lines in zip(sides, lines, strict=True):
        for row, html in zip(side, its_lines, strict=False):
            row.text = html
