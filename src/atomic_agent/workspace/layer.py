"""What a view has changed: a folder of its own files, and the paths that it has deleted."""

import os
import re
from collections.abc import Callable, Iterator

from atomic_agent.core.errors import ToolError
from atomic_agent.core.workspace import shown, within
from atomic_agent.workspace import scratch
from atomic_agent.workspace.entries import is_folder, parents

MAX_LINKS = 40
SEPARATOR = r"[/\\]" if os.sep == "\\" else "/"


class Layer:
    def __init__(self, root: str, folder: str) -> None:
        self.root = root
        self.upper, self.work, self.tmp = (
            os.path.join(folder, it) for it in ("upper", "work", "tmp")
        )
        self.gone: set[str] = set()  # the workspace no longer shows through at or below these
        self.unseen: set[str] = set()  # hidden from a command, which so cannot have deleted them
        os.mkdir(self.upper)
        os.mkdir(self.tmp)

    @property
    def empty(self) -> bool:
        return not self.gone and not os.listdir(self.upper)

    def resolve(self, path: str) -> str:
        todo = _steps(os.path.join(self.root, os.path.expanduser(path)))
        real, links = "", 0
        while todo:
            step = os.path.normpath(os.path.join(real, todo.pop()))
            place = self.locate(step)
            if place is None or not os.path.islink(place):
                real = step
                continue
            if (links := links + 1) > MAX_LINKS:
                raise ToolError(f"{path} leads through too many links.")
            todo += _steps(os.readlink(place))
        return real

    def locate(self, path: str) -> str | None:
        """Where the view's version of a path lies on disk, if it has one."""
        if os.path.isabs(path):
            if path == self.root or not within(path, self.root):
                return path
            path = shown(path, self.root)
        if _reaches(self.upper, path):
            return f"{self.upper}/{path}"
        return f"{self.root}/{path}" if self.shows(path) else None

    def shows(self, path: str) -> bool:
        """Whether the workspace has this path, and the view has not deleted it."""
        return self.gone.isdisjoint([path, *parents(path)]) and _reaches(self.root, path)

    def touched(self) -> set[str]:
        """Every path at which the view may differ from the workspace."""
        return self.deleted().union(path for path, _ in walk(self.upper))

    def deleted(self) -> set[str]:
        """The workspace's paths that have been deleted, even if they were then made anew."""
        found = self.gone - self.unseen
        for path in list(found):
            if _reaches(self.root, path) and is_folder(lower := f"{self.root}/{path}"):
                found.update(it for it, _ in walk(lower, self.unseen.__contains__, f"{path}/"))
        return found

    def make_folder(self, path: str) -> None:
        for name in [*reversed(list(parents(path))), path] if path else ():
            if not is_folder(upper := f"{self.upper}/{name}"):
                if os.path.lexists(upper):
                    os.unlink(upper)
                os.mkdir(upper)

    def vacate(self, path: str) -> str:
        """The path's place in the layer, with its folders made and nothing in it."""
        for parent in parents(path):
            if place := self.locate(parent):
                if not is_folder(place):
                    raise ToolError(f"{parent} is not a folder.")
                break
        self.make_folder(path.rpartition("/")[0])
        if is_folder(f"{self.root}/{path}"):
            self.gone.add(path)
        scratch.remove(upper := f"{self.upper}/{path}")
        return upper

    def delete(self, path: str) -> None:
        if _reaches(self.upper, path):
            scratch.remove(f"{self.upper}/{path}")
        if self.shows(path):
            self.gone.add(path)


def walk(
    folder: str, skip: Callable[[str], bool] = lambda path: False, prefix: str = ""
) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Everything below a folder by relative path, each folder before what it holds."""
    todo = [(folder, prefix)]
    while todo:
        folder, prefix = todo.pop()
        with os.scandir(folder) as listing:
            entries = list(listing)
        for entry in entries:
            if not skip(path := prefix + entry.name):
                if entry.is_dir(follow_symlinks=False):
                    todo.append((entry.path, f"{path}/"))
                yield path, entry


def _reaches(base: str, path: str) -> bool:
    """Whether a path is there, by way of real folders alone."""
    there = os.path.lexists(f"{base}/{path}")
    return there and all(is_folder(f"{base}/{parent}") for parent in parents(path))


def _steps(path: str) -> list[str]:
    """A path's names as a stack, with the filesystem's root on top if it is absolute."""
    drive, rest = os.path.splitdrive(path)
    start = [drive + os.sep] if os.path.isabs(path) else []
    return [*start, *re.split(SEPARATOR, rest)][::-1]
