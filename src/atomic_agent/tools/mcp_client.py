"""One running MCP server: the only module that uses the SDK."""

import asyncio
import base64
import contextlib
import logging
import os
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from importlib.metadata import version
from typing import Any, Literal, TypeVar
from urllib.parse import urlsplit

import anyio
import httpx2
import mcp_types as types
import msgspec
from mcp import Client, MCPError, StdioServerParameters, stdio_client
from mcp.client.oauth import (
    AuthorizationRequiredError,
    FileOAuthStore,
    OAuthApp,
    authorize_in_browser,
)
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError

from atomic_agent.core.errors import ToolError
from atomic_agent.core.messages import Image, Json
from atomic_agent.core.text import gist, line
from atomic_agent.core.tool import Output, ToolSpec
from atomic_agent.knowledge.blocks import fit
from atomic_agent.knowledge.secrets import masked
from atomic_agent.store.config import McpServer
from atomic_agent.store.state import make_private
from atomic_agent.tools.documents import as_image

T = TypeVar("T")

OUTPUT_LIMIT = 40_000
MOST_PAGES = 200
LOGIN_TIMEOUT = 330
# How a server that speaks only a protocol without the handshake refuses it.
NEWER = (types.UNSUPPORTED_PROTOCOL_VERSION, types.METHOD_NOT_FOUND)
# Beside the SDK's own few, such as PATH and HOME. Keys reach a server only through its `env`.
VARIABLES = (
    *("LANG", "LC_ALL", "TZ", "TMPDIR", "DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY"),
    *("XDG_RUNTIME_DIR", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy"),
    *("no_proxy", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"),
)

# They would print a traceback for each line of a server's banner.
for _name in ("mcp", "client"):
    logging.getLogger(_name).addHandler(logging.NullHandler())


class Connection:
    """`logins` is a folder for its OAuth tokens. `changed` is called when its tools change."""

    def __init__(
        self,
        name: str,
        entry: McpServer,
        root: str,
        logins: str | None = None,
        changed: Callable[[], object] = lambda: None,
    ) -> None:
        self._name, self._root = name, root
        self._entry, self._logins, self._changed = entry, logins, changed
        self._errors = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115 - see close
        self._scope, self._stop = anyio.CancelScope(), asyncio.Event()
        self._task: asyncio.Task[None] | None = None
        self._client: Client | None = None
        self._status = 0  # of the latest HTTP response

    @property
    def alive(self) -> bool:
        return self._client is not None and not self._stop.is_set()

    async def start(self, login: bool = False) -> list[ToolSpec]:
        """Its tools. With `login`, the user's browser opens if the server wants that."""
        ready: asyncio.Future[list[ToolSpec]] = asyncio.get_running_loop().create_future()
        # The SDK's scopes must open and close in one task, and callers come and go.
        self._task = asyncio.create_task(self._hold(ready, login))
        seconds = LOGIN_TIMEOUT if login else self._entry.start_timeout
        try:
            return await asyncio.wait_for(ready, seconds)
        except TimeoutError:
            raise self._failure(f"did not answer within {seconds:g} s (start_timeout)") from None
        finally:
            if not self.alive:
                self._scope.cancel()

    async def close(self) -> None:
        self._stop.set()
        if self._task:
            if not self._client or (await asyncio.wait([self._task], timeout=5))[1]:
                self._scope.cancel()
            await asyncio.wait([self._task])
        self._errors.close()

    async def tools(self) -> list[ToolSpec]:
        return await self._ask(_tools)

    async def call(self, tool: str, arguments: Json) -> Output:
        result = await self._ask(lambda client: client.call_tool(tool, arguments))
        output = _output(result.content)
        if not (output.text or output.images) and result.structured_content is not None:
            output = Output(
                fit(msgspec.json.encode(result.structured_content).decode(), OUTPUT_LIMIT)
            )
        return Output(
            output.text or "[No text]", "error" if result.is_error else "ok", output.images
        )

    async def resources(self) -> Output:
        async def listing(client: Client) -> list[str]:
            if not client.server_capabilities.resources:
                return []
            found = [(it.uri, it) async for it in _pages(client.list_resources, "resources")]
            with contextlib.suppress(MCPError):  # many servers have no templates
                templates = _pages(client.list_resource_templates, "resource_templates")
                found += [(it.uri_template, it) async for it in templates]
            return [f"{uri}: {line(it.description or it.name, 160)}" for uri, it in found]

        return Output(fit("\n".join(await self._ask(listing)), OUTPUT_LIMIT) or "It has none.")

    async def read(self, uri: str) -> Output:
        return _output((await self._ask(lambda client: client.read_resource(uri))).contents)

    async def _ask(self, question: Callable[[Client], Awaitable[T]]) -> T:
        if not self._client:
            raise self._failure("has stopped")
        try:
            async with asyncio.timeout(self._entry.timeout):
                return await question(self._client)
        except TimeoutError:
            raise self._failure(f"did not answer within {self._entry.timeout:g} s") from None
        except Exception as error:
            raise self._explain(error) from None

    async def _hold(self, ready: "asyncio.Future[list[ToolSpec]]", login: bool) -> None:
        async def heard(message: object) -> None:
            if isinstance(message, types.ToolListChangedNotification):
                self._changed()

        async def serve(mode: Literal["legacy", "auto"]) -> None:
            about = types.Implementation(name="atomic-agent", version=version("atomic-agent"))
            async with (
                self._transport(login) as transport,
                Client(
                    transport,
                    mode=mode,
                    client_info=about,
                    message_handler=heard,
                    cache=None,
                    validate_tool_results=False,
                ) as client,
            ):
                tools = await _tools(client)
                self._client = client
                ready.set_result(tools)
                await self._stop.wait()

        try:
            with self._scope:
                try:
                    # The handshake first: some servers exit, or fall silent, on anything else.
                    await serve("legacy")
                except Exception as error:
                    cause = _first(error)
                    if ready.done() or not (isinstance(cause, MCPError) and cause.code in NEWER):
                        raise
                    await serve("auto")
        except Exception as error:
            if not ready.done():
                ready.set_exception(self._explain(error))
        finally:
            self._client = None

    @contextlib.asynccontextmanager
    async def _transport(self, login: bool) -> AsyncIterator[Any]:
        entry = self._entry
        if not entry.url:
            command, *arguments = map(os.path.expanduser, (entry.command or "", *entry.args))
            passed = {name: os.environ[name] for name in VARIABLES if name in os.environ}
            folder = os.path.join(self._root, os.path.expanduser(entry.cwd or ""))
            program = StdioServerParameters(
                command=command, args=arguments, env=passed | entry.env, cwd=folder
            )
            yield stdio_client(program, self._errors)
            return

        async def note(response: httpx2.Response) -> None:
            self._status = response.status_code

        def http(**_: object) -> httpx2.AsyncClient:
            return httpx2.AsyncClient(
                headers=entry.headers,
                auth=self._auth(entry.url or "", login),
                timeout=httpx2.Timeout(30, read=None),
                event_hooks={"response": [note]},
                trust_env=urlsplit(entry.url).hostname not in ("localhost", "127.0.0.1", "::1"),
            )

        if entry.sse:
            yield sse_client(entry.url, httpx_client_factory=lambda *_, **__: http())
        else:
            async with http() as client:
                yield streamable_http_client(entry.url, http_client=client)

    def _auth(self, url: str, login: bool) -> httpx2.Auth | None:
        if not self._logins or not (login or os.path.isdir(self._logins)):
            return None
        make_private(self._logins)
        store = FileOAuthStore(self._logins, encryption_key=None)
        handler = authorize_in_browser if login else None
        return OAuthApp("Atomic Agent", store=store, authorization_handler=handler).auth(
            url, user_id="local"
        )

    def _explain(self, error: Exception) -> ToolError:
        cause = _first(error)
        if self._status == 401 or isinstance(cause, AuthorizationRequiredError):
            self._stop.set()
            cure = f"The user can check its headers, or run: atomic-agent mcp login {self._name}"
            return ToolError(f"The MCP server {self._name} wants a login. {cure}")
        if isinstance(cause, ConnectionClosedError):
            self._stop.set()  # the next call starts it again
            return self._failure("stopped before it answered")
        said = line(str(cause) or repr(cause), 500).rstrip(".")
        if self._client or self._stop.is_set():  # it had started
            return self._failure(f"failed: {said}")
        if self._entry.url:
            said = f"HTTP {self._status}" if self._status >= 400 else masked(said)
            return self._failure(f"could not be reached ({said}). Check its url, headers and sse")
        return self._failure(f"could not start ({said}). Check its command and cwd")

    def _failure(self, what: str) -> ToolError:
        said = ""
        if not self._errors.closed:  # as it is once another call has started the server again
            size = os.fstat(self._errors.fileno()).st_size
            with open(os.dup(self._errors.fileno()), "rb") as file:
                file.seek(max(size - 2000, 0))
                said = gist(file.read().decode(errors="replace"))
        return ToolError(f"The MCP server {self._name} {what}." + f" It said: {said}" * bool(said))


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


async def _pages(listing: Callable[..., Awaitable[Any]], field: str) -> AsyncIterator[Any]:
    cursor = None
    for _ in range(MOST_PAGES):
        page = await listing(cursor=cursor)
        for item in getattr(page, field):
            yield item
        if not (cursor := page.next_cursor):
            return


async def _tools(client: Client) -> list[ToolSpec]:
    if client.server_capabilities.tools is None and client.server_capabilities.resources:
        return []
    found = _pages(client.list_tools, "tools")
    return [ToolSpec(it.name, it.description or "", it.input_schema) async for it in found]


def _output(parts: Iterable[Any]) -> Output:
    texts: list[str] = []
    images: list[Image] = []
    for part in (it.resource if isinstance(it, types.EmbeddedResource) else it for it in parts):
        if isinstance(part, types.TextContent | types.TextResourceContents):
            texts.append(part.text)
        elif isinstance(part, types.ResourceLink):
            texts.append(f"Resource {part.uri}: {part.description or part.name}")
        else:
            data = base64.b64decode(getattr(part, "data", None) or getattr(part, "blob", ""))
            image = None
            with contextlib.suppress(ToolError):  # too large
                image = as_image(data, "It")
            if image:
                images.append(image)
            elif (part.mime_type or "").startswith("text/"):
                texts.append(data.decode(errors="replace"))
            else:
                texts.append(f"[{len(data):,} bytes of {part.mime_type}, which cannot be shown]")
    return Output(fit("\n".join(texts), OUTPUT_LIMIT), images=tuple(images))
