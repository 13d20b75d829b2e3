"""Tokens, estimated from size. No tokenizer is right for every model, and each is slow to load."""

from collections.abc import Callable, Iterable, Sequence

import msgspec

from atomic_agent.core.messages import Assistant, Message, Usage
from atomic_agent.core.model import Request
from atomic_agent.core.tool import ToolSpec

CHARACTERS_PER_TOKEN = 4
FRAME = 4  # what a message or a call adds to its text
IMAGE = 1500


class Count(msgspec.Struct):
    """What a provider has counted of a conversation."""

    model: str
    usage: Usage  # of its latest request
    messages: int  # those that the request held, and its reply
    size: int  # of those that the request held, by our estimate


def of_text(text: str) -> int:
    size = len(text) if text.isascii() else len(text.encode(errors="replace"))
    return -(-size // CHARACTERS_PER_TOKEN)


def of_message(
    message: Message, count: Callable[[str], int] = of_text, frame: int = FRAME, image: int = IMAGE
) -> int:
    tokens = frame + count(message.text)
    if not isinstance(message, Assistant):
        return tokens + image * len(message.images)
    tokens += count(message.reasoning) if message.state else 0
    return tokens + sum(frame + count(it.name + it.arguments) for it in message.calls)


def of_messages(messages: Iterable[Message]) -> int:
    return sum(map(of_message, messages))


def of_prefix(system: str, tools: Sequence[ToolSpec]) -> int:
    return of_text(system) + len(msgspec.json.encode(tools)) // CHARACTERS_PER_TOKEN


def of_request(request: Request) -> int:
    return of_prefix(request.system, request.tools) + of_messages(request.messages)
