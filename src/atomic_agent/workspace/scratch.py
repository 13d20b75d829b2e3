"""Private folders in the state folder that last as long as a view or a command."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from functools import cache

from atomic_agent.store.files import locked


def remove(path: str) -> None:
    """Whatever is there, if anything."""
    if os.path.islink(path) or not os.path.isdir(path):
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            os.unlink(path)
        return
    shutil.rmtree(path, ignore_errors=True)
    if os.path.exists(path):
        # Overlayfs and commands leave folders that not even their owner may enter.
        _open_up(path)
        for parent, names, _ in os.walk(path):
            for name in names:
                _open_up(os.path.join(parent, name))
        shutil.rmtree(path, ignore_errors=True)


def rescue(path: str, name: str, state: str) -> str:
    """Move something out of the way that may be the user's. Returns where it is now."""
    os.makedirs(refuge := os.path.join(state, "rescued"), 0o700, exist_ok=True)
    return shutil.move(path, os.path.join(refuge, f"{os.urandom(4).hex()}-{name[-99:]}"))


def _open_up(folder: str) -> None:
    if not os.path.islink(folder):
        with contextlib.suppress(OSError):
            os.chmod(folder, 0o700)


@contextlib.contextmanager
def scratch(state: str) -> Iterator[str]:
    """Each is locked while in use, so one that is not was left by a crash."""
    parent = os.path.join(state, "views")
    folder = os.path.join(parent, os.urandom(6).hex())
    os.makedirs(state, 0o700, exist_ok=True)
    os.makedirs(parent, 0o700, exist_ok=True)
    with contextlib.ExitStack() as stack:
        with locked(parent):
            _sweep_once(parent)
            os.mkdir(folder, 0o700)
            stack.enter_context(locked(folder))
        stack.callback(remove, folder)
        yield folder


@cache
def _sweep_once(parent: str) -> None:
    for folder in (os.path.join(parent, name) for name in os.listdir(parent)):
        with contextlib.suppress(OSError), locked(folder, wait=False):
            remove(folder)
