"""Running a program with bounded time and output, leaving no process behind."""

import asyncio
import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar

from atomic_agent.core.workspace import Ran
from atomic_agent.workspace import tether

OUTPUT_LIMIT = 16_000
GRACE = 1.0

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

# Is handed the output of each program that a task starts, so a front end can show it as it comes.
watcher = ContextVar[Callable[["Capture"], None]]("watcher", default=lambda _: None)


class Capture(asyncio.SubprocessProtocol, asyncio.Protocol):
    """Keeps both ends of a program's output."""

    def __init__(self, limit: int) -> None:
        self.exited, self.drained = asyncio.Event(), asyncio.Event()
        self.when_full: Callable[[], None] = lambda: None
        self._half = limit // 2
        self._kept = bytearray()
        self._cut = 0
        watcher.get()(self)

    def data_received(self, data: bytes) -> None:
        self._kept += data
        if (extra := len(self._kept) - 2 * self._half) > 0:
            del self._kept[self._half : self._half + extra]
            self._cut += extra
            self.when_full()

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self.data_received(data)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        self.drained.set()

    def process_exited(self) -> None:
        self.exited.set()

    def text(self) -> str:
        if not self._cut:
            return self._kept.decode(errors="replace")
        ends = (self._kept[: self._half], self._kept[self._half :])
        return (
            f"\n[{self._cut:,} bytes cut here. To see them, narrow the request, "
            "or pipe the command through grep, head or tail.]\n"
        ).join(end.decode(errors="replace") for end in ends)


class Running:
    def __init__(
        self, transport: asyncio.SubprocessTransport, capture: Capture, tethered: bool
    ) -> None:
        self.capture = capture
        self._tethered = tethered
        self.pid = transport.get_pid()
        self._transport = transport

    @property
    def code(self) -> int | None:
        return self._transport.get_returncode()

    def hang_up(self) -> None:
        """Take no more output, as `head` does."""
        if pipe := self._transport.get_pipe_transport(1):
            pipe.close()

    async def finish(self, timeout: float | None) -> Ran:
        """Wait for it. When this returns or is cancelled, its whole group has been ended."""
        exited = self.capture.exited
        try:
            in_time = await wait(exited, timeout)
        finally:
            try:
                if not exited.is_set():
                    self._end(politely=True)
                    await wait(exited, GRACE)
            finally:
                self._end(politely=False)
                if self._tethered:
                    tether.release(self.pid)
                await wait(exited, GRACE)
                # A daemon that left the group may hold the pipe for ever.
                await wait(self.capture.drained, 0.2)
                self._transport.close()
        return Ran(self.code if in_time else None, self.capture.text())

    def _end(self, politely: bool) -> None:
        if sys.platform == "win32":
            if self.code is None:
                subprocess.run(["taskkill", "/F", "/T", "/PID", str(self.pid)], capture_output=True)
        else:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.SIGTERM if politely else signal.SIGKILL)


def shell(command: str) -> list[str]:
    if sys.platform == "win32":
        import shutil

        # Git's bash, not the one in System32, which would start WSL.
        git = os.path.dirname(os.path.dirname(shutil.which("git") or ""))
        bash = os.path.join(git, "bin", "bash.exe")
        if git and os.path.exists(bash):
            return [bash, "-c", command]
        return ["powershell", "-NoProfile", "-NonInteractive", "-Command", command]
    return ["/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh", "-c", command]


async def start(
    argv: Sequence[str],
    cwd: str,
    env: Mapping[str, str],
    limit: int = OUTPUT_LIMIT,
    tethered: bool = False,
) -> Running:
    """`tethered`: it must not outlive this process, even one that is killed."""
    tethered = tethered and sys.platform != "win32"
    argv, stdin = tether.tied(argv) if tethered else (argv, subprocess.DEVNULL)
    transport, capture = await asyncio.get_running_loop().subprocess_exec(
        lambda: Capture(limit),
        *argv,
        cwd=cwd,
        env=env,
        stdin=stdin,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    return Running(transport, capture, tethered)


async def run(
    argv: Sequence[str],
    cwd: str,
    env: Mapping[str, str],
    timeout: float,
    limit: int = OUTPUT_LIMIT,
    tethered: bool = False,
) -> Ran:
    return await (await start(argv, cwd, env, limit, tethered)).finish(timeout)


async def wait(event: asyncio.Event, seconds: float | None) -> bool:
    if not event.is_set():
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await event.wait()
    return event.is_set()


async def undisturbed(work: Callable[..., None], *arguments: object) -> None:
    """Work in a thread, and even if cancelled let it end before anything else happens."""
    running = asyncio.ensure_future(asyncio.to_thread(work, *arguments))
    try:
        await asyncio.shield(running)
    finally:
        await asyncio.wait([running])
