"""Saved samples are never edited. A new type of event adds a line to events-1.jsonl."""

import json
import typing
from contextlib import closing
from pathlib import Path

import msgspec
import pytest

from atomic_agent.bridges.telegram.pairing import Pairing
from atomic_agent.core.errors import UsageError
from atomic_agent.core.events import Event
from atomic_agent.gate.rules import Rule
from atomic_agent.store.approval_rules import RuleFiles
from atomic_agent.store.sessions import ADD_EVENT, TOUCH, Sessions

LINES = (Path(__file__).parent / "events-1.jsonl").read_bytes().splitlines()
SAVED = [json.loads(line) for line in LINES]


def holds(new, old):
    """Whether nothing of `old` is lost in `new`, which may have more fields."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], it) for key, it in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_the_sample_has_every_type_of_event():
    assert {it["type"] for it in SAVED} == {
        kind.__struct_config__.tag for kind in typing.get_args(Event)
    }


def test_a_conversation_with_every_event_opens_whole_is_shown_and_goes_on(machine, server):
    with closing(Sessions(str(machine.state))) as sessions:
        sessions.database.execute(TOUCH, ["old", str(machine.project), "Old", 1, 1])
        rows = [("old", n, 1, SAVED[n]["type"], line) for n, line in enumerate(LINES)]
        sessions.database.executemany(ADD_EVENT, rows)
        assert holds(json.loads(msgspec.json.encode(sessions.events("old"))), SAVED)
    for action in ("show", "export", "trace"):
        assert machine.cli("sessions", action, "old").code == 0
    server.script("big", "Yes.")
    assert machine.turn("--session", "old").last["text"] == "Yes."


def test_version_1_of_the_pairing_opens(tmp_path):
    (tmp_path / "telegram.json").write_text('{"version":1,"owner":7,"sessions":{"/p":"abc"}}')
    assert Pairing.load(str(tmp_path)) == Pairing(1, 7, {"/p": "abc"})


def test_version_1_of_the_approval_rules_opens_and_a_newer_one_is_left_untouched(machine):
    path, files = machine.state / "approval-rules.json", RuleFiles(str(machine.state), "/p")
    path.write_text('{"version":1,"rules":[{"decision":"allow","commandPrefix":["git","log"]}]}')
    assert files.current().rules == (Rule("allow", command_prefix=("git", "log")),)
    path.write_text(newer := '{"version":2,"rules":[]}')
    with pytest.raises(UsageError, match="Upgrade"):
        files.add(Rule("deny", "fs.write"))
    assert path.read_text() == newer
    assert files.current().broken and not files.current().rules
