"""Workers that share PostgreSQL. One with a state folder of its own stands for another machine."""

import asyncio
import shutil
import signal
import subprocess
import threading
import time
from contextlib import closing

import pytest
from support.machine import COMMAND, until
from support.scripted import delegate, shell, task, write
from support.telegram import TOKEN, BotApi

from atomic_agent import Agent
from atomic_agent.core.events import ChangesApplied
from atomic_agent.store.tasks import Spec


def elsewhere(machine):
    state = machine.home / "elsewhere"
    state.mkdir()
    shutil.copy(machine.state / "config.toml", state)
    return str(state)


def held(event, reply):
    return lambda _: event.wait(100) and reply


def test_a_frozen_workers_task_is_taken_over_and_it_can_do_no_more(shared, machine, server):
    thaw = threading.Event()
    server.script("big", shell("echo x >> count"), held(thaw, write("late", "1")), "Finished.")
    id = shared.create("--solo")
    frozen = shared.worker()
    until(lambda: len(server.requests) == 2)
    frozen.send_signal(signal.SIGSTOP)
    shared.worker("--patience", "2", ATOMIC_AGENT_STATE_DIR=elsewhere(machine))
    assert shared.ended(id).last.text == "Finished."
    assert len(server.results("big")) == 1

    thaw.set()
    frozen.send_signal(signal.SIGCONT)
    until(lambda: "taken it over" in shared.logs())
    assert machine.tree() == {"count": "x\n"}
    assert len(shared.store.runs(id)) == 1


def test_a_frozen_worker_of_the_same_state_folder_is_waited_for(shared, machine, server):
    thaw = threading.Event()
    server.script("big", held(thaw, write("late", "1")), "Finished.")
    id = shared.create("--solo")
    frozen = shared.worker()
    until(lambda: server.requests)
    frozen.send_signal(signal.SIGSTOP)
    shared.worker("--patience", "2")
    until(lambda: "It waits" in shared.logs() or shared.store.get(id).status == "failed")
    frozen.send_signal(signal.SIGCONT)
    assert shared.ended(id).last.text == "Finished."
    thaw.set()
    assert machine.tree() == {}


@pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap hides the folder")
def test_a_task_goes_only_to_a_worker_that_has_its_folder(shared, machine, server):
    server.script("big")
    far = machine.home / "far" / "project"
    far.mkdir(parents=True)
    hide = ["bwrap", "--die-with-parent", "--dev-bind", "/", "/", "--tmpfs", far.parent]
    env = machine.env | {"ATOMIC_AGENT_STATE_DIR": elsewhere(machine)}
    id = shared.create("--solo", "--workspace", far, "--at", "+1h")
    shared.drain()  # queues it for later
    shared.store.sql("UPDATE atomic_agent_tasks.workflow_status SET delay_until_epoch_ms = 0")
    shared.store.sql("UPDATE tasks SET due = 0")
    without = subprocess.Popen([*hide, COMMAND, "task", "worker"], env=env)
    try:
        until(lambda: shared.store.sql("SELECT ticket FROM tasks") == [(1,)])
        assert (shared.store.get(id).status, server.requests) == ("pending", [])
        shared.worker()
        assert shared.ended(id).status == "ok"
    finally:
        without.kill()
        without.wait()


def test_one_run_at_a_time_in_a_folder(shared, machine, server):
    inside, most = [], []

    def script(request):
        inside.append(1)
        most.append(len(inside))
        time.sleep(0.3)
        inside.pop()
        return "Done."

    server.scripts["big"] = script
    shared.worker()
    shared.worker(ATOMIC_AGENT_STATE_DIR=elsewhere(machine))
    ids = [shared.store.create(Spec("Go.", ".", workers=())).id for _ in range(6)]
    assert {shared.ended(id).status for id in ids} == {"ok"}
    assert most == [1] * 6


def test_a_run_outlives_a_restart_of_the_database(shared, postgres, server):
    down = threading.Event()
    server.script("big", write("a", "1"), held(down, "Lost."), "Finished.")
    id = shared.create("--solo")
    shared.worker()
    until(lambda: len(server.requests) == 2)
    postgres.stop()
    down.set()
    time.sleep(1)
    postgres.start()
    shared.store.sql.close()
    assert (shared.ended(id).status, len(shared.store.runs(id))) == ("ok", 1)


async def test_a_change_set_that_landed_elsewhere_is_not_applied_again(inside, server):
    class Crash(BaseException):
        pass

    def crash(event):
        if isinstance(event, ChangesApplied) or crash.over:
            crash.over = True
            raise Crash

    crash.over = False
    server.script("big", delegate(task("a", ["count"], checks=["test -s count"]), final=True))
    server.script("small", shell("echo x >> count"))
    async with Agent(mode="auto") as first:
        first.log.mirror(crash)
        await asyncio.gather(first.run("Go."), return_exceptions=True)
    async with Agent(mode="auto", state=elsewhere(inside)) as second:
        for event in first.log.events:
            second.log.append(event)
        end = await second.resume()
    assert (end.status, end.tasks[0].status, end.files) == ("ok", "verified", ["count"])
    assert (inside.tree(), len(server.requests)) == ({"count": "x\n"}, 3)


def test_looking_at_tasks_adds_nothing_to_a_projects_database(shared, machine):
    assert machine.cli("task", "list", "--json").out.strip() == "[]"
    assert "no task" in machine.cli("task", "cancel", "nobody").err
    assert not shared.store.sql("SELECT 1 FROM pg_namespace WHERE nspname LIKE ?", "atomic%")


def test_workers_send_a_result_once_between_them(shared, machine, server):
    server.script("big")
    (machine.state / "telegram.json").write_text('{"version": 1, "owner": 1001}')
    with closing(BotApi()) as api:
        api.refuse = lambda method, _: time.sleep(1.2 * (method == "sendMessage"))
        for _ in range(2):
            shared.worker(TELEGRAM_API_URL=api.url, TELEGRAM_BOT_TOKEN=TOKEN)
        until(lambda: shared.logs().count("waiting for tasks") == 2)
        shared.create("--solo", "--notify", "telegram")
        until(lambda: shared.store.sql("SELECT 1 FROM task_runs WHERE untold = 0"))
        assert (len(api.sent("getMe")), len(api.sent())) == (1, 1)


def test_a_bad_url_gets_one_line_without_its_password(machine, postgres):
    machine.env["DATABASE_URL"] = postgres.url().replace("@", ":hunter2%zz@")
    ended = machine.cli("task", "list")
    assert (ended.code, len(ended.err.splitlines())) == (2, 1)
    assert "hunter2" not in ended.err


def test_a_newer_shared_store_is_refused(shared, machine):
    shared.create()
    shared.store.sql("UPDATE formats SET version = 99")
    assert "newer" in machine.cli("task", "list").err
