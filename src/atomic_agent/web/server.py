"""Running an ASGI application."""

import asyncio
import contextlib
import ipaddress
import signal
import socket
import threading
from collections.abc import Iterator

import uvicorn
from starlette.types import ASGIApp, Receive, Scope, Send

from atomic_agent.core.errors import UsageError

GRACE = 1.0  # seconds for requests that are under way when the server stops


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Server:
    """It listens from the moment it is made, so `url` can be printed before `run` is awaited."""

    def __init__(self, host: str = "127.0.0.1", port: int = 0) -> None:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            self._socket = socket.create_server((host, port), family=family, backlog=1024)
        except (OSError, OverflowError) as error:
            raise UsageError(
                f"Cannot listen on {host}, port {port}: {error}. Choose another host or port."
            ) from None
        # Connections inherit it. Without it, a reply's body waits 40 ms behind its headers.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.port: int = self._socket.getsockname()[1]
        name = f"[{host}]" if ":" in host else host
        self.url = f"http://{name}:{self.port}"
        # The Host headers that its own clients send. On a public address, any name may be one.
        self.hosts = {name.lower(), "localhost"} if is_loopback(host) else None
        self._stopping = threading.Event()

    async def run(self, app: ASGIApp) -> None:
        """Serve until `stop`, SIGINT or SIGTERM, then drop every connection and return."""

        async def until_stopped(scope: Scope, receive: Receive, send: Send) -> None:
            try:
                await app(scope, receive, send)
            except asyncio.CancelledError:
                if not self._stopping.is_set():  # or else it is no fault, and needs no traceback
                    raise

        config = uvicorn.Config(
            until_stopped,
            http="h11",
            ws="none",
            log_config=None,
            access_log=False,  # addresses may hold a secret
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=5,
        )
        await _Uvicorn(config, self._stopping).serve([self._socket])

    def stop(self) -> None:
        """From any thread, at any time."""
        self._stopping.set()


class _Uvicorn(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, stopping: threading.Event) -> None:
        super().__init__(config)
        self._stopping = stopping

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Uvicorn's own raises the signal again at the end, which cuts the caller's clean-up."""
        in_main = threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGINT, signal.SIGTERM) if in_main else ()
        before = {it: signal.signal(it, lambda *_: self._stopping.set()) for it in numbers}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    async def on_tick(self, counter: int) -> bool:
        return await super().on_tick(counter) or self._stopping.is_set()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        for connection in list(self.server_state.connections):
            connection.transport.abort()  # an event stream would never end by itself
        await asyncio.sleep(0)
        if requests := self.server_state.tasks:
            for late in (await asyncio.wait(requests, timeout=GRACE))[1]:
                late.cancel()
        await super().shutdown(sockets)
