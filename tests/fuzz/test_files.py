"""Whatever a user's file holds, it is read or it gets a message. It never raises anything else."""

import contextlib
import json

import msgspec
import pytest
from support.homes import claude_chat, pi, put, skill, snapshot
from support.mutants import chances, garbled, mutant

from atomic_agent.core.errors import UsageError
from atomic_agent.core.log import Log
from atomic_agent.core.tool import Intent
from atomic_agent.gate.policy import Policy, decide
from atomic_agent.importers import run_import
from atomic_agent.knowledge.servers import list_servers
from atomic_agent.knowledge.skills import installed
from atomic_agent.knowledge.trust import Trust, all_skills
from atomic_agent.loop.transcript import Transcript
from atomic_agent.store.approval_rules import RuleFiles
from atomic_agent.store.config import load_config
from atomic_agent.store.sessions import Sessions

SCRAPS = [
    *(b"\xff", b"\0", b"\r", b"\n", b"\xef\xbb\xbf", b"\xe2\x80\xa8", b'"', b"'", b"\\", b"#"),
    *(b"\\ud83d", b"\\u0000", b"[" * 2000, b"9" * 5000, b"---\n", b": ", b"*a", b"@", b"`", b"~"),
]
KEY = "planted-0123456789"
SERVER = {"command": "x", "args": ["-y"], "env": {"A_TOKEN": KEY}}
SERVERS = {"a": SERVER, "b": {"type": "http", "url": "https://b.example", "headers": {"A": "b"}}}


def damaged(content, chance):
    if not isinstance(content, str) and chance.random() < 0.7:
        content = mutant(content, chance)
        if isinstance(content, list | dict):
            return content
    records = content if isinstance(content, list) else [content]
    text = content if isinstance(content, str) else "\n".join(map(json.dumps, records))
    return garbled(text.encode(), chance, SCRAPS)


def test_approval_rules(inside):
    rules = [
        {"decision": "allow", "commandPrefix": ["git", "status"], "project": "."},
        {"decision": "ask", "tool": "fs.read", "path": "~/private", "note": "Mine."},
        {"decision": "deny", "category": "shell", "command": "git push"},
    ]
    push, verdicts = Intent("command", command="git push"), set()
    for chance in chances(600):
        document = {"version": 1, "rules": rules}
        put(inside.state, {"approval-rules.json": damaged(document, chance)})
        files = RuleFiles(str(inside.state), str(inside.project))
        msgspec.json.encode([files.listed(), files.current()])
        policy = Policy(rules=files.current(), root=str(inside.project))
        verdicts.add(decide("solo", policy, "shell.run", push).verdict)
    assert verdicts >= {"ask", "deny"}


def test_the_configuration(inside):
    inside.configure(
        tables='[mcp.servers.a]\ncommand = "x"\n[checks.a]\ncommand = "y"\ntimeout = 9'
    )
    good, loaded = (inside.state / "config.toml").read_text(), 0
    for chance in chances(500):
        put(inside.state, {"config.toml": damaged(good, chance)})
        try:
            loaded += bool(load_config(str(inside.state)))
        except UsageError as error:
            assert "config.toml" in str(error) and len(str(error)) < 600
    assert loaded


PROJECT = {
    "CLAUDE.md": "# Rules\nSee @docs/a.md and `@b.md`.\n```\n@c.md\n```\n",
    ".cursor/rules/a.mdc": "---\nalwaysApply: true\nglobs: '*.py'\n---\nTabs.",
    ".claude/skills/a/SKILL.md": '---\nname: a\ndescription: "Say \\"a\\""\nmore: >\n  x\n---\nDo.',
    ".mcp.json": {"mcpServers": SERVERS},
}


@pytest.mark.parametrize("name", PROJECT)
def test_what_a_project_ships(inside, name):
    state, root, usable = str(inside.state), str(inside.project), 0
    inside.put({"docs/a.md": "More. @../CLAUDE.md"})
    for chance in chances(300):
        put(inside.project, {name: damaged(PROJECT[name], chance)})
        items = Trust(state, root).items()
        msgspec.json.encode([items, all_skills(state, root), list_servers(state, root)])
        usable += any(not it.problem for it in items)
    assert usable


def said(kind, text):
    return {"type": "event_msg", "payload": {"type": f"{kind}_message", "message": text}}


TREE = [
    {"type": "session", "version": 3, "id": "s", "cwd": "/p", "timestamp": "2027-01-02T03:04:05Z"},
    pi("1", None, "user", [{"type": "text", "text": "Q"}]),
    pi("2", "1", "assistant", [{"type": "toolCall", "id": "c", "name": "ls", "arguments": {}}]),
    pi("3", "2", "toolResult", "a.py", toolCallId="c"),
]
JOB = {"name": "j", "prompt": "Go", "schedule": {"kind": "cron", "expr": "0 5 * * *", "tz": "UTC"}}
CLAUDE = claude_chat("Q", [{"type": "tool_use", "id": "c", "name": "Bash", "input": {}}], "Q2", "A")
HOMES = {
    "claude-code": {
        ".claude/projects/p/s.jsonl": [it | {"cwd": "/p", "timestamp": 1} for it in CLAUDE],
        ".claude.json": {"mcpServers": SERVERS, "projects": {"/p": {"mcpServers": SERVERS}}},
        ".claude/CLAUDE.md": "# Me\n\n- Tabs. @~/a.md\n",
        ".claude/skills/a/SKILL.md": skill("a"),
    },
    "codex": {
        ".codex/sessions/rollout-a.jsonl": [
            {"type": "session_meta", "payload": {"id": "a", "cwd": "/p"}},
            *(said("user", "Q"), said("agent", "A")),
        ],
        ".codex/config.toml": '[mcp_servers.a]\ncommand = "x"\nargs = ["-y"]\n',
        ".codex/automations/w/automation.toml": 'name = "W"\nprompt = "Go"\nrrule = "FREQ=DAILY"',
    },
    "hermes": {
        ".hermes/config.yaml": "mcp_servers:\n  a:\n    command: x\n    args: [8080, '${ROOT}']\n",
        ".hermes/.env": 'ROOT="/srv"\nexport B=c # d\n',
        ".hermes/cron/jobs.json": {"jobs": [JOB]},
    },
    "openclaw": {
        ".openclaw/openclaw.json": {"mcp": {"servers": SERVERS}, "agents": {"list": [{"id": "a"}]}},
        ".openclaw/agents/a/sessions/s.jsonl": TREE,
    },
    "pi": {".pi/agent/sessions/p/s.jsonl": TREE, ".pi/agent/auth.json": {"openai": {"key": KEY}}},
    "oh-my-pi": {
        ".omp/agent/sessions/p/s.jsonl": TREE,
        ".omp/agent/mcp.json": {"mcpServers": SERVERS},
    },
}


@pytest.mark.parametrize("source", HOMES)
def test_an_imported_home(inside, source):
    files, statuses = HOMES[source], set()
    for number, chance in enumerate(chances(30)):
        old, state = inside.home / f"old{number}", inside.home / f"state{number}"
        put(old, {name: damaged(it, chance) for name, it in files.items()})
        before = snapshot(old)
        report = run_import(source, str(state), str(old))
        statuses |= {it.status for it in report.items}
        assert snapshot(old) == before
        assert KEY.encode() not in msgspec.json.encode(report)
        # All that came in opens.
        load_config(str(state))
        assert not any(it.problem for it in installed(str(state)))
        with contextlib.closing(Sessions(str(state))) as sessions:
            for session in sessions.list():
                assert Transcript(Log(sessions.events(session.id))).update().messages
    assert statuses - {"error", "skipped"}
