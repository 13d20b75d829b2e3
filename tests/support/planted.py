"""Keys planted wherever a user keeps them, and the search for them afterwards."""

import json
import sys

from support import mcp_server
from support.homes import claude_chat, put, skill, snapshot

PLACES = (
    *("provider", "saved", "variable", "unrelated", "database", "login", "literal", "header"),
    *("flag", "query", "imported", "chat"),
)
KEYS = {name: f"{name}-7Qz93kV41xW8" for name in PLACES}
KEPT = {"keys.json": ["saved"], "config.toml": ["login", "literal", "header", "flag", "query"]}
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
    """Returns a line of the keys that the agent can know of, which `notes.txt` holds too."""
    machine.env |= {
        "OPENAI_API_KEY": KEYS["provider"],
        "NOTES_TOKEN": KEYS["variable"],
        "GITHUB_TOKEN": KEYS["unrelated"],
        "DATABASE_URL": f"mysql://me:{KEYS['database']}@{server.url.split('/')[2]}/app",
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


def leaks(machine, shown):
    """Each place that holds a key which the user did not put there. `shown` has texts by name."""
    places = {name: text.encode() for name, text in shown.items()}
    requests = enumerate(machine.server.requests)
    places |= {f"request {n}": json.dumps(it).encode() for n, it in requests}
    places |= {
        str(path.relative_to(machine.state)): data or b""
        for path, data in snapshot(machine.state).items()
        if path.parent.name != "blobs"  # exact copies of the user's own files, for undo
    }
    found = {
        place: [name for name, key in KEYS.items() if key.encode() in data]
        for place, data in places.items()
    }
    assert found["keys.json"] and found["config.toml"], "the search finds nothing"
    return {place: names for place, names in found.items() if names != KEPT.get(place, [])}
