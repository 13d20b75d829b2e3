"""A copy-on-write view of the workspace.

File tools use its layer directly, which costs no process. Each command gets the layer put over
the workspace afresh, as an overlay or as a copy, so it sees the workspace as it is now.
"""

import asyncio
import contextlib
import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec.structs import replace

from atomic_agent.core.workspace import PROTECTED, Grant, Ran, shown, within
from atomic_agent.workspace import process, ripgrep
from atomic_agent.workspace.confine.ladder import NONE, Rung
from atomic_agent.workspace.confine.sight import Mount
from atomic_agent.workspace.confine.walls import Cell
from atomic_agent.workspace.entries import FOLDER, Edits, parents
from atomic_agent.workspace.layer import Layer
from atomic_agent.workspace.overlay import overlaid, stacked
from atomic_agent.workspace.packages import Installed, installed
from atomic_agent.workspace.reading import read_file
from atomic_agent.workspace.scratch import remove, scratch

if TYPE_CHECKING:
    from atomic_agent.workspace.folder import Folder


class View:
    def __init__(self, real: "Folder", folder: str) -> None:
        self.root = real.root
        self.before_write: Callable[[str], None] = lambda path: None  # may refuse it
        self._real = real
        self._layer = Layer(real.root, folder)
        self._idle = asyncio.Lock()
        self._installed: set[Installed] = set()

    def resolve(self, path: str) -> str:
        return self._layer.resolve(path)

    def locate(self, path: str) -> str | None:
        """Where the view's version of a path lies on disk, if it has one."""
        return self._layer.locate(path)

    def touched(self) -> set[str]:
        """Every path at which the view may differ from the workspace."""
        return self._layer.touched()

    def unseen(self, path: str) -> bool:
        """Whether a relative path was hidden from a command."""
        return not self._layer.unseen.isdisjoint([path, *parents(path)])

    def installed(self) -> dict[str, str]:
        """The paths that are as an installer with the network left them, each with its folder."""
        intact = self._installed and self._installed & installed(self._layer)
        return {it.path: it.folder for it in intact}

    def put(self, edits: Edits) -> None:
        """Make the view hold these edits."""
        for path, entry in sorted(edits.items(), key=lambda edit: edit[0].split("/")):
            if entry == FOLDER:
                self._layer.make_folder(path)
            elif entry:
                self._real.history.blobs.place(entry, self._layer.vacate(path))
            else:
                self._layer.delete(path)

    async def unconfinable(self) -> str | None:
        return await self._real.unconfinable()

    async def read(self, path: str) -> bytes | None:
        async with self._idle:
            return read_file(self.locate(path))

    async def write(self, path: str, old: bytes | None, new: bytes) -> None:
        relative = shown(path, self.root)
        self.before_write(relative)
        async with self._idle:
            existing = self.locate(path)
            mode = os.stat(existing).st_mode & 0o777 if existing else None
            target = self._layer.vacate(relative)
            with open(target, "xb") as file:
                file.write(new)
            if mode is not None:
                os.chmod(target, mode)

    async def search(self, path: str, pattern: str | None, glob: str | None, grant: Grant) -> str:
        if self._layer.empty or not within(path, self.root):
            return await self._real.search(path, pattern, glob, grant)
        own = replace(grant, unconfined=True, visible=(*grant.visible, path))
        async with self._idle:
            return await ripgrep.search(
                lambda argv: self.trial(argv, ripgrep.TIMEOUT, own),
                *(self.root, path, pattern, glob, grant),
            )

    async def run(self, command: str, timeout: float, grant: Grant) -> Ran:
        walls, layer, argv = self._real.walls, self._layer, process.shell(command)
        rung, grant, hidden = await self._prepare(grant)
        async with self._idle:
            before = installed(layer) if grant.network else None
            layer.unseen |= hidden
            cell = Cell(grant, layer.tmp)
            if rung.overlay:
                with overlaid(layer, hidden) as tree:
                    ran = await walls.run(rung, argv, self._around(cell, tree), timeout)
            else:
                ran = await self._in_copy(rung, argv, cell, timeout, hidden, keep=True)
            if before is not None:
                self._installed |= installed(layer) - before
        return ran

    async def trial(
        self, argv: list[str], timeout: float, grant: Grant, limit: int = process.OUTPUT_LIMIT
    ) -> Ran:
        """Run a program whose writes nothing else will see. Many can run at once."""
        walls = self._real.walls
        rung, grant, hidden = await self._prepare(grant)
        with scratch(walls.state) as folder:
            top = Layer(self.root, folder)
            cell = Cell(grant, top.tmp, limit=limit)
            try:
                if not rung.overlay:
                    return await self._in_copy(rung, argv, cell, timeout, hidden, keep=False)
                tree = stacked(self._layer, top, hidden)
                return await walls.run(rung, argv, self._around(cell, tree), timeout)
            finally:
                await process.undisturbed(remove, folder)  # a build may have left a great deal

    async def _prepare(self, grant: Grant) -> tuple[Rung, Grant, set[str]]:
        """The rung, the grant with all that it may not see, and those paths in the workspace."""
        rung, (grant, _) = await self._real.walls.rung(), await self._real.closed(grant)
        return rung, grant, {shown(it, self.root) for it in grant.hidden if within(it, self.root)}

    async def _in_copy(
        self, rung: Rung, argv: list[str], cell: Cell, timeout: float, hidden: set[str], keep: bool
    ) -> Ran:
        from atomic_agent.workspace.copies import borrowed, relocated

        walls, root, git = self._real.walls, self.root, os.path.join(self.root, ".git")
        async with walls.copies, contextlib.AsyncExitStack() as stack:
            copy = stack.enter_context(borrowed(walls.state, root, moved=not rung.full))
            # Only where nothing keeps the real repository read-only does a copy need its own.
            shared = rung is not NONE and os.path.exists(git)
            await process.undisturbed(
                copy.fill, self._layer, hidden | {".git"} if shared else hidden
            )
            if not rung.full:
                argv = [relocated(word, root, copy.path) for word in argv]
                if shared and not os.path.lexists(link := os.path.join(copy.path, ".git")):
                    os.symlink(git, link)
            cell = self._around(cell, Mount("write", root, (copy.path,)))
            ran = await walls.run(rung, argv, replace(cell, copy=copy.path), timeout)
            if keep:
                await process.undisturbed(copy.collect, self._layer)
            return replace(ran, output=ran.output.replace(copy.path, root))

    def _around(self, cell: Cell, tree: Mount) -> Cell:
        paths = [os.path.join(self.root, name) for name in PROTECTED]
        present = [it for it in paths if os.path.exists(it) and not os.path.islink(it)]
        fixed = [it for it in present if not any(within(path, it) for path in cell.grant.hidden)]
        return replace(cell, tree=[tree, *(Mount("read", it, (it,)) for it in fixed)])
