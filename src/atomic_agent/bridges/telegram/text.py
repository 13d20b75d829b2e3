"""Text as messages that Telegram accepts. Styles go beside the text, so nothing needs escaping."""

import re
from collections.abc import Iterator
from typing import NamedTuple

LIMIT = 4096  # UTF-16 units of one message

MARKUP = re.compile(
    r"^[ \t]*(?P<fence>`{3,}|~{3,}(?!~))[^\n`]*\n"
    r"(?P<pre>.*?)(?:\n?^[ \t]*(?P=fence)[`~]*[ \t]*$|\Z)"
    r"|`(?P<code>[^`\n]+)`|(?<![\w*])\*\*(?P<bold>[^\s*][^*`\n]*)\*\*(?![\w*])"
    r"|^#{1,6} +(?P<heading>[^\n]+)",
    re.DOTALL | re.MULTILINE,
)


class Span(NamedTuple):
    text: str
    style: str | None = None  # the type of a message entity


def markdown(text: str) -> list[Span]:
    """Links stay as they are written, so that the reader sees where each leads."""
    spans, at = [], 0
    for found in MARKUP.finditer(text):
        style = found.lastgroup or ""
        spans += [
            Span(text[at : found.start()]),
            Span(found[style], style.replace("heading", "bold")),
        ]
        at = found.end()
    return [*spans, Span(text[at:])]


def pieces(spans: list[Span]) -> Iterator[list[Span]]:
    """Messages within the limit, cut between lines or words where that is possible."""
    piece: list[Span] = []
    room = LIMIT
    for text, style in spans:
        at = 0
        while at < len(text):
            fits = text[at : at + room].encode("utf-16-le", "replace")[: 2 * room]
            taken = fits.decode("utf-16-le", "ignore")
            full = at + len(taken) < len(text)
            if full:
                cuts = (taken.rfind(mark, max(len(taken) - LIMIT // 2, 0)) + 1 for mark in "\n ")
                short = room < LIMIT // 2  # the rest of a message that is mostly filled
                taken = taken[: next(filter(None, cuts), 0 if short else len(taken))]
            piece += [Span(taken, style)] if taken else []
            at, room = at + len(taken), room - units(taken)
            if full:
                yield piece
                piece, room = [], LIMIT
    yield piece


def units(text: str) -> int:
    return len(text.encode("utf-16-le", "replace")) // 2
