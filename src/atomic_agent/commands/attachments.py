"""Files that the user attaches to a message: images go as images, and text inside the request."""

import re
from collections.abc import Sequence

from msgspec import Struct

from atomic_agent.core.errors import UsageError
from atomic_agent.core.messages import Image
from atomic_agent.core.text import line

MOST = 10
TEXT_LIMIT = 200_000  # bytes
IMAGE_LIMIT = 5_000_000

_IMAGES = {
    rb"\x89PNG\r\n": "image/png",
    rb"\xff\xd8\xff": "image/jpeg",
    rb"GIF8[79]a": "image/gif",
    rb"(?s)RIFF....WEBP": "image/webp",
}
_OPENING = re.compile(r"\n\n\[Attached file, (\d{1,9}) characters: (.*)\]\n")


class Attachment(Struct, frozen=True):
    name: str
    content: str | Image


def read(name: str, data: bytes) -> Attachment:
    name = line(name, 200)
    kind = next((kind for start, kind in _IMAGES.items() if re.match(start, data)), None)
    if len(data) > (IMAGE_LIMIT if kind else TEXT_LIMIT):
        raise UsageError(
            f"{name} is too large to attach: an image can have {IMAGE_LIMIT // 10**6} MB, and "
            f"text {TEXT_LIMIT // 1000} kB. Put it in the folder and name it in your message."
        )
    if kind:
        return Attachment(name, Image(kind, data))
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise UsageError(
            f"{name} is neither UTF-8 text nor a PNG, JPEG, GIF or WebP image. "
            "Put it in the folder and name it in your message."
        )
    return Attachment(name, re.sub(r"\r\n?", "\n", text))


def join(text: str, attached: Sequence[Attachment]) -> tuple[str, list[Image]]:
    """The request and its images."""
    files = [
        f"\n\n[Attached file, {len(it.content)} characters: {it.name}]\n{it.content}"
        for it in attached
        if isinstance(it.content, str)
    ]
    return text + "".join(files), [it.content for it in attached if isinstance(it.content, Image)]


def split(request: str) -> tuple[str, list[tuple[str, str]]]:
    """The user's own words, and the name and text of each file that `join` added."""
    first = _OPENING.search(request)
    words = request[: first.start()] if first else request
    files, at = [], len(words)
    while found := _OPENING.match(request, at):
        at = found.end() + int(found[1])
        files.append((found[2], request[found.end() : at]))
    return (words, files) if at == len(request) else (request, [])
