"""`hosted --local`: one person, and the repository in a folder."""

import asyncio
import os
import subprocess

from atomic_agent.core.errors import ToolError, UsageError
from atomic_agent.core.messages import Json
from atomic_agent.core.text import line
from atomic_agent.hosted.access import FILE_LIMIT, TOO_LARGE, Repository, User
from atomic_agent.web.guards import Problem

TIMEOUT = 15


class Folder:
    """It reads the last commit, so nothing that git ignores or a link points at can be read."""

    id = "local"
    writable = True

    def __init__(self, root: str) -> None:
        self._root = root
        self.name = os.path.basename(root)

    async def require_commit(self) -> None:
        try:
            await self._git("rev-parse", "--verify", "HEAD")
        except ToolError as error:
            raise UsageError(
                f"The Planner reads a git repository's last commit, and {self._root} has none "
                f"({error}). Commit there first."
            ) from None

    async def file(self, path: str) -> bytes:
        if int(await self._git("cat-file", "-s", f"HEAD:./{path}")) > FILE_LIMIT:
            raise ToolError(TOO_LARGE)
        return await self._git("cat-file", "blob", f"HEAD:./{path}")

    async def tree(self) -> tuple[list[str], bool]:
        return _fields(await self._git("ls-tree", "-r", "-z", "--name-only", "HEAD")), False

    async def search(self, terms: list[str], limit: int) -> list[Json]:
        patterns = [part for term in terms for part in ("-e", term)]
        flags = ("-I", "-i", "-F", "-n", "-z", "--all-match", "--max-count=3", "--no-color")
        hits: dict[str, list[str]] = {}
        for row in (await self._git("grep", *flags, *patterns, "HEAD")).split(b"\n"):
            if len(parts := row.decode(errors="replace").split("\0", 2)) == 3:
                path, number, text = parts
                hits.setdefault(path.removeprefix("HEAD:"), []).append(f"{number}: {line(text)}")
        return [{"path": path, "matches": found} for path, found in hits.items()][:limit]

    async def history(self, path: str, limit: int) -> list[Json]:
        keys, form = ("sha", "author", "date", "message"), "--format=%H%x00%an%x00%aI%x00%s"
        log = ("log", "-z", "--no-show-signature", form, f"-{limit}", "HEAD", "--", path or ".")
        fields = _fields(await self._git(*log))
        return [dict(zip(keys, fields[at:], strict=False)) for at in range(0, len(fields), 4)]

    async def pull_requests(self, tool: str, arguments: Json) -> object:
        raise ToolError("This is a local repository, which has no pull requests.")

    async def _git(self, *arguments: str) -> bytes:
        command = ["git", "--literal-pathspecs", "-C", self._root, *arguments]
        try:
            done = await asyncio.to_thread(
                subprocess.run, command, input=b"", capture_output=True, timeout=TIMEOUT
            )
        except (OSError, ValueError, subprocess.TimeoutExpired) as error:
            raise ToolError(f"git failed: {error}") from None
        if done.returncode and done.stderr:  # grep exits with 1, in silence, if it finds nothing
            raise ToolError(line(done.stderr.decode(errors="replace"), 300))
        return done.stdout


class Owner:
    """Whoever has the address that the server printed."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder

    def user(self, sign_in: str) -> User:
        return User("local", "you")

    async def find(self, sign_in: str, name: str) -> Repository:
        raise Problem(400, "This server has one repository: the folder that it was started on.")

    async def open(self, sign_in: str, id: str, *, fresh: bool = True) -> Repository:
        return self._folder


def _fields(output: bytes) -> list[str]:
    return output.decode(errors="replace").split("\0")[:-1]
