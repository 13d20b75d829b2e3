import json
from contextlib import closing

from support.homes import claude, database, pi, put, remembered, said, skill, snapshot, stored

from atomic_agent.importers import detect
from atomic_agent.importers.reading import zstd
from atomic_agent.knowledge.skills import installed
from atomic_agent.store.config import load_config
from atomic_agent.store.keys import saved_key, saved_keys
from atomic_agent.store.tasks import Tasks


def skills(machine):
    return sorted(it.id for it in installed(str(machine.state)) if not it.problem)


def servers(machine):
    return load_config(str(machine.state)).mcp.servers


def keys(machine):
    state = str(machine.state)
    return {name: saved_key(state, name).value for name in saved_keys(state)}


def jobs(machine):
    """Each is resumed, to show that its schedule can run."""
    with Tasks(str(machine.state)) as tasks:
        found = {it.title: str(it.schedule) for it in tasks.list()}
        assert all(tasks.resume(it.id).next_run for it in tasks.list())
    return found


def test_claude_code(inside, old, bring):
    records = [
        claude("0", None, "user", "<command-name>/clear</command-name>"),
        claude("1", "0", "user", "First \ud83d"),
        {"type": "api-request-blob", "message": {"role": "user", "content": "A copy."}},
        claude("2", "1", "assistant", [{"type": "thinking"}, {"type": "text", "text": "One."}]),
        claude("dead", "2", "user", "Rewound."),
        claude("3", "2", "user", "Second"),
        {"type": "system", "uuid": "4", "parentUuid": None, "logicalParentUuid": "3"},
        claude("5", "4", "user", "A summary.", isCompactSummary=True),
        claude("7", "torn", "assistant", "Two."),
        claude("8", None, "assistant", "A subagent.", isSidechain=True),
    ]
    lines = "\ufeff" + "".join(json.dumps(it) + "\r\n" for it in records) + '{"text": "é'
    local = {"mcpServers": {"a": {"command": "other"}}, "disabledMcpServers": ["a"]}
    put(
        old,
        {
            ".claude/projects/p/s.jsonl": lines.encode()[:-1],
            ".claude/projects/p/s/subagents/x.jsonl": [claude("1", None, "user", "Deep.")],
            ".claude/projects/p/memory/MEMORY.md": "- [A](a.md) - a link\n- A fact of its own",
            ".claude/projects/p/memory/a.md": "\ufeff---\r\nname: a\r\n---\r\nA topic.\r\n",
            ".claude/CLAUDE.md": "See @~/dot/more.md and `@no.md`.",
            ".claude/no.md": "Never.",
            ".claude/commands/git/push.md": "Push it.\n",
            "dot/more.md": "More. @~/.claude/CLAUDE.md",
            "dot/linked/skill.md": "\ufeff---\r\ndescription: Use: when needed\r\n---\r\nBody",
            ".claude.json": {
                "mcpServers": {"a": {"type": "sse", "url": "https://a.example"}},
                "projects": {"/home/user/p": local},
            },
            "p/.claude/scheduled_tasks.json": {
                "tasks": [{"cron": "7 6 * * 1-5", "prompt": "Frost", "recurring": True}]
            },
        },
    )
    (old / ".claude/skills").mkdir()
    for name, target in {
        "linked": "dot/linked",
        "dangling": "gone",
        "loop": ".claude/skills",
    }.items():
        (old / ".claude/skills" / name).symlink_to(old / target)
    assert (detect(str(old)), bring("claude-code")) == (["claude-code"], [])
    assert said(inside.state) == [["First ?", "One.", "Second", "Two."]]
    facts, notes = remembered(inside.state)
    assert (sorted(it[:4] for it in facts), notes) == (
        ["More", "See "],
        ["A fact of its own", "A topic."],
    )
    assert skills(inside) == ["git-push", "linked"]
    assert {name: (it.sse, it.enabled) for name, it in servers(inside).items()} == {
        "a": (True, True),
        "a-p": (False, False),
    }
    assert jobs(inside) == {"Frost": "7 6 * * 1-5"}


def test_claude_code_keeps_all_that_the_user_typed(inside, old, bring):
    def queued(id, parent, prompt, mode):
        added = {"type": "queued_command", "prompt": prompt, "commandMode": mode}
        return {"type": "attachment", "uuid": id, "parentUuid": parent, "attachment": added}

    command = "<command-message>fix</command-message>\n<command-name>/fix</command-name>\n"
    records = [
        claude("1", None, "user", "Use since-removed-0123."),
        claude("2", "1", "assistant", "Working."),
        queued("3", "2", "A job ended.", "task-notification"),
        queued("4", "3", "And the docs too.", "prompt"),
        claude("5", "4", "assistant", "Done."),
        claude("6", "5", "user", f"{command}<command-args>12 <b></command-args>"),
        claude("7", "6", "user", "Fix that issue now.", isMeta=True),
        claude("8", "7", "assistant", "Fixed."),
    ]
    jobs = [{"cron": cron, "prompt": cron, "createdAt": 1} for cron in ("0 9 31 2 *", "0 9 * * *")]
    put(
        old / ".claude",
        {
            "projects/p/s.jsonl": records,
            "backups/.claude.json.backup.1799": {"env": {"A_TOKEN": "since-removed-0123"}},
            "scheduled_tasks.json": {"tasks": jobs},
        },
    )
    assert bring("claude-code") == [("error", "0 9 31 2 *")]
    assert said(inside.state) == [
        ["Use [key withheld].", "Working.", "And the docs too.", "Done.", "/fix 12 <b>", "Fixed."]
    ]
    assert b"Fix that issue now." in stored(inside.state)
    assert len(json.loads(inside.cli("task", "list", "--json").out)) == 1


def test_a_key_that_was_for_a_proxy_is_reported(inside, old):
    put(old, {".hermes/.env": "OPENAI_API_KEY=proxy-0123\nOPENAI_BASE_URL=https://a.example"})
    ended = inside.cli("import", "hermes", "--home", old, "--migrate-secrets")
    assert "OPENAI_API_KEY: It was for the server in OPENAI_BASE_URL" in ended.out


def test_a_server_whose_tools_were_narrowed_is_reported(inside, old):
    put(old, {".codex/config.toml": '[mcp_servers.a]\ncommand = "x"\ndisabled_tools = ["drop"]'})
    assert "All its tools are offered" in inside.cli("import", "codex", "--home", old).out


def test_codex(inside, old, bring, monkeypatch):
    def rollout(meta, *events):
        header = {"type": "session_meta", "payload": meta}
        records = [header, *({"type": kind, "payload": it} for kind, it in events)]
        return [it | {"ordinal": n} for n, it in enumerate(records)]

    def item(kind, text):
        return "event_msg", {
            "type": "item_completed",
            "item": {"type": kind, "content": [{"text": text}]},
        }

    def message(role, text):
        return "response_item", {"type": "message", "role": role, "content": [{"text": text}]}

    first = rollout(
        {"id": "aaa"},
        item("UserMessage", "Q"),
        item("AgentMessage", "A"),
        message("assistant", "A summary."),
        item("UserMessage", "Q2"),
    )
    base = {"thread_id": "aaa", "end_ordinal_exclusive": 3}
    undone = (
        item("UserMessage", "Undone"),
        ("event_msg", {"type": "thread_rolled_back", "num_turns": 1}),
    )
    older = rollout(
        {"id": "ccc"},
        *(("event_msg", {"type": f"{it}_message", "message": it}) for it in ("user", "agent")),
    )
    put(
        old / "moved",
        {
            "sessions/2027/01/02/rollout-aaa.jsonl": first,
            "sessions/2027/01/03/rollout-bbb.jsonl": rollout(
                {"id": "bbb", "history_base": base}, *undone, item("UserMessage", "Fork")
            ),
            "archived_sessions/rollout-ccc.jsonl.zst": zstd().compress(
                "\n".join(map(json.dumps, older)).encode()
            ),
            "archived_sessions/rollout-ddd.jsonl": rollout(
                {"source": {"subagent": "review"}}, item("UserMessage", "Sub")
            ),
            "archived_sessions/rollout-eee.jsonl": rollout(
                {"id": "eee"}, message("user", "<environment_context>"), message("user", "Bare")
            ),
            "AGENTS.md": "Overridden.",
            "AGENTS.override.md": "This holds: LAB_API_KEY.",
            "memories/memory_summary.md": "v1\n\n## Tips\n\n- One\n  more\n- Two\n\n## Empty\n",
            "memories/raw_memories.md": "Raw.",
            "skills/.system/own/SKILL.md": skill("bundled"),
            "../.agents/skills/shared/SKILL.md": skill("shared"),
            "auth.json": {"OPENAI_API_KEY": None, "tokens": {"refresh_token": "refresh-0123456"}},
            "config.toml": 'model_providers.a.env_key = "LAB_API_KEY"\n'
            '[mcp_servers."a b"]\nurl = "https://a.example"\n'
            'bearer_token_env_var = "T"\nenabled = false',
            "automations/w/automation.toml": 'name = "W"\nprompt = "Go"\n'
            'rrule = "DTSTART;TZID=Asia/Tokyo:20270104T083000\\nRRULE:FREQ=WEEKLY;INTERVAL=2"',
        },
    )
    monkeypatch.setenv("CODEX_HOME", str(old / "moved"))
    assert bring("codex", migrate_secrets=True) == []
    assert said(inside.state) == [["Bare"], ["Q", "A", "Fork"], ["Q", "A", "Q2"], ["user", "agent"]]
    assert remembered(inside.state) == (
        ["This holds: LAB_API_KEY."],
        ["Tips: One\n  more", "Tips: Two"],
    )
    assert (skills(inside), keys(inside)) == (["shared"], {})
    assert (servers(inside)["a-b"].headers, servers(inside)["a-b"].enabled) == (
        {"Authorization": "Bearer ${T}"},
        False,
    )
    assert jobs(inside) == {"W": "FREQ=WEEKLY;INTERVAL=2 Asia/Tokyo"}


def test_hermes_while_it_runs(inside, old, bring):
    def turns(session, texts, **more):
        role = lambda text: "user" if text[0] == "Q" else "assistant"  # noqa: E731
        return [
            {"session_id": session, "role": role(it), "content": it, "active": 1} | more
            for it in texts
        ]

    summary = "[CONTEXT COMPACTION] so far"
    messages = [
        *turns("a", ["Q1", "A1", "Q2", "A2", "Q3", "A3"], active=0, compacted=1),
        *turns("a", ["Q1", "A1", summary, "Q3", "A3", "Q1", "A4"]),
        *turns("a", ["Q undone"], active=0, compacted=0),
        *turns("b", ['\0json:[{"type": "text", "text": "Picture"}]'], role="user"),
        *turns("c", [summary, "A in the child"]),
        *turns("d", ["Q of a job"]),
    ]
    sessions = [
        {"id": "a", "started_at": 1},
        {"id": "b", "started_at": 2, "end_reason": "compression"},
        {"id": "c", "started_at": 3, "parent_session_id": "b"},
        {"id": "d", "started_at": 4, "source": "cron"},
    ]
    schedules = {"every": {"kind": "interval", "minutes": 90}, "odd": {"kind": "cron"}}
    listed = [{"name": name, "prompt": "Go", "schedule": it} for name, it in schedules.items()]
    put(
        old / ".hermes",
        {
            ".env": "# keys\r\nexport A_KEY='one two#3' # mine\r\n"
            'B_TOKEN=four5 # x\r\nC_KEY=\r\nROOT="/srv/data"\r\nLIMIT=60',
            "config.yaml": "model: {api_key: null}\n"
            "mcp_servers:\n  a:\n    command: x\n"
            "    args: [8080, '${ROOT}']\n    enabled: no",
            "memories/MEMORY.md": "See § 4\nof the act\r\n§\r\nSecond",
            "SOUL.md": "You are Hermes Agent, as shipped.",
            "profiles/work/memories/USER.md": "Works nights\n§\nLikes lists",
            "skills/.bundled_manifest": "stock:abc\n",
            "skills/a/stock/SKILL.md": skill("stock"),
            "skills/a/b/folder/SKILL.md": skill("mine"),
            "skills/.archive/old/SKILL.md": skill("old"),
            "cron/jobs.json": {"jobs": [*listed, {"name": "s", "no_agent": True, "schedule": {}}]},
        },
    )
    numbered = [it | {"id": n} for n, it in enumerate(messages)]
    with closing(database(old / ".hermes/state.db", sessions=sessions, messages=numbered)) as live:
        before = snapshot(old)
        assert bring("hermes", migrate_secrets=True) == [("error", "odd")]
        assert snapshot(old) == before
        live.execute(
            "INSERT INTO messages (id, session_id, role, content) VALUES (99, 'c', 'user', 'Q')"
        )
        bring("hermes")
    assert said(inside.state) == [
        ["Picture", "A in the child", "Q"],
        ["Q1", "A1", "Q2", "A2", "Q3", "A3", "Q1", "A4"],
    ]
    facts, notes = remembered(inside.state)
    assert (facts, notes[:2]) == (["Works nights\nLikes lists"], ["Second", "See § 4\nof the act"])
    assert keys(inside) == {"A_KEY": "one two#3", "B_TOKEN": "four5"}
    assert (servers(inside)["a"].args, servers(inside)["a"].enabled) == (
        ("8080", "/srv/data"),
        False,
    )
    assert (skills(inside), jobs(inside)) == (["mine"], {"every": "every 90m"})


def test_openclaw(inside, old, bring):
    entries = [
        pi("1", None, "user", "Key gateway-0123 old-backup-01"),
        pi("2", "1", "assistant", "Live."),
        pi("3", "1", "assistant", "Dead."),
    ]
    events = [
        {"session_id": "s", "seq": n, "event_json": json.dumps(it)} for n, it in enumerate(entries)
    ]
    events[1] |= {
        "event_json": None,
        "event_zstd": zstd().compress(json.dumps(entries[1]).encode()),
    }
    job = {
        "name": "tide",
        "schedule": {"kind": "cron", "expr": "0 30 5 * * *", "tz": "Europe/London"},
    }
    job["payload"] = {"kind": "systemEvent", "text": "Look."}
    root = old / ".openclaw"
    put(
        root,
        {
            "openclaw.json": "{ // mine\n"
            " gateway: {auth: {token: 'gateway-0123'}},"
            " mcp: {$include: './mcp.json5'},\n"
            " agents: {defaults: {workspace: '/Users/me/boat'}}, }",
            "openclaw.json.bak.1": '{"apiKey": "old-backup-01"}',
            "mcp.json5": "{servers: {a: {command: 'x', env: {K: {source: 'env', id: 'MINE'}}}}}",
            "../boat/memory/2027-01-02-rig.md": "# Rig\n\nChecked.\n\n```\n# a comment\n\n- x\n```",
            "../boat/BOOTSTRAP.md": "Hello.",
            "../boat/skills/group/knots/SKILL.md": skill("knots", "Near."),
            "skills/knots/SKILL.md": skill("knots", "Far."),
            "agents/old/sessions/f.jsonl": [pi("1", None, "user", "From a file.")],
        },
    )
    database(
        root / "agents/main/agent/openclaw-agent.sqlite",
        session_windows=[
            {"session_id": "s", "session_key": it}
            for it in ("agent:main:main", "agent:main:cron:1")
        ],
        transcript_events=events,
        session_transcript_active_events=[
            {"session_id": "s", "active_position": n, "event_seq": n} for n in (0, 1)
        ],
    ).close()
    own = job | {"name": "own", "declarationKey": "heartbeat"}
    database(
        root / "state/openclaw.sqlite",
        cron_jobs=[{"job_json": json.dumps(it)} for it in (job, own)],
    ).close()
    before = snapshot(old)
    assert bring("openclaw") == [("conflict", "knots")]
    assert snapshot(old) == before
    assert said(inside.state) == [["From a file."], ["Key [key withheld] [key withheld]", "Live."]]
    assert remembered(inside.state) == ([], ["Rig: Checked.\n\n```\n# a comment\n\n- x\n```"])
    assert "Near." in (inside.state / "skills/knots/SKILL.md").read_text()
    assert (servers(inside)["a"].env, jobs(inside)) == (
        {"K": "${MINE}"},
        {"tide": "0 30 5 * * * Europe/London"},
    )


def test_two_workspaces_of_one_name_both_keep_their_rules(inside, old, bring):
    settings = {"agents": {"defaults": {"workspace": "~/a/workspace"}}}
    put(old, {"a/workspace/SOUL.md": "One.", ".openclaw/workspace/SOUL.md": "Two."})
    put(old, {".openclaw/openclaw.json": settings})
    assert bring("openclaw") == bring("openclaw") == []
    assert remembered(inside.state) == (["One.", "Two."], [])


def test_pi_runs_no_command_and_copies_no_login(inside, old, bring):
    command = f"!touch {old}/ran"
    tree = [
        {"type": "session", "version": 3, "id": "s"},
        pi("1", None, "user", "Q"),
        pi("2", "1", "assistant", "Dead."),
        {"type": "branch_summary", "id": "3", "parentId": "1", "summary": "Tried."},
        pi("4", "3", "bashExecution", None),
        pi("5", "4", "assistant", [{"type": "text", "text": "Live."}]),
    ]
    linear = [
        {"type": "message", "message": {"role": it, "content": it}} for it in ("user", "assistant")
    ]
    auth = {
        "google": {"type": "api_key", "key": "google-0123"},
        "openai": {"type": "api_key", "key": command},
        "anthropic": {"type": "oauth", "access": "access-0123", "refresh": "refresh-0123"},
    }
    entry = {"command": "x", "args": ["~/data"], "env": {"A_TOKEN": command, "B_TOKEN": "$MINE"}}
    put(
        old / ".pi/agent",
        {
            "sessions/--p--/1_s.jsonl": tree,
            "sessions/--p--/0_old.jsonl": linear,
            "auth.json": auth,
            "models.json": '{ /* mine */ "providers": {"lab": {"apiKey": "$LAB_KEY"}}}',
            "mcp.json": {"mcpServers": {"a": entry}},
            "skills/loose.md": "---\ndescription: >\n  Folded\n  text\n---\nBody",
            "skills/README.md": "Not a skill.",
            "agents.md": "Access is access-0123.",
        },
    )
    assert bring("pi", migrate_secrets=True) == []
    assert said(inside.state) == [["Q", "Live."], ["user", "assistant"]]
    assert (keys(inside), skills(inside)) == ({"GOOGLE_API_KEY": "google-0123"}, ["loose"])
    assert servers(inside)["a"].env == {"A_TOKEN": "${A_TOKEN}", "B_TOKEN": "${MINE}"}
    assert servers(inside)["a"].args == (f"{old}/data",)
    assert remembered(inside.state) == (["Access is [key withheld]."], [])
    assert not (old / "ran").exists()
    assert b"touch" not in stored(inside.state)


def test_oh_my_pi(inside, old, bring):
    entries = [
        {"type": "title", "title": "Named", "pad": "  "},
        {"type": "session", "id": "s"},
        pi("1", None, "user", "Q revoked-0123"),
        {"type": "custom", "id": "2", "parentId": "1"},
        pi("3", "2", "assistant", "A"),
    ]
    root = old / ".omp/agent"
    put(
        root,
        {
            "sessions/-p/1_s.jsonl": entries,
            "sessions/-p/1_s/sub.jsonl": [pi("1", None, "user", "Deep.")],
            "memories/--p--/learned.md": "- New. _(context: x)_\n- Old.\n",
            "rules/a.mdc": "---\nglobs: ['*.py']\n---\nType it.",
            "rules/b.md": "---\nalwaysApply: false\n---\nOn demand.",
            "managed-skills/m/SKILL.md": skill("m"),
            "mcp.json": {"mcpServers": {"a": {"command": "x"}}, "disabledServers": ["a"]},
            "models.yml": "providers:\n  lab:\n    apiKey: LAB_KEY\n",
        },
    )
    row = {"provider": "openai", "credential_type": "api_key"}
    rows = [
        row | {"data": '{"key": "revoked-0123"}', "disabled_cause": "x"},
        row | {"data": '{"key": "k-0123"}'},
    ]
    database(root / "agent.db", auth_credentials=rows).close()
    assert bring("oh-my-pi", migrate_secrets=True) == []
    assert said(inside.state) == [["Q [key withheld]", "A"]]
    assert json.loads(inside.cli("sessions", "list", "--json").out)[0]["title"] == "Named"
    facts, notes = remembered(inside.state)
    assert facts == ["For files that match *.py:\nType it."]
    assert notes == ["New. _(context: x)_", "Old.", "On demand."]
    assert (keys(inside), skills(inside), servers(inside)["a"].enabled) == (
        {"OPENAI_API_KEY": "k-0123"},
        ["m"],
        False,
    )
