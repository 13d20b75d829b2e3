"""The home folder that is imported from. Nothing here ever changes it."""

import os
import re
import shutil
import sqlite3
import tempfile
from contextlib import ExitStack, closing
from functools import cache
from urllib.parse import quote

from atomic_agent.core.errors import AgentError, UsageError
from atomic_agent.core.workspace import within

ANY_HOME = re.compile(r"(?:~|/root|/(?:home|Users)/[^/]+|[A-Za-z]:/Users/[^/]+)(?=/|$)")


class Home(ExitStack):
    def __init__(self, path: str | None) -> None:
        super().__init__()
        self.path = os.path.realpath(os.path.expanduser(path or "~"))
        self._own = self.path == os.path.realpath(os.path.expanduser("~"))
        self._located = cache(self._locate)  # thousands of conversations share a few folders
        if not os.path.isdir(self.path):
            raise UsageError(f"There is no folder {path}. Name a home folder with --home.")

    def __truediv__(self, name: str) -> str:
        return os.path.join(self.path, name)

    def variable(self, name: str) -> str | None:
        """The path in a variable, unless that speaks of another home than this."""
        value = os.environ.get(name)
        path = os.path.realpath(os.path.expanduser(value)) if value else None
        return path if path and (self._own or within(path, self.path)) else None

    def locate(self, stored: object) -> str:
        """Where a stored path is now, as a home may have been copied from another machine."""
        return self._located(stored) if stored and isinstance(stored, str) else self.path

    def _locate(self, stored: str) -> str:
        if not within(stored, self.path) and (old := ANY_HOME.match(stored.replace("\\", "/"))):
            moved = self.path + stored[old.end() :].replace("\\", "/")
            if stored.startswith("~") or os.path.exists(moved):
                stored = moved
        return os.path.realpath(stored) if os.path.isabs(stored) else stored

    def database(self, path: str) -> sqlite3.Connection:
        """Open it with no lock and no side file, both of which its program would notice."""
        path = os.path.realpath(path)
        if _stamp(f"{path}-wal") or _stamp(f"{path}-journal"):
            address = quote(self._copy(path))
        else:
            address = f"{quote(path)}?immutable=1"
        database = self.enter_context(closing(sqlite3.connect(f"file:{address}", uri=True)))
        database.row_factory = lambda cursor, row: dict(
            zip((column[0] for column in cursor.description), row, strict=True)
        )
        database.text_factory = lambda data: data.decode(errors="replace")
        return database

    def _copy(self, path: str) -> str:
        """The newest rows may be in the log alone, and reading that needs a copy to write to."""
        for _ in range(5):
            with ExitStack() as trial:
                copy = os.path.join(trial.enter_context(tempfile.TemporaryDirectory()), "copy")
                before = _stamp(path)
                for suffix in ("", "-wal", "-journal"):
                    if os.path.exists(path + suffix):
                        shutil.copyfile(path + suffix, copy + suffix)
                if _stamp(path) == before:  # else a checkpoint came between the two
                    self.push(trial.pop_all())
                    return copy
        raise AgentError("It kept changing while it was read. Stop its program, and import again.")


def _stamp(path: str) -> tuple[int, int] | None:
    info = os.stat(path) if os.path.exists(path) else None
    return (info.st_size, info.st_mtime_ns) if info and info.st_size else None
