"""What clients send. Fields that the agent has no use for are passed over."""

import binascii
from urllib.parse import unquote, urlsplit

from msgspec import Struct, field

from atomic_agent.core.errors import UsageError
from atomic_agent.core.messages import Image, Json, User
from atomic_agent.core.workspace import shown
from atomic_agent.store.config import McpServer


class Params(Struct, kw_only=True, rename="camel"):
    meta: Json | None = field(default=None, name="_meta")


class _Pair(Struct):
    name: str
    value: str


class _Server(Struct):
    name: str
    type: str = "stdio"
    command: str = ""
    args: tuple[str, ...] | None = None
    env: list[_Pair] | None = None
    url: str = ""
    headers: list[_Pair] | None = None

    def entry(self) -> McpServer:
        env, headers = (
            {it.name: it.value for it in them or ()} for them in (self.env, self.headers)
        )
        if self.url:
            return McpServer(url=self.url, headers=headers, sse=self.type == "sse")
        if self.command:
            return McpServer(self.command, self.args or (), env)
        raise UsageError(f"The MCP server {self.name} needs a command or a URL.")


class _SystemPrompt(Struct):
    mode: str
    content: list[Json]


class Opening(Params):
    cwd: str
    mcp_servers: list[_Server] | None = None
    system_prompt: _SystemPrompt | None = None

    def servers(self) -> dict[str, McpServer]:
        return {it.name: it.entry() for it in self.mcp_servers or ()}


class Reopening(Opening, kw_only=True):
    session_id: str


class Listing(Params):
    cwd: str | None = None
    cursor: str | None = None


class InSession(Params):
    session_id: str


class SetMode(InSession):
    mode_id: str


class SetOption(InSession):
    config_id: str
    value: str


class Prompt(InSession):
    prompt: list[Json]


def read_blocks(blocks: list[Json], root: str = "") -> User:
    texts, files, images = [], [], []
    for block in blocks:
        match block:
            case {"type": "text", "text": str(text)}:
                texts.append(text)
            case {"type": "resource_link", "uri": str(uri)}:
                texts.append(_name(uri, root))
            case {"type": "resource", "resource": {"uri": str(uri), "text": str(text)}}:
                texts.append(name := _name(uri, root))
                files.append(f'<file path="{name}">\n{text}\n</file>')
            case {"type": "image", "mimeType": str(kind), "data": str(data)} | {
                "type": "resource",
                "resource": {"mimeType": str(kind), "blob": str(data)},
            } if kind.startswith("image/"):
                images.append(_image(kind, data))
            case _:
                raise UsageError("A prompt can hold text, images and text files. Remove the rest.")
    return User("\n\n".join(["\n".join(texts), *files]), tuple(images))


def _image(kind: str, data: str) -> Image:
    try:
        return Image(kind, binascii.a2b_base64(data))
    except ValueError:
        raise UsageError("An image's data is not valid base64.") from None


def _name(uri: str, root: str) -> str:
    parts = urlsplit(uri)
    if parts.scheme != "file" or not root:
        return uri
    return shown(unquote(parts.path), root) + (f"#{parts.fragment}" if parts.fragment else "")
