import pytest

from atomic_agent.cli import parsers
from atomic_agent.cli.parser import documented, family


def test_every_command_flag_and_word_is_explained():
    found = [parser for command in parsers().values() for parser in family(command)]
    assert [it.prog for it in found if not it.description or not it.format_help()] == []
    assert [(it.prog, word.dest) for it in found for word in documented(it) if not word.help] == []


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("doctr", "Try `atomic-agent doctor`"),
        ("fix the bug", "atomic-agent run"),
        ("run --budget lots", "'lots' is not an amount of dollars"),
        ("undo 1 2", "unrecognized arguments: 2"),
        ("memory forget 99999999999999999999", "is not a whole number"),
        ("memory list --no", "unrecognized arguments: --no"),
    ],
)
def test_a_slip_gets_one_line(machine, typed, said):
    ended = machine.cli(*typed.split())
    assert (ended.code, len(ended.err.splitlines())) == (2, 1)
    assert said in ended.err


@pytest.mark.parametrize("command", ["memory", "skill", "mcp", "changes", "sessions", "task"])
def test_a_command_with_no_action_lists(machine, command):
    assert machine.cli(command, "--json").out == "[]\n"


def test_flags_may_stand_between_words(machine, server):
    assert machine.cli("config", "get", "--json", "model").out == '"lab/big"\n'
    server.script("big")
    assert machine.cli("run", "Say", "--solo", "hello").code == 0
    assert "Say hello" in server.sent("big")[0]["messages"][-1]["content"]


def test_help_is_a_command_too(machine):
    assert "doctor" in machine.cli("help").out
    assert machine.cli("help", "memory", "set").out.startswith("usage: atomic-agent memory set")
