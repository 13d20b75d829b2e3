"""Looking into folders that people have filled: with links, and names in any letter case."""

import os
from collections.abc import Iterator
from operator import attrgetter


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
