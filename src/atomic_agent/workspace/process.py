"""Running a program with bounded time and output, leaving no process behind."""

import asyncio
import contextlib
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence

from atomic_agent.core.workspace import Ran

OUTPUT_LIMIT = 16_000
GRACE = 1.0
SHELL = "/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh"

# There is no terminal, so nothing may wait for a person.
UNATTENDED = {
    "GIT_EDITOR": "false",
    "EDITOR": "false",
    "VISUAL": "false",
    "GIT_PAGER": "cat",
    "PAGER": "cat",
    "GIT_TERMINAL_PROMPT": "0",
    "TERM": "dumb",
    "NO_COLOR": "1",
}


class _Capture(asyncio.SubprocessProtocol):
    """Keeps both ends of the output."""

    def __init__(self, limit: int) -> None:
        self.exited, self.drained = asyncio.Event(), asyncio.Event()
        self._half = limit // 2
        self._kept = bytearray()
        self._cut = 0

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self._kept += data
        if (extra := len(self._kept) - 2 * self._half) > 0:
            del self._kept[self._half : self._half + extra]
            self._cut += extra

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        self.drained.set()

    def process_exited(self) -> None:
        self.exited.set()

    def text(self) -> str:
        if self._cut:
            self._kept[self._half : self._half] = (
                f"\n[{self._cut:,} bytes cut here. To see them, narrow the request, "
                "or pipe the command through grep, head or tail.]\n"
            ).encode()
        return self._kept.decode(errors="replace")


async def run(
    argv: Sequence[str],
    cwd: str,
    env: Mapping[str, str],
    timeout: float,
    limit: int = OUTPUT_LIMIT,
) -> Ran:
    transport, capture = await asyncio.get_running_loop().subprocess_exec(
        lambda: _Capture(limit),
        *argv,
        cwd=cwd,
        env=env,
        stdin=subprocess.DEVNULL,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    group = transport.get_pid()
    try:
        in_time = await _wait(capture.exited, timeout)
    finally:
        try:
            if not capture.exited.is_set():
                _signal(group, signal.SIGTERM)
                await _wait(capture.exited, GRACE)
        finally:
            _signal(group, signal.SIGKILL)
            await _wait(capture.exited, GRACE)
            # A daemon that left the group may hold the pipe for ever.
            await _wait(capture.drained, 0.2)
            transport.close()
    return Ran(transport.get_returncode() if in_time else None, capture.text())


async def _wait(event: asyncio.Event, seconds: float) -> bool:
    if not event.is_set():
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await event.wait()
    return event.is_set()


def _signal(group: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)
