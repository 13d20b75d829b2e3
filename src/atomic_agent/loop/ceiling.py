"""The most tokens that a request is likely to have, for a spending limit to set aside.

Size alone misleads: a token holds four characters of prose, and one of a table of numbers.
"""

import re

import msgspec

from atomic_agent.core.model import Request
from atomic_agent.loop.sizes import Count, of_message

FRAME = 30  # what a provider wraps a message or a call in
TOOL_PROMPT = 500  # what it says of its own about calling tools
IMAGE = 5000  # each scales an image down to less
TOKEN = re.compile(
    rb" ?[A-Za-z][a-z]{0,3}(?<![a-z]{12})(?![A-Z0-9])"  # part of what looks like a word
    rb"| ?[\xc0-\xff]."  # a character outside ASCII has a token fewer than it has bytes
    rb"| ?(?:-{4}|={4}|[^\s0-9])|\n? {2,8}|.",
    re.DOTALL,
)


def most_tokens(request: Request, counted: Count | None) -> int:
    """Only what the provider has not counted is estimated."""
    if counted:
        # The reply's reasoning is read again, though we may have seen only a summary of it.
        known, fresh = (
            counted.usage.input + counted.usage.output,
            request.messages[counted.messages :],
        )
    else:
        tools = TOOL_PROMPT + of_text(msgspec.json.encode(request.tools).decode())
        known, fresh = of_text(request.system) + tools * bool(request.tools), request.messages
    return known + sum(of_message(it, of_text, FRAME, IMAGE) for it in fresh)


def of_text(text: str) -> int:
    return TOKEN.subn(b"", text.encode(errors="replace"))[1]
