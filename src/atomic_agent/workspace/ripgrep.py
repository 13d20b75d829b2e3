"""Searching and listing with ripgrep, which honours ignore files."""

import os
import re
import sys
from collections.abc import Awaitable, Callable, Sequence
from functools import cache

from atomic_agent.core.errors import ToolError
from atomic_agent.core.private import secret
from atomic_agent.core.workspace import PROTECTED, Grant, Ran, shown
from atomic_agent.workspace import process

TIMEOUT = 60
LISTING_LIMIT = 256 << 20
MORE = "[There are more. Narrow the search with pattern, path or glob.]"


@cache
def _program() -> str:
    # Not shutil.which, whose import would delay every planner's first request.
    for folder in filter(os.path.isabs, [os.path.dirname(sys.executable), *os.get_exec_path()]):
        found = os.path.join(folder, "rg.exe" if sys.platform == "win32" else "rg")
        if os.path.isfile(found) and os.access(found, os.X_OK):
            return found
    raise ToolError("ripgrep (rg) is missing. Install it, or reinstall the agent.")


def _command(root: str, hidden: tuple[str, ...], *options: str) -> list[str]:
    # ripgrep knows a path by its name from the root, or, in a search outside, by its whole name.
    names = [shown(path, root).replace(os.sep, "/") for path in hidden]
    escaped = [
        ("**" if os.path.isabs(name) else "/") + re.sub(r"[][*?{}\\! ]", r"\\\g<0>", name)
        for name in names
    ]
    # The last glob that matches wins, so these go after any of the caller's.
    excluded = [f"--glob=!{pattern}" for pattern in (*sorted(PROTECTED), *escaped)]
    fixed = ["--no-config", "--hidden", "--no-require-git", "--no-messages", "--path-separator=/"]
    return [_program(), *fixed, *options, *excluded]


async def search(
    run: Callable[[list[str]], Awaitable[Ran]],
    root: str,
    path: str,
    pattern: str | None,
    glob: str | None,
    grant: Grant,
) -> str:
    options = ["--files"]
    if pattern is not None:
        options = ["-nH0", "--max-columns=300", "--max-columns-preview", f"--regexp={pattern}"]
    if glob and "/" in (name := glob.removeprefix("**/")):
        options.append(f"--glob={'**' if os.path.isabs(glob) else ''}{glob}")
    elif glob:
        # As a file type, since --glob would bring back files that are ignored.
        options += [f"--type-add=wanted:{name.replace(':', '?')}", "--type=wanted"]
    where = [] if path == root else ["--", shown(path, root)]
    ran = await run([*_command(root, grant.hidden, *options), *where])
    if ran.code is None:
        raise ToolError("The search took too long. Narrow it with path or glob.")
    if ran.code > 1 and ran.output.startswith("rg:"):
        raise ToolError(ran.output)
    if ran.code > 1 and where and not ran.output:
        raise ToolError(f"{where[1]} does not exist, or cannot all be read. Nothing was found.")
    opened = {shown(it, root).replace(os.sep, "/") for it in (path, *grant.visible)}
    # Secret files are left out here, since ripgrep's patterns cannot spare `.env.example`.
    text, *rest = re.split(r"\n\[[\d,]+ bytes cut here.*\n", ran.output, maxsplit=1)
    if rest:  # the lines on both sides of the cut are not whole, and one has lost its name
        text = text[: text.rfind("\n") + 1] + rest[0].partition("\n")[2].rpartition("\n")[0]
    lines = [line.removesuffix("\r").split("\0", 1) for line in text.split("\n") if line]
    lines = [line for line in lines if line[0] in opened or not secret(line[0])]
    # ripgrep's order varies from run to run, which would hide a repeat.
    lines.sort(key=lambda line: line[0])
    return "".join(f"{':'.join(line)}\n" for line in lines) + (MORE if rest else "")


async def files(
    root: str, hidden: tuple[str, ...] = (), under: Sequence[str] = (), depth: int | None = None
) -> list[str]:
    """The files that are not ignored, relative to the root."""
    options = ["--files", "--null", *([f"--max-depth={depth}"] if depth else [])]
    argv = [*_command(root, hidden, *options), "--", *under]
    ran = await process.run(argv, root, os.environ, TIMEOUT, LISTING_LIMIT)
    return ran.output.split("\0")[:-1]
