"""The one module that speaks HTTP to a model server."""

from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from typing import Any
from urllib.parse import urlsplit

import msgspec
import pyqwest

from atomic_agent.core.errors import AgentError, ContextOverflow, ModelError, UsageError
from atomic_agent.core.text import line

SILENCE = 600.0
LINE_LIMIT = 64 << 20
OVERFLOW = ("context_length_exceeded", "context length", "context window", "context size")
BROKEN = (OSError, pyqwest.ReadError, pyqwest.WriteError, pyqwest.RemoteProtocolError)


def loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    return host in ("localhost", "::1") or (
        host.startswith("127.") and host.replace(".", "").isdigit()
    )


class Server:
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
        self._headers = {"content-type": "application/json", **(headers or {})}
        # Naming a proxy that applies to nothing is the one way to switch off the system's.
        direct = pyqwest.Proxy(base_url, no_proxy="localhost,127.0.0.0/8,::1")
        self._transport = pyqwest.HTTPTransport(
            tls_include_system_certs=base_url.startswith("https:"),
            proxy=direct if loopback(base_url) else None,
            read_timeout=silence or SILENCE,
            pool_max_idle_per_host=None if keep_alive else 0,
            use_system_dns=True,
            follow_redirects=False,
            enable_otel=False,
        )

    async def close(self) -> None:
        await self._transport.aclose()

    async def json(self, path: str, body: object = None) -> Any:
        """GET a document, or POST `body` for one."""
        async with aclosing(self.lines(path, body)) as lines:
            return self._decode(b"\n".join([it async for it in lines]))

    async def events(self, path: str, body: object) -> AsyncGenerator[Any]:
        """The data of each server-sent event, decoded; None stands for [DONE]."""
        async with aclosing(self.lines(path, body)) as lines:
            async for text in lines:
                if text.startswith(b"data:") and (data := text[5:].strip()):
                    yield None if data == b"[DONE]" else self._decode(data)

    async def lines(self, path: str, body: object) -> AsyncGenerator[bytes]:
        request = pyqwest.Request(
            "GET" if body is None else "POST",
            self.base_url + path,
            pyqwest.Headers(self._headers.items()),
            None if body is None else msgspec.json.encode(body),
        )
        try:
            response = await self._transport.execute(request)
            try:
                if response.status >= 300:
                    text = b"".join([bytes(piece) async for piece in response.content])
                    raise self.failure(response.status, text.decode(errors="replace"))
                rest = bytearray()
                async for piece in response.content:
                    *whole, last = bytes(piece).split(b"\n")
                    for part in whole:
                        yield bytes(rest + part)
                        rest.clear()
                    rest += last
                    if len(rest) > LINE_LIMIT:
                        raise ModelError(f"{self.name} sent a line of over 64 MiB.")
                yield bytes(rest)
            finally:
                await response.aclose()
        except TimeoutError:
            raise ModelError(f"{self.name} at {self.base_url} went silent.", retry=True) from None
        except BROKEN:
            raise ModelError(
                f"The connection to {self.name} at {self.base_url} failed. "
                "Check that the server is running and that base_url is right.",
                retry=True,
            ) from None

    def failure(self, status: int, text: str) -> AgentError:
        try:
            error = msgspec.json.decode(text)["error"]
            said = line(str(error["message"] if isinstance(error, dict) else error), 300)
        except (msgspec.DecodeError, KeyError, TypeError):
            said = line(text, 300)
        message = f"{self.name} answered HTTP {status}: {said}"
        if status in (400, 413) and any(sign in text for sign in OVERFLOW):
            return ContextOverflow(message)
        if status in (401, 403):
            return UsageError(f"{message} Check its key.")
        if status == 404:
            return UsageError(f"{message} Check the model's name and base_url.")
        return ModelError(message, retry=status in (408, 409, 429) or status >= 500)

    def _decode(self, data: bytes) -> Any:
        try:
            return msgspec.json.decode(data)
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise ModelError(f"{self.name} sent something that is not JSON.", retry=True) from None
