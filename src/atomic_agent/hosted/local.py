"""`hosted --local`: one person, and the repository in a folder."""

import asyncio
import contextlib
import os
from asyncio.subprocess import DEVNULL, PIPE

from atomic_agent.core.errors import ToolError, UsageError
from atomic_agent.core.messages import Json
from atomic_agent.core.text import line
from atomic_agent.hosted.access import FILE_LIMIT, TOO_LARGE, Repository, User
from atomic_agent.web.guards import Problem

TIMEOUT = 15
NAMES = 1 << 16  # bytes of matching files' names, after which a search stops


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
        grep = ["grep", "-I", "-i", "-F", "-z", "--no-color", "--no-full-name"]
        grep += [part for term in terms for part in ("-e", term)]
        names = _fields(await self._git(*grep, "-l", "--all-match", "HEAD", most=NAMES))
        if not (paths := [it.removeprefix("HEAD:") for it in names[:limit]]):
            return []
        hits: dict[str, list[str]] = {it: [] for it in paths}
        for row in (await self._git(*grep, "-n", "-m3", "HEAD", "--", *paths)).split(b"\n"):
            if len(parts := row.decode(errors="replace").split("\0", 2)) == 3:
                path, number, text = parts
                hits.setdefault(path.removeprefix("HEAD:"), []).append(f"{number}: {line(text)}")
        return [{"path": path, "matches": found} for path, found in hits.items()]

    async def history(self, path: str, limit: int) -> list[Json]:
        keys, form = ("sha", "author", "date", "message"), "--format=%H%x00%an%x00%aI%x00%s"
        log = ("log", "-z", "--no-show-signature", form, f"-{limit}", "HEAD", "--", path or ".")
        fields = _fields(await self._git(*log))
        return [dict(zip(keys, fields[at:], strict=False)) for at in range(0, len(fields), 4)]

    async def pull_requests(self, tool: str, arguments: Json) -> object:
        raise ToolError("This is a local repository, which has no pull requests.")

    async def _git(self, *arguments: str, most: int = 1 << 30) -> bytes:
        """Its output. It is stopped once that has `most` bytes."""
        command = ["git", "--literal-pathspecs", "-C", self._root, *arguments]
        try:
            git = await asyncio.create_subprocess_exec(
                *command, stdin=DEVNULL, stdout=PIPE, stderr=PIPE
            )
        except (OSError, ValueError) as error:
            raise ToolError(f"git failed: {error}") from None
        assert git.stdout and git.stderr
        try:
            async with asyncio.timeout(TIMEOUT):
                try:
                    return await git.stdout.readexactly(most)
                except asyncio.IncompleteReadError as whole:
                    complaint = await git.stderr.read()
                    if await git.wait() and complaint:  # grep finds nothing in silence, with 1
                        raise ToolError(line(complaint.decode(errors="replace"), 300)) from None
                    return whole.partial
        except TimeoutError:
            raise ToolError(f"git took more than {TIMEOUT} s.") from None
        finally:
            with contextlib.suppress(ProcessLookupError):
                git.kill()
            await git.communicate()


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
