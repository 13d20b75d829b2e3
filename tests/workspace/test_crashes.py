import contextlib
import itertools
import os
import subprocess
import sys

import pytest
from support.boundary import snapshot
from support.crashes import Scene, at_write, killed

from atomic_agent.core.errors import Conflict
from atomic_agent.workspace import renames

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


@pytest.fixture(params=["in one step", "in several"])
def scenes(request, tmp_path, monkeypatch):
    """Fresh scenes, on a filesystem that can exchange files and on one that cannot."""
    monkeypatch.setattr(os, "fsync", lambda _: None)  # slow, and of no account to a signal
    if request.param == "in several":
        monkeypatch.setattr(renames, "_natively", lambda *_: False)
    return (Scene(tmp_path / str(number)) for number in itertools.count())


def both_trees(scene):
    old = snapshot(scene.root)
    scene.apply()
    return {False: old, True: snapshot(scene.root)}


def ready(scenes, action):
    scene = next(scenes)
    if action == "undo":
        scene.apply()
    return scene


@pytest.mark.parametrize("action", ["apply", "undo"])
def test_a_kill_at_any_write_leaves_all_old_or_all_new(scenes, action):
    trees, mixed = both_trees(next(scenes)), 0
    for point in itertools.count():
        scene = ready(scenes, action)
        if not killed(getattr(scene, action), point):
            break
        mixed += snapshot(scene.root) not in trees.values()
        killed(scene.repair, point * 7 % 40)  # the repair is interrupted too
        scene.repair()
        assert snapshot(scene.root) == trees[scene.applied], point
    assert point >= 60 and mixed >= 30  # so the four runs make well over 200 points


@pytest.mark.parametrize("action", ["apply", "undo"])
def test_an_edit_after_a_kill_survives_the_repair(scenes, action):
    for point in itertools.count(step=2):
        scene = ready(scenes, action)
        if not killed(getattr(scene, action), point):
            break
        for name in ("edit", "gone", "own"):
            (scene.root / name).write_text("the user's")
        scene.repair()
        now = snapshot(scene.root)
        assert all(now[name][1] == b"the user's" for name in ("edit", "gone", "own")), point
        assert not any(".atomic-agent" in name for name in now)
        assert ("new/c" in now) == ("tree/a" not in now) == scene.applied


@pytest.mark.parametrize("name", ["edit", "gone"])
def test_an_edit_at_any_moment_of_an_apply_survives(scenes, name):
    for point in itertools.count(step=2):
        scene, edited = next(scenes), []
        at_write(point, lambda: edited.append((scene.root / name).write_text("the user's")))  # noqa: B023
        with contextlib.suppress(Conflict):
            scene.apply()
        sys.setprofile(None)
        if not edited:
            break
        now = snapshot(scene.root)
        assert now[name][1] == b"the user's", point
        assert ("new/c" in now) == ("tree/a" not in now) == scene.applied


def test_the_next_command_of_any_kind_repairs(machine, tmp_path):
    scene = Scene(tmp_path)
    old = snapshot(scene.root)
    for point in itertools.count(step=5):
        assert killed(scene.apply, point)
        if (scene.root / "edit").read_text() != "old":
            break
        scene.repair()
    machine.env["ATOMIC_AGENT_STATE_DIR"] = scene.state
    assert "Rolled back" in machine.cli("config").err
    assert snapshot(scene.root) == old


def test_a_full_disk_leaves_all_old_or_all_new(tmp_path):
    small = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=1m x "$0" && "$@"', tmp_path]
    if sys.platform != "linux" or subprocess.run([*small, "true"]).returncode:
        pytest.skip("a small filesystem cannot be mounted here")
    code = f"from support.crashes import *; print(fill_the_disk({str(tmp_path)!r}))"
    tests = os.path.dirname(os.path.dirname(__file__))
    done = subprocess.run([*small, sys.executable, "-c", code], cwd=tests, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    assert 10 < int(done.stdout) < 40
