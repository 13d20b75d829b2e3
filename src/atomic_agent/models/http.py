"""The one module that speaks HTTP to a model server."""

import re
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from contextlib import aclosing
from typing import Any

import msgspec
import pyqwest

from atomic_agent.core.errors import AgentError, ModelError, UsageError
from atomic_agent.core.model import Unreachable
from atomic_agent.core.text import tail
from atomic_agent.models.presets import loopback, without_login

SILENCE = 600.0
LINE_LIMIT = 64 << 20
RESPONSE_LIMIT = 256 << 20
ERROR_LIMIT = 1 << 16
# The firewalls in front of many providers turn away a client that gives no name.
HEADERS = {"content-type": "application/json", "user-agent": "atomic-agent"}
SECRET_HEADERS = ("authorization", "x-api-key", "x-goog-api-key")
BROKEN = (OSError, pyqwest.ReadError, pyqwest.WriteError, pyqwest.RemoteProtocolError)


class Server:
    """A path that starts with a slash is taken from `base_url`; any other is a whole URL."""

    def __init__(
        self,
        name: str,
        base_url: str,
        headers: Mapping[str, str] | None = None,
        silence: float | None = None,
        keep_alive: bool = True,
    ) -> None:
        self.name = name
        self.base_url = base_url.rstrip("/")
        self.root = self.base_url.removesuffix("/v1")
        self.headers = {**HEADERS, **(headers or {})}
        self.token: Callable[[], Awaitable[str]] | None = None  # for a login, which expires
        self.silence = silence or SILENCE
        self._keep_alive = keep_alive
        self._transport: pyqwest.HTTPTransport | None = None

    async def close(self) -> None:
        if transport := self._transport:
            self._transport = None
            await transport.aclose()

    async def json(self, path: str, body: object = None) -> Any:
        """GET a document, or POST `body` for one."""
        document = bytearray()
        async with aclosing(self.lines(path, body)) as lines:
            async for text in lines:
                document += text + b"\n"
        return self._decode(document)

    async def events(self, path: str, body: object) -> AsyncGenerator[Any]:
        """The data of each server-sent event, decoded; None stands for [DONE] or a comment."""
        begun, other, halves = False, bytearray(), _Halves()
        async with aclosing(self.lines(path, body)) as lines:
            async for text in lines:
                if text.startswith(b"data:") and (data := text[5:].strip()):
                    begun = True
                    yield None if data == b"[DONE]" else self._decode(data, halves)
                elif text.startswith(b":"):
                    yield None
                elif not begun and len(other) < ERROR_LIMIT:
                    other += text
        if not begun and other.lstrip().startswith((b"{", b"[", b"<")):
            raise self.failure(200, other[:ERROR_LIMIT].decode(errors="replace"))

    async def records(self, path: str, body: object) -> AsyncGenerator[Any]:
        """Each line of newline-delimited JSON, decoded."""
        async with aclosing(self.lines(path, body)) as lines:
            async for text in lines:
                if text.strip():
                    yield self._decode(text)

    async def lines(self, path: str, body: object) -> AsyncGenerator[bytes]:
        """`body` is sent as JSON, unless it is bytes."""
        if self.token:
            self.headers["authorization"] = f"Bearer {await self.token()}"
        request = pyqwest.Request(
            "GET" if body is None else "POST",
            self.base_url + path if path.startswith("/") else path,
            pyqwest.Headers(self.headers.items()),
            body if body is None or isinstance(body, bytes) else msgspec.json.encode(body),
        )
        try:
            response = await (self._transport or self._connect()).execute(request)
            try:
                if response.status >= 300:
                    raise await self._refusal(response)
                rest, size = bytearray(), 0
                async for piece in response.content:
                    *whole, last = bytes(piece).split(b"\n")
                    for part in whole:
                        yield bytes(rest + part)
                        rest.clear()
                    rest += last
                    if len(rest) > LINE_LIMIT:
                        raise ModelError(f"{self.name} sent a line of over 64 MiB.")
                    if (size := size + len(piece)) > RESPONSE_LIMIT:
                        raise ModelError(f"{self.name} sent a response of over 256 MiB.")
                yield bytes(rest)
            finally:
                await response.aclose()
        except BROKEN as error:
            if isinstance(error, TimeoutError) and not isinstance(error, ConnectionError):
                cure = "If it is just slow, raise its provider's timeout."
                raise Unreachable(f"{self._where()} went silent. {cure}", retry=True) from None
            if "certificate" in str(error):
                raise UsageError(
                    f"The certificate of {self._where()} is not trusted "
                    f"({tail(str(error).rpartition(': ')[2], 80)}). "
                    "Set SSL_CERT_FILE to the file of its authority."
                ) from None
            raise Unreachable(
                f"The connection to {self._where()} failed. "
                "Check that the server is running and that base_url is right.",
                retry=True,
            ) from None

    def failure(
        self, status: int | None, text: str, headers: Mapping[str, str] | None = None
    ) -> AgentError:
        """The error for a refusal, or with no status for an error inside a stream."""
        from atomic_agent.models.failures import classify

        for name in SECRET_HEADERS:  # servers quote the key that they refuse
            if len(key := self.headers.get(name, "").removeprefix("Bearer ")) > 3:
                text = text.replace(key, "[key]")
        return classify(self.name, status, text, headers or {})

    def _connect(self) -> pyqwest.HTTPTransport:
        # Naming a proxy that applies to nothing is the one way to switch off the system's.
        direct = pyqwest.Proxy(self.base_url, no_proxy="localhost,127.0.0.0/8,::1")
        self._transport = pyqwest.HTTPTransport(
            tls_include_system_certs=self.base_url.startswith("https:"),
            proxy=direct if loopback(self.base_url) else None,
            read_timeout=self.silence,
            pool_max_idle_per_host=None if self._keep_alive else 0,
            use_system_dns=True,
            follow_redirects=False,
            enable_otel=False,
        )
        return self._transport

    async def _refusal(self, response: pyqwest.Response) -> AgentError:
        body = bytearray()
        async for piece in response.content:
            body += piece
            if len(body) > ERROR_LIMIT:
                break
        headers = dict(response.headers.items())
        return self.failure(response.status, body.decode(errors="replace"), headers)

    def _where(self) -> str:
        return f"{self.name} at {without_login(self.base_url)}"

    def _decode(self, data: bytes | bytearray, halves: "_Halves | None" = None) -> Any:
        try:
            return msgspec.json.decode(data)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            if halves:
                return self._decode(halves.joined(data))
            raise ModelError(f"{self.name} sent something that is not JSON.", retry=True) from None


class _Halves:
    """A server that counts in UTF-16 may end one event, and begin the next, inside an emoji."""

    ESCAPE = rb"(?i)\\(?:\\|ud[89ab]..\\ud[c-f]..|(ud[89ab]..)|(ud[c-f]..))"
    _first = b""

    def joined(self, data: bytes | bytearray) -> bytes:
        return re.sub(self.ESCAPE, self._mend, data)

    def _mend(self, escape: re.Match[bytes]) -> bytes:
        if escape[1]:
            self._first = escape[0]
            return b""
        if escape[2]:
            return self._first + escape[0] if self._first else rb"\ufffd"
        return escape[0]
