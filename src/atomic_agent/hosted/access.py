"""Who may do what, and a repository as the Planner reads it. GitHub and a folder both fit."""

from typing import Protocol

from msgspec import Struct

from atomic_agent.core.messages import Json

FILE_LIMIT = 256 << 10
TOO_LARGE = f"That file is over {FILE_LIMIT >> 10} KiB."


class Repository(Protocol):
    """Its default branch, as committed. Methods raise `ToolError`."""

    id: str
    name: str
    writable: bool  # by the user that it was opened for

    async def file(self, path: str) -> bytes: ...

    async def tree(self) -> tuple[list[str], bool]:
        """The paths of its files, and whether there are more."""

    async def search(self, terms: list[str], limit: int) -> list[Json]:
        """Hits, each with a `path`."""

    async def history(self, path: str, limit: int) -> list[Json]: ...

    async def pull_requests(self, tool: str, arguments: Json) -> object: ...


class User(Struct, frozen=True):
    id: str
    login: str


class Accounts(Protocol):
    """`sign_in` names a sign-in and is no secret. Methods raise `Problem`."""

    def user(self, sign_in: str) -> User: ...

    async def find(self, sign_in: str, name: str) -> Repository: ...

    async def open(self, sign_in: str, id: str, *, fresh: bool = True) -> Repository:
        """Unless `fresh`, the user's rights may be those of a few seconds ago."""
