"""Changes as a unified diff."""

import difflib
from collections.abc import Iterable

from atomic_agent.workspace.entries import Blobs, Change

SIZE_LIMIT = 1 << 20


def unified(path: str, old: bytes | None, new: bytes | None) -> str:
    before = "/dev/null" if old is None else f"a/{path}"
    after = "/dev/null" if new is None else f"b/{path}"
    head = f"--- {before}\n+++ {after}\n"
    sides = [old or b"", new or b""]
    if any(b"\0" in side or len(side) > SIZE_LIMIT for side in sides):
        return f"{head}Binary or large file: {len(sides[0]):,} to {len(sides[1]):,} bytes\n"
    first, second = (side.decode(errors="replace").splitlines(keepends=True) for side in sides)
    lines = list(difflib.unified_diff(first, second))[2:]
    ending = "\n\\ No newline at end of file\n"
    return head + "".join(line if line.endswith("\n") else line + ending for line in lines)


def of_changes(changes: Iterable[Change], blobs: Blobs) -> str:
    parts = []
    for change in filter(lambda change: change.is_file, changes):
        old, new = (it if it and it.kind != "folder" else None for it in (change.old, change.new))
        parts.append(unified(change.path, *(blobs.read(it) if it else None for it in (old, new))))
        if new and new.kind == "link":
            parts.append("This is a symbolic link.\n")
        elif old and new and old.kind == "file" and old.mode != new.mode:
            parts.append(f"Mode {old.mode:o} becomes {new.mode:o}.\n")
    return "".join(parts)
