import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from support.scripted import delegate, task, write

from atomic_agent.core.events import MessageAdded, ModelReplied, TurnStarted
from atomic_agent.core.messages import Assistant, Usage
from atomic_agent.store.sessions import Session, Sessions

SAMPLE = Path(__file__).with_name("sessions-1.sql")


def listed(machine, *arguments):
    return [it["id"] for it in json.loads(machine.cli("sessions", *arguments, "--json").out)]


def said(moment, text, answer):
    reply = ModelReplied(Assistant(answer), "theirs/m", Usage(1, 9, 0, 9), 5.0)
    return [(moment, TurnStarted(text)), (moment + 1, reply)]


@pytest.fixture
def sessions(machine):
    with closing(Sessions(str(machine.state))) as store:
        store.insert(Session("abcd01", "/a", "Old", 10, 11), said(10, "Die STRASSE", "100% sure"))
        store.insert(Session("abcd02", "/b", "New", 20, 21), said(20, 'A "Café"', "zebra-crossing"))
        yield store


@pytest.mark.parametrize(
    ("words", "found"),
    [
        ([], ["abcd02", "abcd01"]),
        (["straße"], ["abcd01"]),
        (["ZEBRA-crossing", '"CAFÉ"'], ["abcd02"]),
        (["%"], ["abcd01"]),
        (["zebra", "sure"], []),
        (["assistant"], []),
        (["--workspace", "/a"], ["abcd01"]),
    ],
)
def test_search_finds_what_was_said(machine, sessions, words, found):
    assert listed(machine, "list", *words) == found


def test_an_import_keeps_its_times_costs_nothing_and_is_whole_or_absent(sessions):
    def failing():
        yield from said(30, "More", "Yes")
        raise OSError

    with pytest.raises(OSError):
        sessions.insert(Session("abcd01", "/a", "Old", 10, 31), failing())
    assert (sessions.length("abcd01"), sessions.get("abcd01").updated) == (2, 11)
    sessions.insert(Session("abcd01", "/a", "Old", 10, 31), said(30, "More", "Yes"))
    assert [moment for moment, _ in sessions.timed("abcd01")] == [10, 11, 30, 31]
    assert (sessions.list()[0].id, sessions.totals("all")) == ("abcd01", [])


def test_deleting_leaves_no_text_behind(machine, sessions):
    assert "More than one" in machine.cli("sessions", "delete", "abcd").err
    assert machine.cli("sessions", "delete", "abcd02", "missing").code == 2
    assert machine.cli("sessions", "delete", "abcd02").code == 0
    assert listed(machine) == ["abcd01"]
    assert not any(b"zebra" in it.read_bytes() for it in machine.state.glob("sessions.*"))


def test_showing_exporting_and_tracing_a_fusion_turn(machine, server):
    plan = delegate(task("a", ["a"], checks=["test -e a"]), final=True)
    server.script("big", "Hello.", write("a", "mine"), plan)
    server.script("small", write("a", "```"))
    name = machine.turn(prompt="Greet me.").last["session"]
    machine.turn("-c", prompt="Make a.")
    shown = machine.cli("sessions", "show", name[:6]).out
    assert shown.index("Greet me.") < shown.index("Hello.") < shown.index("task a: verified")
    trace = machine.cli("sessions", "show", name, "--trace", "--turn", "-1").out
    steps = ["request to lab/big", "gate: refused fs.write", "check before: fails: test -e a"]
    steps += ["[a] request to lab/small", "[a] gate: allowed fs.write", "check after: passes"]
    assert sorted(steps, key=trace.index) == steps
    assert "Greet me." not in trace
    exported = json.loads(machine.cli("sessions", "export", name, "--json", "--turn", "1").out)
    assert [it["text"] for it in exported["events"] if it["type"] == "turn.finished"] == ["Hello."]
    assert [machine.cli("sessions", "export", name, "-o", "out.md").code for _ in "12"] == [0, 2]
    assert "workers write" in machine.tree()["out.md"]
    assert "has 2" in machine.cli("sessions", "show", name, "--turn", "3").err
    totals = json.loads(machine.cli("usage", "--json").out)
    assert [(it["id"], it["requests"]) for it in totals["model"]] == [
        ("lab/big", 3),
        ("lab/small", 2),
    ]
    assert [it["id"] for it in totals["project"]] == [str(machine.project)]
    assert totals["day"][0]["cost_usd"] == totals["total"]["cost_usd"] > 0.006


def test_version_1_opens_and_goes_on(machine, server):
    with closing(sqlite3.connect(machine.state / "sessions.sqlite")) as database:
        database.executescript(SAMPLE.read_text())
    (name,) = listed(machine)
    assert "[a] verified" in machine.cli("sessions", "trace", name).out
    totals = json.loads(machine.cli("usage", "--json", "--days", "99999").out)
    assert totals["total"]["cost_usd"] == 0.003
    server.script("big", "Yes.")
    assert machine.turn("--session", name).code == 0
    assert server.requests[0]["messages"][1]["content"].startswith("Make a.")


def test_a_newer_version_is_refused_untouched(machine):
    path = machine.state / "sessions.sqlite"
    with closing(sqlite3.connect(path)) as database:
        database.executescript(f"{SAMPLE.read_text()}\nPRAGMA user_version = 99;")
    before, ended = path.read_bytes(), machine.cli("sessions", "list")
    assert (ended.code, path.read_bytes()) == (2, before)
    assert "newer" in ended.err


def test_what_was_added_before_any_request_can_be_listed_and_deleted(machine):
    with closing(Sessions(str(machine.state))) as sessions:
        log = sessions.open("early", str(machine.project))
        log.append(MessageAdded("The output of the user's own command."))
        assert listed(machine, "list") == ["early"]
        log.append(TurnStarted("First"))
        log.append(TurnStarted("Second"))
        assert sessions.get("early").title == "First"
