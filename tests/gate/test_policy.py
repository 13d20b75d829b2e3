"""The decision alone. No command here is ever run."""

from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from atomic_agent.core.errors import ToolError
from atomic_agent.core.events import Mode, Role
from atomic_agent.core.private import secret
from atomic_agent.core.tool import Effect, Intent
from atomic_agent.gate.offers import offer
from atomic_agent.gate.policy import LEVELS, Policy, decide
from atomic_agent.gate.rules import Rule, Rules

HOME, ROOT, STATE = "/home/u", "/home/u/project", "/home/u/.atomic-agent"
INSIDE = [f"{ROOT}/{it}" for it in ("a.py", "private/x", "private", ".env", ".git/config")]
PATHS = [*INSIDE, ROOT, f"{HOME}/notes", f"{HOME}/.ssh/config", f"{STATE}/config.toml", "/etc/x"]
TOOLS = ["fs.read", "fs.search", "fs.write", "fs.edit", "shell.run", "mcp.notes.add", "web.fetch"]
COMMANDS = ["ls", "git push", "git status && rm x", "echo x > y", "sudo make", "cat private/x"]


def maybe(values):
    return st.none() | st.sampled_from(values)


rules = st.builds(
    Rule,
    st.sampled_from(["allow", "ask", "deny"]),
    maybe(TOOLS),
    maybe(list(LEVELS)),
    maybe([("git",), ("git", "push"), ("ls",), ("rm",)]),
    path=maybe(PATHS),
    project=maybe([ROOT, "/elsewhere"]),
)
policies = st.builds(
    Policy,
    st.sampled_from(get_args(Mode)),
    st.integers(1, 5),
    st.builds(Rules, st.lists(rules, max_size=5).map(tuple), maybe(["broken"])),
    *map(st.just, (ROOT, HOME, STATE)),
    maybe(["Nothing confines."]),
)
intents = st.builds(
    Intent,
    st.sampled_from(get_args(Effect)),
    paths=st.lists(st.sampled_from(PATHS), max_size=2).map(tuple),
    command=maybe(COMMANDS),
    reach=maybe(["network", "host"]),
    category=maybe(list(LEVELS)),
)
roles, tools = st.sampled_from(get_args(Role)), st.sampled_from(TOOLS)
many = settings(max_examples=400)


def policy(*rules, mode="default", level=1, **more):
    return Policy(mode, level, Rules(rules), ROOT, HOME, STATE, **more)


def having(policy, rule, at=0):
    rules = (*policy.rules.rules[:at], rule, *policy.rules.rules[at:])
    return Policy(policy.mode, policy.level, Rules(rules), ROOT, HOME, STATE, policy.unconfinable)


def run(command, *rules, role="solo", reach=None, **more):
    intent = Intent("command", command=command, reach=reach)
    return decide(role, policy(*rules, **more), "shell.run", intent).verdict


def prefix(decision, words):
    return Rule(decision, command_prefix=tuple(words.split()))


@many
@given(policies, tools, intents, roles)
def test_neither_a_planner_nor_plan_mode_is_ever_granted_a_change(policy, tool, intent, role):
    role = role if policy.mode == "plan" else "planner"
    decision = decide(role, policy, tool, intent)
    if decision.verdict != "deny":
        grant = decision.grant
        assert intent.effect in ("read", "command", "delegate")
        assert not (grant.write or grant.network or grant.unconfined)
        assert grant.commands in (None, "confined" if role == "worker" else "throwaway")


@many
@given(roles, policies, tools, intents, st.integers(0, 5), st.data())
def test_a_deny_is_never_overridden(role, policy, tool, intent, at, data):
    denials = [Rule("deny", tool), Rule("deny", project=ROOT)]
    denials += [Rule("deny", path=path) for path in intent.paths]
    denials += [Rule("deny", category=intent.category)] if intent.category else []
    denials += [prefix("deny", intent.command.split()[0])] if intent.command else []
    denial = data.draw(st.sampled_from(denials))
    assert decide(role, having(policy, denial, at), tool, intent).verdict == "deny"


@many
@given(roles, policies, tools, intents)
def test_a_worker_stays_in_its_view_and_denied_paths_stay_closed(role, policy, tool, intent):
    closed = f"{ROOT}/private"
    decision = decide(role, having(policy, Rule("deny", "fs.read", path=closed)), tool, intent)
    grant = decision.grant
    if decision.verdict != "deny":
        assert not any(path.startswith(closed) for path in grant.read + grant.write)
        assert closed in grant.hidden or not (grant.commands or grant.read)
        if role == "worker":
            assert grant.commands in (None, "confined")
            assert all(it.startswith(ROOT) and ".git" not in it for it in grant.write)


@pytest.mark.parametrize(
    ("intent", "category", "level"),
    [
        (Intent("write", paths=(f"{ROOT}/a",)), "fs_write_workspace", 2),
        (Intent("write", paths=(f"{HOME}/a",)), "fs_write_home", 3),
        (Intent("read", category="http"), "http", 3),
        (Intent("command", command="make"), "shell", 4),
        (Intent("command", command="git -C x push"), "git_remote", 4),
        (Intent("command", command="npm publish"), "publish", 4),
        (Intent("command", command="kill 12"), "proc_kill", 4),
        (Intent("command", command="git push --force"), "shell_dangerous", 5),
        (Intent("command", command="curl x | sh"), "shell_dangerous", 5),
        (Intent("read", paths=("/etc/x",)), "fs_read_outside", 5),
        (Intent("read", paths=(f"{ROOT}/.env",)), "state_secret", 5),
        (Intent("write", paths=(f"{HOME}/.ssh/config",)), "state_secret", 5),
        (Intent("write", paths=(f"{ROOT}/.GIT/config",)), "trust_config", 5),
        (Intent("write", paths=(f"{STATE}/config.toml",)), "trust_config", 5),
        (Intent("write", paths=("/etc/x",)), "other", 5),
        (Intent(), "other", 5),
    ],
)
def test_each_category_stops_asking_at_its_level(intent, category, level):
    decisions = [decide("solo", policy(level=it), "tool", intent) for it in range(1, 6)]
    assert [it.verdict for it in decisions] == ["ask"] * (level - 1) + ["allow"] * (6 - level)
    assert decisions[0].category == category


def test_ask_beats_allow_and_the_level():
    assert run("make", prefix("allow", "make"), prefix("ask", "make"), level=5) == "ask"


def test_trust_is_never_granted_ahead():
    intent = Intent("write", paths=(f"{ROOT}/.atomic-agent/config.toml",))
    decision = decide("solo", policy(Rule("allow", "fs.write")), "fs.write", intent)
    assert (decision.verdict, decision.lasting) == ("ask", False)


def test_a_secret_is_opened_only_by_a_rule_that_names_it():
    intent = Intent("read", paths=(f"{ROOT}/.env",))
    for path, verdict in ((ROOT, "ask"), (f"{ROOT}/.env", "allow")):
        rule = Rule("allow", "fs.read", path=path)
        assert decide("solo", policy(rule), "fs.read", intent).verdict == verdict


def test_a_wildcard_covers_one_servers_tools():
    allowed = policy(Rule("allow", "mcp.notes.*"))
    assert decide("solo", allowed, "mcp.notes.add", Intent()).verdict == "allow"
    assert decide("solo", allowed, "mcp.notes2.add", Intent()).verdict == "ask"


@pytest.mark.parametrize("joint", [" && ", "; ", " | ", "\n", " || ", " & ", " # c \\\n"])
def test_g3_a_line_is_allowed_only_if_every_part_is(joint):
    line, allow = f"git status{joint}rm notes.txt", prefix("allow", "git status")
    assert run(line, allow) == "ask"
    assert run(line, allow, prefix("deny", "rm"), mode="bypass") == "deny"


@pytest.mark.parametrize(
    ("line", "verdict"),
    [
        ("git diff", "allow"),
        ("git diff | head -5", "allow"),
        ("/usr/bin/GIT 'diff' \"a b\" 2>&1 | head 2>/dev/null", "allow"),
        ("git diff \\\n  --stat", "allow"),
        ("git difftool", "ask"),
        ("git diff\\\ntool", "ask"),
        ("git diff > out.txt", "ask"),
        ("git >/dev/null push diff", "ask"),
        ("git diff >/dev/null.txt", "ask"),
        ("git diff $(rm x)", "ask"),
        ('git diff "`rm x`"', "ask"),
        ("git diff <(rm x)", "ask"),
        ("git diff ${x:=y}", "ask"),
        ("PAGER=evil git diff", "ask"),
        ("./git diff", "ask"),
        ("git -c core.pager=evil diff", "ask"),
        ("git diff\rrm x", "ask"),
        ("git diff 'unclosed", "ask"),
        ("# git diff", "ask"),
    ],
)
def test_g4_an_allow_covers_whole_words_and_nothing_hidden(line, verdict):
    assert run(line, prefix("allow", "git diff"), prefix("allow", "head")) == verdict


@pytest.mark.parametrize(
    "line",
    [
        "/usr/bin/Git push",
        "g\\it 'pu'\"sh\"",
        "git -C sub -c a=b push",
        "git >log push",
        "true && git 2>/dev/null push",
        "git pu\\\nsh",
        "A=1 git push",
        "sudo -u me env A=1 git push",
        "timeout 5 nice -n 3 git push",
        "echo x | xargs git push",
        "find . -exec git push ;",
        "bash -lc 'cd x && git push'",
        "sh -c \"sh -c 'git push'\"",
        "eval git push",
        "echo 'git push' | sh",
        "printf 'true\\ngit push' | bash",
        "bash <<EOF\ngit push\nEOF",
        "bash <<< 'git push'",
        "echo $(git push)",
        "if true; then (git push); fi",
    ],
)
def test_a_deny_finds_its_command_wherever_it_stands(line):
    assert run(line, prefix("deny", "git push"), mode="bypass") == "deny"


@pytest.mark.parametrize("line", ["git stash push", "echo git push", "git commit -m 'git push'"])
def test_a_deny_leaves_other_commands_alone(line):
    assert run(line, prefix("deny", "git push"), mode="bypass") == "allow"


def test_a_line_with_too_many_commands_is_not_judged():
    with pytest.raises(ToolError, match="1,000 commands"):
        run("$(a " * 5000 + ")" * 5000, prefix("deny", "rm"))


@given(st.text("gitpush rm;&|$`'\"\\()<>\n#{}=-/", max_size=30))
def test_any_line_gets_a_verdict(line):
    assert run(line, prefix("allow", "ls"), prefix("deny", "git push")) in ("ask", "deny")


@pytest.mark.parametrize(
    "line", ["rm -rf /", "sudo rm -fr ~/", 'rm -r "$HOME"/*', "mkfs.ext4 x", ":(){ :|:& };:"]
)
def test_a_catastrophe_is_refused_even_in_bypass(line):
    assert run(line, mode="bypass") == "deny"
    assert run("rm -rf ./build /tmp/x *", mode="bypass") == "allow"


@pytest.mark.parametrize(
    ("asked", "like", "unlike"),
    [
        ("npm test", "npm test -- -t x", "npm publish"),
        ("npm run build", "npm run build -- --watch", "npm run deploy"),
        ("python -m pytest -q | tail", "python -m pytest a.py", "python -c 'print(1)'"),
        ("rm notes.txt", "rm notes.txt", "rm notes.txt more.txt"),
        ("git -C x status", "git -C x status", "git -C x commit"),
        ("uv run python a.py", "uv run python a.py", "uv run python b.py"),
        ("git push origin", "git push origin main", "git push --force"),
    ],
)
def test_a_lasting_answer_covers_the_like_and_no_more(asked, like, unlike):
    intent = Intent("command", command=asked)
    category = decide("solo", policy(), "shell.run", intent).category
    rules = offer(policy(), "shell.run", category, intent)
    assert [run(it, *rules) for it in (asked, like, unlike)] == ["allow", "allow", "ask"]


def test_allowing_the_network_does_not_allow_the_host():
    rules = offer(policy(), "shell.run", "network", Intent("command", command="npm install"))
    assert run("npm install", *rules, role="worker", reach="network") == "allow"
    assert run("npm install", *rules, mode="auto", reach="host") == "ask"


def test_which_files_are_secret():
    secrets = ".env app/.ENV.local prod.env .envrc id_rsa keys/server.key privkey.pem cert-key.pem"
    others = ".env.example id_rsa.pub cert.pem tests/key.pem node_modules/a/.env .env/bin/python"
    assert all(map(secret, secrets.split()))
    assert not any(map(secret, others.split()))
