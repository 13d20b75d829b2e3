"""Markdown, cut into pieces, so that only what is in sight of a long reply is drawn."""

import re
from collections.abc import Iterator
from functools import lru_cache, partial
from typing import Any, ClassVar

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, Group, RenderResult
from rich.markdown import CodeBlock, Heading, Markdown, MarkdownElement
from rich.padding import Padding
from rich.syntax import Syntax
from rich.text import Text
from textual.strip import Strip

from atomic_agent.commands.emphasis import spare_code
from atomic_agent.core.text import inert
from atomic_agent.tui.lines import BLANK, Piece, hang, prose, render, wrap

CODE, LINES = 10, 50  # lines in a piece of code, and of anything else
COLOURED = 30 * CODE  # lines of code that are coloured as one text
LIMIT = 20_000  # characters; a longer piece is shown as plain text
LONGEST_LINE = 1000  # that is coloured: some lexers take quadratic time on a line

_RULE = re.compile(r"[ :|-]+")  # under a table's heading
_FENCE = re.compile(r"(`{3,})[^`]*$|(~{3,})")
# Without HTML, since `List<T>` and `<div>` are text that the user has to see.
_PARSER = (
    MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"]).use(spare_code)
)


@lru_cache
def _lexer(name: str) -> Any:
    # Looking for one that does not exist reads every installed package's entry points.
    plain = Syntax("", name)
    return plain.lexer or plain.default_lexer


class _Heading(Heading):
    LEVEL_ALIGN: ClassVar = {}


class _Code(CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        coloured = _highlight(str(self.text), self.lexer_name)
        coloured.remove_suffix("\n")
        yield Padding(coloured, (0, 0, 0, 2), expand=False)


class _Markdown(Markdown):
    elements: ClassVar[dict[str, type[MarkdownElement]]] = Markdown.elements | {
        "heading_open": _Heading,
        "fence": _Code,
        "code_block": _Code,
    }

    def __init__(self, source: str) -> None:
        # A link shows where it leads, and is no terminal hyperlink.
        super().__init__("", hyperlinks=False)
        self.parsed = _PARSER.parse(source)
        for inline in (it for token in self.parsed for it in token.children or ()):
            if inline.type == "image":  # Rich would put it first, and without its address
                inline.type, inline.tag, inline.children = "text", "", None
                inline.content = f"Image: {inline.content or 'untitled'} ({inline.attrs['src']})"
            inline.content = inert(inline.content)  # an entity can spell anything
            if inline.type == "softbreak":  # in a chat, a new line is meant as one
                inline.type = "hardbreak"


def markdown(source: str, width: int) -> list[Piece]:
    """A longer text starts with the same pieces, so a reader's place holds while it streams."""
    pieces: list[Piece] = []
    for block in _blocks(inert(source)):
        pieces += [BLANK, *(_code if _FENCE.match(block[0]) else _words)(block, width)]
    return pieces[1:]


def _code(block: list[str], width: int) -> Iterator[Piece]:
    opening, *lines = block
    fence = re.split("[^`~]", opening)[0]
    language = [*opening.removeprefix(fence).split(), ""][0]
    closed = bool(lines) and _closes(lines[-1], fence)
    del lines[len(lines) - closed :]
    # Strings and comments span lines, but a block that still grows is coloured again and again.
    together = COLOURED if closed else CODE

    def draw(start: int) -> list[Strip]:
        first = start - start % together
        coloured = _coloured("\n".join(lines[first : first + together]), language)
        return hang("  ", render(Group(*coloured[start - first :][:CODE]), width - 2))

    for start in range(0, len(lines), CODE):
        if sum(map(len, some := lines[start : start + CODE])) > LIMIT:
            yield from hang("  ", prose(width - 2, "\n".join(some)))
        else:
            yield partial(draw, start)


@lru_cache(16)
def _coloured(code: str, language: str) -> list[Text]:
    return list(_highlight(f"{code}\n", language).split("\n", allow_blank=True))[:-1]


def _highlight(code: str, language: str) -> Text:
    if len(code) > 2 * LIMIT or max(map(len, code.split("\n"))) > LONGEST_LINE:
        return Text(code)
    coloured = Syntax(code, _lexer(language), theme="ansi_light").highlight(code)
    coloured.no_wrap = False
    return coloured


def _words(block: list[str], width: int) -> Iterator[Piece]:
    """A long list or table is drawn in parts, each part of a table under its heading."""
    heading: list[str] = []
    part: list[str] = []
    for at, line in enumerate(block):
        if len(part) >= LINES and line[:1].strip():
            yield from _part(part, width)
            part = heading.copy()
        if "|" in line and _RULE.fullmatch(line):
            heading = block[at - 1 : at + 1]
        part.append(line)
    yield from _part(part, width)


def _part(lines: list[str], width: int) -> list[Piece]:
    source = "\n".join(lines).rstrip()
    return prose(width, source) if len(source) > LIMIT else [partial(_draw, source, width)]


def _blocks(source: str) -> Iterator[list[str]]:
    """Runs of lines that mean the same alone as in the whole text."""
    block: list[str] = []
    fence = ""
    for line in source.strip("\n").split("\n"):
        if fence:
            block.append(line)
            if _closes(line, fence):
                yield block
                block, fence = [], ""
            continue
        opening = _FENCE.match(line)
        if block and (opening or (not block[-1].strip() and line[:1].strip())):
            yield block
            block = []
        fence = opening[1] or opening[2] if opening else ""
        if block or line.strip():
            block.append(line)
    if block:
        yield block


def _closes(line: str, fence: str) -> bool:
    return line.startswith(fence) and not line.rstrip().strip(fence[0])


@lru_cache(64)
def _draw(source: str, width: int) -> list[Strip]:
    lines = render(_Markdown(source), width)
    filled = [number for number, line in enumerate(lines) if line.text.strip()]
    # A link's definition draws as nothing, and would be lost.
    return lines[filled[0] : filled[-1] + 1] if filled else wrap(width, source)
