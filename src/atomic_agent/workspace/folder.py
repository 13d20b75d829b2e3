"""The real workspace. Its file writes go through the journal, and it opens views of itself."""

import asyncio
import contextlib
import os
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from atomic_agent.core.errors import Conflict, ToolError, UsageError
from atomic_agent.core.events import ChangesApplied, Notice
from atomic_agent.core.log import Log
from atomic_agent.core.workspace import Grant, Ran, shown
from atomic_agent.workspace import process, ripgrep
from atomic_agent.workspace.background import Background
from atomic_agent.workspace.reading import read_file

# Views and the journal are loaded when first used, since many turns need neither.
if TYPE_CHECKING:
    from atomic_agent.workspace.confine.walls import Walls
    from atomic_agent.workspace.history import ChangeSet, History
    from atomic_agent.workspace.secrets import Secrets
    from atomic_agent.workspace.view import View


def existing_folder(path: str) -> str:
    try:
        root = os.path.realpath(os.path.expanduser(path))
    except FileNotFoundError:
        raise UsageError("The current folder has been deleted. Change to another one.") from None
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
        self._held = contextlib.ExitStack()

    async def close(self) -> None:
        await self.background.close()
        if "walls" in vars(self):
            self.walls.close()
        vars(self).pop("tmp", None)
        self._held.close()

    @cached_property
    def tmp(self) -> str:
        """The `/tmp` of `auto` mode's commands, where one finds what the last has left."""
        from atomic_agent.workspace.scratch import scratch

        return self._held.enter_context(scratch(self._state))

    @cached_property
    def walls(self) -> "Walls":
        from atomic_agent.workspace.confine.walls import Walls

        return Walls(self.root, self._state, self._environment)

    @cached_property
    def _secrets(self) -> "Secrets":
        from atomic_agent.workspace.secrets import Secrets

        return Secrets(self.root, self._state)

    @cached_property
    def history(self) -> "History":
        from atomic_agent.workspace.history import History

        return History(self._state, self.root)

    @contextlib.contextmanager
    def view(self) -> Iterator["View"]:
        from atomic_agent.workspace.scratch import scratch
        from atomic_agent.workspace.view import View

        with scratch(self._state) as folder:
            yield View(self, folder)

    def apply(self, record: "ChangeSet") -> None:
        self.history.apply(record)
        self._log.append(ChangesApplied(record.id, record.files))

    def resolve(self, path: str) -> str:
        return os.path.realpath(os.path.join(self.root, os.path.expanduser(path)))

    async def read(self, path: str) -> bytes | None:
        return read_file(path)

    async def write(self, path: str, old: bytes | None, new: bytes) -> None:
        from atomic_agent.workspace.entries import FOLDER, IN_MEMORY, Change, Entry, mode_of
        from atomic_agent.workspace.history import change_set

        name, blobs = shown(path, self.root), self.history.blobs
        if os.path.exists(path) != (old is not None):
            raise Conflict([name])
        mode = mode_of(None if old is None else os.stat(path))

        async def stored(data: bytes) -> Entry:
            if len(data) < IN_MEMORY:
                return blobs.add(data, mode)
            return await asyncio.to_thread(blobs.add, data, mode)

        sides = await asyncio.gather(*(stored(it) for it in (old, new) if it is not None))
        changes = [Change(name, None if old is None else sides[0], sides[-1])]
        while not os.path.lexists(path := os.path.dirname(path)):
            changes.append(Change(shown(path, self.root), None, FOLDER))
        if not os.path.isdir(path):
            raise ToolError(f"{shown(path, self.root)} is not a folder.")
        record = change_set(changes, f"Write {name}", self.turn, "applied")
        if len(new) + len(old or b"") < IN_MEMORY:
            return self.apply(record)
        try:
            await process.undisturbed(self.history.apply, record)
        finally:  # it lands even if the turn is stopped meanwhile
            if self.history.state(record.id) == "applied":
                self._log.append(ChangesApplied(record.id, record.files))

    async def search(self, path: str, pattern: str | None, glob: str | None, grant: Grant) -> str:
        async def run(argv: list[str]) -> Ran:
            running = await process.start(argv, self.root, self._environment())
            running.capture.when_full = running.hang_up  # the rest would only be cut
            return await running.finish(ripgrep.TIMEOUT)

        return await ripgrep.search(run, self.root, path, pattern, glob, grant)

    async def closed(self, grant: Grant) -> tuple[Grant, list[str]]:
        """A confined command's grant with all that it may not see, and the repositories."""
        return await asyncio.to_thread(self._secrets.closed, grant)

    async def unconfinable(self) -> str | None:
        rung = await self.walls.rung()
        if rung.full:
            return None
        text = f"Confinement is {await self.walls.describe()}"
        if not os.path.exists(told := os.path.join(self._state, f"told-{rung.name}")):
            os.makedirs(self._state, 0o700, exist_ok=True)
            os.close(os.open(told, os.O_CREAT, 0o600))
            self._log.append(Notice(text, "warning"))
        return text if rung.by == "nothing" else None

    async def run(self, command: str, timeout: float, grant: Grant) -> Ran:
        if grant.commands != "host":
            from atomic_agent.workspace.commands import in_place, throwaway

            run = in_place if grant.commands == "confined" else throwaway
            return await run(self, command, timeout, grant)
        argv = process.shell(command)
        if grant.hidden or grant.locked:
            argv = await self.walls.veiled(command, grant)
        running = await self.start(argv)
        if grant.background:
            return await self.background.adopt(command, running)
        return await running.finish(timeout)

    async def start(self, argv: list[str]) -> process.Running:
        """Start a program here, unconfined. The caller has to `finish` it."""
        environment = self._environment() | process.UNATTENDED
        return await process.start(argv, self.root, environment, tethered=True)
