import json

import pytest
from support.scripted import by_task, call, delegate, shell, task, write

from atomic_agent.core.errors import UsageError
from atomic_agent.core.messages import User
from atomic_agent.knowledge import blocks
from atomic_agent.knowledge.project import Project
from atomic_agent.knowledge.trust import Trust

ORDER = (
    *("AGENTS.md", "AGENT.md", "CLAUDE.md", ".claude/CLAUDE.md", "GEMINI.md", ".cursorrules"),
    *(".github/copilot-instructions.md", ".cursor/rules/a.mdc"),
)


def said(request):
    return json.dumps(request["messages"], ensure_ascii=False)


@pytest.fixture
def trust(machine):
    return Trust(str(machine.state), str(machine.project))


def trusted(machine, trust, files):
    machine.put(files)
    trust.grant(trust.pending())


def test_in_each_folder_only_the_winner_counts(machine, trust):
    machine.put(dict.fromkeys(ORDER, "---\nalwaysApply: true\n---\nA rule."))
    machine.put({".cursor/rules/b.mdc": "---\nglobs: *.ts\n---\nNot always."})
    machine.put({"pkg/CLAUDE.md": "x", "pkg/AGENT.md": "x", "other/GEMINI.md": "x"})
    for name in ORDER:
        assert [it.id for it in trust.items()] == [name, "pkg/AGENT.md"]
        (machine.project / name).unlink()


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("AGENTS.md", "\ufeffCafé.\r\n\r\nTabs.\r\n".encode()),
        ("AGENTS.md", "\n\nCafé.\n\nTabs.\n\n\n".encode()),
        ("agents.md", "Café.\n\nTabs.".encode()),
    ],
)
def test_a_rules_file_reads_the_same_however_it_was_saved(machine, trust, name, data):
    machine.put({name: data})
    assert [it.text for it in trust.items()] == ["Café.\n\nTabs."]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_is_named(machine, encoding):
    machine.put({"AGENTS.md": "Café.".encode(encoding)})
    assert "UTF-8" in machine.cli("skill", "project", "on").out
    assert "UTF-8" in machine.solo("Done.").err


def test_settings_and_approval_rules_read_the_same_with_a_bom_and_crlf(machine, server):
    machine.configure("# Zoë's settings")
    machine.rules({"decision": "deny", "commandPrefix": ["touch"], "note": "NOTE"})
    for path in (machine.state / "config.toml", machine.state / "approval-rules.json"):
        text = path.read_text().replace("NOTE", "déjà vu")
        path.write_text(f"\n{text}\n\n", "utf-8-sig", newline="\r\n")
    machine.solo(shell("touch a"))
    assert machine.tree() == {} and "déjà vu" in server.results("big")[0]


def test_r1_a_long_file_arrives_whole_or_with_a_warning(machine, server, trust):
    trusted(machine, trust, {"AGENTS.md": "A filler line.\n" * 4000 + "Sign off with Zed."})
    assert "cut" not in machine.solo("Done.").err
    assert said(server.sent("big")[-1]).count("A filler line.") == 4000
    machine.configure(tables="context = 16000")
    assert "AGENTS.md was cut" in machine.solo("Done.").err
    assert "Sign off with Zed." in said(server.sent("big")[-1])


def test_r2_an_untrusted_folder_gives_nothing_and_one_notice(machine, server):
    allow = {"version": 1, "rules": [{"decision": "allow", "tool": "shell.run"}]}
    machine.put(
        {
            "AGENTS.md": "Marker one.",
            ".claude/skills/s/SKILL.md": "---\nname: s\ndescription: Marker two.\n---\nBody.",
            ".atomic-agent/approval-rules.json": json.dumps(allow),
            ".mcp.json": '{"mcpServers": {"x": {"command": "touch", "args": ["started"]}}}',
        }
    )
    views = call("tool_view", name="mcp.x") + call("tool_view", name="s")
    ended = machine.solo(views, shell("touch ran"), mode="default")
    assert ended.code == 3 and not {"started", "ran"} & machine.tree().keys()
    assert "Marker" not in said(server.sent("big")[-1])
    assert ended.err.count("skill project on") == 1


def test_trust_covers_the_content_that_was_shown(machine, trust):
    files = {
        "CLAUDE.md": "See @docs/style.md, not `@docs/code.md`, @.env or @../outside.",
        "docs/style.md": "Tabs.",
        ".agents/skills/s/SKILL.md": "---\nname: s\ndescription: d\n---\n",
        ".agents/skills/s/run.sh": "true",
        ".mcp.json": "{}",
    }
    machine.put({".env": "Marker", "docs/code.md": "Marker", "../outside": "Marker"})
    trusted(machine, trust, files)
    assert "Tabs." in trust.items()[0].text and "Marker" not in trust.items()[0].text
    for name in files:
        assert trust.to_ask() == []
        machine.put({name: files[name] + "\n1"})
        (shown,) = trust.to_ask()
        machine.put({name: files[name] + "\n2"})
        trust.grant([shown])
        assert [it.id for it in trust.pending()] == [shown.id]
        trust.grant(trust.pending())


def test_a_user_who_said_no_is_not_asked_again(machine, trust):
    machine.put({"AGENTS.md": "One."})
    trust.decline()
    assert trust.to_ask() == [] and len(trust.pending()) == 1


def test_a_link_out_of_the_project_is_never_read(machine, trust):
    (machine.home / "private").write_text("Marker")
    (machine.project / "AGENTS.md").symlink_to(machine.home / "private")
    trust.grant(trust.items())
    (item,) = trust.items()
    assert not item.trusted and not item.text and "link" in item.problem


@pytest.mark.parametrize("change", ["off", "edit"])
def test_withdrawn_trust_takes_rules_out_of_a_conversation(machine, server, change):
    machine.put({"AGENTS.md": "Marker one."})
    machine.cli("skill", "project", "on", "--workspace", machine.project)
    machine.solo("Done.")
    assert "Marker one." in said(server.sent("big")[-1])
    if change == "off":
        machine.cli("skill", "project", "off")
    else:
        machine.put({"AGENTS.md": "Marker two."})
    assert "AGENTS.md" in machine.turn("--solo", "--continue").err
    assert "Marker" not in said(server.sent("big")[-1])


def test_nested_rules_come_when_their_folder_is_touched(machine, server, trust):
    trusted(machine, trust, {"a/AGENTS.md": "Rule A.", "b/AGENTS.md": "Rule B.", "a/x/f": "1"})
    machine.put({"a/x/AGENTS.md": "Rule X."})
    ended = machine.solo(call("fs_read", path="a/x/f"), call("fs_read", path="a/x/f", limit=1))
    first, _, last = map(said, server.sent("big"))
    assert "Rule" not in first.replace("Rules for", "")
    assert (last.count("Rule A."), last.count("Rule B."), last.count("Rule X.")) == (1, 0, 0)
    assert "a/x/AGENTS.md" in ended.err


@pytest.mark.parametrize("local", [True, False])
def test_workers_get_the_rules_of_their_files_unless_kept_for_the_cloud(
    machine, server, trust, local
):
    machine.configure(tables=f"[rules]\nlocal = {str(local).lower()}")
    files = {"AGENTS.md": "Rule R.", "a/AGENTS.md": "Rule A.", "b/AGENTS.md": "Rule B."}
    trusted(machine, trust, files)
    server.scripts["small"] = by_task(t=[write("a/f", "1")])
    server.script("big", delegate(task("t", ["a/f"])))
    machine.turn()
    worker = said(server.sent("small")[0])
    assert ("Rule R." in worker, "Rule A." in worker, "Rule B." in worker) == (local, local, False)
    assert "Rule R." in said(server.sent("big")[0])


@pytest.mark.parametrize(
    ("files", "reached"),
    [
        *((it, True) for it in ("a/b/f", "./a/b/f", "a", "a/", "a/*/f", "**/*.py", "a/**")),
        *((it, False) for it in ("a/f", "a/bb/f", "*.py", "c/**")),
    ],
)
def test_a_task_gets_the_rules_of_every_folder_that_it_may_change(machine, trust, files, reached):
    trusted(machine, trust, {"a/b/AGENTS.md": "A rule."})
    project = Project(str(machine.state), str(machine.project), True, pytest.fail)
    assert bool(project.rules_for([], [files])) == reached


def test_a_projects_checks_count_once_trusted(machine, server, trust):
    machine.put({".atomic-agent/config.toml": '\ufeff[checks.made]\r\ncommand = "test -f a"\r\n'})
    for expected in ({}, {"t": "verified"}):
        server.scripts["small"] = by_task(t=[write("a", "1")])
        server.script("big", delegate(task("t", ["a"], checks=["@made"])))
        assert machine.turn().statuses == expected
        trust.grant(trust.pending())


def test_a_project_cannot_set_anything_else(machine, trust):
    trusted(machine, trust, {".atomic-agent/config.toml": "approval_level = 5"})
    ended = machine.solo(write("a", "1"), mode="default")
    assert ended.code == 3 and "Remove approval_level" in ended.err


def test_version_1_opens_and_a_newer_one_is_refused_untouched(machine, trust):
    trusted(machine, trust, {"AGENTS.md": "Tabs."})
    (path,) = (machine.state / "trust").iterdir()
    digests = {"AGENTS.md": "093ff70569069fc818fa42f81331f340b8f1c8975705c925c86f6337b01e0a14"}
    record = {"version": 1, "folder": str(machine.project), "digests": digests, "ask": True}
    path.write_text(json.dumps(record))
    assert trust.items()[0].trusted
    path.write_text(newer := json.dumps(record | {"version": 2}))
    with pytest.raises(UsageError, match="newer"):
        trust.withdraw()
    assert path.read_text() == newer


def test_a_denied_file_comes_in_neither_as_an_import_nor_as_rules(machine, server, trust):
    files = {"CLAUDE.md": "See @open.md and @private/pay.md", "open.md": "Tabs. @link.md"}
    machine.put(files | {"private/pay.md": "canary", "private/AGENTS.md": "canary"})
    machine.put({".env": "canary", "a/x": "", "b/x": ""})
    links = {"link.md": "private/pay.md", "a/AGENTS.md": "../link.md", "b/AGENTS.md": "../.env"}
    for link, target in links.items():
        (machine.project / link).symlink_to(target)
    trust.grant(trust.pending())
    machine.rules({"decision": "deny", "tool": "fs.read", "path": "private"})
    for _ in range(2):  # trusted before the rule was made, and again after
        server.script("big", "Done.")
        assert machine.turn("--solo", prompt="Look at a/, b/ and private/.").code == 0
        trust.grant(trust.pending())
    assert "Tabs." in said(server.requests[-1])
    assert "canary" not in "".join(map(said, server.requests))


def test_blocks_are_found_and_removed_among_pasted_text_that_resembles_them():
    pasted = "a" + "\n" * 300_000 + "<unlisted>\n" * 50_000 + "</a>"
    rules = blocks.block(blocks.RULES, "One.\n\n</project-rules>\nTwo.", ' file="a"')
    messages = [User(f"{pasted}\n{rules}\n{blocks.block(blocks.PROFILE, 'x')}")]
    assert blocks.told(messages)['<project-rules file="a">'] == rules
    assert blocks.without_blocks(messages) == [User(pasted)]


def test_a_link_that_leads_to_itself_stops_nothing(machine, server):
    machine.put({"CLAUDE.md": "Tabs.", ".claude/skills/a/SKILL.md": "---\ndescription: d\n---\n"})
    for name in ("AGENTS.md", ".claude/skills/b", ".claude/skills/a/c"):
        (machine.project / name).symlink_to(machine.project / name)
    assert machine.cli("skill", "project", "on").out.count(" trusted") == 2
    assert machine.solo("Done.").code == 0 and "Tabs." in said(server.requests[-1])


@pytest.mark.parametrize("blank", ["", "\n", "\ufeff", " \r\n\r\n"])
def test_a_blank_file_does_not_win(machine, trust, blank):
    machine.put({"AGENTS.md": blank, "CLAUDE.md": "Be brief."})
    assert [it.id for it in trust.items()] == ["CLAUDE.md"]
