"""Running the application as the whole of a process."""

import asyncio
import gc
import signal
import sys
from codecs import getincrementaldecoder
from functools import partial
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from atomic_agent.tui.app import Terminal


def launch(**settings: Any) -> "Terminal":
    """Returns the application once it has ended."""
    gc.disable()  # importing makes many objects and no garbage; frozen, they never delay a key
    _adjust_textual()
    from atomic_agent.tui.app import Terminal

    app = Terminal(**settings)
    gc.freeze()
    gc.set_threshold(*gc.get_threshold()[:2], 10**9)  # the app does full collections in pauses
    gc.enable()
    sys.setswitchinterval(0.001)  # a key waits this long for a busy thread, ten times or so

    async def run() -> None:
        if sys.platform != "win32":
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                asyncio.get_running_loop().add_signal_handler(number, app.exit)
        await app.run_async()

    asyncio.run(run())
    return app


def _adjust_textual() -> None:
    from textual import _xterm_parser, constants

    from atomic_agent.tui.keyboard import Keyboard

    vars(_xterm_parser)["XTermParser"] = Keyboard  # before a driver imports it
    # A key may wait two of Textual's frames for its echo. What moves by itself has its own pace.
    constants.MAX_FPS = 250  # type: ignore[misc]
    if sys.platform != "win32":
        from textual.drivers import linux_driver

        # One byte of input that is not UTF-8 would end the program, and its turn.
        vars(linux_driver)["getincrementaldecoder"] = lambda name: partial(
            getincrementaldecoder(name), "replace"
        )
