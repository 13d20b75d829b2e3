"""Keeping text within bounds, and inert, and writing lists and money."""

import re

from atomic_agent.core.errors import UsageError

PROMPT_LIMIT = 4_000_000  # characters, beyond any model's window

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def inert(text: str) -> str:
    """The text without the characters that would steer a terminal."""
    return _CONTROLS.sub("\ufffd", text.replace("\r\n", "\n"))


def request_text(text: str, with_images: bool = False) -> str:
    """The text of a request, if it may be one. Some providers refuse an empty one beside images."""
    if len(text) > PROMPT_LIMIT or not (text.strip() or with_images):
        raise UsageError(f"A request needs between 1 and {PROMPT_LIMIT:,} characters.")
    return text if text.strip() else "[An image, with no words.]"


def head(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def tail(text: str, limit: int) -> str:
    return text if len(text) <= limit else "…" + text[1 - limit :]


def line(text: str, limit: int = 100) -> str:
    return head(" ".join(text.split()), limit)


def gist(text: str, limit: int = 200) -> str:
    """One line from many: how they start, and how they end, which is where errors are."""
    first, *rest = [it for it in text.splitlines() if it.strip()] or [""]
    if not rest:
        return line(first, 2 * limit)
    return f"{line(first, limit // 2)} … {tail(' '.join(' '.join(rest[-2:]).split()), limit)}"


def listed(names: list[str] | tuple[str, ...], most: int = 8) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def dollars(amount: float | None) -> str:
    if amount is None:
        return "cost unknown"
    return f"${amount:.4f}" if 0 < amount < 0.1 else f"${amount:,.2f}"
