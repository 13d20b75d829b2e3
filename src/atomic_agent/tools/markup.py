"""HTML as Markdown."""

import re
import warnings
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin

from bs4 import BeautifulSoup, Tag
from markdownify import MarkdownConverter

SIZE_LIMIT = 4 << 20  # its tree takes some fifty times that
UNREAD = ("head", "script", "style", "template", "svg", "iframe", "select", "nav", "footer")
STYLE: dict[str, Any] = {
    "heading_style": "ATX",
    "table_infer_header": True,
    "escape_underscores": False,
    "escape_asterisks": False,
}


def markdown(html: str) -> str:
    return _converted(_parsed(html))


def page_text(html: bytes, charset: str | None, url: str) -> str:
    """Its main part, whole. A guess at which paragraphs matter would drop much of a manual."""
    page = _parsed(html[:SIZE_LIMIT], from_encoding=charset)
    main = page.find("main") or page.find(role="main") or page
    for tag in main.find_all(True):
        if tag.name in UNREAD or tag.get("role") == "navigation":
            tag.clear()
        elif tag.name == "img":
            tag.name, tag.string = "span", str(tag.get("alt") or "")
        elif tag.name == "a":
            link, tag.attrs = str(tag.get("href", "#")), {}
            with suppress(ValueError):
                if not link.startswith(("#", "data:", "javascript:")):
                    tag["href"] = urljoin(url, link)
    cut = f"\n[The page is cut here, at {SIZE_LIMIT >> 20} MiB.]"
    return _converted(main) + cut * (len(html) > SIZE_LIMIT)


def _parsed(html: str | bytes, **more: Any) -> BeautifulSoup:
    with warnings.catch_warnings(action="ignore"):  # such as that it looks like XML
        return BeautifulSoup(html, "lxml", **more)


def _converted(tag: Tag) -> str:
    try:
        text = MarkdownConverter(**STYLE).convert_soup(tag)
    except RecursionError:  # tags that are never closed nest without end
        text = tag.get_text("\n")
    return re.sub(r"\n{4,}", "\n\n\n", text).strip()
