"""Confined commands on the real workspace: those that may write it, and those that only seem to."""

import contextlib
import os
import shutil
from typing import TYPE_CHECKING

from msgspec.structs import replace

from atomic_agent.core.workspace import PROTECTED, Grant, Ran, protected, shown, within
from atomic_agent.workspace import process
from atomic_agent.workspace.confine.mounts import guards
from atomic_agent.workspace.confine.sight import Mount
from atomic_agent.workspace.confine.walls import Cell
from atomic_agent.workspace.entries import (
    FOLDER,
    entry_at,
    inherit_owner,
    is_folder,
    lstat,
    parents,
    printable,
)
from atomic_agent.workspace.ignored import cache, ignored
from atomic_agent.workspace.scratch import remove, rescue
from atomic_agent.workspace.view import View

if TYPE_CHECKING:
    from atomic_agent.workspace.folder import Folder


async def throwaway(folder: "Folder", command: str, timeout: float, grant: Grant) -> Ran:
    written, existing = [], []
    with folder.view() as view:
        ran = await view.run(command, timeout, grant)
        for path in sorted(path for path in view.touched() if not cache(path)):
            place, real = view.locate(path), _real(folder.root, path)
            if not os.path.lexists(real):  # so a build's output need not be read
                written += [path] if place and not is_folder(place) else []
                continue
            old, new = entry_at(real), entry_at(place) if place else None
            if old != new and not {old, new} <= {None, FOLDER}:
                written.append(path)
                existing.append(path)
    tampered = bool(set(existing) - ignored(folder.root, existing))
    return Ran(ran.code, ran.output, tuple(map(printable, written)), tampered)


async def in_place(folder: "Folder", command: str, timeout: float, grant: Grant) -> Ran:
    walls, root = folder.walls, folder.root
    rung, (grant, repositories) = await walls.rung(), await folder.closed(grant)
    # Confined, root has no right to another user's files, but it has to copies of them.
    if not rung.full or os.geteuid() == 0 != os.stat(root).st_uid:
        with folder.view() as view:
            ran = await view.run(command, timeout, grant)
            return replace(ran, discarded=_write_back(view, (*grant.hidden, *grant.locked)))
    hidden = [path for path in grant.hidden if within(path, root)]
    locked = [*(os.path.join(root, name) for name in PROTECTED), *repositories, *grant.locked]
    frozen = any(within(root, path) for path in locked)
    links = {it: os.readlink(it) for it in locked if os.path.islink(it)}
    locked = [it for it in map(os.path.realpath, locked) if within(it, root) and it != root]
    tree = [Mount("read" if frozen else "write", root, (root,))]
    tree += [
        it for it in guards(root, hidden, locked, walls.blank) if not frozen or it.kind != "write"
    ]
    # A mount can guard neither a link nor what is not there yet, so these are put right after.
    loose = {it: None for it in (*hidden, *locked) if not os.path.lexists(it)} | links
    try:
        cell = Cell(grant, folder.tmp, tree, lasting=True)
        ran = await walls.run(rung, process.shell(command), cell, timeout)
    finally:
        made = _put_right(loose, walls.state)
    return replace(ran, discarded=tuple(shown(path, root) for path in made))


def _put_right(loose: dict[str, str | None], state: str) -> list[str]:
    """Move away what now stands at these paths. It is kept, in case the user made it."""
    made = []
    for path, link in loose.items():
        now = os.readlink(path) if os.path.islink(path) else os.path.lexists(path) or None
        parent = os.path.dirname(path)
        if now != link and os.path.realpath(parent) == parent and os.path.isdir(parent):
            made.append(path)
            if now:
                rescue(path, os.path.basename(path), state)
            if link:
                os.symlink(link, path)
    return made


def _write_back(view: View, closed: tuple[str, ...]) -> tuple[str, ...]:
    """Make the workspace hold what a command left in its view. Returns what was left out."""
    refused, paths = [], []
    for path in sorted(view.touched(), key=lambda path: path.split("/")):
        real, place = os.path.join(view.root, path), view.locate(path)
        holds = any(within(it, real) and os.path.lexists(it) for it in closed)
        if protected(path) or any(within(real, it) for it in closed):
            refused += [] if place and is_folder(place) else [path]
        elif holds and not (place and is_folder(place)):
            refused.append(path)
        else:
            paths.append((path, place))
    for path, place in reversed(paths):
        if is_folder(real := _real(view.root, path)):
            if not (place and is_folder(place)):
                with contextlib.suppress(OSError):  # it stays if the user has put something in it
                    os.rmdir(real)
        elif real and (not place or is_folder(place)):
            remove(real)
    for path, place in paths:
        if place and (real := _real(view.root, path)):
            if is_folder(place):
                os.makedirs(real, exist_ok=True)
            elif not is_folder(real):
                old = lstat(real)
                if os.path.islink(real) or os.path.islink(place):
                    remove(real)
                inherit_owner(shutil.move(place, real), old)
    return tuple(map(printable, refused))


def _real(root: str, path: str) -> str:
    """The path in the workspace, or "" if a link there would lead elsewhere."""
    linked = any(os.path.islink(f"{root}/{parent}") for parent in parents(path))
    return "" if linked else f"{root}/{path}"
