"""Where there are no overlays, a command runs in a copy, which is kept and brought up to date."""

import contextlib
import itertools
import marshal
import os
import re
import shutil
import stat
import time
from collections import Counter
from collections.abc import Collection, Iterator

from atomic_agent.core.errors import Refusal
from atomic_agent.store.files import locked
from atomic_agent.workspace import scratch
from atomic_agent.workspace.entries import is_folder, make_readable
from atomic_agent.workspace.history import key
from atomic_agent.workspace.layer import Layer

Stamps = dict[str, int]  # by relative path, each folder before what it holds
A_FOLDER = 0
POSIX = os.name == "posix"
AWAY = (FileNotFoundError, NotADirectoryError, PermissionError)
UNUSED_SECONDS = 7 * 86400
# A virtualenv's scripts, editable installs and CMake's output spell out where the project is.
ANCHORED = re.compile(
    r"venv/(bin|Scripts)/[^/]+$|\.(pth|egg-link|cmake|ninja)$|/__editable__[^/]*\.py$"
    r"|(^|/)(CMakeCache\.txt$|Makefile$|CMakeFiles/)"
)


def _stamp(info: os.stat_result) -> int:
    """A number that changes whenever a file does."""
    if stat.S_ISDIR(info.st_mode):
        return A_FOLDER
    inode = info.st_ino if POSIX else 0  # on Windows, listings leave it out
    return hash((inode, info.st_size, info.st_mtime_ns, info.st_ctime_ns, info.st_mode))


def _scan(top: str, skipped: Collection[str] = (), ours: bool = False) -> Stamps:
    """Stamp all that is below a folder. If it is `ours`, what a command has closed is opened."""
    stamps, todo = Stamps(), [""]
    for prefix in todo:
        # Anything may vanish from the workspace meanwhile, or be closed to us.
        with contextlib.suppress(*() if ours else AWAY), _listing(f"{top}/{prefix}") as entries:
            for entry in entries:
                if (path := prefix + entry.name) in skipped:
                    continue
                try:
                    info = entry.stat(follow_symlinks=False)
                except FileNotFoundError:
                    continue
                stamps[path] = now = _stamp(info)
                if now == A_FOLDER:
                    todo.append(f"{path}/")
                    if ours and info.st_mode & 0o700 != 0o700:
                        os.chmod(f"{top}/{path}", 0o755)
    return stamps


@contextlib.contextmanager
def _listing(folder: str) -> Iterator[Iterator[os.DirEntry[str]]]:
    """By descriptor where that works, so that the kernel need not follow each whole path."""
    handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY) if POSIX else folder
    try:
        with os.scandir(handle) as entries:
            yield entries
    finally:
        if isinstance(handle, int):
            os.close(handle)


def relocated(text: str, old: str, new: str) -> str:
    """The text with one folder's path in place of another's."""
    return re.sub(rf"(?<![\w./-]){re.escape(old)}(?![\w.-])", lambda _: new, text)


class Copy:
    """`moved`: commands see it at its own path, and not at the workspace's."""

    def __init__(self, folder: str, root: str, moved: bool) -> None:
        self.path = os.path.join(folder, "tree", os.path.basename(root) or "root")
        self._root = root
        self._moved = moved
        self._record = os.path.join(folder, "stamps")
        # The stamps of each path's source and of its copy, from when the two were last the same.
        self._sources, self._copies = Stamps(), Stamps()
        with contextlib.suppress(OSError, EOFError, ValueError), open(self._record, "rb") as file:
            self._sources, self._copies = marshal.loads(file.read())
        self._changed = False

    def fill(self, layer: Layer, hidden: Collection[str]) -> None:
        """Make it hold what the view does."""
        own = _scan(layer.upper)
        sources = _scan(layer.root, {*hidden, *layer.gone}) | own
        if not is_folder(self.path):
            scratch.remove(self.path)
            os.makedirs(self.path)
        present = _scan(self.path, ours=True)
        for path in present.keys() - sources.keys():
            scratch.remove(f"{self.path}/{path}")
        same = {
            path: there
            for path, there in present.items()
            if (now := sources.get(path)) is not None
            if now == there == A_FOLDER
            or (now, there) == (self._sources.get(path), self._copies.get(path))
        }
        wanted = {
            path: f"{layer.upper if path in own else layer.root}/{path}"
            for path in sources
            if path not in same
        }
        self._require_room(wanted)
        self._sources, self._copies, self._changed = sources, same, bool(wanted)
        for path, source in wanted.items():
            with contextlib.suppress(*AWAY):
                scratch.remove(target := f"{self.path}/{path}")
                self._transfer(source, target, path, self._root, self.path)
                self._copies[path] = _stamp(os.lstat(target))

    def collect(self, layer: Layer) -> None:
        """Put what a command has changed into the view."""
        present = _scan(self.path, ours=True)
        if ".git" not in self._copies:  # a link to the real one
            present.pop(".git", None)
        if present == self._copies:
            return
        self._changed = True
        for path in sorted(self._copies.keys() - present.keys()):
            layer.delete(path)
            del self._copies[path]
        for path in [path for path, now in present.items() if self._copies.get(path) != now]:
            source = f"{self.path}/{path}"
            if present[path] == A_FOLDER:
                layer.make_folder(path)
            elif os.path.isfile(source) or os.path.islink(source):
                make_readable(source)
                self._transfer(source, layer.vacate(path), path, self.path, self._root)
            else:
                continue
            self._sources[path] = _stamp(os.lstat(f"{layer.upper}/{path}"))
            self._copies[path] = present[path]

    def save(self) -> None:
        if self._changed:
            with open(self._record, "wb") as file:
                file.write(marshal.dumps((self._sources, self._copies)))

    def _require_room(self, wanted: dict[str, str]) -> None:
        sizes = Counter[str]()
        for path, source in wanted.items():
            with contextlib.suppress(*AWAY):
                sizes[path.partition("/")[0]] += os.lstat(source).st_size
        if sizes.total() > shutil.disk_usage(self.path).free // 2:
            raise Refusal(
                f"Commands run in a copy of the workspace here, whose {sizes.total() >> 20:,} MiB "
                "would take over half of the free disk. Make room, or leave out "
                f"{sizes.most_common(1)[0][0]} with a deny rule for fs.read."
            )

    def _transfer(self, source: str, target: str, path: str, old: str, new: str) -> None:
        info = os.lstat(source)
        if stat.S_ISDIR(info.st_mode):
            os.mkdir(target)
        elif stat.S_ISLNK(info.st_mode):
            link = os.readlink(source)
            os.symlink(relocated(link, old, new) if self._moved else link, target)
        elif stat.S_ISREG(info.st_mode):
            shutil.copyfile(source, target)
            if self._moved and info.st_size < 1 << 22 and ANCHORED.search(path):
                with open(target, "r+b") as file:
                    if b"\0" not in (data := file.read()):
                        file.seek(0)
                        file.write(os.fsencode(relocated(os.fsdecode(data), old, new)))
                        file.truncate()
            os.chmod(target, info.st_mode & 0o777)
            os.utime(target, ns=(info.st_atime_ns, info.st_mtime_ns))  # for make and its like


@contextlib.contextmanager
def borrowed(state: str, root: str, moved: bool) -> Iterator[Copy]:
    """A copy that no other command is using."""
    shelf = os.path.join(state, "copies")
    for number in itertools.count():
        folder = os.path.join(shelf, f"{key(root)}-{'moved-' if moved else ''}{number}")
        os.makedirs(folder, 0o700, exist_ok=True)
        with contextlib.ExitStack() as stack:
            try:
                stack.enter_context(locked(folder, wait=False))
            except BlockingIOError:
                continue
            os.utime(folder)
            _forget_unused(shelf)
            copy = Copy(folder, root, moved)
            yield copy
            copy.save()
            return


def _forget_unused(shelf: str) -> None:
    for entry in list(os.scandir(shelf)):
        with contextlib.suppress(OSError):
            if entry.stat().st_mtime < time.time() - UNUSED_SECONDS:
                with locked(entry.path, wait=False):
                    scratch.remove(entry.path)
