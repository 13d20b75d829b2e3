"""Running a command that lasts until it is told to stop."""

import asyncio
import contextlib
import signal
import sys
from collections.abc import Coroutine
from typing import Any


def until_stopped(work: Coroutine[Any, Any, None]) -> None:
    """A signal cancels it, so that its turns end, and its workers and servers stop with it."""

    async def run() -> None:
        task = asyncio.create_task(work)
        if sys.platform != "win32":
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                    asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        with contextlib.suppress(asyncio.CancelledError):
            await task

    asyncio.run(run())
