"""Text as lines of cells. Whatever is drawn passes through here, and comes out inert."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from io import StringIO
from typing import overload

from rich.console import Console, RenderableType
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from rich.theme import Theme
from textual.strip import Strip

from atomic_agent.commands.wording import counted
from atomic_agent.core.text import inert

Part = str | tuple[str, str]  # text, or text and its style
Piece = Strip | Callable[[], list[Strip]]  # a line, or some lines to draw if they come into sight

PIECE = 2000  # characters
BLANK = Strip([])
PLAIN = Style()
_MARKDOWN = {
    "code": "cyan",
    "code_block": "none",
    "block_quote": "italic",
    "h1": "bold underline",
    "link": "none",
    "table.border": "dim",
    "table.header": "bold",
    **dict.fromkeys(("h2", "h3", "h4"), "bold"),
}
_CONSOLE = Console(
    file=StringIO(),
    theme=Theme({f"markdown.{name}": style for name, style in _MARKDOWN.items()}),
    markup=False,
    emoji=False,
    highlight=False,
    tab_size=4,
)


def text(*parts: Part) -> Text:
    return Text.assemble(*((inert(words), style) for words, style in _styled(parts)), tab_size=4)


def _styled(parts: Iterable[Part]) -> list[tuple[str, str]]:
    return [(part, "") if isinstance(part, str) else part for part in parts]


def render(thing: RenderableType, width: int) -> list[Strip]:
    options = _CONSOLE.options.update(width=max(width, 4))
    return [
        Strip(Segment(inert(it.text), it.style or PLAIN) for it in line)
        for line in _CONSOLE.render_lines(thing, options, pad=False)
    ]


def wrap(width: int, *parts: Part) -> list[Strip]:
    whole = "".join(words for words, _ in _styled(parts))
    if 0 < len(whole) <= width and whole.isascii() and whole.isprintable():
        return [span(*parts)]
    return render(text(*parts), width) or [BLANK]


def prose(width: int, words: str, style: str = "") -> list[Piece]:
    """`wrap`, for a text of any length."""
    return [partial(wrap, width, (it, style)) for it in _pieces(words.replace("\r\n", "\n"))]


def _pieces(words: str) -> Iterator[str]:
    start = 0
    while len(words) - start > PIECE:
        end = words.rfind("\n", start, start + PIECE)
        if end < 0:
            end = words.rfind(" ", start + PIECE // 2, start + PIECE)
        yield words[start : start + PIECE if end < 0 else end]
        start = start + PIECE if end < 0 else end + 1
    yield words[start:]


def drawn(*pieces: Piece) -> Iterator[Strip]:
    for piece in pieces:
        yield from [piece] if isinstance(piece, Strip) else piece()


def span(*parts: Part) -> Strip:
    """One line, however long."""
    return Strip(
        Segment(inert(words).replace("\n", " ").replace("\t", " "), Style.parse(style or "none"))
        for words, style in _styled(parts)
        if words
    )


def fit(width: int, *parts: Part) -> Strip:
    return cut(span(*parts), width)


def cut(line: Strip, width: int) -> Strip:
    if line.cell_length <= width:
        return line
    return Strip.join([line.crop(0, width - 1), span(("…", "dim"))]) if width > 0 else BLANK


def spread(width: int, left: Strip, right: Strip, filler: Part = " ") -> Strip:
    """Two things at the ends of a line. The left one gives way."""
    right = cut(right, width)
    left = cut(left, max(width - right.cell_length - bool(right.cell_length), 0))
    gap = width - left.cell_length - right.cell_length
    fill = filler * gap if isinstance(filler, str) else (filler[0] * gap, filler[1])
    return Strip.join([left, span(fill), right])


@overload
def hang(mark: Part, lines: Iterable[Strip], rest: Part | None = None) -> list[Strip]: ...
@overload
def hang(mark: Part, lines: Iterable[Piece], rest: Part | None = None) -> list[Piece]: ...
def hang(mark: Part, lines: Iterable[Piece], rest: Part | None = None) -> list[Strip] | list[Piece]:
    """The lines, with a mark before the first and the others indented to match."""
    first = span(mark)
    later = span(" " * first.cell_length if rest is None else rest)

    def hung(lead: Strip, piece: Piece) -> list[Strip]:
        return [Strip([*(later if at else lead), *it]) for at, it in enumerate(drawn(piece))]

    pieces = ((later if number else first, piece) for number, piece in enumerate(lines))
    return list[Piece](
        hung(lead, it)[0] if isinstance(it, Strip) else partial(hung, lead, it)
        for lead, it in pieces
    )


def folded(width: int, count: int, noun: str = "more line") -> Strip:
    return fit(width, (f"… {counted(count, noun)} (ctrl+o)", "dim"))


def keys(*pairs: tuple[str, str]) -> Text:
    """Keys and what they do."""
    return Text("  ").join(text((key, "bold"), (f" {does}", "dim")) for key, does in pairs)
