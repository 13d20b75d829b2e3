"""Keeping a page equal to the server's state, over server-sent events.

The state is a dictionary. A connection gets all of it first, and then only the keys that changed,
so a reload or a lost connection needs no replay and cannot miss anything.
"""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping

import msgspec
from starlette.responses import StreamingResponse

PACE = 0.04  # seconds between frames: a burst of tokens becomes one
HEARTBEAT = 15

State = Mapping[str, object]


class Changes:
    """Wakes the streams that show some state. Call it, on the event loop, after any change."""

    def __init__(self) -> None:
        self._next = asyncio.Event()

    def __call__(self, *_: object) -> None:
        self._next.set()

    def watch(self) -> asyncio.Event:
        """An event that the next change sets."""
        if self._next.is_set():
            self._next = asyncio.Event()
        return self._next


def live(
    state: Callable[[], Awaitable[State]], changes: Changes, refresh: float = HEARTBEAT
) -> StreamingResponse:
    """A stream for `follow` in live.js. Values are compared with ==, so never mutate one.

    `state` is also read every `refresh` seconds, for what other processes changed.
    """
    frames = _frames(state, changes, refresh)
    headers = {"x-accel-buffering": "no"}
    return StreamingResponse(frames, media_type="text/event-stream", headers=headers)


async def _frames(
    state: Callable[[], Awaitable[State]], changes: Changes, refresh: float
) -> AsyncIterator[bytes]:
    yield b"retry: 500\n\n"
    sent: State | None = None
    while True:
        changed, began = changes.watch(), time.monotonic()
        now, before = dict(await state()), sent or {}
        put = {
            key: it
            for key, it in now.items()
            if key not in before or (before[key] is not it and before[key] != it)
        }
        drop = [key for key in before if key not in now]
        spent = time.monotonic() - began
        if put or drop or sent is None:
            frame = {"whole": sent is None, "put": put, "drop": drop}
            yield b"data: " + msgspec.json.encode(frame) + b"\n\n"
        sent = now
        await asyncio.sleep(min(max(PACE, 3 * spent), 1))  # drawing must not starve the work
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(changed.wait(), refresh)
        if not changed.is_set():
            yield b":\n\n"  # keeps proxies from closing a quiet stream
