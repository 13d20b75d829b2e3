"""A layer as the upper half of an overlay mount, for the length of one command."""

import contextlib
import os
import stat
from collections.abc import Collection, Iterator

from atomic_agent.workspace import scratch
from atomic_agent.workspace.confine.sight import Mount
from atomic_agent.workspace.entries import is_folder
from atomic_agent.workspace.layer import Layer, walk

OPAQUE = "user.overlay.opaque"


@contextlib.contextmanager
def overlaid(layer: Layer, hidden: Collection[str]) -> Iterator[Mount]:
    """Deleted and hidden paths become the kernel's marks, and afterwards its marks deletions."""
    scratch.remove(layer.work)  # a volatile overlay refuses a used one
    os.mkdir(layer.work)
    try:
        gone, layer.gone = layer.gone, set()
        try:
            for path in sorted({*gone, *hidden}):
                _mark(layer, path)
        finally:
            layer.gone = gone
        yield Mount("overlay", layer.root, (layer.root, layer.upper, layer.work))
    finally:
        for path, entry in walk(layer.upper):
            if _unmark(entry, f"{layer.root}/{path}") and path not in hidden:
                layer.gone.add(path)


def _mark(layer: Layer, path: str) -> None:
    if not layer.shows(path):
        return  # it is not there, or a mark above it covers it
    layer.gone.add(path)
    if is_folder(upper := f"{layer.upper}/{path}"):
        os.setxattr(upper, OPAQUE, b"y")
    elif not os.path.lexists(upper):
        layer.make_folder(path.rpartition("/")[0])
        os.mknod(upper, stat.S_IFCHR, 0)


def _unmark(entry: os.DirEntry[str], lower: str) -> bool:
    """Whether this covers what the workspace has at its path."""
    if entry.is_dir(follow_symlinks=False):
        if not os.access(entry.path, os.R_OK | os.W_OK | os.X_OK):
            os.chmod(entry.path, 0o755)
        try:
            os.removexattr(entry.path, OPAQUE)
        except OSError:
            return False
        return True
    if entry.is_file(follow_symlinks=False) or entry.is_symlink():
        return is_folder(lower)
    os.unlink(entry.path)  # a whiteout; or a socket or FIFO, which cannot be applied
    return True
