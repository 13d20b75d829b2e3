"""From what a worker left in its view to changes of the workspace."""

import hashlib
import time
from collections.abc import Callable, Sequence, Set

from atomic_agent.core.workspace import protected
from atomic_agent.fusion.scope import WILD, Scope
from atomic_agent.workspace import ripgrep
from atomic_agent.workspace.entries import (
    FOLDER,
    OTHER,
    Blobs,
    Change,
    Edits,
    Entry,
    entry_at,
    is_folder,
    lstat,
    parents,
    printable,
)
from atomic_agent.workspace.ignored import by_products, cache
from atomic_agent.workspace.view import View

EMPTY = hashlib.sha256().hexdigest()
CLOCK_TICK = 10_000_000  # nanoseconds by which a file's time may lag


def harvest(
    view: View,
    blobs: Blobs,
    scope: Scope,
    base: Edits,
    meant: Set[str],
    writable: Callable[[str], bool],
) -> tuple[Edits, list[str]]:
    """The view's own edits within the scope, and the paths that it changed outside it.

    Those that are `meant` were written by name, and so are no by-products of a command.
    """

    def before(path: str) -> Entry | None:
        if path in base:
            return base[path]
        replaced = any(base.get(it, FOLDER) != FOLDER for it in parents(path))
        return None if replaced else entry_at(f"{view.root}/{path}")

    # Deleting what an earlier task made leaves no trace in the view.
    touched = {path for path in view.touched().union(base) if not cache(path)}
    installed = view.installed() if scope.patterns else {}
    noise = _unwanted(view, touched - installed.keys() - meant, scope)
    edits: Edits = {}
    dropped, emptied = [], []
    deleted, strayed = dict[str, Entry](), set[Entry | None]()
    for path in sorted(touched - noise):
        place, ours = view.locate(path), path in installed or scope.covers(path)
        look = blobs.capture if ours else entry_at
        old, new = before(path), look(place) if place else None
        if old == new or (old is None and new == FOLDER and path not in scope.patterns):
            continue
        names = path + (new.content if new else "")
        if printable(names) != names:
            dropped.append(printable(path))
        elif old == FOLDER and new is None:
            emptied.append(path)
        elif old not in (None, FOLDER) and view.unseen(path) and path not in meant:
            dropped.append(path)  # a command took it for absent, and would wipe out what it holds
        elif ours and not protected(path) and new != OTHER and writable(path):
            edits[path] = new
            deleted |= {path: old} if old and not new else {}
        else:
            dropped.append(path)
            strayed.add(new)
    for path, old in deleted.items():
        if old in strayed and old.content != EMPTY:  # half of a move would lose the file
            del edits[path]
            dropped.append(path)
    changed, needed = ({it for path in paths for it in parents(path)} for paths in (edits, dropped))
    for folder in emptied:
        if (
            (scope.covers(folder) or folder in changed)
            and writable(folder)
            and folder not in needed
        ):
            edits[folder] = None
    for path in [path for path, entry in edits.items() if entry]:
        missing = [it for it in parents(path) if it not in edits and before(it) != FOLDER]
        if any(before(it) for it in missing):  # a file stands there, and has to stay
            del edits[path]
            dropped.append(path)
        else:
            edits |= dict.fromkeys(missing, FOLDER)
    return edits, dropped


def _unwanted(view: View, paths: Set[str], scope: Scope) -> set[str]:
    """The by-products, unless the task was given that very file, folder or kind of file."""
    if not (paths := paths - set(scope.patterns)):
        return set()
    samples = {it: WILD.sub("x", it) if it in scope.globs else f"{it}/" for it in scope.patterns}
    noise = by_products(view.root, [*paths, *samples.values()], view.locate)
    wanted = Scope(pattern for pattern, sample in samples.items() if sample in noise)
    return {it for it in noise.intersection(paths) if not wanted.covers(it)}


class Baseline:
    """What the tasks' files held when the work began, so that a user's edit is noticed."""

    def __init__(self, root: str, blobs: Blobs) -> None:
        self._root = root
        self._blobs = blobs
        self._entries: dict[str, Entry | None] = {}
        self._stamps: dict[str, object] = {}
        self._folders: dict[str, int | None] = {}  # their inodes
        self._began = time.time_ns() - CLOCK_TICK

    async def take(self, scopes: Sequence[Scope]) -> None:
        whole = Scope(pattern for scope in scopes for pattern in scope.patterns)
        self._entries = {it: self._blobs.capture(f"{self._root}/{it}") for it in whole.patterns}
        # A glob may cover the whole tree, so its files are stamped rather than read.
        if folders := [it for it in whole.starts if is_folder(f"{self._root}/{it}")]:
            listed = await ripgrep.files(self._root, under=() if "" in folders else folders)
            covered = filter(whole.covers, listed)
            self._stamps = {path: self._stamp(path) for path in covered}
        homes = {it.rpartition("/")[0] for it in self._stamps}.union(whole.starts)
        self._folders = {it: self._inode(it) for it in homes.union(*map(parents, homes))}

    def changes(self, edits: Edits) -> list[Change]:
        changes = [Change(path, self._old(path), new) for path, new in sorted(edits.items())]
        return [change for change in changes if change.old != change.new]

    def _old(self, path: str) -> Entry | None:
        if path not in self._entries:
            now = self._blobs.capture(f"{self._root}/{path}")
            if path in self._stamps:
                self._entries[path] = now if self._stamp(path) == self._stamps[path] else OTHER
            else:
                # No listing has it, since it is ignored or new, so only times can tell.
                # A file keeps its own when the folder that holds it is moved here.
                fresh = now not in (None, FOLDER) and any(map(self._new, [path, *parents(path)]))
                self._entries[path] = None if fresh else now
        return self._entries[path]

    def _new(self, path: str) -> bool:
        if path in self._folders:
            return self._inode(path) != self._folders[path]
        info = lstat(f"{self._root}/{path}")
        return bool(info and info.st_ctime_ns > self._began)

    def _inode(self, path: str) -> int | None:
        info = lstat(f"{self._root}/{path}")
        return info.st_ino if info else None

    def _stamp(self, path: str) -> object:
        info = lstat(f"{self._root}/{path}")
        return info and (info.st_ino, info.st_size, info.st_mtime_ns, info.st_ctime_ns)
