"""A layer as the upper half of an overlay mount, for the length of one command."""

import contextlib
import os
import shutil
import stat
from collections.abc import Collection, Iterator

from atomic_agent.core.workspace import within
from atomic_agent.workspace import scratch
from atomic_agent.workspace.confine.sight import Mount
from atomic_agent.workspace.entries import is_folder, make_readable, parents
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


def stacked(layer: Layer, top: Layer, hidden: Collection[str]) -> Mount:
    """An overlay in which the layer is only read, so that many commands can share it."""
    closed, root = {*layer.gone, *hidden}, layer.root
    todo = [it for it in closed if closed.isdisjoint(parents(it)) and top.shows(it)]
    for path in todo:
        if not os.path.lexists(own := f"{layer.upper}/{path}"):
            _white_out(top, path)
        elif is_folder(own) and is_folder(f"{root}/{path}"):
            todo += [f"{path}/{name}" for name in os.listdir(f"{root}/{path}")]
    os.mkdir(top.work)
    if within(layer.upper, root):  # the kernel takes no lower layer that lies in another
        shutil.copytree(layer.upper, top.upper, symlinks=True, dirs_exist_ok=True)
        return Mount("overlay", root, (root, top.upper, top.work))
    return Mount("overlay", root, (layer.upper, root, top.upper, top.work))


def _mark(layer: Layer, path: str) -> None:
    if not layer.shows(path):
        return  # it is not there, or a mark above it covers it
    layer.gone.add(path)
    if is_folder(upper := f"{layer.upper}/{path}"):
        os.setxattr(upper, OPAQUE, b"y")
    elif not os.path.lexists(upper):
        _white_out(layer, path)


def _white_out(layer: Layer, path: str) -> None:
    layer.make_folder(path.rpartition("/")[0])
    os.mknod(f"{layer.upper}/{path}", stat.S_IFCHR, 0)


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
        make_readable(entry.path)
        return is_folder(lower)
    os.unlink(entry.path)  # a whiteout; or a socket or FIFO, which cannot be applied
    return True
