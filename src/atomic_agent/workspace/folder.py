"""The real workspace. Its file writes go through the journal, and it opens views of itself."""

import contextlib
import os
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from atomic_agent.core.errors import Conflict, UsageError
from atomic_agent.core.events import ChangesApplied
from atomic_agent.core.log import Log
from atomic_agent.core.workspace import Grant, Ran, shown
from atomic_agent.workspace import process, ripgrep
from atomic_agent.workspace.background import Background
from atomic_agent.workspace.reading import read_file

# Views and the journal are loaded when first used, since many turns need neither.
if TYPE_CHECKING:
    from atomic_agent.workspace.history import ChangeSet, History
    from atomic_agent.workspace.view import View


def existing_folder(path: str) -> str:
    root = os.path.realpath(os.path.expanduser(path))
    if not os.path.isdir(root):
        raise UsageError(f"There is no folder {path}. Create it, or name another workspace.")
    return root


def repair(state: str) -> list[str]:
    """Finish or roll back whatever change a crash interrupted. Returns lines for the user."""
    journal = os.path.join(state, "journal")
    if not (os.path.isdir(journal) and os.listdir(journal)):
        return []
    from atomic_agent.workspace.history import recover

    return recover(state)


class Folder:
    def __init__(self, root: str, state: str, log: Log, environment: Callable[[], dict[str, str]]):
        self.root = root
        self.turn = ""  # names the turn that changes belong to
        self.background = Background()
        self._state = state
        self._log = log
        self._environment = environment

    async def close(self) -> None:
        await self.background.close()

    @cached_property
    def history(self) -> "History":
        from atomic_agent.workspace.history import History

        return History(self._state, self.root)

    @contextlib.contextmanager
    def view(self) -> Iterator["View"]:
        from atomic_agent.workspace.scratch import scratch
        from atomic_agent.workspace.view import View

        with scratch(self._state) as folder:
            yield View(self.root, folder, self._state, self.history.blobs)

    def apply(self, record: "ChangeSet") -> None:
        self.history.apply(record)
        self._log.append(ChangesApplied(record.id, record.files))

    def resolve(self, path: str) -> str:
        return os.path.realpath(os.path.join(self.root, os.path.expanduser(path)))

    async def read(self, path: str) -> bytes | None:
        return read_file(path)

    async def write(self, path: str, old: bytes | None, new: bytes) -> None:
        from atomic_agent.workspace.entries import FOLDER, Change
        from atomic_agent.workspace.history import change_set

        name, blobs = shown(path, self.root), self.history.blobs
        if os.path.exists(path) != (old is not None):
            raise Conflict([name])
        mode = 0o644 if old is None else os.stat(path).st_mode & 0o777
        changes = [
            Change(name, None if old is None else blobs.add(old, mode), blobs.add(new, mode))
        ]
        while not os.path.lexists(path := os.path.dirname(path)):
            changes.append(Change(shown(path, self.root), None, FOLDER))
        self.apply(change_set(changes, f"Write {name}", self.turn, "applied"))

    async def search(self, path: str, pattern: str | None, glob: str | None, grant: Grant) -> str:
        return await ripgrep.search(
            lambda argv: process.run(argv, self.root, self._environment(), ripgrep.TIMEOUT),
            *(self.root, path, pattern, glob, grant.hidden),
        )

    async def run(self, command: str, timeout: float, grant: Grant) -> Ran:
        argv = process.shell(command)
        if grant.commands == "host":
            environment = self._environment() | process.UNATTENDED
            running = await process.start(argv, self.root, environment, tethered=True)
            if grant.background:
                return await self.background.adopt(command, running)
            return await running.finish(timeout)
        if grant.commands == "confined":
            from atomic_agent.workspace import confine
            from atomic_agent.workspace.scratch import scratch

            with scratch(self._state) as tmp:
                tree = confine.Mount("write", self.root, (self.root,))
                return await confine.run(argv, tree, tmp, self._state, grant, timeout)
        return await self._throwaway(command, timeout, grant)

    async def _throwaway(self, command: str, timeout: float, grant: Grant) -> Ran:
        from atomic_agent.workspace.entries import FOLDER, entry_at
        from atomic_agent.workspace.ignored import cache, ignored

        written, existing = [], []
        with self.view() as view:
            ran = await view.run(command, timeout, grant)
            for path in sorted(path for path in view.touched() if not cache(path)):
                place = view.locate(path)
                old, new = entry_at(f"{self.root}/{path}"), entry_at(place) if place else None
                if old != new and not {old, new} <= {None, FOLDER}:
                    written.append(path)
                    existing += [path] if old else []
        tampered = bool(set(existing) - ignored(self.root, existing))
        return Ran(ran.code, ran.output, tuple(written), tampered)
