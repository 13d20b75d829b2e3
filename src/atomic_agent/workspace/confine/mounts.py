"""One list of mounts, for the built-in launcher and for bubblewrap alike."""

import os
from collections.abc import Iterable, Sequence

from atomic_agent.core.errors import Refusal
from atomic_agent.core.workspace import within
from atomic_agent.workspace.confine.sight import Mount, Sight

BWRAP = """
    --unshare-pid --unshare-ipc --unshare-uts --unshare-cgroup-try --cap-drop ALL
    --die-with-parent --new-session --ro-bind / / --dev /dev --proc /proc --remount-ro /proc
"""


def system(sight: Sight, tree: Sequence[Mount], tmp: str, blank: str) -> list[Mount]:
    """All that differs from a read-only host. `blank` is an empty file."""
    made = {it: _read(it) if seen else _hide(it, blank) for it, seen in sight.items()}
    made["/tmp"] = Mount("write", "/tmp", (tmp,))
    mounts = _outermost_first([*made.values(), *tree])
    # An earlier command may have left a link where a mount point is about to be made.
    for place in (tmp + it.target[4:] for it in mounts if it.target.startswith("/tmp/")):
        if os.path.realpath(place) != place:
            raise Refusal(f"A link stands in the way of /tmp{place[len(tmp) :]}.")
    return mounts


def guards(root: str, hidden: Iterable[str], locked: Iterable[str], blank: str) -> list[Mount]:
    """The mounts that keep paths of the real, writable tree from being read or changed."""
    made: dict[str, Mount] = {}
    wanted = {it: _read(it) for it in locked} | {it: _hide(it, blank) for it in hidden}
    for mount in _outermost_first(wanted.values()):
        above = [
            it for it in made.values() if it.kind != "write" and within(mount.target, it.target)
        ]
        if not os.path.exists(mount.target) or any(it.kind == "hide" for it in above):
            continue
        made[mount.target] = mount
        # A mount point cannot be renamed, so the path cannot be moved out from under its rule.
        folder = os.path.dirname(mount.target)
        while not above and folder != root and within(folder, root):
            made.setdefault(folder, Mount("write", folder, (folder,)))
            folder = os.path.dirname(folder)
    return _outermost_first(made.values())


def for_bwrap(mounts: Sequence[Mount]) -> list[str]:
    words = []
    for kind, target, sources in mounts:
        if kind == "overlay":
            *lower, upper, work = sources
            words += [word for it in reversed(lower) for word in ("--overlay-src", it)]
            words += ["--overlay", upper, work, target]
        elif kind == "hide":
            words += ["--tmpfs", target]
        else:
            words += ["--bind" if kind == "write" else "--ro-bind", sources[0], target]
    sealed = [("--remount-ro", it.target) for it in mounts if it.kind == "hide"]
    return words + [word for pair in sealed for word in pair]


def _read(path: str) -> Mount:
    return Mount("read", path, (path,))


def _hide(path: str, blank: str) -> Mount:
    return Mount("hide", path) if os.path.isdir(path) else Mount("read", path, (blank,))


def _outermost_first(mounts: Iterable[Mount]) -> list[Mount]:
    return sorted(mounts, key=lambda mount: mount.target.count("/"))
