"""Inputs just below their limit and far past it, each run under a cap on memory and time."""

import json
import resource
from collections.abc import Callable
from dataclasses import dataclass

from support.homes import claude, put, skill
from support.scripted import Say, call, shell

MIB = 1 << 20
MEMORY, SECONDS = 1024 * MIB, 30  # of CPU time
RUN = ("run", "--solo", "--mode", "bypass")
TRUST = ("skill", "project", "on")
IMPORT = ("import", "claude-code")


@dataclass
class Case:
    """`prepare` may return replies for the model. `sign` must be printed, or told to the model."""

    prepare: Callable
    sign: str
    command: tuple = (*RUN, "Go.")
    stdin: str = "/dev/null"


def attempt(machine, case, start=None):
    """All that the user and the model were told."""

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
        resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))

    replies = case.prepare(machine)
    machine.server.script("big", *(replies if isinstance(replies, list) else []))
    with open(machine.home / case.stdin, "rb") as stdin, open(machine.home / "said", "w+") as said:
        process = machine.start(
            *case.command, stdin=stdin, stdout=said, stderr=said, preexec_fn=cap
        )
        (start or type(process).wait)(process)
        said.seek(0)
        told = machine.server.results("big") if machine.server.requests else []
        return "\n".join([said.read(), *told])


def home(name, content):
    """`content` is a function, so that nothing large is made until its case runs."""
    return lambda machine: put(machine.home, {name: content()})


def hollow(name, size=8192 * MIB, *replies):
    """A file that takes no room on the disk."""

    def prepare(machine):
        put(machine.home, {name: ""})
        with open(machine.home / name, "wb") as file:
            file.truncate(size)
        return list(replies)

    return prepare


def using(content, reply):
    return lambda machine: machine.put({"big": content()}) or [reply]


def saying(text):
    return lambda _: [Say(text())]


def checks(count):
    return "".join(f'[checks.c{n}]\ncommand = "true"\n' for n in range(count))


def rules(count):
    return {"rules": [{"decision": "deny", "commandPrefix": [f"c{n}"]} for n in range(count)]}


def imports(machine):
    machine.put({f"{n}.md": "x" * 500_000 for n in range(40)})
    machine.put({"CLAUDE.md": " ".join(f"@{n}.md" for n in range(40))})


def bomb(machine):
    from atomic_agent.importers.reading import zstd

    put(machine.home, {".codex/sessions/rollout-a.jsonl.zst": zstd().compress(b"x" * MIB) * 4096})


CONFIG, RULES = ".atomic-agent/config.toml", ".atomic-agent/approval-rules.json"
SKILL, CHAT = ".atomic-agent/skills/a/SKILL.md", ".claude/projects/p/s.jsonl"
READ = call("fs_read", path="big")

PAST = {
    "config.toml of 8 GiB": Case(hollow(CONFIG), "over 1 MiB"),
    "config.toml nested": Case(home(CONFIG, lambda: "a = " + "[" * 500_000), "config.toml"),
    "rules of 8 GiB": Case(hollow(RULES, 8192 * MIB, shell("true")), "1 MiB"),
    "AGENTS.md of 8 GiB": Case(hollow("project/AGENTS.md"), "over 1 MiB", TRUST),
    "20 MB of @ files": Case(imports, "over 1 MiB", TRUST),
    ".mcp.json of 8 GiB": Case(hollow("project/.mcp.json"), "over 1 MiB", ("mcp", "list")),
    "SKILL.md of 8 GiB": Case(hollow(SKILL), "over 200 kB", ("skill", "list")),
    "a prompt without end": Case(lambda _: None, "4,000,000", RUN, "/dev/zero"),
    "a key without end": Case(lambda _: None, "16,384", ("key", "set", "lab"), "/dev/zero"),
    "an ACP message of 2 GiB": Case(hollow("in", 2048 * MIB), "32 MiB", ("acp",), "in"),
    "reading 8 GiB": Case(hollow("project/big", 8192 * MIB, READ), "over 256 MiB"),
    "reading a device": Case(lambda _: [call("fs_read", path="/dev/zero")], "not a regular"),
    "output without end": Case(lambda _: [shell("yes", timeout=1)], "Timed out"),
    "a command of 1 MB": Case(lambda _: [shell("x" * 10**6)], "at most 120,000"),
    "a reply of 20 MB": Case(saying(lambda: "again " * 3_500_000), "did not stop"),
    "an edit that makes 10 GB": Case(
        using(lambda: "a" * 10**6, call("fs_edit", path="big", old="a", new="b" * 10**4, all=True)),
        "256 MiB",
    ),
    "imported settings of 8 GiB": Case(hollow(".claude/settings.json"), "over 64 MiB", IMPORT),
    "an imported record of 8 GiB": Case(hollow(CHAT), "over 64 MiB", IMPORT),
    "a record that unpacks to 4 GiB": Case(bomb, "over 64 MiB", ("import", "codex")),
}
BELOW = {
    "nothing": Case(lambda _: None, "Done."),
    "config.toml of 1 MB": Case(lambda it: it.configure(tables=checks(30_000)), "Done."),
    "20,000 rules": Case(
        lambda it: put(it.home, {RULES: rules(20_000)}) or [shell("echo hi")], "hi"
    ),
    "CLAUDE.md of 1 MB of @ and `": Case(
        home("project/CLAUDE.md", lambda: "".join(f"@a{n} `\n" for n in range(90_000))),
        "CLAUDE.md",
        TRUST,
    ),
    "SKILL.md of 200 kB of spaces": Case(
        home(SKILL, lambda: skill("a" + " " * 90_000 + "b")), "a-b", ("skill", "list")
    ),
    "a prompt of 4 MB": Case(home("in", lambda: "a.py word " * 399_000), "Done.", RUN, "in"),
    "a prompt of one 4 MB word, planned": Case(
        home("in", lambda: "a" * 3_999_000), "Done.", ("run",), "in"
    ),
    "a prompt of 4 MB of paths, planned": Case(
        home("in", lambda: " ".join(f"a/{n}.py" for n in range(330_000))), "Done.", ("run",), "in"
    ),
    "a prompt of blank lines and open tags": Case(
        home("in", lambda: "a" + "\n" * 10**6 + "<unlisted>\n" * 200_000 + "</a>"),
        "Done.",
        RUN,
        "in",
    ),
    "reading 250 MB": Case(using(lambda: b"line\n" * 50_000_000, READ), "Go on with"),
    "reading one line of 250 MB": Case(using(lambda: b"x" * 250_000_000, READ), "is cut here"),
    "an edit that fits 20 million places": Case(
        using(lambda: "a" * 20_000_000, call("fs_edit", path="big", old="a", new="b")), "places"
    ),
    "a million edits in one line": Case(
        using(lambda: "a," * 10**6, call("fs_edit", path="big", old="a", new="b", all=True)),
        "Changed big",
    ),
    "a pattern that backtracks": Case(
        using(lambda: "a" * 10**7 + "!", call("fs_search", pattern="^(a+)+$")), "No matches"
    ),
    "a search with 5 million hits": Case(
        using(lambda: "a\n" * 5_000_000, call("fs_search", pattern="a")), "big:1:a"
    ),
    "output of 1 GB": Case(lambda _: [shell("head -c 1000000000 /dev/zero")], "cut"),
    "a reply of 2 MB": Case(saying(lambda: "again " * 330_000), "again"),
    "a reply of 1 MB of blank lines": Case(saying(lambda: "```" + "\n" * 10**6 + "end"), "end"),
    "a reply of 1 MB of <tool_call>": Case(saying(lambda: "<tool_call>" * 90_000), "<tool_call>"),
    "a call of 1 MB of <parameter>": Case(
        saying(lambda: "<function=fs_read>" + "<parameter=a>" * 80_000 + "</function>"), "Done."
    ),
    "a written file of 1.9 MB": Case(
        lambda _: [call("fs_write", path="a", content="line\n" * 310_000)], "Created a"
    ),
    "an imported record of 60 MB": Case(
        home(CHAT, lambda: json.dumps(claude("1", None, "user", "word " * 12_000_000))),
        "onversation",
        IMPORT,
    ),
}
