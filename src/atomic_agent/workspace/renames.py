"""Renames that lose nothing: in one step where the system has one, else in several."""

import ctypes
import errno
import os
import sys
from functools import cache

from atomic_agent.workspace.entries import Entry, entry_at

PARKED = "^"
AT_FDCWD = -100
NOREPLACE, EXCHANGE = (4, 2) if sys.platform == "darwin" else (1, 2)
UNSUPPORTED = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP)


def move(slot: str, path: str) -> None:
    """Raises `FileExistsError` rather than replace anything."""
    if not _natively(slot, path, NOREPLACE):
        if os.path.lexists(path):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), path)
        os.rename(slot, path)


def exchange(slot: str, path: str) -> None:
    if not _natively(slot, path, EXCHANGE):
        os.rename(path, slot + PARKED)
        move(slot, path)
        os.rename(slot + PARKED, slot)


def settle(slot: str, path: str, spare: Entry | None) -> None:
    """End an exchange that stopped between its steps. `spare` is content that is kept elsewhere."""
    if not os.path.lexists(slot + PARKED):
        return
    if os.path.lexists(slot) and not os.path.lexists(path):
        move(slot, path)
    if not os.path.lexists(slot) or entry_at(slot) == spare:
        os.replace(slot + PARKED, slot)


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def _natively(source: str, target: str, flags: int) -> bool:
    first, second = os.fsencode(source), os.fsencode(target)
    if sys.platform == "darwin":
        failed = _libc().renamex_np(first, second, flags)
    elif sys.platform == "linux" and hasattr(_libc(), "renameat2"):
        failed = _libc().renameat2(AT_FDCWD, first, AT_FDCWD, second, flags)
    else:
        return False
    if failed and (number := ctypes.get_errno()) not in UNSUPPORTED:
        raise OSError(number, os.strerror(number), target)
    return not failed
