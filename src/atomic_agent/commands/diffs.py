"""A unified diff as numbered rows. No line is left out: what is not a hunk is a note."""

import json
import re
from typing import Literal

from msgspec import Struct

from atomic_agent.core.text import inert

_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")

Kind = Literal["same", "added", "removed", "hunk", "note"]
_KINDS: dict[str, Kind] = {" ": "same", "+": "added", "-": "removed"}


class Row(Struct, array_like=True, gc=False):  # a diff may have a million of them
    kind: Kind
    text: str
    old: int | None = None
    new: int | None = None


class FileDiff(Struct):
    path: str
    change: Literal["new", "deleted", "changed"] = "changed"
    rows: list[Row] = []
    added: int = 0
    removed: int = 0


def is_diff(text: str) -> bool:
    return text.startswith("--- ") and text.partition("\n")[2].startswith("+++ ")


def file_diffs(diff: str) -> list[FileDiff]:
    files = _parse(inert(diff).removesuffix("\n").split("\n")) if diff else []
    for file in files:
        file.added = sum(row.kind == "added" for row in file.rows)
        file.removed = sum(row.kind == "removed" for row in file.rows)
    return files


def _parse(lines: list[str]) -> list[FileDiff]:
    files = [FileDiff("")]
    old = new = old_end = new_end = 0
    numbered = enumerate(lines)
    for index, line in numbered:
        rows = files[-1].rows
        # Inside a hunk, "--- x" is the removed line "-- x", not the start of another file.
        if (old < old_end or new < new_end) and (kind := _KINDS.get(line[:1])):
            was, stays = kind != "added", kind != "removed"
            rows.append(Row(kind, line[1:], old if was else None, new if stays else None))
            old, new = old + was, new + stays
        elif is_diff("\n".join(lines[index : index + 2])):
            files.append(_file(line[4:], next(numbered)[1][4:]))
        elif hunk := _HUNK.match(line):
            old, old_count, new, new_count = (int(it or 1) for it in hunk.groups())
            old_end, new_end = old + old_count, new + new_count
            rows.append(Row("hunk", line))
        else:
            rows.append(Row("note", line))
    return files if files[0].rows else files[1:]


def _file(*names: str) -> FileDiff:
    before, after = map(_unquoted, names)
    if after == "/dev/null":
        return FileDiff(before.removeprefix("a/"), "deleted")
    return FileDiff(after.removeprefix("b/"), "new" if before == "/dev/null" else "changed")


def _unquoted(name: str) -> str:
    """A name is JSON if it has characters that cannot be printed. Only those stay escaped."""
    if not name.startswith('"'):
        return name
    try:
        return "".join(it if it.isprintable() else ascii(it)[1:-1] for it in json.loads(name))
    except ValueError:
        return name
