"""Downloads that go on from where they were interrupted."""

import asyncio
import contextlib
import hashlib
import os
import time
from collections.abc import Callable

import pyqwest

from atomic_agent.core.errors import ModelError
from atomic_agent.core.events import Progress
from atomic_agent.core.log import Log
from atomic_agent.models.http import BROKEN

Advance = Callable[[int, int], None]  # takes the bytes so far, and their total


def progress(log: Log, label: str) -> Advance:
    """Reports to the log, at most ten times a second."""
    due = 0.0

    def advance(done: int, total: int) -> None:
        nonlocal due
        if total and (done >= total or time.monotonic() >= due):
            due = time.monotonic() + 0.1
            log.append(Progress(label, min(done, total), total))

    return advance


async def download(url: str, path: str, advance: Advance, sha256: str | None = None) -> None:
    """Complete `path`, which may hold the start of the same content."""
    async with pyqwest.HTTPTransport(
        tls_include_system_certs=url.startswith("https:"),
        use_system_dns=True,
        connect_timeout=10,
        read_timeout=300,
        enable_gzip=False,
        enable_brotli=False,
        enable_zstd=False,
        enable_otel=False,
    ) as transport:
        while True:
            had = _size(path)
            try:
                await _receive(transport, url, path, advance)
                break
            except BROKEN:
                if _size(path) <= had:  # a broken connection that brought something is made again
                    raise ModelError(f"the connection to {url.split('/')[2]} failed") from None
    if sha256 and await _digest(path) != sha256:
        os.unlink(path)
        raise ModelError("the file arrived damaged")


async def _receive(transport: pyqwest.HTTPTransport, url: str, path: str, advance: Advance) -> None:
    done = _size(path)
    headers = pyqwest.Headers([("range", f"bytes={done}-")] if done else [])
    response = await transport.execute(pyqwest.Request("GET", url, headers))
    async with contextlib.aclosing(response):
        if response.status == 416:  # it is all here
            return
        if response.status not in (200, 206):
            raise ModelError(f"{url.split('/')[2]} answered HTTP {response.status}")
        done = done if response.status == 206 else 0
        total = done + int(response.headers.get("content-length") or 0)
        with open(path, "ab" if done else "wb", buffering=0) as file:
            async for piece in response.content:
                try:
                    done += file.write(piece)
                except OSError as error:  # which is not the connection's fault
                    raise ModelError(f"{path} cannot be written ({error.strerror})") from None
                advance(done, total)
            os.fsync(file.fileno())


async def _digest(path: str) -> str:
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        # In pieces, so that Ctrl-C does not wait for the end of 20 GB.
        while piece := file.read(1 << 24):
            await asyncio.to_thread(digest.update, piece)
    return digest.hexdigest()


def _size(path: str) -> int:
    return os.path.getsize(path) if os.path.exists(path) else 0
