"""Reading a file that a model named, which may be anything."""

import os
import stat

from atomic_agent.core.errors import ToolError

SIZE_LIMIT = 256 << 20


def as_text(data: bytes) -> str:
    """A file as models are shown it."""
    return data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")


def read_file(path: str | None) -> bytes | None:
    try:
        info = os.stat(path or "")
    except (FileNotFoundError, NotADirectoryError):
        return None
    if stat.S_ISDIR(info.st_mode):
        raise ToolError("That is a folder. List its files with fs_search.")
    if not stat.S_ISREG(info.st_mode):
        raise ToolError("That is not a regular file.")
    if info.st_size > SIZE_LIMIT:
        raise ToolError(f"That file is over {SIZE_LIMIT >> 20} MiB. Use fs_search on it.")
    with open(path or "", "rb") as file:
        return file.read()
