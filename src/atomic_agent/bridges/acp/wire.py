"""What the full and the sealed agent share: the connection, prompts, and the shapes of updates."""

import asyncio
import binascii
import contextlib
import functools
import sqlite3
from collections.abc import Awaitable, Callable, Iterable, Mapping
from importlib.metadata import version
from typing import Any, Generic, ParamSpec, Protocol, TypeVar
from urllib.parse import unquote, urlsplit

import acp
from acp import schema

from atomic_agent.core.errors import AgentError, UsageError
from atomic_agent.core.messages import Image, Json, User
from atomic_agent.core.workspace import shown
from atomic_agent.store.config import McpServer

INVALID_PARAMS, INTERNAL_ERROR = -32602, -32603


class Closable(Protocol):
    async def close(self) -> None: ...


P = ParamSpec("P")
R = TypeVar("R")
S = TypeVar("S", bound=Closable)


def handler(method: Callable[P, Awaitable[R]]) -> Callable[P, Awaitable[R]]:
    """Our errors reach the client in their own words."""

    @functools.wraps(method)
    async def handle(*arguments: P.args, **keywords: P.kwargs) -> R:
        try:
            return await method(*arguments, **keywords)
        except (AgentError, OSError, sqlite3.Error) as error:
            code = INVALID_PARAMS if isinstance(error, UsageError) else INTERNAL_ERROR
            raise acp.RequestError(code, str(error)) from None

    return handle


class Bridge(Generic[S]):
    """An agent with sessions of type `S`. The library calls its methods by their names."""

    capabilities: Json

    def __init__(self) -> None:
        self.client: Any = None
        self.sessions: dict[str, S] = {}
        self._outbox = asyncio.Queue[tuple[str, Json] | asyncio.Event]()

    async def serve(self) -> None:
        """Until the client closes our input."""
        sending = asyncio.create_task(self._send_all())
        agent: Any = self  # the protocol's optional methods are left out
        try:
            await acp.run_agent(agent)
        finally:
            sending.cancel()
            await asyncio.gather(*(it.close() for it in self.sessions.values()))

    def on_connect(self, client: object) -> None:
        self.client = client

    async def initialize(self, **_: object) -> Json:
        about = {"name": "atomic-agent", "title": "Atomic Agent"}
        return {
            "protocolVersion": acp.PROTOCOL_VERSION,
            "agentInfo": about | {"version": version("atomic-agent")},
            "authMethods": [],
            "agentCapabilities": {
                "promptCapabilities": {"image": True, "embeddedContext": True},
                "mcpCapabilities": {"http": True, "sse": True},
            }
            | self.capabilities,
        }

    async def close_session(self, session_id: str, **_: object) -> Json:
        if session := self.sessions.pop(session_id, None):
            await session.close()
        return {}

    def find(self, session_id: str) -> S:
        if session_id not in self.sessions:
            raise UsageError(f"Session {session_id} is not open. Start it, or load it.")
        return self.sessions[session_id]

    def send(self, session_id: str, update: Json) -> None:
        self._outbox.put_nowait((session_id, update))

    async def flush(self) -> None:
        """Wait for the updates so far, which must reach the client before what follows them."""
        self._outbox.put_nowait(sent := asyncio.Event())
        await sent.wait()

    async def _send_all(self) -> None:
        while True:
            item = await self._outbox.get()
            if isinstance(item, asyncio.Event):
                item.set()
            else:
                with contextlib.suppress(ConnectionError):
                    await self.client.session_update(*item)


def read_prompt(blocks: Iterable[object], root: str = "") -> User:
    texts, files, images = [], [], []
    for block in blocks:
        match block:
            case schema.TextContentBlock(text=text):
                texts.append(text)
            case schema.ImageContentBlock(mime_type=kind, data=data):
                images.append(_image(kind, data))
            case schema.ResourceContentBlock(uri=uri):
                texts.append(_name(uri, root))
            case schema.EmbeddedResourceContentBlock(resource=schema.TextResourceContents() as it):
                texts.append(name := _name(it.uri, root))
                files.append(f'<file path="{name}">\n{it.text}\n</file>')
            case schema.EmbeddedResourceContentBlock(
                resource=schema.BlobResourceContents(mime_type=str(kind), blob=data)
            ) if kind.startswith("image/"):
                images.append(_image(kind, data))
            case _:
                raise UsageError("A prompt can hold text, images and text files. Remove the rest.")
    return User("\n\n".join(["\n".join(texts), *files]), tuple(images))


def read_servers(servers: Iterable[Any] | None) -> dict[str, McpServer]:
    found = {}
    for it in servers or ():
        if isinstance(it, schema.McpServerStdio):
            env = {pair.name: pair.value for pair in it.env}
            found[it.name] = McpServer(it.command, tuple(it.args), env)
        elif isinstance(it, schema.HttpMcpServer | schema.SseMcpServer):
            headers = {pair.name: pair.value for pair in it.headers}
            found[it.name] = McpServer(url=it.url, headers=headers, sse=it.type == "sse")
        else:
            raise UsageError(f"The MCP server {it.name} needs a command or a URL.")
    return found


def chunk(kind: str, text: str) -> Json:
    """`kind` is agent_message, agent_thought or user_message."""
    return {"sessionUpdate": f"{kind}_chunk", "content": {"type": "text", "text": text}}


def text_content(text: str) -> Json:
    return {"type": "content", "content": {"type": "text", "text": text}}


def select(key: str, current: str, choices: Mapping[str, str]) -> Json:
    """A configuration option. `choices` maps each value to its description."""
    options = [{"value": it, "name": it, "description": says} for it, says in choices.items()]
    about = {"id": key, "name": key.capitalize(), "category": key, "type": "select"}
    return about | {"currentValue": current, "options": options}


def ending(status: str, reason: str, details: object) -> Json:
    """The answer to a prompt. A turn that failed must not look like one that ended."""
    if status in ("failed", "over_budget"):
        raise acp.RequestError(INTERNAL_ERROR, reason, details)
    return {"stopReason": "cancelled" if status == "aborted" else "end_turn", "_meta": details}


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
