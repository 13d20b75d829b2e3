"""Installed packages: which paths they are, and how they are shown."""

from collections.abc import Container, Iterable

from atomic_agent.core.private import PACKAGES

LOCKFILES = frozenset(
    {"package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "pnpm-lock.yaml", "bun.lock"}
    | {"uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock", "pylock.toml"}
    | {"Cargo.lock", "go.sum", "Gemfile.lock", "composer.lock"}
)


def package_folder(path: str) -> str | None:
    """The outermost folder of packages that holds a relative path."""
    names = path.split("/")
    if PACKAGES.isdisjoint(names[:-1]) or path.startswith("/"):
        return None
    depth = next(index for index, name in enumerate(names) if name in PACKAGES)
    return "/".join(names[: depth + 1])


def installed(path: str) -> bool:
    """Whether a package manager would write this path."""
    return path.rpartition("/")[2] in LOCKFILES or package_folder(path) is not None


def folded(paths: Iterable[str], installed: Container[str]) -> list[str]:
    """The paths, with one name for each folder of packages that an installer wrote."""
    return sorted({(path in installed and package_folder(path)) or path for path in paths})
