"""The command where scripts and schedulers put it, and with what people really type."""

import json
import subprocess

import pytest
from support.machine import finish


def sh(machine, command):
    machine.server.script("big", "Hello.")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    settings = {"cwd": machine.project, "env": machine.env, "text": True}
    return finish(subprocess.Popen(["bash", "-c", command], **pipes, **settings))


@pytest.mark.parametrize("closed", ["<&-", ">&-", "2>&-", "2>/dev/full"])
def test_a_turn_runs_without_one_of_its_streams(machine, closed):
    ended = sh(machine, f"atag run --solo Hello {closed}")
    assert (ended.code, ended.out) == (0, "" if closed == ">&-" else "Hello.\n")


@pytest.mark.parametrize("flags", ["", "--json"])
def test_an_answer_that_cannot_be_written_is_a_failure(machine, flags):
    assert sh(machine, f"atag run --solo {flags} Hello >/dev/full").code in (1, 130)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("mkdir $'d\\xff' && cd d* && atag run Hello", "is not UTF-8"),
        ("atag config set model $'\\xff'", "is not UTF-8"),
        ("atag sessions show $'\\xff'", "is not UTF-8"),
        ('atag run --session "$UNSET" Hello', "There is no conversation"),
        ("touch f; ATOMIC_AGENT_STATE_DIR=f atag run Hello", "is a file"),
        ("atag config set fusion.attempts 0", "left as it was"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_sent(machine, server, command, cause):
    ended = sh(machine, command)
    assert ended.code == 2 and cause in ended.err and not server.requests


def test_a_provider_and_a_mode_may_be_typed_in_any_case(machine, server):
    server.script("big", "Hello.")
    ended = machine.turn("--solo", "--model", "LAB/big", mode="Auto")
    assert ended.of("turn.started")[0]["model"] == "lab/big" and ended.last["cost_usd"] > 0


@pytest.mark.parametrize(
    ("top", "tables", "cure"),
    [
        ("Daily_Budget = 1", "", "Did you mean `daily_budget`?"),
        ("", "daily_budget = 1", "above the first one"),
        ("", '[providers.x]\napi_key = "sk-1"', "atomic-agent key set"),
    ],
)
def test_a_wrong_setting_comes_with_its_cure(machine, top, tables, cure):
    machine.configure(top, tables)
    ended = machine.cli("config")
    assert ended.code == 2 and cure in ended.err


def test_workers_are_set_as_plain_words_and_what_is_absent_is_unset(machine):
    assert machine.cli("config", "set", "workers", "lab/a, lab/b").code == 0
    assert machine.cli("config", "unset", "checks.none.command").code == 0
    assert json.loads(machine.cli("config", "get", "workers", "--json").out) == ["lab/a", "lab/b"]
