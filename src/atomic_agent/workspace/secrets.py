"""Finding the secret files and repositories in a tree. A folder is listed only if it changed."""

import os
import threading
import time

from msgspec import Struct
from msgspec.structs import replace

from atomic_agent.core.private import PACKAGES, secret, secret_names
from atomic_agent.core.workspace import PROTECTED, Grant, shown, within
from atomic_agent.workspace.ignored import repository, tracked

SETTLED = 50_000_000  # nanoseconds after which a further change gives a folder another time


class Found(Struct):
    secret: list[str] = []
    protected: list[str] = []
    folders: list[str] = []


class Secrets:
    def __init__(self, root: str, state: str) -> None:
        self._root = root
        self._state = state
        self._listed: dict[str, tuple[int, Found]] = {}
        self._walking = threading.Lock()  # so that commands which start together walk once

    def closed(self, grant: Grant) -> tuple[Grant, list[str]]:
        """The grant with the secret files hidden too, and the workspace's protected paths."""
        hidden, protected = list(grant.hidden), []
        if tracked(self._root, hidden) and (git := repository(self._root)):
            hidden.append(git)
        if within(self._state, self._root):
            hidden.append(self._state)
        skipped = {*hidden, "/proc", "/sys", "/dev"}
        todo = [self._root, *(it for it in grant.visible if not within(it, self._root))]
        with self._walking:
            while todo:
                found = self._list(todo.pop())
                hidden += [path for path in found.secret if path not in grant.visible]
                protected += found.protected
                todo += [path for path in found.folders if path not in skipped]
        return replace(grant, hidden=tuple(dict.fromkeys(hidden))), protected

    def _list(self, folder: str) -> Found:
        try:
            changed = os.stat(folder).st_ctime_ns
            if (known := self._listed.get(folder)) and known[0] == changed:
                return known[1]
            with os.scandir(os.path.join(folder, ".")) as listing:
                entries = list(listing)
        except (FileNotFoundError, NotADirectoryError):
            return Found()
        except OSError:  # a command could open it again, and read what we could not find
            return Found(secret=[folder])
        found, suspect = Found(), secret_names().fullmatch
        prefix = os.path.join(folder, "")
        for entry in entries:
            if (name := entry.name) in PROTECTED:
                found.protected.append(prefix + name)
            elif entry.is_dir(follow_symlinks=False):
                found.folders += [] if name in PACKAGES else [prefix + name]
            elif (
                suspect(name)
                and not entry.is_symlink()
                and secret(shown(prefix + name, self._root))
            ):
                found.secret.append(prefix + name)
        # Whole seconds mean a filesystem with a coarse clock, and Windows has no time of change.
        if os.name == "posix" and changed % 10**9 and time.time_ns() - changed > SETTLED:
            self._listed[folder] = changed, found
        return found
