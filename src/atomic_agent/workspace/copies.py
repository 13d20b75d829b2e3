"""Where there are no overlays, a command runs in a copy, which is kept and brought up to date."""

import contextlib
import itertools
import marshal
import os
import re
import shutil
import stat
import time
from collections.abc import Collection, Iterator

from atomic_agent.store.files import locked
from atomic_agent.workspace import scratch
from atomic_agent.workspace.entries import is_folder
from atomic_agent.workspace.history import key
from atomic_agent.workspace.layer import Layer, walk

Stamp = tuple[int, ...]
A_FOLDER: Stamp = ()
UNUSED_SECONDS = 7 * 86400
# A virtualenv's scripts, editable installs and CMake's output spell out where the project is.
ANCHORED = re.compile(
    r"venv/(bin|Scripts)/[^/]+$|\.(pth|egg-link|cmake|ninja)$|/__editable__[^/]*\.py$"
    r"|(^|/)(CMakeCache\.txt$|Makefile$|CMakeFiles/)"
)


def stamp(info: os.stat_result) -> Stamp:
    if stat.S_ISDIR(info.st_mode):
        return A_FOLDER
    inode = info.st_ino if os.name == "posix" else 0  # on Windows, listings leave it out
    return inode, info.st_size, info.st_mtime_ns, info.st_ctime_ns, info.st_mode


def relocated(text: str, old: str, new: str) -> str:
    """The text with one folder's path in place of another's."""
    return re.sub(rf"(?<![\w./-]){re.escape(old)}(?![\w.-])", lambda _: new, text)


class Copy:
    """`moved`: commands see it at its own path, and not at the workspace's."""

    def __init__(self, folder: str, root: str, moved: bool) -> None:
        self.path = os.path.join(folder, "tree", os.path.basename(root) or "root")
        self._root = root
        self._moved = moved
        self._record = os.path.join(folder, "manifest")
        # For each path, the stamps of its source and of its copy when they were last the same.
        self._known: dict[str, tuple[Stamp, Stamp]] = {}
        with contextlib.suppress(OSError, EOFError, ValueError), open(self._record, "rb") as file:
            self._known = marshal.loads(file.read())
        self._stored = dict(self._known)

    def fill(self, layer: Layer, hidden: Collection[str]) -> None:
        """Make it hold what the view does."""
        skipped = {*hidden, *layer.gone}
        sources = dict(walk(layer.root, skipped.__contains__)) | dict(walk(layer.upper))
        if not is_folder(self.path):
            scratch.remove(self.path)
            os.makedirs(self.path)
        present = self._present()
        for path in present.keys() - sources.keys():
            scratch.remove(f"{self.path}/{path}")
        known, self._known = self._known, {}
        for path, source in sources.items():
            # Anything may vanish from the workspace meanwhile, or be closed to us.
            with contextlib.suppress(FileNotFoundError, PermissionError):
                now = stamp(source.stat(follow_symlinks=False))
                if path in present and known.get(path) == (now, present[path]):
                    self._known[path] = known[path]
                    continue
                target = f"{self.path}/{path}"
                if now != A_FOLDER or present.get(path) != A_FOLDER:
                    scratch.remove(target)
                    self._transfer(source.path, target, path, self._root, self.path)
                self._known[path] = now, stamp(os.lstat(target))

    def collect(self, layer: Layer) -> None:
        """Put what a command has changed into the view."""
        present = self._present()
        for path in sorted(self._known.keys() - present.keys()):
            layer.delete(path)
            del self._known[path]
        for path, now in present.items():
            if (path in self._known and self._known[path][1] == now) or path == ".git":
                continue
            if now == A_FOLDER:
                layer.make_folder(path)
                self._known[path] = now, now
            elif stat.S_ISREG(now[-1]) or stat.S_ISLNK(now[-1]):
                place = layer.vacate(path)
                self._transfer(f"{self.path}/{path}", place, path, self.path, self._root)
                self._known[path] = stamp(os.lstat(place)), now

    def save(self) -> None:
        if self._known != self._stored:
            with open(self._record, "wb") as file:
                file.write(marshal.dumps(self._known))

    def _present(self) -> dict[str, Stamp]:
        found = {}
        for path, entry in walk(self.path):
            info = entry.stat(follow_symlinks=False)
            if stat.S_ISDIR(info.st_mode) and info.st_mode & 0o700 != 0o700:
                os.chmod(entry.path, 0o755)
            found[path] = stamp(info)
        return found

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
