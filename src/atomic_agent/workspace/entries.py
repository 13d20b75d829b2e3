"""What can be at a path, and the store that keeps file contents by their digest."""

import hashlib
import os
import shutil
import stat
from typing import Literal

from msgspec import Struct


class Entry(Struct, frozen=True, array_like=True):
    kind: Literal["file", "link", "folder", "other"]
    content: str = ""  # a file's digest, or a link's target
    mode: int = 0


FOLDER = Entry("folder")
OTHER = Entry("other")  # a socket or a device, or content that is no longer known

Edits = dict[str, Entry | None]  # what paths should hold; None deletes


class Change(Struct, frozen=True, array_like=True):
    path: str  # relative to the workspace, unless it lies outside
    old: Entry | None
    new: Entry | None

    @property
    def is_file(self) -> bool:
        return any(side not in (None, FOLDER) for side in (self.old, self.new))


def lstat(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None


def entry_at(path: str) -> Entry | None:
    info = lstat(path)
    if info is None:
        return None
    if stat.S_ISDIR(info.st_mode):
        return FOLDER
    if stat.S_ISLNK(info.st_mode):
        return Entry("link", os.readlink(path))
    if not stat.S_ISREG(info.st_mode):
        return OTHER
    with open(path, "rb") as file:
        return Entry("file", hashlib.file_digest(file, "sha256").hexdigest(), info.st_mode & 0o777)


def sync(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def publish(path: str, data: bytes) -> None:
    """Write one of our own files whole or not at all, and durably."""
    os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
    draft = f"{path}.{os.urandom(4).hex()}.tmp"
    try:
        with open(draft, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, path)
    except OSError:
        if os.path.exists(draft):
            os.unlink(draft)
        raise
    sync(os.path.dirname(path))


class Blobs:
    def __init__(self, folder: str) -> None:
        self._folder = folder

    def path(self, entry: Entry) -> str:
        return os.path.join(self._folder, entry.content)

    def add(self, data: bytes, mode: int) -> Entry:
        entry = Entry("file", hashlib.sha256(data).hexdigest(), mode)
        if not os.path.exists(self.path(entry)):
            publish(self.path(entry), data)
        return entry

    def capture(self, path: str) -> Entry | None:
        """What is at `path`, with its content stored."""
        info = lstat(path)
        if info is None or not stat.S_ISREG(info.st_mode):
            return entry_at(path)
        with open(path, "rb") as file:
            return self.add(file.read(), info.st_mode & 0o777)

    def read(self, entry: Entry) -> bytes:
        if entry.kind != "file":
            return os.fsencode(entry.content)
        with open(self.path(entry), "rb") as file:
            return file.read()

    def place(self, entry: Entry, path: str) -> None:
        """Create a file or a link at a path where nothing is."""
        if entry.kind == "link":
            os.symlink(entry.content, path)
        else:
            shutil.copyfile(self.path(entry), path)
            os.chmod(path, entry.mode)
