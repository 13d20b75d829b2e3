"""Which processes of one kind are alive on this machine: each holds a lock until it ends."""

import contextlib
import fcntl
import os

from atomic_agent.store.state import make_private


def announce(folder: str, name: str) -> None:
    """Be present under this name for the rest of the process's life."""
    make_private(folder)
    draft = os.path.join(folder, f".{name}")  # nobody may see the name unlocked
    fcntl.flock(os.open(draft, os.O_CREAT, 0o600), fcntl.LOCK_EX)
    os.rename(draft, os.path.join(folder, name))


def roll_call(folder: str) -> dict[str, bool]:
    """Each name that was announced here, and whether its process is alive."""
    found = {}
    for name in os.listdir(folder) if os.path.isdir(folder) else []:
        if not name.startswith("."):
            with contextlib.suppress(FileNotFoundError), open(os.path.join(folder, name)) as file:
                try:
                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                    found[name] = False
                except BlockingIOError:
                    found[name] = True
    return found


def forget(folder: str, name: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(os.path.join(folder, name))
