"""A copy-on-write view of the workspace.

Commands get it as an overlay, mounted afresh at the workspace's own path. Between commands it is
not mounted, so file tools read and write its upper layer directly, which costs no process.
"""

import asyncio
import os
import stat
from collections.abc import Callable, Iterator

from atomic_agent.core.errors import ToolError
from atomic_agent.core.workspace import Grant, Ran, shown, within
from atomic_agent.workspace import confine, process, ripgrep, scratch
from atomic_agent.workspace.entries import FOLDER, Blobs, Edits, lstat
from atomic_agent.workspace.reading import read_file

OPAQUE = "user.overlay.opaque"
MAX_LINKS = 40


class View:
    def __init__(self, root: str, folder: str, state: str, blobs: Blobs) -> None:
        self.root = root
        self.before_write: Callable[[str], None] = lambda path: None  # may refuse it
        self._state = state
        self._blobs = blobs
        self._upper, self._work, self._tmp = (f"{folder}/{it}" for it in ("upper", "work", "tmp"))
        self._unmounted = asyncio.Lock()
        os.mkdir(self._upper)
        os.mkdir(self._tmp)

    def resolve(self, path: str) -> str:
        todo = os.path.join(self.root, os.path.expanduser(path)).split("/")[::-1]
        real, links = "/", 0
        while todo:
            step = os.path.normpath(os.path.join(real, todo.pop()))
            place = self.locate(step)
            if place is None or not os.path.islink(place):
                real = step
                continue
            if (links := links + 1) > MAX_LINKS:
                raise ToolError(f"{path} leads through too many links.")
            target = os.readlink(place)
            todo += target.split("/")[::-1]
            real = "/" if target.startswith("/") else real
        return real

    def locate(self, path: str) -> str | None:
        """Where the view's version of a path lies on disk, if it has one."""
        path = os.path.join(self.root, path)
        if path == self.root or not within(path, self.root):
            return path
        upper, lower = self._upper, self.root
        in_upper = in_lower = True
        for name in shown(path, self.root).split("/"):
            in_upper = in_upper and _is_folder(upper)
            in_lower = in_lower and _is_folder(lower) and not _covers(upper)
            upper, lower = f"{upper}/{name}", f"{lower}/{name}"
        if in_upper and (info := lstat(upper)):
            return None if stat.S_ISCHR(info.st_mode) else upper
        return lower if in_lower and os.path.lexists(lower) else None

    async def read(self, path: str) -> bytes | None:
        async with self._unmounted:
            return read_file(self.locate(path))

    async def write(self, path: str, old: bytes | None, new: bytes) -> None:
        relative = shown(path, self.root)
        self.before_write(relative)
        async with self._unmounted:
            existing = self.locate(path)
            mode = os.stat(existing).st_mode & 0o777 if existing else None
            target = self._vacate(relative)
            with open(target, "xb") as file:
                file.write(new)
            if mode is not None:
                os.chmod(target, mode)

    async def search(self, path: str, pattern: str | None, glob: str | None, grant: Grant) -> str:
        return await ripgrep.search(
            lambda argv: self._execute(argv, ripgrep.TIMEOUT, grant),
            *(self.root, path, pattern, glob, grant.hidden),
        )

    async def run(self, command: str, timeout: float, grant: Grant) -> Ran:
        return await self._execute(process.shell(command), timeout, grant)

    async def _execute(self, argv: list[str], timeout: float, grant: Grant) -> Ran:
        async with self._unmounted:
            scratch.remove(self._work)  # a volatile overlay refuses a used one
            os.mkdir(self._work)
            tree = confine.Mount("overlay", self.root, (self.root, self._upper, self._work))
            return await confine.run(argv, tree, self._tmp, self._state, grant, timeout)

    def put(self, edits: Edits) -> None:
        """Make the view hold these edits."""
        for path, entry in sorted(edits.items(), key=lambda edit: edit[0].split("/")):
            if entry == FOLDER:
                self._make_folder(path)
            elif entry:
                self._blobs.place(entry, self._vacate(path))
            elif self.locate(path):
                os.mknod(self._vacate(path), stat.S_IFCHR, 0)

    def touched(self) -> set[str]:
        """Every path at which the view may differ from the workspace."""
        found = set(_walk(self._upper))
        for path in list(found):
            if _covers(f"{self._upper}/{path}") and _is_folder(lower := f"{self.root}/{path}"):
                found.update(_walk(lower, f"{path}/"))
        return found

    def _make_folder(self, relative: str) -> None:
        upper = f"{self._upper}/{relative}"
        if not relative or _is_folder(upper):
            return
        self._make_folder(os.path.dirname(relative))
        replaces = os.path.lexists(upper)
        if replaces:
            os.unlink(upper)
        os.mkdir(upper)
        if replaces:
            os.setxattr(upper, OPAQUE, b"y")

    def _vacate(self, relative: str) -> str:
        """The path's place in the upper layer, with its folders made and nothing in it."""
        parent = os.path.dirname(relative)
        if parent and (place := self.locate(parent)) and not _is_folder(place):
            raise ToolError(f"{parent} is not a folder.")
        self._make_folder(parent)
        upper = f"{self._upper}/{relative}"
        if _is_folder(upper):
            scratch.remove(upper)
        elif os.path.lexists(upper):
            os.unlink(upper)
        return upper


def _is_folder(path: str) -> bool:
    info = lstat(path)
    return info is not None and stat.S_ISDIR(info.st_mode)


def _covers(upper: str) -> bool:
    """Whether what is in the upper layer here hides the workspace's folder of the same name."""
    if not _is_folder(upper):
        return os.path.lexists(upper)
    try:
        return os.getxattr(upper, OPAQUE) == b"y"
    except OSError:
        return False


def _walk(folder: str, prefix: str = "") -> Iterator[str]:
    with os.scandir(folder) as entries:
        for entry in entries:
            yield prefix + entry.name
            if entry.is_dir(follow_symlinks=False):
                yield from _walk(entry.path, f"{prefix}{entry.name}/")
