import json

import pytest

from atomic_agent.core.errors import UsageError
from atomic_agent.gate.rules import Rule
from atomic_agent.store.approval_rules import RuleFiles

# As version 1 stores it.
SAVED = """{"version": 1, "rules": [
  {"decision": "allow", "tool": "os.shell.run", "commandPrefix": ["make", "test"],
   "id": "r1", "createdAt": "2026-01-01T00:00:00Z", "source": "prompt"},
  {"decision": "deny", "commandPrefix": ["git", "push"], "note": "à la main"}
]}
"""
PUSH = Rule("deny", command_prefix=("git", "push"), note="à la main")
RULES = (Rule("allow", "os.shell.run", command_prefix=("make", "test")), PUSH)


@pytest.fixture
def files(machine):
    return RuleFiles(str(machine.state), str(machine.project))


@pytest.fixture
def path(machine):
    return machine.state / "approval-rules.json"


@pytest.mark.parametrize(
    "text",
    [
        SAVED,
        "\ufeff\n" + SAVED.replace("\n", "\r\n\r\n"),
        SAVED.replace('"deny"', '"Deny "').replace("commandPrefix", "command_prefix"),
        SAVED.replace('["git", "push"]', '"git push"').replace('"make", "test"', '"make test"'),
    ],
)
def test_a_file_as_people_save_it(files, path, text):
    path.write_bytes(text.encode())
    now = files.current()
    assert (now.rules, now.broken, now.warnings) == (RULES, None, ())


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (SAVED.replace('main"}', 'main"},').encode(), "line 5"),
        (SAVED.replace('"version": 1', '"version": 2').encode(), "Upgrade"),
        (SAVED.replace('"rules"', '"rule"').encode(), "line 1"),
        (SAVED.encode("utf-16"), "UTF-8"),
        (b"[" * 100_000, "line 1"),
        (b" " * 2_000_000, "1 MiB"),
    ],
    ids=range(6),
)
def test_g6_an_unreadable_file_is_named_and_left_alone(files, path, data, cause):
    path.write_bytes(data)
    assert cause in files.current().broken and str(path) in files.current().broken
    assert files.current().rules == ((PUSH,) if b'"git"' in data else ())
    with pytest.raises(UsageError, match=cause):
        files.add(Rule("allow", "fs.write"))
    assert path.read_bytes() == data


@pytest.mark.parametrize(
    "entry",
    [
        {"decision": "alow", "tool": "fs.write"},
        {"decision": "allow"},
        {"decision": "allow", "tool": "shell.run", "comandPrefix": ["ls"]},
        {"decision": "allow", "tool": "shell.run", "commandPrefix": []},
        {"decision": "deny", "paht": "private"},
        {"decision": "deny", "path": "*.pem"},
        "deny",
    ],
)
def test_g6_one_mistyped_entry_does_not_disable_the_others(machine, files, entry):
    machine.rules(entry, *json.loads(SAVED)["rules"])
    now = files.current()
    assert (now.rules, now.broken) == (RULES, None)
    assert now.warnings[0].startswith("Rule 1 of")


def test_a_projects_file_can_only_ask_and_deny(machine, files):
    rules = [{"decision": it, "tool": "fs.read", "path": "private/**"} for it in ("allow", "deny")]
    machine.put({".atomic-agent/approval-rules.json": json.dumps({"rules": rules})})
    [listed] = files.listed()
    assert listed.rule == Rule("deny", "fs.read", path=str(machine.project / "private"))
    assert listed.origin == "project"
    with pytest.raises(UsageError):
        files.remove(listed.id)


def test_adding_and_removing_keep_the_other_entries(files, path):
    path.write_text(SAVED)
    for _ in range(2):
        files.add(Rule("ask", "web.fetch"))
    assert [it.text for it in files.listed()][1:] == [
        "deny `git push …`: à la main",
        "ask web.fetch",
    ]
    files.remove(files.listed()[-1].id)
    assert json.loads(path.read_text()) == json.loads(SAVED)
    with pytest.raises(UsageError, match="an allow needs"):
        files.add(Rule("allow"))


@pytest.mark.parametrize("tool", [" shell.run ", "Shell.Run", "shell_run"])
def test_a_tool_is_denied_however_its_name_is_typed(machine, tool):
    machine.rules({"decision": "deny", "tool": tool}, {"decision": "deny", "tool": "Bash"})
    rules = RuleFiles(str(machine.state), str(machine.project)).current()
    assert rules.rules[0].tool == "shell.run"
    assert ["bash is no tool's name" in it for it in rules.warnings] == [True]
