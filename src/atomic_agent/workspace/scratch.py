"""Private folders in the state folder that last as long as a view or a command."""

import contextlib
import os
import shutil
from collections.abc import Iterator


def remove(folder: str) -> None:
    # Overlayfs and commands leave folders that not even their owner may enter.
    for parent, names, _ in os.walk(folder):
        for name in names:
            if not os.path.islink(path := os.path.join(parent, name)):
                with contextlib.suppress(OSError):
                    os.chmod(path, 0o700)
    shutil.rmtree(folder, ignore_errors=True)


@contextlib.contextmanager
def scratch(state: str) -> Iterator[str]:
    parent = os.path.join(state, "views")
    folder = os.path.join(parent, f"{os.getpid()}-{os.urandom(4).hex()}")
    os.makedirs(folder, 0o700)
    for name in os.listdir(parent):
        if not _alive(name.partition("-")[0]):
            remove(os.path.join(parent, name))
    try:
        yield folder
    finally:
        remove(folder)


def _alive(pid: str) -> bool:
    try:
        os.kill(int(pid), 0)
    except ProcessLookupError:
        return False
    except (OSError, ValueError):
        pass
    return True
