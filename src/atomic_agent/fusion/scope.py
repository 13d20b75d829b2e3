"""The paths that a task may change."""

import os
import re
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from atomic_agent.core.errors import ToolError
from atomic_agent.core.workspace import Workspace, protected, shown, within

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

WILD = re.compile(r"[*?\[]")


class Scope:
    """Each pattern is a file, a folder or a glob, relative to the workspace."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self.patterns = tuple(dict.fromkeys(patterns))
        self.globs = [it for it in self.patterns if WILD.search(it)]

    @classmethod
    def of(cls, files: Iterable[str], workspace: Workspace) -> "Scope":
        patterns = []
        for given in files:
            if not given.strip() or "\0" in given:
                raise ToolError(f"{given!r} is not a path.")
            # Writes follow links, so what a link leads to belongs to the scope as well.
            for path in (os.path.join(workspace.root, given), workspace.resolve(given)):
                name = shown(os.path.normpath(path), workspace.root)
                if os.path.isabs(name) or protected(name):
                    raise ToolError(f"{given} is outside the workspace, where no task may write.")
                patterns.append("**" if name == "." else name)
        return cls(patterns)

    @cached_property
    def _spec(self) -> "GitIgnoreSpec":
        from pathspec import GitIgnoreSpec

        return GitIgnoreSpec.from_lines(f"/{it}".replace("\\", "\\\\") for it in self.globs)

    def covers(self, path: str) -> bool:
        # Globs are tried as plain paths too, since routes have names like app/[id]/page.tsx.
        return any(within(path, it) for it in self.patterns) or (
            bool(self.globs) and self._spec.match_file(path)
        )

    def overlaps(self, other: "Scope") -> bool:
        """Whether both could change one file. Two globs that might are taken to."""
        stems = [[WILD.split(it)[0] for it in scope.globs] for scope in (self, other)]
        return (
            self._reaches(other, stems[1])
            or other._reaches(self, stems[0])
            or any(a.startswith(b) or b.startswith(a) for a in stems[0] for b in stems[1])
        )

    def _reaches(self, other: "Scope", stems: list[str]) -> bool:
        return any(
            other.covers(it) or any(within(stem, it) for stem in stems)
            for it in self.patterns
            if it not in self.globs
        )
