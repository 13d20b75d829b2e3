"""File locks, through which every process that shares the state folder takes its turn."""

import asyncio
import contextlib
import fcntl
import os
from collections.abc import AsyncIterator


def try_lock(path: str, shared: bool = False) -> int | None:
    """A descriptor that holds the lock until it is closed, or None if another has it."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


@contextlib.asynccontextmanager
async def locked(path: str, shared: bool = False) -> AsyncIterator[None]:
    while (descriptor := try_lock(path, shared)) is None:
        await asyncio.sleep(0.05)
    try:
        yield
    finally:
        os.close(descriptor)
