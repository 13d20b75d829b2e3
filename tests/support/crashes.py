"""A change set of every kind of edit, and ways to interrupt it."""

import os
import shutil
import signal
import sys
from pathlib import Path

from atomic_agent.workspace import renames
from atomic_agent.workspace.entries import FOLDER, Change, Entry
from atomic_agent.workspace.folder import repair
from atomic_agent.workspace.history import History, change_set
from support.boundary import snapshot

OLD = {"edit": "old", "mode": "same", "gone": "old", "tree/a": "old", "kind": "old", "own": "old"}
WRITES = {"open", "write", "rename", "replace", "unlink", "mkdir", "rmdir", "symlink", "chmod"}


class Scene:
    def __init__(self, folder, size=1):
        self.root, self.state = Path(folder, "project"), str(Path(folder, "state"))
        (self.root / "tree").mkdir(parents=True)
        for name, text in OLD.items():
            (self.root / name).write_text(text)
        self.history = History(self.state, str(self.root))
        blobs = self.history.blobs
        new = {name: blobs.add(name.encode() * size, 0o644) for name in ("edit", "kind/b", "new/c")}
        new |= {"mode": blobs.add(b"same", 0o755), "link": Entry("link", "edit")}
        new |= {"gone": None, "tree": None, "tree/a": None, "kind": FOLDER, "new": FOLDER}
        changes = [Change(it, blobs.capture(str(self.root / it)), new[it]) for it in new]
        self.record = change_set(changes, "All kinds", "turn", "kept")
        self.history.save(self.record)

    def apply(self):
        self.history.apply(self.record)

    def undo(self):
        self.history.undo()

    def repair(self):
        return repair(self.state)

    @property
    def applied(self):
        return self.history.get(self.record.id).state == "applied"


def at_write(number, then):
    """Call `then` just before that write to the disk, counting from 0."""
    left = [number]

    def watch(frame, event, function):
        native = event == "call" and frame.f_code is renames._natively.__code__
        if native or (event == "c_call" and function.__name__ in WRITES):
            if not left[0]:
                sys.setprofile(None)
                then()
            left[0] -= 1

    sys.setprofile(watch)


def killed(work, number):
    """Do the work in a child that gets SIGKILL at that write. False if it finished first."""
    if not (child := os.fork()):
        try:
            at_write(number, lambda: os.kill(os.getpid(), signal.SIGKILL))
            work()
            os._exit(0)
        finally:
            os._exit(1)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, -signal.SIGKILL)
    return code != 0


def fill_the_disk(disk):
    """Apply and undo with less and less room on a small filesystem. Returns how many failed."""
    failures = 0
    for room in range(20):
        scene = Scene(folder := f"{disk}/{room}", size=2000)
        for action in (scene.apply, scene.undo):
            before, was = snapshot(scene.root), scene.applied
            space = os.statvfs(disk)
            Path(disk, "filler").write_bytes(bytes((space.f_bavail - room) * space.f_bsize))
            try:
                action()
            except OSError:
                failures += 1
                scene.repair()
                assert (snapshot(scene.root), scene.applied) == (before, was)
            Path(disk, "filler").unlink()
            if scene.applied == was:
                action()
            assert scene.applied != was and snapshot(scene.root) != before
        assert {it: (scene.root / it).read_text() for it in OLD} == OLD
        shutil.rmtree(folder)
    return failures
