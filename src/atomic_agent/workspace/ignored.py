"""Which paths are by-products rather than work."""

import os
import subprocess
from collections.abc import Collection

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


def _by_git(root: str, paths: list[str]) -> set[str]:
    try:
        # A repository's configuration can name a program to run, as its monitor.
        done = subprocess.run(
            ["git", "-c", "core.fsmonitor=false", "check-ignore", "-z", "--stdin"],
            cwd=root,
            input=b"".join(os.fsencode(f"./{path}\0") for path in paths),
            capture_output=True,
        )
    except FileNotFoundError:
        return _by_file(root, paths)
    if done.returncode > 1:
        return _by_file(root, paths)
    return {path.removeprefix("./") for path in os.fsdecode(done.stdout).split("\0") if path}


def _by_file(root: str, paths: list[str]) -> set[str]:
    try:
        with open(os.path.join(root, ".gitignore"), encoding="utf-8-sig", errors="replace") as file:
            lines = file.read().splitlines()
    except OSError:
        return set()
    from pathspec import GitIgnoreSpec

    return set(GitIgnoreSpec.from_lines(lines).match_files(paths))
