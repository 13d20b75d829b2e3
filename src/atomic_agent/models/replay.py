"""Earlier messages in a form that a server takes back, whichever model or agent made them."""

import binascii
from collections import Counter
from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from atomic_agent.core.messages import (
    Assistant,
    Image,
    Message,
    ToolCall,
    ToolResult,
    User,
    finished_call,
)
from atomic_agent.core.model import Request
from atomic_agent.core.tool import fitted

NO_IMAGE = "[An image is left out here: this model cannot see images.]"
BAD_IMAGE = "[An image is left out here: the server refused it. It may be too large, or damaged.]"

Ids = Counter[tuple[type, str]]  # how many calls, and how many results, have had each id


def sendable(message: Message, cut_calls: bool, refused: frozenset[str]) -> Message | None:
    """Without what the server has refused, and unless it takes `cut_calls`, without those."""
    if isinstance(message, Assistant):
        kept = (call for call in message.calls if not call.cut or cut_calls)
        calls = tuple(map(_replayable, kept))
        if not (calls or message.text.strip()):
            return None
        if len(calls) < len(message.calls):  # signed reasoning needs all of its calls
            return Assistant(message.text, calls)
        return replace(message, calls=calls)
    if isinstance(message, ToolResult):
        if message.call.cut and not cut_calls:
            return User(f"[Your call of {message.call.name} did not run.] {message.text}")
        message = replace(message, call=_replayable(message.call))
    if message.images and "images" in refused:
        return replace(message, text=f"{message.text}\n{NO_IMAGE}", images=())
    if bad := [it for it in message.images if mark(it) in refused]:
        kept_images = tuple(it for it in message.images if it not in bad)
        return replace(message, text=f"{message.text}\n{BAD_IMAGE}", images=kept_images)
    return message


def has_images(request: Request) -> bool:
    return any(images(request))


def images(request: Request) -> Iterator[Image]:
    return (
        image for it in request.messages if not isinstance(it, Assistant) for image in it.images
    )


def mark(image: Image) -> str:
    return f"image {hash(image)}"


def _replayable(call: ToolCall) -> ToolCall:
    """Over one odd call, by a weak model or another agent, servers would refuse every request."""
    name = fitted(call.name)
    arguments = "{}" if call.cut else call.arguments or "{}"
    if finished_call(call.id, name, arguments).cut:
        arguments = msgspec.json.encode({"input": arguments}).decode()
    return ToolCall(portable(call.id), name[:64] or "_", arguments, call.cut)


def distinct(message: Message, ids: Ids) -> Message:
    """Some servers number the calls of each reply from zero, and others refuse an id used twice."""

    def once(call: ToolCall) -> ToolCall:
        earlier = ids[key := (type(message), call.id)]
        ids[key] = earlier + 1
        return replace(call, id=portable(f"{call.id} {earlier}")) if earlier else call

    if isinstance(message, Assistant):
        return replace(message, calls=tuple(map(once, message.calls)))
    return replace(message, call=once(message.call)) if isinstance(message, ToolResult) else message


def portable(key: str) -> str:
    """A call's id in a form that every protocol takes, since another may have made it."""
    if len(key) <= 40 and key.isascii() and key.replace("_", "a").replace("-", "a").isalnum():
        return key
    return f"call_{binascii.crc32(key.encode()):08x}{binascii.crc32(key[::-1].encode()):08x}"
