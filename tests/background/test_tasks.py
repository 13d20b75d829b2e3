import json
import os
import sqlite3
import time
from pathlib import Path

import pytest
from support.machine import until
from support.scripted import Say, by_task, call, delegate, shell, task, write

from atomic_agent.store.tasks import Spec, Tasks


def test_tasks_end_with_their_turns_status(background, machine, server):
    server.scripts["big"] = lambda request: (
        "Done." if len(request["messages"]) > 2 else delegate(task("a", ["a.txt"]))
    )
    server.scripts["small"] = lambda request: (
        "Done." if len(request["messages"]) > 2 else write("a.txt", "new\n")
    )
    other, gone = machine.home / "other", machine.home / "gone"
    other.mkdir()
    gone.mkdir()
    allowed = background.create()
    asking = background.create("--workspace", other, mode="default")
    poor = background.create("--budget", "0")
    lost = background.create("--workspace", gone)
    later = background.create("--at", "+1h")
    gone.rmdir()
    background.drain()

    listed = json.loads(machine.cli("task", "list", "--json").out)
    assert {it["id"]: it["status"] for it in listed} == {
        allowed: "ok",
        asking: "denied",
        poor: "over_budget",
        lost: "failed",
        later: "pending",
    }
    assert machine.tree() == {"a.txt": "new\n"}
    assert not list(other.iterdir())
    (kept,) = background.show(asking)["last"]["kept"]
    assert f"changes apply {kept} --workspace {other}" in machine.cli("task", "show", asking).out
    assert "no folder" in background.store.get(lost).last.reason


def test_a_laptop_that_slept_through_runs_makes_up_one(background, server):
    server.script("big")
    ids = [background.create("--solo", "--cron", "0 3 1 1 *"), background.create("--every", "1d")]
    background.store.sql("UPDATE tasks SET due = due - 5 * 366 * 86400")
    background.drain()
    for found in map(background.store.get, ids):
        assert (found.runs, found.status, found.last.status) == (1, "pending", "ok")


def test_repeating_pausing_and_cancelling(background, machine, server):
    pausing = lambda _: background.store.pause(id) and "One."  # noqa: E731
    server.script("big", pausing, "Two.", Say("late", delay=200))
    id = background.create("--solo", "--every", "1")
    background.worker()
    until(lambda: background.store.get(id).status == "paused")
    time.sleep(2.5)
    assert background.store.get(id).runs == 1
    assert machine.cli("task", "resume", id).code == 0
    until(lambda: len(server.requests) == 3)
    assert machine.cli("task", "cancel", id).out == f"{id} is cancelled.\n"
    until(lambda: background.store.get(id).last.status == "aborted")
    assert [it["text"] for it in background.show(id)["history"]] == ["", "Two.", "One."]
    assert machine.cli("task", "resume", id).code == 2


@pytest.mark.parametrize("stop", ["kill", "terminate"])
def test_a_stopped_worker_goes_on_from_the_last_step(background, machine, server, stop):
    server.script("big", write("first", "1"), shell("echo x >> count; sleep 300"), "Finished.")
    id = background.create("--solo")
    worker = background.worker()
    until(lambda: machine.tree().get("count"))
    getattr(worker, stop)()
    worker.wait()
    background.drain()
    found = background.store.get(id)
    assert (found.status, found.runs, found.last.text) == ("ok", 1, "Finished.")
    assert len(server.requests) == 3
    assert server.results("big")[1].startswith("Interrupted")
    assert machine.tree() == {"first": "1", "count": "x\n"}
    until(lambda: [it.pid for it in machine.processes()] == [os.getpid()])


def test_a_delegation_that_is_killed_twice_asks_no_model_twice(background, machine, server):
    jobs = [task(name, [name], checks=[f"test -s {name}"]) for name in "ab"]
    server.script("big", delegate(*jobs, final=True))
    server.scripts["small"] = by_task(
        a=[write("a", "1"), "Wrote it."],
        b=[shell("echo x >> b"), shell("sleep 300"), shell("sleep 301"), "Wrote it."],
    )
    id = background.create()
    logged = "SELECT 1 FROM task_events WHERE body LIKE ?"
    for command in ("sleep 300", "sleep 301"):
        worker = background.worker()
        for event in (f'%"tool.started"%{command}%', '%"task":"a","stage":"after"%'):
            until(lambda event=event: background.store.sql(logged, event))
        worker.kill()
        worker.wait()
    background.drain()
    assert background.store.get(id).status == "ok"
    assert machine.tree() == {"a": "1", "b": "x\n"}
    assert (len(server.sent("big")), len(server.sent("small"))) == (1, 6)
    assert [it.startswith("Interrupted") for it in server.results("small")] == [False, True, True]


def test_a_restart_does_not_renew_the_budget(background, machine, server):
    dear = shell("echo x > count; sleep 300")
    dear.usage = (400_000, 0, 20_000)  # a dollar
    server.script("big", dear)
    id = background.create("--solo", "--budget", "1")
    worker = background.worker()
    until(machine.tree)
    worker.kill()
    worker.wait()
    background.drain()
    assert (background.store.get(id).status, len(server.requests)) == ("over_budget", 1)


def test_the_agent_schedules_with_its_own_settings_at_most(background, machine, server):
    machine.rules({"decision": "allow", "tool": "tasks.schedule"})
    order = {"message": "Look again.", "every": "2h", "mode": "bypass"}
    ask = call("tool_call", name="tasks.schedule", arguments=order)
    server.script("big", ask)
    assert machine.turn("--solo", "--budget", "0.5").code == 0
    (made,) = background.store.list()
    assert (made.mode, made.model, made.workers, made.budget) == ("auto", "lab/big", (), 0.5)
    assert (made.schedule.every, made.workspace) == (7200, str(machine.project))

    machine.rules()
    assert machine.solo(ask, mode="auto").last["status"] == "denied"
    server.script("big", ask)
    machine.turn(mode="bypass")
    assert server.results("big")[0].startswith("You plan")
    assert len(background.store.list()) == 1


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--cron", "61 * * * *"], "no schedule"),
        (["--cron", "0 0 31 2 *"], "no schedule"),
        (["--cron", "* * * * *", "--every", "5"], "only one"),
        (["--cron", "* * * * *", "--tz", "Mars/Olympus"], "no time zone"),
        (["--every", "0"], "no interval"),
        (["--at", "2001-01-01"], "has passed"),
        (["--at", "soon"], "no time"),
        (["--workspace", "missing"], "no folder"),
        (["--model", "nowhere/x"], "nowhere"),
        (["--message", " "], "message needs"),
    ],
)
def test_a_bad_task_gets_one_line(background, machine, flags, cause):
    ended = machine.cli("task", "create", "--message", "Go.", *flags)
    assert (ended.code, len(ended.err.splitlines())) == (2, 1)
    assert cause in ended.err
    assert not background.store.list()


def test_only_a_paused_task_is_moved(background, machine):
    id, move = background.create(), ("--workspace", machine.home)
    assert "paused" in machine.cli("task", "resume", id, *move).err
    background.store.pause(id)
    machine.cli("task", "resume", id, *move)
    assert background.store.get(id).workspace == str(machine.home)


def test_a_projects_own_database_url_is_not_used(machine):
    machine.env["DATABASE_URL"] = f"sqlite:///{machine.project}/app.db"
    assert machine.cli("task", "create", "--message", "Go.").code == 0
    assert machine.tree() == {}


def test_the_service_starts_the_worker(machine):
    fake = machine.home / "bin" / "systemctl"
    fake.parent.mkdir()
    fake.write_text('#!/bin/sh\necho "$@" >> "$HOME/calls"\n')
    fake.chmod(0o755)
    machine.env |= {"PATH": f"{fake.parent}:{machine.env['PATH']}", "TZ": 'a"%h', "OTHER": "x"}
    machine.env |= {"OPENAI_API_KEY": "k", "OPENAI_BASE_URL": machine.server.url}
    assert machine.cli("task", "worker", "--install").code == 0
    unit = machine.home / ".config/systemd/user/atomic-agent-worker.service"
    assert '"-P" "-m" "atomic_agent" "task" "worker"' in unit.read_text()
    assert 'Environment="TZ=a\\"%%h"' in unit.read_text()
    assert f"OPENAI_BASE_URL={machine.server.url}" in unit.read_text()
    assert "OTHER" not in unit.read_text()
    assert unit.stat().st_mode & 0o777 == 0o600
    assert "--user enable atomic-agent-worker" in (machine.home / "calls").read_text()
    assert machine.cli("task", "worker", "--uninstall").code == 0
    assert not unit.exists()


def test_version_1_opens_and_its_waiting_task_runs(inside, server):
    server.script("big")
    sample = Path(__file__).with_name("tasks-1.sql").read_text()
    with sqlite3.connect(inside.state / "tasks.sqlite") as database:
        database.executescript(sample.replace("/project", str(inside.project)))
    assert inside.cli("task", "worker", "--until-idle").code == 0
    with Tasks(str(inside.state)) as tasks:
        assert [it.text for it in tasks.runs("0a1b2c3d")] == ["Done.", "Before."]


def test_a_newer_store_is_refused_untouched(inside):
    with Tasks(str(inside.state)) as tasks:
        tasks.create(Spec("Go.", "."))
        tasks.sql("PRAGMA user_version = 99")
    before = (inside.state / "tasks.sqlite").read_bytes()
    ended = inside.cli("task", "list")
    assert (ended.code, (inside.state / "tasks.sqlite").read_bytes()) == (2, before)
    assert "newer" in ended.err


def test_continue_passes_over_a_tasks_conversation(background, machine, server):
    server.scripts["big"] = lambda _: "Done."
    own = machine.turn("--solo").last["session"]
    background.create("--solo")
    background.drain()
    assert machine.turn("--solo", "--continue").last["session"] == own
