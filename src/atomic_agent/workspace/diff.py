"""Changes as a unified diff."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from atomic_agent.workspace.entries import FOLDER, Blobs, Change
from atomic_agent.workspace.matching import Matcher

SIZE_LIMIT = 1 << 20
OPAQUE = "Binary or large file: {:,} to {:,} bytes\n"


def unified(path: str, old: bytes | None, new: bytes | None) -> str:
    head = _head(path, old, new)
    sides = [old or b"", new or b""]
    if any(b"\0" in side or len(side) > SIZE_LIMIT for side in sides):
        return head + OPAQUE.format(*map(len, sides))
    first, second = (re.findall(r".*\n|.+", side.decode(errors="replace")) for side in sides)
    lines = _hunks(first, second)
    ending = "\n\\ No newline at end of file\n"
    return head + "".join(line if line.endswith("\n") else line + ending for line in lines)


def _hunks(old: list[str], new: list[str]) -> Iterator[str]:
    for steps in Matcher(old, new).get_grouped_opcodes():
        yield f"@@ -{_span(steps[0][1], steps[-1][2])} +{_span(steps[0][3], steps[-1][4])} @@\n"
        for kind, a, b, c, d in steps:
            same = kind == "equal"
            yield from ((" " if same else "-") + line for line in old[a:b])
            yield from () if same else ("+" + line for line in new[c:d])


def _span(start: int, stop: int) -> str:
    return str(stop) if stop - start == 1 else f"{start + (stop > start)},{stop - start}"


def of_changes(changes: Iterable[Change], blobs: Blobs) -> str:
    parts, packages = [], Counter[str]()
    for change in filter(lambda change: change.is_file, changes):
        if change.package:
            packages[change.package] += 1
            continue
        path = change.path
        old, new = (it if it and it.kind != "folder" else None for it in (change.old, change.new))
        if max(sizes := (blobs.size(old), blobs.size(new))) > SIZE_LIMIT:
            parts.append(_head(path, old, new) + OPAQUE.format(*sizes))
        else:
            parts.append(unified(path, *(blobs.read(it) if it else None for it in (old, new))))
        if new and new.kind == "link":
            parts.append("This is a symbolic link.\n")
        elif old and new and old.kind == "file" and old.mode != new.mode:
            parts.append(f"Mode {old.mode:o} becomes {new.mode:o}.\n")
    for folder, count in packages.items():
        parts.append(f"{_head(folder, FOLDER, FOLDER)}Installed packages: {count:,} files\n")
    return "".join(parts)


def _head(path: str, old: object, new: object) -> str:
    def side(name: str, content: object) -> str:
        # A name with a line break in it could pose as lines of another file.
        return "/dev/null" if content is None else name if name.isprintable() else json.dumps(name)

    return f"--- {side(f'a/{path}', old)}\n+++ {side(f'b/{path}', new)}\n"
