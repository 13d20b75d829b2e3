"""Looking into folders that people have filled: with links, and names in any letter case."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from operator import attrgetter

SETTLING = 2 * 10**9  # nanoseconds: the coarsest clock of a file system


def listing(folder: str) -> list[os.DirEntry[str]]:
    """In order, without links that lead nowhere. Empty if the folder cannot be read."""
    try:
        with os.scandir(folder) as found:
            real = [it for it in found if not it.is_symlink() or os.path.exists(it)]
    except OSError:
        return []
    return sorted(real, key=attrgetter("name"))


def entries(folder: str) -> dict[str, os.DirEntry[str]]:
    """By name in lower case. Of two spellings, the upper-case one counts."""
    return {entry.name.lower(): entry for entry in reversed(listing(folder))}


def resolved(folder: str, real: str) -> Iterator[tuple[os.DirEntry[str], str]]:
    """Each entry with its real path, given the folder's: `realpath` on all of them is slow."""
    for it in listing(folder):
        yield it, os.path.realpath(it) if it.is_symlink() else f"{real}{os.sep}{it.name}"


def real_path(path: str, root: str) -> str:
    """Of a normal path under a real one. Only the steps between them are looked at."""
    place = path
    while len(place) > len(root) and not os.path.islink(place):
        place = os.path.dirname(place)
    return path if place == root and os.name == "posix" else os.path.realpath(path)


def stamp(folder: str, left_out: frozenset[str], most: int) -> str | None:
    """What changes whenever a file under the folder does.

    None where that cannot be relied on: with a link, or a change so recent that the next one
    could get the same time. Also with over `most` entries.
    """
    marks, waiting, settled = [folder], [folder], time.time_ns() - SETTLING
    while waiting:
        with suppress(PermissionError), os.scandir(waiting.pop()) as found:
            for entry in (it for it in found if it.name not in left_out):
                info = entry.stat(follow_symlinks=False)
                if entry.is_symlink() or info.st_ctime_ns > settled or len(marks) > most:
                    return None
                marks.append(f"{entry.path} {info.st_ino} {info.st_ctime_ns} {info.st_mtime_ns}")
                if entry.is_dir():
                    waiting.append(entry.path)
    return "\n".join(marks)
