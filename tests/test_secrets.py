"""Keys are planted wherever a user keeps them, everything is used, and then they are looked for."""

import json
import sys

from support import mcp_server
from support.homes import claude_chat, put, skill, snapshot
from support.scripted import Say, by_task, call, delegate, shell, task, write

PLACES = (
    *("provider", "saved", "variable", "unrelated", "database", "login", "literal", "header"),
    *("flag", "query", "imported", "chat"),
)
KEYS = {name: f"{name}-7Qz93kV41xW8" for name in PLACES}
SERVERS = """
[providers.other]
base_url = "http://me:{login}@{host}/v1"

[mcp.servers.s]
command = {python}
args = ["-S", {program}, {log}, "--api-key", "{flag}"]
env = {{ A_TOKEN = "{literal}", B = "${{NOTES_TOKEN}}" }}

[mcp.servers.web]
url = "http://{host}/mcp?api_key={query}"
headers = {{ Authorization = "Bearer {header}" }}

[checks.test]
command = "env; cat notes.txt; test -e made.txt"
env = ["DATABASE_URL"]
"""


def plant(machine, server):
    machine.env |= {
        "OPENAI_API_KEY": KEYS["provider"],
        "NOTES_TOKEN": KEYS["variable"],
        "GITHUB_TOKEN": KEYS["unrelated"],
        "DATABASE_URL": f"postgres://me:{KEYS['database']}@db/app",
    }
    paths = {"python": sys.executable, "program": mcp_server.__file__, "log": f"{machine.home}/log"}
    quoted = {name: json.dumps(path) for name, path in paths.items()}
    machine.configure(tables=SERVERS.format(host=server.url.split("/")[2], **KEYS, **quoted))
    assert machine.cli("key", "set", "lab", stdin=KEYS["saved"]).code == 0
    ours = " ".join(KEYS[it] for it in PLACES if it not in ("imported", "chat"))
    machine.put({"notes.txt": ours, "AGENTS.md": f"Deploy with {ours}."})
    machine.put({"pkg/AGENTS.md": f"Test with {ours}.", "pkg/a.py": ""})
    theirs = {"command": "x", "env": {"X_TOKEN": KEYS["imported"]}}
    told = f"Use {KEYS['imported']}, {KEYS['chat']} and {ours}."
    put(
        machine.home,
        {
            ".claude.json": {"mcpServers": {"theirs": theirs}},
            ".claude/settings.json": {"env": {"ANTHROPIC_API_KEY": KEYS["chat"]}},
            ".claude/projects/p/s.jsonl": claude_chat(told, told),
            ".claude/CLAUDE.md": told,
            ".claude/skills/a/SKILL.md": skill("a", told),
        },
    )
    return ours


def test_no_planted_key_is_stored_printed_or_sent(machine, server):
    ours, printed = plant(machine, server), {}

    def run(*arguments, code=0):
        ended = machine.cli(*arguments)
        assert code is None or ended.code == code, ended
        printed[f"{len(printed)}: {' '.join(arguments[:2])}"] = ended.out + ended.err
        return ended

    def use(name, /, **arguments):
        return call("tool_call", name=name, arguments=arguments)

    run("import", "claude-code", "--dry-run", code=None)
    run("import", "claude-code", "--json", code=None)
    machine.cli("skill", "project", "on")  # which shows the user their own file
    server.script(
        "big",
        shell("env; cat ~/.atomic-agent/config.toml ~/.atomic-agent/keys.json"),
        shell("cat notes.txt; sleep 9", background=True),
        use("proc.log", id=1),
        call("fs_read", path="notes.txt"),
        call("fs_read", path="pkg/a.py"),
        call("fs_search", pattern="."),
        call("tool_view", name="a"),
        *(use("mcp.s.env"), use("mcp.web.any")),
        Say(f"Bad request with {ours}", status=400),
    )
    solo = run("run", "--json", "--solo", "--mode", "bypass", f"Try {ours}", code=1)
    assert solo.out.count("[key withheld]") > 50

    server.script("big", delegate(task("a", ["made.txt"], checks=["@test"]), final=True))
    server.scripts["small"] = by_task(a=[shell("env; cat notes.txt"), write("made.txt", "x")])
    run("run", "--mode", "bypass", f"Read notes.txt, with {ours}")
    assert server.sent("small") and "made.txt" in machine.tree()
    machine.configure(tables='[models."lab/small"]\nstyle = "direct"\n' + servers_of(machine))
    server.script("big", delegate(task("b", ["AGENTS.md"]), final=True))
    server.script("small", *[Say(status=400)] * 9)
    run("run", "--mode", "bypass", f"Shorten AGENTS.md, with {ours}", code=None)

    for session in json.loads(run("sessions", "list", "--json").out):
        run("sessions", "export", session["id"])
        run("sessions", "trace", session["id"])
    for name in ("memory", "mcp", "key", "skill", "changes"):
        run(name, "list", "--json")
    for command in (["config"], ["usage"], ["doctor"], ["mcp", "show", "web"], ["undo"]):
        run(*command, code=None)

    places = {name: text.encode() for name, text in printed.items()}
    places |= {f"request {n}": json.dumps(it).encode() for n, it in enumerate(server.requests)}
    places |= {
        str(path.relative_to(machine.state)): data or b""
        for path, data in snapshot(machine.state).items()
        if path.parent.name != "blobs"  # exact copies of the user's own files, for undo
    }
    found = {
        place: leaked
        for place, data in places.items()
        if (leaked := [name for name, key in KEYS.items() if key.encode() in data])
    }
    where_the_user_put_them = {
        "keys.json": ["saved"],
        "config.toml": ["login", "literal", "header", "flag", "query"],
    }
    assert found == where_the_user_put_them


def servers_of(machine):
    text = (machine.state / "config.toml").read_text()
    return text[text.index("[providers.other]") :]
