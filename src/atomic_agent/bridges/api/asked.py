"""Reading a Chat Completions request."""

import binascii
import re
from typing import Any, Literal

import msgspec
from msgspec import Struct

from atomic_agent.core.errors import UsageError
from atomic_agent.core.messages import Assistant, Image, Json, Message, User
from atomic_agent.core.text import request_text

DATA_URL = re.compile(r"data:(image/[\w.+-]+);base64,")


class _Link(Struct):
    url: str


class _Text(Struct, tag="text", tag_field="type"):
    text: str


class _Picture(Struct, tag="image_url", tag_field="type"):
    image_url: _Link

    def image(self) -> Image:
        if not (found := DATA_URL.match(self.image_url.url)):
            raise UsageError("Images are not fetched. Send each as a base64 data: URL.")
        try:
            return Image(found[1], binascii.a2b_base64(self.image_url.url[found.end() :]))
        except ValueError:
            raise UsageError("An image's data: URL is not valid base64.") from None


class _Said(Struct):
    role: Literal["system", "developer", "user", "assistant"]
    content: str | list[_Text | _Picture] | None = None

    def read(self) -> User:
        if not isinstance(self.content, list):
            return User(self.content or "")
        text = "\n".join(it.text for it in self.content if isinstance(it, _Text))
        return User(text, tuple(it.image() for it in self.content if isinstance(it, _Picture)))


class _StreamOptions(Struct):
    include_usage: bool | None = None


class _Body(Struct):
    """Settings for sampling are ignored: they belong to one request, and a turn makes many."""

    messages: list[_Said]
    model: str = ""
    stream: bool | None = None
    stream_options: _StreamOptions | None = None
    n: int | None = None
    tools: list[Any] | None = None
    functions: list[Any] | None = None
    response_format: Json | None = None


class Asked(Struct):
    request: User
    history: list[Message]
    model: str
    stream: bool
    with_usage: bool

    @classmethod
    def parse(cls, data: bytes) -> "Asked":
        try:
            body = msgspec.json.decode(data.removeprefix(b"\xef\xbb\xbf"), type=_Body)
        except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
            raise UsageError(f"This is not a Chat Completions request: {error}.") from None
        if body.tools or body.functions:
            raise UsageError("The agent runs its own tools. Leave tools out, or use the SDK.")
        if (body.response_format or {}).get("type", "text") != "text" or body.n not in (None, 1):
            raise UsageError("A turn gives one answer, as text. Leave out n and response_format.")
        if not body.messages or body.messages[-1].role != "user":
            raise UsageError("The last message must be the user's request.")
        *earlier, last = body.messages
        with_usage = bool(body.stream_options and body.stream_options.include_usage)
        return cls(
            _request(last.read()), _history(earlier), body.model, bool(body.stream), with_usage
        )


def _request(said: User) -> User:
    return User(request_text(said.text, bool(said.images)), said.images)


def _history(messages: list[_Said]) -> list[Message]:
    """A system message cannot replace the agent's own prompt, so it counts as the user's."""
    history: list[Message] = []
    for role, said in ((it.role, it.read()) for it in messages):
        if said.text.strip():
            history.append(Assistant(said.text) if role == "assistant" else said)
        elif said.images and role == "user":
            history.append(_request(said))
    return history
