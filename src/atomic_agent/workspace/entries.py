"""What can be at a path, and the store that keeps file contents by their digest."""

import contextlib
import hashlib
import os
import shutil
import stat
import sys
from collections.abc import Collection, Iterator
from typing import Literal

from msgspec import Struct

from atomic_agent.store.files import sync

MANY = 64
IN_MEMORY = 8 << 20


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
    package: str = ""  # the folder of packages that it is part of, if an installer made it

    @property
    def is_file(self) -> bool:
        return any(side not in (None, FOLDER) for side in (self.old, self.new))


def lstat(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None


def mode_of(info: os.stat_result | None) -> int:
    """A file's mode, or the one that a new file gets."""
    if os.name != "posix":
        return 0o644
    if info:
        return info.st_mode & 0o777
    os.umask(mask := os.umask(0o077))
    return 0o666 & ~mask


def inherit_owner(path: str, old: os.stat_result | None) -> None:
    """Root in a container must not take over the files of the user outside it."""
    if old and sys.platform != "win32":
        with contextlib.suppress(OSError):
            os.lchown(path, old.st_uid, old.st_gid)


def make_readable(path: str) -> None:
    """A command may leave a file that not even its owner can read, and so none could keep."""
    if not os.path.islink(path) and not os.access(path, os.R_OK):
        os.chmod(path, os.stat(path).st_mode | 0o400)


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
    return Entry("file", _digest(path), mode_of(info))


def _digest(path: str) -> str:
    digest = hashlib.sha256()
    with open(path, "rb", buffering=0) as file:
        while block := file.read(1 << 16):
            digest.update(block)
    return digest.hexdigest()


def parents(path: str) -> Iterator[str]:
    """The folders above a relative path, nearest first."""
    while path := path.rpartition("/")[0]:
        yield path


def printable(path: str) -> str:
    """The path itself, unless its name is not UTF-8, which no log or record can hold."""
    return os.fsencode(path).decode(errors="replace")


def is_folder(path: str) -> bool:
    info = lstat(path)
    return info is not None and stat.S_ISDIR(info.st_mode)


def flush(paths: Collection[str]) -> None:
    """Make files durable. Many are flushed faster all at once."""
    if len(paths) > MANY and sys.platform == "linux":
        import ctypes

        for path in {os.stat(path).st_dev: path for path in paths}.values():
            descriptor = os.open(path, os.O_RDONLY)
            failed = ctypes.CDLL(None).syncfs(descriptor)
            os.close(descriptor)
            if failed:
                raise OSError(f"The disk that holds {path} could not be written.")
    else:
        for path in paths:
            sync(path)


class Blobs:
    """A content's time is that of its latest use, which tells pruning what is still needed."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self._unflushed: set[str] = set()

    def path(self, entry: Entry) -> str:
        return os.path.join(self.folder, entry.content)

    def add(self, data: bytes, mode: int) -> Entry:
        entry = Entry("file", hashlib.sha256(data).hexdigest(), mode)
        if not self._renewed(entry, len(data)):
            with self._draft() as draft:
                with open(draft, "wb") as file:
                    file.write(data)
                self._take(draft, entry)
        return entry

    def capture(self, path: str) -> Entry | None:
        """What is at `path`, with its content stored."""
        info = lstat(path)
        if info is None or not stat.S_ISREG(info.st_mode):
            return entry_at(path)
        if info.st_size < IN_MEMORY:
            with open(path, "rb") as file:
                return self.add(file.read(), mode_of(info))
        with self._draft() as draft:
            shutil.copyfile(path, draft)
            entry = Entry("file", _digest(draft), mode_of(info))
            self._take(draft, entry)
        return entry

    def flush(self) -> None:
        """Make all that was added durable, before a record names it."""
        if present := [path for path in self._unflushed if os.path.exists(path)]:
            flush([*present, self.folder])
        self._unflushed.clear()

    def size(self, entry: Entry | None) -> int:
        info = lstat(self.path(entry)) if entry and entry.kind == "file" else None
        return info.st_size if info else 0

    def _renewed(self, entry: Entry, size: int) -> bool:
        # A loss of power may have left one short that was never flushed.
        if not size or self.size(entry) != size:
            return False
        os.utime(self.path(entry))
        self._unflushed.add(self.path(entry))
        return True

    def _take(self, draft: str, entry: Entry) -> None:
        os.replace(draft, self.path(entry))
        self._unflushed.add(self.path(entry))

    @contextlib.contextmanager
    def _draft(self) -> Iterator[str]:
        if not os.path.isdir(self.folder):
            os.makedirs(os.path.dirname(self.folder), 0o700, exist_ok=True)
            os.makedirs(self.folder, 0o700, exist_ok=True)
        draft = os.path.join(self.folder, f"{os.urandom(8).hex()}.tmp")
        try:
            yield draft
        except BaseException:
            with contextlib.suppress(OSError):
                os.unlink(draft)
            raise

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
