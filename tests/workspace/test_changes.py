import asyncio
import json
import os
import tempfile
import threading
import time
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.boundary import converse, force, snapshot
from support.scripted import call, delegate, shell, task, write

from atomic_agent.core.errors import AgentError, Conflict
from atomic_agent.core.log import Log
from atomic_agent.core.workspace import Grant
from atomic_agent.fusion.harvest import Baseline, harvest
from atomic_agent.fusion.scope import Scope
from atomic_agent.workspace import records
from atomic_agent.workspace.entries import Change
from atomic_agent.workspace.folder import Folder
from atomic_agent.workspace.history import ChangeSet, History, change_set, key
from atomic_agent.workspace.process import shell as shell_of

paths = st.sampled_from(["a", "b", "d", "d/a", "d/e", "d/e/f", "n/'é x'", "n"])
EDITS = [
    "echo {2} > {0}",
    "printf '\\0\\377{2}' >> {0}",
    "mkdir -p $(dirname {0}) && touch {0}",
    "rm -rf {0}",
    "rm -rf {0}; mkdir {0}; echo {2} > {0}/a",
    "test -f {0} && chmod 7{2}0 {0}",
    "rm -rf {0}; ln -s nowhere{2} {0}",
    "test ! -e {1} && mv -T {0} {1}",
]
LISTING = "find . ! -type d -printf '%p %m %s %l\\n' | LC_ALL=C sort"
edits = st.builds(str.format, st.sampled_from(EDITS), paths, paths, st.integers(0, 5))
scripts = st.lists(st.lists(edits, min_size=1, max_size=4).map("; ".join), min_size=1, max_size=3)

# As version 1 stores a set that made the file `a`.
DIGEST = "ca978112ca1bbdcafac231b39a23dc4da786eff8147c4e72b9807785afee48bb"
SAVED = (
    '{"id":"0a1b2c3d","state":"kept","title":"Make a","turn":"t","time":1790000000.0,"size":1,'
    f'"changes":[["a",null,["file","{DIGEST}",420]]],"version":1}}'
)


def files(folder):
    return {name: it for name, it in snapshot(folder).items() if it != ("folder",)}


@pytest.mark.parametrize("rung", ["overlay", "copy"])
@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(script=scripts)
def test_apply_gives_the_views_tree_and_undo_the_old_one(machine, monkeypatch, rung, script):
    monkeypatch.setenv("HOME", str(machine.home))
    monkeypatch.setattr(os, "fsync", lambda _: None)

    async def check():
        await force(machine, monkeypatch, rung)
        real, plain = (
            Folder(tempfile.mkdtemp(dir=machine.home), str(machine.state), Log(), dict)
            for _ in "ab"
        )
        start = "mkdir -p d/e; echo 1 | tee a d/a d/e/f"
        await real.run(start, 60, Grant(commands="host"))
        await plain.run("; ".join([start, *script]), 60, Grant(commands="host"))
        old, everything = snapshot(real.root), Scope(["**"])
        await (baseline := Baseline(real.root, real.history.blobs)).take([everything])
        with real.view() as view:
            for command in script:
                await view.run(command, 60, Grant(commands="confined"))
            made, dropped = harvest(view, real.history.blobs, everything, {}, set(), lambda _: True)
            with real.view() as rebuilt:
                rebuilt.put(made)
                wanted = await plain.run(LISTING, 60, Grant(commands="host"))
                for it in (view, rebuilt):
                    assert await it.trial(shell_of(LISTING), 60, Grant()) == wanted
        await real.close()
        assert (snapshot(real.root), dropped) == (old, [])
        real.apply(change_set(baseline.changes(made), "Edits", "turn", "applied"))
        assert files(real.root) == files(plain.root)
        real.history.undo()
        assert snapshot(real.root) == old

    asyncio.run(check())


async def test_kept_work_is_listed_shown_applied_and_undone(inside):
    inside.put({"a": "old\n"})
    inside.server.script("small", shell("echo new > a; printf '\\0' > b"))
    await converse(inside, delegate(task("t", ["a", "b"])), solo=False)
    [kept] = json.loads(inside.cli("changes", "list", "--json").out)
    assert (kept["state"], kept["files"]) == ("kept", ["a", "b"])
    shown = inside.cli("changes", "show", kept["id"]).out
    assert "-old\n+new\n" in shown and "Binary" in shown

    inside.put({"a": "the user's\n"})
    assert "a changed meanwhile" in inside.cli("changes", "apply", kept["id"]).err
    inside.put({"a": "old\n"})
    inside.rules({"decision": "deny", "path": "b"})
    assert "rules deny" in inside.cli("changes", "apply", kept["id"]).err
    assert inside.tree() == {"a": "old\n"}
    inside.rules()
    said = [inside.cli("changes", "apply", kept["id"], cwd=inside.home).out for _ in "12"]
    assert said == [f"Applied a, b in {inside.project}.\n", f"{kept['id']} is applied already.\n"]
    assert inside.tree() == {"a": "new\n", "b": "\0"}
    assert inside.cli("undo", "--set", kept["id"]).code == 0
    assert inside.cli("changes", "discard", kept["id"]).code == 0
    assert inside.cli("changes", "show", kept["id"]).code == 2
    assert inside.tree() == {"a": "old\n"} and not list(inside.state.glob("changes/*/blobs/*"))


async def test_undo_goes_back_several_turns_and_never_over_an_edit(inside):
    for name in "abc":
        await converse(inside, write(f"{name}/1", name), write(f"{name}/2", name), mode="auto")
    inside.put({"b/1": "the user's"})
    before = inside.tree()
    assert "b/1 changed meanwhile" in inside.cli("undo", 2).err and inside.tree() == before
    inside.put({"b/1": "b"})
    assert inside.cli("undo", 2).out == "Undid b/1, b/2, c/1, c/2.\n"
    assert sorted(snapshot(inside.project)) == ["a", "a/1", "a/2"]


@pytest.mark.parametrize("scope", [["out/a"], ["out"], ["out/**"], ["**"]])
async def test_an_ignored_file_lands_only_if_the_task_was_given_it(inside, scope):
    inside.put({".gitignore": "out/\n", "out/a": "old"})
    inside.git("init")
    inside.server.script("small", shell("echo -n new > out/a; touch x $'\\xff'"))
    turn = await converse(inside, delegate(task("t", scope)), solo=False, mode="auto")
    assert turn.statuses == {"t": "unverified"} and "\ufffd" in turn.finished.tasks[0].dropped
    assert inside.tree()["out/a"] == ("old" if scope == ["**"] else "new")


async def test_a_new_file_follows_the_umask_and_an_edited_one_keeps_its_owner(inside):
    inside.put({"old": ""})
    owner = os.geteuid() or 1234
    os.chown("old", owner, -1)
    mask = os.umask(0o077)
    try:
        await converse(inside, write("old", "1"), write("new", "1"), mode="auto")
    finally:
        os.umask(mask)
    assert inside.tree() == {"old": "1", "new": "1"}
    assert (os.stat("old").st_uid, os.stat("new").st_mode & 0o777) == (owner, 0o600)


def test_a_folder_that_became_a_link_is_not_written_through(machine):
    (machine.project / "d").symlink_to(machine.home)
    history = History(str(machine.state), str(machine.project))
    change = Change("d/x", None, history.blobs.add(b"x", 0o644))
    with pytest.raises(Conflict):
        history.apply(change_set([change], "Write", "turn", "applied"))
    assert not (machine.home / "x").exists()


def test_two_agents_in_one_workspace_take_turns(machine):
    machine.put({"a": "0", "b": "0"})

    def count(state):
        history, done = History(str(machine.home / state), str(machine.project)), 0
        while done < 15:
            old = history.blobs.capture(f"{machine.project}/a")
            new = history.blobs.add(b"%d" % (int(history.blobs.read(old)) + 1), old.mode)
            try:
                history.apply(change_set([Change(it, old, new) for it in "ab"], "", "t", "applied"))
                done += 1
            except Conflict:
                continue

    agents = [threading.Thread(target=count, args=(it,)) for it in ("one", "one", "two")]
    for agent in agents:
        agent.start()
    for agent in agents:
        agent.join()
    assert machine.tree() == {"a": "45", "b": "45"}


@pytest.mark.parametrize("limit", [("TURNS", 3), ("BYTES", 6500)])
def test_old_turns_are_forgotten_but_never_work_that_waits(machine, monkeypatch, limit):
    monkeypatch.setattr(records, *limit)
    history, old = History(str(machine.state), str(machine.project)), None
    waiting = change_set([Change("w", None, history.blobs.add(b"w", 0o644))], "", "w", "kept")
    history.save(waiting)
    for turn in range(8):
        new = history.blobs.add(b"%d" % turn * 1000, 0o644)
        history.apply(change_set([Change("a", old, new)], "", str(turn), "applied"))
        old = new
    assert [it.turn for it in history.sets()] == ["w", "5", "6", "7"]
    assert len(os.listdir(history.blobs.folder)) == 5
    history.undo(9)
    history.apply(waiting)
    assert machine.tree() == {"a": "4" * 1000, "w": "w"}


def test_the_sets_of_a_folder_that_is_long_gone_are_forgotten(machine):
    def saved(name, state, when):
        (root := machine.home / name).mkdir()
        history = History(str(machine.state), str(root))
        history.save(ChangeSet(name, state, "", "turn", [], when))
        root.rmdir()
        return history

    kinds = [("old", "applied", 0), ("waiting", "kept", 0), ("new", "applied", time.time())]
    assert [len(it.sets()) for it in [saved(*kind) for kind in kinds]] == [0, 1, 1]


def test_version_1_opens_and_a_newer_one_is_refused_untouched(machine):
    store = Path(machine.state, "changes", key(str(machine.project)))
    for name, text in {f"blobs/{DIGEST}": "a", "sets/0a1b2c3d.json": SAVED}.items():
        (store / name).parent.mkdir(parents=True)
        (store / name).write_text(text)
    assert machine.cli("changes", "apply").out == "Applied a.\n"
    assert machine.tree() == {"a": "a"}
    (store / "sets/0a1b2c3d.json").write_text(SAVED.replace('"version":1', '"version":2'))
    before = snapshot(store)
    with pytest.raises(AgentError, match="newer"):
        History(str(machine.state), str(machine.project)).undo()
    assert snapshot(store) == before


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(steps=st.lists(st.tuples(st.sampled_from(["user", "view", "trial"]), edits), max_size=8))
def test_a_reused_copy_always_starts_as_the_workspace(machine, monkeypatch, steps):
    monkeypatch.setenv("HOME", str(machine.home))
    host, look = Grant(commands="host"), f"{LISTING}; grep -ra . | sort"

    async def check():
        await force(machine, monkeypatch, "copy")
        real = Folder(tempfile.mkdtemp(dir=machine.home), str(machine.state), Log(), dict)
        await real.run("mkdir -p d/e; echo 1 | tee a d/a d/e/f", 60, host)
        for who, command in steps:
            with real.view() as view:
                if who == "trial":
                    await view.trial(shell_of(command), 60, Grant())
                else:
                    await (real if who == "user" else view).run(command, 60, host)
            with real.view() as view:
                assert await view.run(look, 60, Grant()) == await real.run(look, 60, host)
        await real.close()

    asyncio.run(check())


def test_a_deleted_current_folder_is_named_as_the_cause(machine):
    ended = machine.cli("undo", preexec_fn=machine.project.rmdir)
    assert (ended.code, "current folder has been deleted" in ended.err) == (2, True)


def test_a_large_edit_lands_and_is_undone(machine):
    machine.put({"big": (text := "old\n" + "line\n" * 1_000_000)})
    ended = machine.solo(call("fs_edit", path="big", old="old", new="new"))
    assert (ended.last["files"], machine.tree()["big"][:4]) == (["big"], "new\n")
    machine.cli("undo")
    assert machine.tree() == {"big": text}
