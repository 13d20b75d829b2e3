"""Importing homes that are large in each way. Name cases to run only those.

The text is Python's own source. Every byte is on a live branch, which is the worst case.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.homes import claude, database, put, skill
from support.machine import COMMAND

dice = random.Random(0)
CORPUS = "".join(it.read_text("latin-1") for it in sorted(Path(os.__file__).parent.glob("*.py")))


def text(most):
    at = dice.randrange(len(CORPUS) - most)
    return CORPUS[at : at + dice.randrange(1, most)]


def transcript(home, name, size, output=16_000):
    """One of Claude Code's, of that many bytes."""
    path = home / f".claude/projects/p{name % 50}/{name}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    more = {"timestamp": "2027-01-02T18:37:42.090Z", "cwd": str(home)}
    with path.open("w") as file:
        step = 0
        while size > 0:
            call = {"type": "tool_use", "id": f"t{step}", "name": "Bash"}
            result = {"type": "tool_result", "tool_use_id": call["id"], "content": text(output)}
            for role, content in (
                ("user", "Look at " + text(400)),
                ("assistant", [call | {"input": {"command": text(300)}}]),
                ("user", [result]),
                ("assistant", [{"type": "text", "text": text(2000)}]),
            ):
                record = claude(f"u{step}", f"u{step - 1}" if step else None, role, content, **more)
                size -= file.write(json.dumps(record) + "\n")
                step += 1


def transcripts(home, count, size):
    """Their sizes are skewed, as real ones are."""
    weights = [dice.lognormvariate(0, 1.3) for _ in range(count)]
    scale = size / sum(weights)
    for number, weight in enumerate(weights):
        transcript(home, number, weight * scale)
    keys = {f"SERVICE_{n}_TOKEN": f"made-up-token-{n}-0123456789" for n in range(5)}
    put(home, {".claude/settings.json": {"env": keys}})
    return "claude-code"


def gigabyte(home):
    """5,000 conversations, 1 GB"""
    return transcripts(home, 5000, 10**9)


def many(home):
    """10,000 short conversations"""
    return transcripts(home, 10_000, 10**7)


def large(home):
    """one conversation of 100 MB"""
    return transcripts(home, 1, 10**8)


def long(home):
    """one conversation of 5,000 steps, compacted by Hermes after every 50"""
    rows = [{"role": "user", "content": "Go."}]
    for step in range(5000):
        call = {"id": f"c{step}", "function": {"name": "terminal", "arguments": "{}"}}
        rows.append({"role": "assistant", "tool_calls": json.dumps([call])})
        rows.append({"role": "tool", "tool_call_id": call["id"], "content": text(2000)})
        if step % 50 == 49:
            rows += [*rows[:3], {"role": "user", "content": "[CONTEXT COMPACTION]"}, *rows[-10:]]
    messages = [it | {"id": number, "session_id": "s"} for number, it in enumerate(rows)]
    sessions = [{"id": "s", "started_at": 1}]
    database(home / ".hermes/state.db", sessions=sessions, messages=messages).close()
    return "hermes"


def settings(home):
    """500 skills, 100 MCP servers and 10,000 notes"""
    put(home, {f".claude/skills/s{n}/SKILL.md": skill(f"s{n}", text(4000)) for n in range(500)})
    entry = {"command": "npx", "args": ["-y", "server"]}
    servers = {f"m{n}": entry | {"env": {f"M{n}_TOKEN": f"made-up-{n}-0123"}} for n in range(100)}
    notes = "".join(f"- Note {n}: {' '.join(text(300).split())}\n" for n in range(10_000))
    put(
        home,
        {".claude.json": {"mcpServers": servers}, ".claude/projects/p/memory/MEMORY.md": notes},
    )
    return "claude-code"


def measure(source, home):
    began = time.monotonic()
    process = subprocess.Popen(
        [COMMAND, "import", source, "--json"], env={"HOME": home}, stdout=subprocess.PIPE
    )
    counts = json.load(process.stdout)["counts"].values()
    usage = os.wait4(process.pid, 0)[2]
    assert not sum(it["error"] + it["conflict"] for it in counts), counts
    return (
        f"{time.monotonic() - began:.1f} s, {usage.ru_utime + usage.ru_stime:.1f} s of CPU, "
        f"{usage.ru_maxrss / 1024:.0f} MiB, {sum(it['migrated'] for it in counts):,} migrated"
    )


if __name__ == "__main__":
    for case in (many, large, long, settings, gigabyte):
        if case.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as home:
                source = case(Path(home))
                print(f"{case.__doc__}: {measure(source, home)}; again: {measure(source, home)}")
