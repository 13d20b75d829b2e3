"""A tree of files that tools act on, and the limits that the gate puts on it."""

import os
from typing import Literal, Protocol, runtime_checkable

from msgspec import Struct, structs

from atomic_agent.core.errors import Refusal

# throwaway: writes are discarded. confined: writes stay in the workspace. host: no limits.
Confinement = Literal["throwaway", "confined", "host"]

PROTECTED = frozenset({".git", ".atomic-agent"})


class Grant(Struct, frozen=True):
    """All that one call may do. Paths are absolute and resolved."""

    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()
    commands: Confinement | None = None
    network: bool = False
    variables: tuple[str, ...] = ()  # passed to a confined command
    hidden: tuple[str, ...] = ()  # absent from searches and commands
    locked: tuple[str, ...] = ()  # commands cannot change these
    visible: tuple[str, ...] = ()  # a confined command may read these too
    unconfined: bool = False  # a view's command may run although nothing confines it
    background: bool = False  # the command lasts until the conversation ends


class Ran(Struct, frozen=True):
    """How a command ended."""

    code: int | None  # None: it ran out of time
    output: str
    discarded: tuple[str, ...] = ()  # what it wrote in a throwaway view
    tampered: bool = False  # one of those is an existing file that git does not ignore


class Workspace(Protocol):
    root: str

    def resolve(self, path: str) -> str:
        """The absolute path, with links followed."""

    async def read(self, path: str) -> bytes | None:
        """The file's content, or None if there is no such file."""

    async def write(self, path: str, old: bytes | None, new: bytes) -> None:
        """Replace `old` by `new`, whole or not at all."""

    async def search(self, path: str, pattern: str | None, glob: str | None, grant: Grant) -> str:
        """Matching lines under `path`, or without a pattern the names of its files."""

    async def run(self, command: str, timeout: float, grant: Grant) -> Ran: ...


@runtime_checkable
class Walled(Protocol):
    """A workspace whose commands depend on what the system can confine."""

    async def unconfinable(self) -> str | None:
        """Why nothing confines commands here, and the cure; or None if something does."""


def within(path: str, folder: str) -> bool:
    if os.altsep:
        path, folder = path.replace(os.altsep, os.sep), folder.replace(os.altsep, os.sep)
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def protected(relative: str) -> bool:
    """Whether a path counts as outside the workspace although it lies in it."""
    return not PROTECTED.isdisjoint(relative.casefold().replace(os.sep, "/").split("/"))


def shown(path: str, root: str) -> str:
    """A path as people and models write it: relative if it is in the workspace."""
    if not within(path, root):
        return path
    return os.path.normpath(path[len(root) :].lstrip("/" + os.sep)).replace(os.sep, "/")


class Handle:
    """The workspace as one call sees it: anything beyond its grant is an error."""

    def __init__(self, workspace: Workspace, grant: Grant) -> None:
        self._workspace = workspace
        self._grant = grant
        self.root = workspace.root
        self.resolve = workspace.resolve

    def _granted(self, path: str, paths: tuple[str, ...]) -> str:
        # Resolved again, since a link may have moved while an approval was waiting.
        real = self.resolve(path)
        if real not in paths:
            raise Refusal(f"This call was not granted {shown(real, self.root)}.")
        return real

    async def read(self, path: str) -> bytes | None:
        return await self._workspace.read(self._granted(path, self._grant.read + self._grant.write))

    async def write(self, path: str, old: bytes | None, new: bytes) -> None:
        await self._workspace.write(self._granted(path, self._grant.write), old, new)

    async def search(self, path: str, pattern: str | None, glob: str | None) -> str:
        where = self._granted(path, self._grant.read)
        return await self._workspace.search(where, pattern, glob, self._grant)

    async def run(self, command: str, timeout: float, background: bool = False) -> Ran:
        if self._grant.commands is None or (background and self._grant.commands != "host"):
            raise Refusal("This call was not granted such a command.")
        grant = structs.replace(self._grant, background=background)
        return await self._workspace.run(command, timeout, grant)
