"""The agent's side of the launcher."""

import asyncio
import contextlib
import marshal
import os
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence

from msgspec import Struct

from atomic_agent.core.errors import Refusal
from atomic_agent.core.workspace import Ran
from atomic_agent.workspace import process
from atomic_agent.workspace.confine.sight import Mount

HERE = os.path.dirname(__file__)
CLEANUP = 30  # seconds in which killed processes have to be gone


class Order(Struct, frozen=True):
    argv: Sequence[str]
    cwd: str
    env: Mapping[str, str]
    network: bool = False
    mounts: Sequence[Mount] = ()  # to make in new namespaces
    access: tuple[list[str], list[str]] | None = None  # for Landlock alone: writable, readable


def entry(name: str, *values: object, here: str = HERE) -> list[str]:
    """The command line that calls one of the launcher's functions."""
    # Imported rather than run as a script, so that its bytecode is used.
    code = f"import sys; sys.path.append({here!r}); import launcher; launcher.{name}()"
    packed = [marshal.dumps(value).hex() for value in values]  # type: ignore[arg-type]
    return [os.path.realpath(sys.executable), "-I", "-S", "-X", "utf8", "-c", code, *packed]


class Launcher:
    def __init__(self) -> None:
        self._server: tuple[subprocess.Popen[bytes], socket.socket] | None = None

    def close(self) -> None:
        if self._server:
            (server, requests), self._server = self._server, None
            requests.close()
            server.kill()
            server.wait()

    async def run(self, order: Order, timeout: float, limit: int) -> Ran:
        """When this returns or is cancelled, nothing of the command is left."""
        loop, capture = asyncio.get_running_loop(), process.Capture(limit)
        mounts = [tuple(mount) for mount in order.mounts]
        data = marshal.dumps(
            (list(order.argv), order.cwd, dict(order.env), order.network, mounts, order.access)
        )
        control, output = self._connect()
        with control, open(output, "rb", buffering=0) as pipe:
            transport, _ = await loop.connect_read_pipe(lambda: capture, pipe)
            reply = asyncio.create_task(_read_all(control))
            try:
                await loop.sock_sendall(control, len(data).to_bytes(4, "big") + data)
                in_time, _ = await asyncio.wait([reply], timeout=timeout)
            finally:
                try:
                    with contextlib.suppress(OSError):
                        control.shutdown(socket.SHUT_WR)
                    await asyncio.wait([reply], timeout=CLEANUP)
                    await process.wait(capture.drained, 0.2)
                finally:
                    reply.cancel()
                    transport.close()
        if not in_time:
            return Ran(None, capture.text())
        cause, _, code = reply.result().decode(errors="replace").partition("\n")
        if cause or not code:
            raise Refusal(f"The command could not be confined: {cause or 'its launcher died'}.")
        return Ran(int(code), capture.text())

    def _connect(self) -> tuple[socket.socket, int]:
        (ours, theirs), (reading, writing) = socket.socketpair(), os.pipe()
        try:
            try:
                socket.send_fds(self._requests(), [b"."], [writing, theirs.fileno()])
            except ConnectionError:  # someone has ended it
                self.close()
                socket.send_fds(self._requests(), [b"."], [writing, theirs.fileno()])
        finally:
            theirs.close()
            os.close(writing)
        ours.setblocking(False)
        return ours, reading

    def _requests(self) -> socket.socket:
        if not self._server:
            ours, theirs = socket.socketpair()
            with theirs:
                # Not posix_spawn, which cannot start a session in conda's builds of Python.
                server = subprocess.Popen(
                    entry("serve"),
                    env={},  # since a command can read the variables of its pid 1
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,
                )
            self._server = server, ours
        return self._server[1]


async def _read_all(control: socket.socket) -> bytes:
    data = b""
    with contextlib.suppress(ConnectionError):
        while more := await asyncio.get_running_loop().sock_recv(control, 4096):
            data += more
    return data
