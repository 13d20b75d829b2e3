"""The paths that a task may change."""

import contextlib
import os
import re
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from atomic_agent.core.errors import ToolError
from atomic_agent.core.workspace import Workspace, protected, shown, within
from atomic_agent.workspace.entries import parents

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

WILD = re.compile(r"[*?\[]")
CHOICE = re.compile(r"\{([^{}]*,[^{}]*)\}")
ENDING = re.compile(r"\.[^*?\]/]*$")
MAX_CHOICES = 256


class Scope:
    """Each pattern is a file, a folder or a glob, relative to the workspace."""

    def __init__(self, patterns: Iterable[str], folders: Iterable[str] = ()) -> None:
        self.patterns = tuple(dict.fromkeys(patterns))
        self.globs = [it for it in self.patterns if WILD.search(it)]
        self._folders = list(folders)  # the patterns that are known to be folders
        # Globs count as plain paths too, since routes have names like app/[id]/page.tsx.
        self._plain = frozenset(self.patterns)
        self._above = self._plain.union(*map(parents, self.patterns))
        self._stems = {it: WILD.split(it)[0] for it in self.globs}
        self._trees = tuple(it for glob, it in self._stems.items() if _is_tree(glob, it))

    @classmethod
    def of(cls, files: Iterable[str], workspace: Workspace) -> "Scope":
        patterns, folders = [], []
        for given in files:
            if not given.strip() or "\0" in given:
                raise ToolError(f"{given!r} is not a path.")
            if given.startswith("!") and not os.path.lexists(workspace.resolve(given)):
                raise ToolError(f"{given}: files cannot leave paths out. List those to change.")
            # Writes follow links, so what a link leads to belongs to the scope as well.
            spelt, real = os.path.join(workspace.root, given), workspace.resolve(given)
            for path in (spelt, real) if within(spelt, workspace.root) else (real,):
                name = shown(os.path.normpath(path), workspace.root)
                if os.path.isabs(name) or protected(name):
                    raise ToolError(f"{given} is outside the workspace, where no task may write.")
                patterns.append("**" if name == "." else name)
                folders += [name] if given.endswith("/") or os.path.isdir(path) else []
        return cls(patterns, folders)

    def covers(self, path: str) -> bool:
        if path.startswith(self._trees):
            return True
        above = [path, *parents(path), ""]
        return not self._plain.isdisjoint(above) or any(
            spec.match_file(path) for folder in above for spec in self._specs.get(folder, ())
        )

    @property
    def starts(self) -> set[str]:
        """For each pattern, the nearest path at or below which all that it covers lies."""
        return {it.rpartition("/")[0] for it in self._stems.values()}.union(self.patterns)

    def overlaps(self, other: "Scope") -> bool:
        """Whether both could change one file. Two globs that might are taken to."""
        return self._reaches(other) or other._reaches(self)

    def _reaches(self, other: "Scope") -> bool:
        if not self._plain.isdisjoint(other._above):
            return True
        if not other.globs:
            return False
        deep = tuple(it for glob, it in other._stems.items() if _deep(glob[len(it) :]))
        return (
            any(other.covers(it) for it in self.patterns if it not in self._stems)
            or any(f"{it}/".startswith(deep) for it in self._folders)
            or any(
                mine.startswith(theirs) and not _differ_in_type(a, b)
                for a, mine in self._stems.items()
                for b, theirs in other._stems.items()
            )
        )

    @cached_property
    def _specs(self) -> dict[str, list["GitIgnoreSpec"]]:
        """By the folder that each starts in, so that a path meets only those that could match."""
        specs: dict[str, list[GitIgnoreSpec]] = {}
        for glob, stem in self._stems.items():
            if _is_tree(glob, stem):
                continue
            with contextlib.suppress(ValueError, re.error):  # pages/[user-id].tsx is only a name
                specs.setdefault(stem.rpartition("/")[0], []).append(_compiled(glob))
        return specs


def spelled_out(pattern: str, root: str) -> list[str]:
    """What `src/*.{js,ts}` stands for."""
    patterns = [pattern]
    while any(map(CHOICE.search, patterns)) and not os.path.lexists(os.path.join(root, pattern)):
        patterns = [new for it in patterns for new in _choices(it)]
        if len(patterns) > MAX_CHOICES:
            raise ToolError(f"{pattern} stands for over {MAX_CHOICES} paths. Use * or a folder.")
    return patterns


def _choices(pattern: str) -> list[str]:
    if not (found := CHOICE.search(pattern)):
        return [pattern]
    return [pattern[: found.start()] + it + pattern[found.end() :] for it in found[1].split(",")]


def _compiled(glob: str) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines([f"/{glob}".replace("\\", "\\\\")])


def _is_tree(glob: str, stem: str) -> bool:
    """The usual glob, `src/**`, needs no matcher."""
    return glob == f"{stem}**" and stem[-1:] in ("", "/")


def _deep(rest: str) -> bool:
    return "/" in rest or "**" in rest


def _differ_in_type(a: str, b: str) -> bool:
    first, second = ENDING.search(a), ENDING.search(b)
    return bool(first and second and not a.endswith(second[0]) and not b.endswith(first[0]))
