"""Writing our own files durably, and taking turns with other processes."""

import contextlib
import os
import sys
from collections.abc import Iterator

from atomic_agent.store.state import make_private


def sync(path: str) -> None:
    if sys.platform == "win32" and os.path.isdir(path):
        return
    descriptor = os.open(path, os.O_RDWR if sys.platform == "win32" else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def publish(path: str, data: bytes) -> None:
    """Write a private file whole or not at all."""
    make_private(os.path.dirname(path))
    draft = f"{path}.{os.urandom(4).hex()}.tmp"
    try:
        with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, path)
    except OSError:
        with contextlib.suppress(OSError):
            os.unlink(draft)
        raise
    sync(os.path.dirname(path))


def exclusive(state: str, name: str) -> contextlib.AbstractContextManager[None]:
    """One process at a time for the job of this name."""
    make_private(folder := os.path.join(state, "locks", name))
    return locked(folder)


@contextlib.contextmanager
def sole(state: str, name: str) -> Iterator[None]:
    """As `exclusive`, but it raises `BlockingIOError` at once, and leaves no folder behind."""
    make_private(folder := os.path.join(state, "locks", name))
    with locked(folder, wait=False):
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                os.rmdir(folder)


@contextlib.contextmanager
def locked(folder: str, wait: bool = True) -> Iterator[None]:
    """Hold a folder's lock, which dies with its process. Raises `BlockingIOError` unless `wait`."""
    if sys.platform == "win32":
        import hashlib
        import msvcrt
        import tempfile
        import time

        # A folder cannot be opened there, so a file stands for it.
        name = f"atomic-agent-{hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]}.lock"
        with open(os.path.join(tempfile.gettempdir(), name), "ab") as file:
            while True:
                try:
                    msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
                    break
                except OSError:
                    if not wait:
                        raise BlockingIOError(folder) from None
                    time.sleep(0.02)
            yield
    else:
        import fcntl

        descriptor = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            yield
        finally:
            os.close(descriptor)
