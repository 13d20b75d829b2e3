"""Naming many paths in a line."""

import posixpath
from collections.abc import Sequence

from atomic_agent.core.text import listed


def briefly(paths: Sequence[str], most: int = 8) -> str:
    """Too many go by their folders, so that a build's output does not crowd out the rest."""
    if len(paths) <= most:
        return listed(list(paths), most)
    groups: dict[str, list[str]] = {}
    for path in paths:
        groups.setdefault(path.partition("/")[0], []).append(path)
    names = [
        f"{len(group):,} files in {posixpath.commonpath(group)}/" if group[1:] else group[0]
        for group in groups.values()
    ]
    return listed(names, most)
