import json
import signal
import socket
import sqlite3

import pytest
from support.machine import finish, until
from support.scripted import Say, call, shell


def test_the_answer_goes_to_standard_output(machine, server):
    server.script("big", "Hello.")
    ended = machine.cli("run", "--solo", stdin="\ufeffSay héllo.\r\n")
    assert (ended.code, ended.out) == (0, "Hello.\n")
    assert server.requests[0]["messages"][1]["content"].startswith("Say héllo.")


def test_a_conversation_goes_on(machine, server):
    server.script("big", "One.", "Two.", "Three.")
    session = machine.turn().last["session"]
    assert machine.turn("-c").last["session"] == session
    machine.cli("run", "--resume", session, "--cwd", machine.project, "More.", cwd=machine.home)
    said = [it["content"] for it in server.requests[-1]["messages"] if it["role"] == "assistant"]
    assert said == ["One.", "Two."]


def test_c4_a_killed_call_is_marked_and_not_run_again(machine, server):
    server.script("big", shell("echo x >> count; sleep 300"))
    process = machine.start("run", "--solo", "--mode", "auto", "Go.")
    until(lambda: machine.tree().get("count"))
    process.kill()
    finish(process)
    assert machine.turn("--solo", "--continue").code == 0
    assert server.results("big")[0].startswith("Interrupted")
    assert machine.tree() == {"count": "x\n"}
    until(lambda: not machine.processes())


def test_a_turn_runs_to_hundreds_of_steps(machine):
    machine.put({f"f{n}": str(n) for n in range(300)})
    ended = machine.solo(*(call("fs_read", path=f"f{n}") for n in range(300)))
    assert (ended.code, ended.last["usage"]["main"]["requests"]) == (0, 301)


def test_ctrl_c_during_a_request(machine, server):
    server.script("big", Say("late", delay=200))
    process = machine.start("run", "--json", "Go.")
    until(lambda: server.requests)
    process.send_signal(signal.SIGINT)
    ended = finish(process)
    assert (ended.code, ended.last["status"]) == (130, "aborted")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--model", "nowhere/x", "Go."], "nowhere"),
        (["--model", "lab/missing", "Go."], "lab/missing"),
        (["--workspace", "missing", "Go."], "no folder missing"),
        (["--session", "abc", "Go."], "no conversation abc"),
        (["--continue", "Go."], "no conversation"),
        (["--mode", "wild", "Go."], "--mode"),
        (["--budget", "nan", "Go."], "--budget"),
        ([], "no request"),
    ],
)
def test_bad_usage_gets_one_line(machine, arguments, cause):
    ended = machine.cli("run", *arguments)
    assert (ended.code, ended.out, len(ended.err.splitlines())) == (2, "", 1)
    assert cause in ended.err


@pytest.mark.parametrize("text", ["model = ", "modle = 'a/b'", "approval_level = 9"])
def test_a_broken_configuration_names_its_file(machine, text):
    (machine.state / "config.toml").write_text(text)
    ended = machine.cli("run", "Go.")
    assert (ended.code, len(ended.err.splitlines())) == (2, 1)
    assert "config.toml" in ended.err


def test_a_server_that_is_down(machine):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        machine.cli("config", "set", "providers.lab.base_url", url)
        ended = machine.cli("run", "Go.")
    assert ended.code == 1
    assert url in ended.err.splitlines()[-1]


def test_another_programs_database_is_left_alone(machine):
    path = machine.state / "sessions.sqlite"
    with sqlite3.connect(path) as database:
        database.execute("CREATE TABLE theirs (x)")
    before = path.read_bytes()
    ended = machine.cli("run", "Go.")
    assert (ended.code, path.read_bytes()) == (2, before)
    assert "ATOMIC_AGENT_STATE_DIR" in ended.err


def test_config_keeps_comments_and_refuses_a_wrong_value(machine):
    machine.configure(top="# my note")
    assert machine.cli("config", "set", 'models."lab/big".context', "8192").code == 0
    assert machine.cli("config", "set", "approval_level", "7").code == 2
    assert machine.cli("config", "get", 'models."lab/big".context').out == "8192\n"
    assert "# my note" in (machine.state / "config.toml").read_text()


def test_doctor_finds_what_is_broken(machine, server):
    server.scripts = {"big": None, "small": None}
    assert machine.cli("doctor").code == 0
    (machine.state / "approval-rules.json").write_text("{,}")
    ended = machine.cli("doctor", "--json")
    assert [it["id"] for it in json.loads(ended.out)["checks"] if not it["ok"]] == ["rules"]


def test_settings_that_are_changed_at_once_all_last(machine):
    names = [f"check{number}" for number in range(6)]
    setting = [machine.start("config", "set", f"checks.{it}.command", "make") for it in names]
    assert [finish(it).code for it in setting] == [0] * 6
    assert sorted(json.loads(machine.cli("config", "get", "checks", "--json").out)) == names
