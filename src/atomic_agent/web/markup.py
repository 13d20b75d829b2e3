"""Markdown and source code as HTML in which nothing can run or load.

Only what comes out of here may reach a page as markup. All other text goes in as text.
"""

from collections.abc import Sequence
from functools import lru_cache
from html import escape
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.token import Token
from pygments import token
from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_by_name, find_lexer_class_for_filename
from pygments.util import ClassNotFound

from atomic_agent.commands.emphasis import spare_code
from atomic_agent.core.text import inert

MARKDOWN_LIMIT = 100_000  # characters; longer text is shown whole, but plain
HIGHLIGHT_LIMIT = 40_000
LONGEST_LINE = 1_000  # some lexers take quadratic time on a line

_BOXES = {"[ ] ": "☐", "[x] ": "☑"}
_STYLES = {
    token.Comment: "comment",
    token.Keyword: "keyword",
    token.Operator.Word: "keyword",
    token.String: "string",
    token.Number: "number",
    token.Keyword.Constant: "number",
    token.Name.Function: "name",
    token.Name.Class: "name",
    token.Name.Decorator: "name",
    token.Name.Tag: "name",
    token.Name.Builtin: "builtin",
    token.Name.Attribute: "builtin",
    token.Generic.Inserted: "string",
    token.Generic.Deleted: "keyword",
}


def markdown(text: str, chat: bool = False) -> str:
    """Raw HTML stays text, an image becomes a link, and links go only to the web or to mail.

    In a `chat`, a new line is meant as one.
    """
    if len(text) > MARKDOWN_LIMIT:
        return f"<pre>{escape(inert(text))}</pre>"
    html: str = _parser.render(inert(text), {"chat": chat})
    return html


def highlighted(code: str, *, language: str = "", path: str = "") -> list[str]:
    """One string of HTML for each line of `code`."""
    plain = inert(code).split("\n")
    small = len(code) <= HIGHLIGHT_LIMIT and max(map(len, plain)) <= LONGEST_LINE
    if not small or not (lexer := _lexer(language.lower(), path.rpartition("/")[2])):
        return [escape(line) for line in plain]
    pieces = list(lexer.get_tokens("\n".join(plain) + "\n"))
    if "".join(text for _, text in pieces).split("\n")[:-1] != plain:
        return [escape(line) for line in plain]  # people approve what they see: it must be exact
    html = []
    for kind, text in pieces:
        style = next((_STYLES[it] for it in reversed(kind.split()) if it in _STYLES), None)
        form = f'<span class="t-{style}">{{}}</span>' if style else "{}"
        html.append("\n".join(it and form.format(escape(it)) for it in text.split("\n")))
    return "".join(html).split("\n")[:-1]


@lru_cache(128)
def _lexer(language: str, name: str) -> Lexer | None:
    try:
        kind = find_lexer_class_for_filename(name) if name else find_lexer_class_by_name(language)
    except ClassNotFound:
        return None
    return kind(stripnl=False) if kind else None


@lru_cache(64)  # a reply that is streaming is rendered again and again
def _fence(code: str, language: str, _: str) -> str:
    return "\n".join(highlighted(code, language=language))


def _anchor(url: object) -> str:
    """One that leads neither to the web nor to mail leads nowhere, but still tells its address."""
    address = escape(str(url))
    if not address.lower().startswith(("https://", "http://", "mailto:")):
        return f'<a title="{address}">'
    return f'<a href="{address}" title="{address}" target="_blank" rel="noopener noreferrer">'


def _link(_: Any, tokens: Sequence[Token], index: int, *__: Any) -> str:
    return _anchor(tokens[index].attrs["href"])


def _image(_: Any, tokens: Sequence[Token], index: int, *__: Any) -> str:
    image = tokens[index]
    return f"{_anchor(image.attrs['src'])}Image: {escape(image.content or 'untitled')}</a>"


def _cell(_: Any, tokens: Sequence[Token], index: int, *__: Any) -> str:
    """The page's policy allows no style attribute."""
    cell = tokens[index]
    align = str(cell.attrs.get("style", "")).removeprefix("text-align:")
    return f'<{cell.tag} class="{align}">' if align else f"<{cell.tag}>"


def _definition(_: Any, tokens: Sequence[Token], index: int, *__: Any) -> str:
    """Usually it is hidden. But people approve a plan by what they see of it."""
    meta = tokens[index].meta
    words = f"[{meta['label']}]: {meta['url']} {meta['title']}".strip()
    return f'<p class="muted small">{escape(words)}</p>'


def _newline(*arguments: Any) -> str:
    return "<br>" if arguments[-1]["chat"] else "\n"


def _ticks(state: StateCore) -> None:
    for item, _, words in zip(state.tokens, state.tokens[1:], state.tokens[2:], strict=False):
        box = words.type == "inline" and _BOXES.get(words.content[:4].lower())
        if box and item.type == "list_item_open":
            words.content = box + words.content[3:]
            item.attrSet("class", "to-do")


_parser = MarkdownIt(
    "js-default", {"html": False, "highlight": _fence, "maxNesting": 40, "inline_definitions": True}
)
_parser.core.ruler.before("inline", "ticks", _ticks)
_parser.add_render_rule("definition", _definition)
_parser.add_render_rule("softbreak", _newline)
_parser.use(spare_code)
_parser.add_render_rule("link_open", _link)
_parser.add_render_rule("image", _image)
_parser.add_render_rule("th_open", _cell)
_parser.add_render_rule("td_open", _cell)
