"""Which paths are by-products rather than work, and which ones git holds."""

import contextlib
import functools
import os
import re
import subprocess
from collections.abc import Callable, Collection, Iterable
from typing import TYPE_CHECKING

from atomic_agent.core.workspace import within

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

Locate = Callable[[str], str | None]  # where a relative path lies on disk, if anywhere

# A repository's configuration can name a program to run, as its monitor.
GIT = ("git", "-c", "core.fsmonitor=false")
MOST_TOPS = 16  # beyond which listing the whole index is quicker
CACHES = frozenset(
    {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".coverage"}
)


def cache(path: str) -> bool:
    return not CACHES.isdisjoint(path.split("/"))


def ignored(root: str, paths: Collection[str]) -> set[str]:
    """Those of `paths` that the real workspace ignores; a view's own ignore files have no say.

    A folder's path has to end in a slash.
    """
    rest = [path for path in paths if not cache(path)]
    return set(paths).difference(rest) | (_by_git(root, rest) if rest else set())


def by_products(root: str, paths: Collection[str], locate: Locate) -> set[str]:
    """Those that are ignored and, of a view's new files, those that a new project would ignore."""

    @functools.cache
    def generated(folder: str) -> bool:
        marked = folder and any(locate(folder + it) for it in ("CACHEDIR.TAG", "pyvenv.cfg"))
        packages = os.path.basename(folder[:-1]) == "node_modules"
        return bool(marked or packages or (folder and generated(_folder(folder))))

    def changed(path: str) -> str | None:
        return None if (place := locate(path)) == f"{root}/{path}" else place

    found = ignored(root, paths)
    new = [it for it in paths if it not in found and not os.path.lexists(f"{root}/{it}")]
    made = {it for it in new if generated(it if it.endswith("/") else _folder(it))}
    return found | made | _by_files(new, changed)


def tracked(root: str, paths: Collection[str]) -> bool:
    """Whether git holds any of these absolute paths, and so could tell what is in them."""
    inside = [path for path in paths if within(path, root) and os.path.lexists(path)]
    if not inside or not repository(root):
        return False
    done = _git(root, "--literal-pathspecs", "ls-files", "--", *inside)
    return bool(done and (done.stdout or done.returncode))


def repository(folder: str) -> str | None:
    """The `.git` in this folder or in the nearest one above it."""
    while not os.path.exists(found := os.path.join(folder, ".git")):
        if folder == (folder := os.path.dirname(folder)):
            return None
    return found


def _git(root: str, *words: str, input: bytes = b"") -> subprocess.CompletedProcess[bytes] | None:
    """None if git is not installed."""
    try:
        return subprocess.run([*GIT, *words], cwd=root, input=input, capture_output=True)
    except FileNotFoundError:
        return None


def _by_git(root: str, paths: list[str]) -> set[str]:
    # With the index, git would go through all of it for each path.
    asked = b"".join(os.fsencode(f"./{path}\0") for path in paths)
    done = _git(root, "check-ignore", "--no-index", "-z", "--stdin", input=asked)
    if not done or done.returncode > 1:
        return _by_files(paths, lambda path: f"{root}/{path}")
    found = {path.removeprefix("./") for path in os.fsdecode(done.stdout).split("\0") if path}
    tops = {path.partition("/")[0] for path in found}
    listing = ["--literal-pathspecs", "ls-files", "-z", "--recurse-submodules", "--"]
    held = _git(root, *listing, *(tops if len(tops) <= MOST_TOPS else ())) if found else None
    return found.difference(os.fsdecode(held.stdout).split("\0")) if held else found


def _by_files(paths: Iterable[str], locate: Locate) -> set[str]:
    """As the `.gitignore` files say, the nearest first."""

    @functools.cache
    def rules(folder: str) -> list[tuple[int, "GitIgnoreSpec"]]:
        """Each with the length of its folder's path."""
        above = rules(_folder(folder)) if folder else []
        place = locate(f"{folder}.gitignore")
        if not place or not os.path.isfile(place) or os.path.islink(place):
            return above
        from pathspec import GitIgnoreSpec

        with (
            contextlib.suppress(OSError, ValueError, re.error),
            open(place, encoding="utf-8-sig", errors="replace") as file,
        ):
            return [(len(folder), GitIgnoreSpec.from_lines(file.read().splitlines())), *above]
        return above

    def matches(path: str) -> bool:
        said = (spec.check_file(path[start:]).include for start, spec in rules(_folder(path)))
        return next((it for it in said if it is not None), False)

    return set(filter(matches, paths))


def _folder(path: str) -> str:
    """The one that holds it, with a slash at its end; the top is ""."""
    return path[: path.rstrip("/").rfind("/") + 1]
