"""A plugin for markdown-it, so that `__init__.py`, `2*3*4` and `src/*.py` keep their marks."""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.token import Token

_AROUND = re.compile(r"[A-Za-z0-9].?|[/_.][/_.]")  # the characters on both sides of an opening


def spare_code(parser: MarkdownIt) -> None:
    parser.core.ruler.after("inline", "spare_code", _spare)


def _spare(state: StateCore) -> None:
    for block in state.tokens:
        tokens = [it for it in block.children or () if it.content or it.type != "text"]
        opened = []
        for at, token in enumerate(tokens):
            if token.type in ("em_open", "strong_open"):
                opened.append(at)
            elif token.type in ("em_close", "strong_close"):
                start = opened.pop()
                if _is_code(tokens, start, at):
                    for mark in (tokens[start], token):
                        mark.type, mark.content, mark.tag, mark.nesting = "text", mark.markup, "", 0


def _is_code(tokens: list[Token], start: int, end: int) -> bool:
    inside = tokens[start + 1].content
    if tokens[start].markup == "__":
        return end == start + 2 and inside.isidentifier()
    before = tokens[start - 1].content[-1:] if start and tokens[start - 1].type == "text" else ""
    return bool(before and _AROUND.fullmatch(before + inside[:1]))
