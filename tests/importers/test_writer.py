import json
import shutil
import sqlite3
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.homes import claude, claude_chat, put, remembered, said, skill, snapshot, stored

from atomic_agent.core.errors import AgentError
from atomic_agent.core.events import MessageAdded
from atomic_agent.importers.secrets import Censor
from atomic_agent.knowledge.secrets import KNOWN_KEY
from atomic_agent.knowledge.servers import expanded
from atomic_agent.knowledge.skills import installed
from atomic_agent.store import config
from atomic_agent.store.config import load_config
from atomic_agent.store.database import connect
from atomic_agent.store.keys import saved_key, saved_keys
from atomic_agent.store.sessions import Sessions

BOT = "5551234:scratch-bot-token"
CHAT = ".claude/projects/p/one.jsonl"


def test_x6_dry_run_then_twice(inside, old):
    put(
        old,
        {
            ".claude/settings.json": {"env": {"TELEGRAM_BOT_TOKEN": BOT, "THEME": "dark"}},
            ".claude/skills/deep/SKILL.md": skill("deep"),
            ".claude/skills/deep/scripts/a/run.sh": f"curl bot{BOT}",
            ".claude/skills/deep/.env": "WORD=plainword",
            ".claude/skills/taken/SKILL.md": skill("taken", "Theirs."),
            ".claude/CLAUDE.md": f"Be brief. The bot is {BOT}",
            ".claude/scheduled_tasks.json": {
                "tasks": [{"cron": "0 9 * * *", "prompt": f"Use {BOT}"}]
            },
            CHAT: claude_chat(f"My token is {BOT}", "Noted."),
        },
    )
    (old / ".claude/skills/deep/scripts/a/run.sh").chmod(0o755)
    source, command = snapshot(old), ["import", "claude-code", "--home", old]
    shutil.rmtree(inside.state)
    assert "claude-code" in inside.cli("import", "--home", old).out
    assert not inside.state.exists()

    put(inside.state, {"skills/taken/SKILL.md": skill("taken", "Mine.")})
    before, dry = snapshot(inside.home), inside.cli(*command, "--dry-run")
    assert snapshot(inside.home) == before
    real = inside.cli(*command)
    assert dry.out.startswith(real.out)
    assert "conflict  taken" in real.out
    assert "Set TELEGRAM_BOT_TOKEN" in real.out
    assert "Mine." in (inside.state / "skills/taken/SKILL.md").read_text()
    assert (inside.state / "skills/deep/scripts/a/run.sh").stat().st_mode & 0o100
    assert BOT.encode() not in stored(inside.state) + real.out.encode()
    assert b"plainword" not in stored(inside.state)

    again = json.loads(inside.cli(*command, "--json").out)
    assert {it["status"] for it in again["items"]} == {"skipped", "conflict"}
    (task,) = json.loads(inside.cli("task", "list", "--json").out)
    assert (task["status"], len(said(inside.state))) == ("paused", 1)

    assert BOT not in inside.cli(*command, "--migrate-secrets", "--overwrite").out
    assert saved_key(str(inside.state), "TELEGRAM_BOT_TOKEN").value == BOT
    assert "Theirs." in (inside.state / "skills/taken/SKILL.md").read_text()
    assert (inside.state / "skills/deep/.env").exists()
    assert snapshot(old) == source


def test_a_conversation_can_be_found_shown_and_continued(inside, old, bring, server):
    calls = [
        {"type": "tool_use", "id": f"a|{n}", "name": "mcp.x y", "input": {"n": n}} for n in (1, 2)
    ]
    result = [{"type": "tool_result", "tool_use_id": "a|1", "content": "seven hives"}]
    records = [
        claude("1", None, "user", "Count the hives."),
        claude("2", "1", "assistant", calls),
        claude("3", "2", "user", result),
        claude("4", "3", "assistant", "Seven."),
    ]
    put(old, {CHAT: records})
    bring("claude-code")
    (found,) = json.loads(inside.cli("sessions", "search", "hives", "--json").out)
    assert "Seven." in inside.cli("sessions", "show", found["id"]).out
    server.script("big", "Eight.")
    assert inside.turn("--solo", "--session", found["id"], "--workspace", inside.project).code == 0
    roles = [it["role"] for it in server.requests[0]["messages"]]
    assert roles == ["system", "user", "assistant", "tool", "tool", "assistant", "user"]
    assert server.results("big") == ["seven hives", "No result was recorded."]

    put(old, {CHAT: [*records, claude("5", "4", "user", "And there?")]})
    assert bring("claude-code") == [("conflict", "one.jsonl")]
    assert said(inside.state)[0][-1] == "Eight."


def test_later_only_the_news_arrives_and_what_was_deleted_stays_away(inside, old, bring):
    notes, rules = ".claude/projects/p/memory/MEMORY.md", ".claude/CLAUDE.md"
    other = ".claude/projects/p/two.jsonl"
    put(
        old,
        {
            CHAT: claude_chat("A", "B", "C"),
            other: claude_chat("Gone"),
            notes: "- one\n- two",
            rules: "Old.",
        },
    )
    bring("claude-code")
    sessions = Sessions(str(inside.state))
    sessions.delete(sessions.search("Gone")[0].id)
    sessions.close()
    inside.cli("memory", "forget", "1")
    put(
        old,
        {
            CHAT: claude_chat(*"ABCDE"),
            other: claude_chat("Gone"),
            notes: "- one\n- two\n- new",
            rules: "New.",
        },
    )
    assert bring("claude-code") == []
    assert said(inside.state) == [list("ABCDE")]
    assert remembered(inside.state) == (["New."], ["new", "two"])


def test_an_interrupted_import_can_be_run_again(inside, old, bring):
    put(old, {f".claude/projects/p/{n}.jsonl": claude_chat(f"Q{n}", "A") for n in range(5)})

    def interrupt(progress):
        if progress.done == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        bring("claude-code", progress=interrupt)
    (inside.state / "imports.sqlite").unlink()
    assert bring("claude-code") == []
    assert said(inside.state) == [[f"Q{n}", "A"] for n in range(5)]


def test_a_broken_file_is_named_and_the_rest_arrives(inside, old, bring):
    put(
        old,
        {
            ".claude.json": '{"primaryApiKey": "half-written-0123", ',
            ".claude/skills/bad/SKILL.md": b"\xff\xfe\0",
            ".claude/skills/good/SKILL.md": skill("good"),
            ".claude/projects/p/bad.jsonl": b"\0\xff not JSON\n",
            CHAT: claude_chat("It is half-written-0123", "Fine."),
        },
    )
    assert sorted(bring("claude-code")) == [
        ("error", it) for it in (".claude.json", "SKILL.md", "bad.jsonl")
    ]
    assert said(inside.state) == [["It is [key withheld]", "Fine."]]
    assert [it.name for it in (inside.state / "skills").iterdir()] == ["good"]


def test_long_rules_fill_the_facts_and_then_notes(inside, old, bring):
    lines = [f"Rule number {n} is to be kept." for n in range(1000)]
    put(old, {".claude/CLAUDE.md": "\n".join([*lines, "The password is hunter2!"])})
    assert bring("claude-code") == []
    facts, notes = remembered(inside.state)
    assert 8000 < len("".join(facts)) <= 12_000
    assert sorted("\n".join(facts + notes).split("\n")) == sorted([*lines, "[key withheld]"])


SECRET = "plain-Secret-01"
RANDOM = "q7Xp2Lm9Zr4Tb8Kc1Vn6Hd3W"


@pytest.mark.parametrize(
    "entry",
    [
        {"command": "x", "env": {"API_KEY": SECRET, "MODE": "fast", "KEY_FILE": "/etc/x.pem"}},
        {"command": "x", "env": {"githubPat": RANDOM, "MAX_TOKENS": "4096"}},
        {"command": "x", "env": {"DB": f"postgres://me:{SECRET}@db/app"}},
        {"command": "x", "env": {"HEADERS": json.dumps({"Authorization": f"Bearer {SECRET}"})}},
        {"command": "x", "env": {"COOKIE": f"user=${{HOME}}; token={SECRET}"}},
        {"command": "x", "args": ["--api-key", SECRET, "--no-auth", "--port", "80"]},
        {"command": "x", "args": [f"--token={SECRET}", "-e", f"A_PASSWORD={SECRET}2"]},
        {"command": "x", "args": ["--header", f"Authorization: Bearer {SECRET}", RANDOM]},
        {"url": f"https://x.example/mcp?apiKey={SECRET}&v=2"},
        {"url": f"https://x.example/s/{RANDOM}/mcp"},
        {"url": "https://x.example", "headers": {"Authorization": f"Bearer {SECRET}"}},
        {"url": "https://x.example", "headers": {"X-Own": SECRET, "Accept": "text/plain"}},
    ],
)
def test_a_servers_secrets_move_only_on_request(inside, old, bring, entry):
    state = str(inside.state)
    quoted = " ".join(it for it in (SECRET, RANDOM) if it in json.dumps(entry))
    put(old, {".claude.json": {"mcpServers": {"one": entry}}, CHAT: claude_chat(quoted)})
    assert bring("claude-code") == []
    assert not [it for it in (SECRET, RANDOM) if it.encode() in stored(inside.state)]
    assert bring("claude-code", migrate_secrets=True) == []
    values = {name: saved_key(state, name).value for name in saved_keys(state)}
    assert all(SECRET in it or it == RANDOM for it in values.values())
    whole = expanded(
        "one", load_config(state).mcp.servers["one"], (values | {"HOME": "${HOME}"}).get
    )
    assert {key: json.loads(json.dumps(getattr(whole, key))) for key in entry} == entry


def test_two_servers_keep_their_own_values_of_one_variable(inside, old, bring):
    servers = {it: {"command": "x", "env": {"NOTES_TOKEN": f"{it}-12345678"}} for it in "ab"}
    put(old, {".claude.json": {"mcpServers": servers}, ".claude/settings.json": {}})
    assert bring("claude-code", migrate_secrets=True) == []
    assert sorted(saved_keys(str(inside.state))) == ["B_NOTES_TOKEN", "NOTES_TOKEN"]


KEYS = ["sk-" + "A1" * 9, "xoxb-0123456789-012", "AKIA" + "B" * 16, "12345678:AA" + "c" * 30]
KEYS += [f"eyJ{'a' * 8}.eyJ{'b' * 16}.{'c' * 8}"]
TOLD = [f"a/{'1' * 19}+b é{'2' * 25}=", "3" * 19, "short-01"]


@given(st.lists(st.sampled_from([*KEYS, *TOLD, *" é🐝=-.\n", "word", "x" * 20])))
def test_the_quick_censor_misses_nothing(parts):
    text = expected = "".join(parts)
    for secret in TOLD:
        expected = expected.replace(secret, "[key withheld]")
    assert Censor(TOLD)(text) == KNOWN_KEY.sub("[key withheld]", expected)


def test_the_ledger_opens_at_version_1_and_not_at_a_newer_one(inside, old, bring):
    put(
        old,
        {
            ".claude/scheduled_tasks.json": {
                "tasks": [{"id": "a", "cron": "* * * * *", "prompt": "Go."}]
            }
        },
    )
    path = inside.state / "imports.sqlite"
    with sqlite3.connect(path) as ledger:
        ledger.executescript(
            """PRAGMA application_id = 1096040775; PRAGMA user_version = 1;
            CREATE TABLE imported (source TEXT, key TEXT, mark TEXT, PRIMARY KEY (source, key));
            INSERT INTO imported
                VALUES ('claude-code', 'job ac8d8342bbb2362d13f0a559', '0a1b2c3d');"""
        )
        assert bring("claude-code") == [("conflict", "Go.")]
        ledger.execute("PRAGMA user_version = 2")
    before = path.read_bytes()
    assert "newer" in inside.cli("import", "claude-code", "--home", old).err
    assert path.read_bytes() == before


def test_a_skill_takes_no_folder_that_holds_others(inside, old, bring):
    put(inside.state, {"skills/git/push/SKILL.md": skill("push")})
    put(old, {".claude/skills/git/SKILL.md": skill("git")})
    assert bring("claude-code") == bring("claude-code") == []
    assert sorted(it.id for it in installed(str(inside.state))) == ["git", "push"]


def test_facts_follow_a_rules_file_that_shrinks_or_changes_back(inside, old, bring):
    long = "\n".join(f"Rule number {n} is to be kept." for n in range(300))
    for text in ("Short.", long, "Short.", long):
        put(old, {".claude/CLAUDE.md": text})
        bring("claude-code", dry_run=True)
        assert bring("claude-code") == []
        assert "\n".join(remembered(inside.state)[0]) == text
    inside.cli("memory", "remove", "claude-code claude.md 2")
    inside.cli("memory", "set", "claude-code claude.md 3", "Mine.")
    assert bring("claude-code") == []
    assert remembered(inside.state)[0][1:] == ["Mine."]


def test_a_conversation_outlives_an_interruption_as_it_is_replaced(inside, old, bring, monkeypatch):
    put(old, {CHAT: claude_chat("A")})
    bring("claude-code")
    put(old, {CHAT: claude_chat("A", "B")})
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Sessions, "length", lambda *_: sys.exit())
        bring("claude-code")
    assert said(inside.state) == [["A"]]
    assert (bring("claude-code"), said(inside.state)) == ([], [["A", "B"]])


def test_a_time_that_cannot_be_shown_is_left_out(inside, old, bring):
    put(old, {CHAT: [claude("1", None, "user", "Late.", timestamp=1e30)]})
    assert bring("claude-code") == []
    assert "Late." in inside.cli("sessions", "list").out


def test_notes_that_a_full_disk_undid_arrive_the_next_time(inside, old, bring, monkeypatch):
    put(old, {".claude/projects/p/memory/MEMORY.md": f"- one\n- {'long ' * 15_000}"})

    def cramped(*arguments):
        (database := connect(*arguments)).execute("PRAGMA max_page_count = 1")
        return database

    with monkeypatch.context() as patch, pytest.raises(AgentError, match="disk space"):
        patch.setattr("atomic_agent.knowledge.memory.connect", cramped)
        bring("claude-code")
    assert bring("claude-code") == [] and len(remembered(inside.state)[1]) == 2


def test_half_a_character_in_the_settings_stops_nothing(inside, old, bring):
    put(old, {".claude.json": {"mcpServers": {"a": {"command": "x", "args": ["\ud83d"]}}}})
    (old / ".claude").mkdir()
    assert bring("claude-code") == []
    assert load_config(str(inside.state)).mcp.servers["a"].args == ("?",)


def test_a_conversation_that_was_read_otherwise_before_is_replaced(inside, old, bring):
    """As when a release learns to read what the user typed in mid-turn."""
    put(old, {CHAT: claude_chat(*"ABCD")})
    bring("claude-code")
    records = claude_chat("A", "B", "Meanwhile", "", "C", "D", "E", "F")
    put(old, {CHAT: records})
    assert bring("claude-code") == []
    assert said(inside.state) == [["A", "B", "Meanwhile", *"CDEF"]]
    put(old, {CHAT: claude_chat(*"ABXY")})  # rewound, so replies here would be lost
    assert bring("claude-code") == [("conflict", "one.jsonl")]


def test_what_was_added_here_without_a_turn_is_not_replaced(inside, old, bring):
    put(old, {CHAT: claude_chat("A")})
    bring("claude-code")
    sessions = Sessions(str(inside.state))
    sessions.open(sessions.list()[0].id, "").append(MessageAdded("My command's output."))
    sessions.close()
    put(old, {CHAT: claude_chat("A", "B")})
    assert bring("claude-code") == [("conflict", "one.jsonl")]


def test_a_second_copy_of_a_conversation_is_passed_over_each_time(old, bring):
    put(old, {CHAT: claude_chat(*"ABCD"), CHAT.replace("/p/", "/q/"): claude_chat(*"ABXY")})
    assert bring("claude-code") == bring("claude-code") == []


def test_servers_are_stored_in_one_pass(inside, old, bring, monkeypatch):
    entries = {f"s{n}": {"command": "x"} for n in range(20)}
    put(old, {".claude/CLAUDE.md": "", ".claude.json": {"mcpServers": entries}})
    written, publish = [], config.publish
    monkeypatch.setattr(config, "publish", lambda *it: written.append(publish(*it)))
    bring("claude-code")
    assert (len(written), len(load_config(str(inside.state)).mcp.servers)) == (1, 20)


def test_a_random_key_with_few_digits_is_kept_out_of_a_server(inside, old, bring):
    keys = ["kptNXlEsg820BvLZOMGPWFGM", "QwZrTXbnLKpoVVcxsDfGhJmN"]
    names = ["getRepositoryContentsByPath", "XMLHttpRequestEventTarget", "my-Org-Name-With-Dashes"]
    entry = {"command": "x", "args": [f"http://127.0.0.1/{keys[0]}?k={keys[1]}", *names]}
    put(old, {".claude/CLAUDE.md": "", ".claude.json": {"mcpServers": {"s": entry}}})
    bring("claude-code")
    assert [it for it in keys + names if it.encode() in stored(inside.state)] == names
