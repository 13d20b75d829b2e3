"""One transaction on the real tree: all of its changes land, or none, also across a crash.

Each new file is staged in a slot beside the tree and exchanged with the old one, so whatever was
displaced can be checked, and put back. The journal is written first and says where the slots are.
"""

import contextlib
import os
from collections.abc import Sequence
from functools import cache

from msgspec import Struct

from atomic_agent.core.errors import Conflict
from atomic_agent.workspace.entries import (
    FOLDER,
    Blobs,
    Change,
    Entry,
    entry_at,
    flush,
    inherit_owner,
    lstat,
)
from atomic_agent.workspace.ignored import CACHES
from atomic_agent.workspace.renames import PARKED, exchange, move, settle
from atomic_agent.workspace.scratch import remove, rescue

DRAFT = "~"


class Step(Struct, frozen=True):
    path: str  # absolute
    old: Entry | None
    new: Entry | None
    slot: str


def plan(root: str, changes: Sequence[Change], name: str) -> list[Step]:
    """Removals from the inside out, then the rest from the outside in."""
    removals, others = [], []
    for change in sorted(changes, key=lambda change: change.path.split("/")):
        if change.new is None or (change.old and FOLDER in (change.old, change.new)):
            removals.append(Change(change.path, change.old, None))
            change = Change(change.path, None, change.new)
        if change.new:
            others.append(change)
    ordered = [(os.path.join(root, it.path), it) for it in removals[::-1] + others]
    moving = {path for path, _ in ordered}
    steps = []
    for number, (path, change) in enumerate(ordered):
        # The nearest folder that is there throughout, so on the file's own filesystem.
        home = os.path.dirname(path)
        while home in moving or not os.path.isdir(home):
            home = os.path.dirname(home)
        slot = os.path.join(home, f".atomic-agent-{name}-{number}")
        steps.append(Step(path, change.old, change.new, slot))
    return steps


def stale(root: str, changes: Sequence[Change]) -> list[str]:
    """The paths that no longer hold what the changes expect."""
    moving = {change.path for change in changes}
    real = cache(os.path.realpath)

    def expected(change: Change) -> bool:
        path = os.path.join(root, change.path)
        parent = os.path.dirname(path)
        if os.path.dirname(change.path) in moving and change.old is None:
            # Its folder is being made; a link that stands there now leads elsewhere.
            return real(parent) != parent or entry_at(path) in (None, change.new)
        if real(parent) != parent:
            return False
        now = entry_at(path)
        return now == change.old or (not change.is_file and now == change.new)

    return [change.path for change in changes if not expected(change)]


def forward(steps: Sequence[Step], blobs: Blobs) -> None:
    # Under another name first, so that a slot never holds half a file.
    staged = {step.slot + DRAFT: step.new for step in steps if step.new and step.new != FOLDER}
    for draft, entry in staged.items():
        blobs.place(entry, draft)
    for step in steps:
        if step.old and step.slot + DRAFT in staged:
            inherit_owner(step.slot + DRAFT, lstat(step.path))
    flush([draft for draft, entry in staged.items() if entry.kind == "file"])
    for draft in staged:
        os.rename(draft, draft.removesuffix(DRAFT))
    for step in steps:
        try:
            _swap(step)
        except (FileExistsError, FileNotFoundError, NotADirectoryError):
            raise Conflict([step.path]) from None
    flush([it for it in {os.path.dirname(step.path) for step in steps} if os.path.isdir(it)])


def _swap(step: Step) -> None:
    if step.new == FOLDER:
        os.makedirs(step.path, exist_ok=True)
    elif step.old == FOLDER:
        with contextlib.suppress(OSError):  # it stays if something else has been put in it
            if CACHES.issuperset(left := os.listdir(step.path)):
                for name in left:
                    remove(os.path.join(step.path, name))
            os.rmdir(step.path)
    elif step.old is None:
        os.makedirs(os.path.dirname(step.path), exist_ok=True)
        move(step.slot, step.path)
    else:
        if step.new:
            exchange(step.slot, step.path)
        else:
            os.rename(step.path, step.slot)
        if entry_at(step.slot) != step.old:
            raise Conflict([step.path])


def backward(steps: Sequence[Step], state: str) -> list[str]:
    """Undo whatever part of `forward` ran. Returns the files whose paths were in use again."""
    saved = []
    for step in reversed(steps):
        if step.new == FOLDER:
            with contextlib.suppress(OSError):
                os.rmdir(step.path)
            continue
        if step.old == FOLDER:
            with contextlib.suppress(FileExistsError, NotADirectoryError):
                os.makedirs(step.path)
            continue
        settle(step.slot, step.path, step.new)
        now, slot = entry_at(step.path), entry_at(step.slot)
        if step.old is None:
            if slot is None and now == step.new:
                os.rename(step.path, step.slot)
        elif slot is None or slot in (step.new, now):
            continue  # nothing was displaced, or it is back
        elif now == step.new and os.path.isdir(os.path.dirname(step.path)):
            (exchange if step.new else move)(step.slot, step.path)
        else:
            saved.append(rescue(step.slot, os.path.basename(step.path), state))
    return saved


def clear(steps: Sequence[Step]) -> None:
    for step in steps:
        for ending in ("", DRAFT, PARKED):
            with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                os.unlink(step.slot + ending)
