"""Markdown, drawn block by block, so that a streaming reply redraws only its end."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, ClassVar

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import CodeBlock, Heading, Markdown, MarkdownElement
from rich.padding import Padding
from rich.syntax import Syntax
from textual.strip import Strip

from atomic_agent.core.text import inert
from atomic_agent.tui.lines import BLANK, render, wrap

PIECE = 10  # lines of a block that is still streaming, which are drawn together
BLOCK_LIMIT = 50_000  # characters; a longer block is shown as plain text

_FENCE = re.compile(r"(`{3,})[^`]*$|(~{3,})")
# Without HTML, since `List<T>` and `<div>` are text that the user has to see.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])


@lru_cache
def _lexer(name: str) -> Any:
    # Looking for one that does not exist reads every installed package's entry points.
    plain = Syntax("", name)
    return plain.lexer or plain.default_lexer


class _Heading(Heading):
    LEVEL_ALIGN: ClassVar = {}


class _Code(CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        code = str(self.text)
        coloured = Syntax(code, _lexer(self.lexer_name), theme="ansi_light").highlight(code)
        coloured.remove_suffix("\n")
        coloured.no_wrap = False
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
            inline.content = inert(inline.content)  # an entity can spell anything
            if inline.type == "softbreak":  # in a chat, a new line is meant as one
                inline.type = "hardbreak"


def markdown(source: str, width: int, streaming: bool = False) -> list[Strip]:
    lines: list[Strip] = []
    for block in _blocks(inert(source)):
        pieces = [block]
        if (
            streaming
            and (fence := _FENCE.match(block[0]))
            and not _closes(block[-1], fence[1] or fence[2])
        ):
            pieces = [[block[0], *block[at : at + PIECE]] for at in range(1, len(block), PIECE)]
        lines.append(BLANK)
        lines += [line for piece in pieces for line in _draw("\n".join(piece) + "\n", width)]
    return lines[1:]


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


@lru_cache(4096)
def _draw(source: str, width: int) -> list[Strip]:
    lines = [] if len(source) > BLOCK_LIMIT else render(_Markdown(source), width)
    if not _FENCE.match(source):
        filled = [number for number, line in enumerate(lines) if line.text.strip()]
        lines = lines[filled[0] : filled[-1] + 1] if filled else []
    # A link's definition draws as nothing, and would be lost.
    return lines or wrap(width, source.rstrip())
