"""Which paths are by-products rather than work, and which ones git holds."""

import os
import subprocess
from collections.abc import Collection

from atomic_agent.core.workspace import within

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
        return _by_file(root, paths)
    found = {path.removeprefix("./") for path in os.fsdecode(done.stdout).split("\0") if path}
    tops = {path.partition("/")[0] for path in found}
    listing = ["--literal-pathspecs", "ls-files", "-z", "--recurse-submodules", "--"]
    held = _git(root, *listing, *(tops if len(tops) <= MOST_TOPS else ())) if found else None
    return found.difference(os.fsdecode(held.stdout).split("\0")) if held else found


def _by_file(root: str, paths: list[str]) -> set[str]:
    try:
        with open(os.path.join(root, ".gitignore"), encoding="utf-8-sig", errors="replace") as file:
            lines = file.read().splitlines()
    except OSError:
        return set()
    from pathspec import GitIgnoreSpec

    return set(GitIgnoreSpec.from_lines(lines).match_files(paths))
