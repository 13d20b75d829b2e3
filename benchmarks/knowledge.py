"""What a full state folder costs: 200 skills, ten MCP servers with 500 tools, and 100,000 notes.

The model is scripted, since only the host's own work is measured.
"""

import itertools
import json
import random
import resource
import statistics
import sys
import tempfile
import time
from pathlib import Path

from atomic_agent.core.tool import ToolSpec
from atomic_agent.knowledge.memory import Memory
from atomic_agent.knowledge.servers import add_server, cache_path
from atomic_agent.store.config import McpServer
from atomic_agent.tools.mcp import SpecCache

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.machine import Machine
from support.scripted import Scripted

SKILLS, SERVERS, TOOLS, NOTES = 200, 10, 50, 100_000
RUNS, QUERIES = 40, 500

dice = random.Random(5)
WORDS = [
    "".join(dice.choices("abcdefghiklmnoprstuvy", k=dice.randint(3, 9))) for _ in range(30_000)
]
WORDS[100::50] = [
    "".join(chr(0x4E00 + dice.randrange(800)) for _ in "four") for _ in WORDS[100::50]
]
ZIPF = list(itertools.accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))


def prose(words):
    return " ".join(dice.choices(WORDS, cum_weights=ZIPF, k=words))


def fill(state):
    for number in range(SKILLS):
        (folder := state / "skills" / f"{WORDS[number * 7 + 1]}-{number}").mkdir(parents=True)
        text = f"---\ndescription: >\n  {prose(30)}\n---\n{prose(500)}"
        (folder / "SKILL.md").write_text(text)
    for number in range(SERVERS):
        entry = McpServer("never-started", (str(number),))
        add_server(str(state), f"server{number}", entry)
        fields = {name: {"type": "string", "description": prose(12)} for name in "abcde"}
        names = [f"{prose(1)}_{it}" for it in range(TOOLS)]
        specs = [ToolSpec(it, prose(40), {"properties": fields}) for it in names]
        SpecCache(cache_path(str(state), entry)).save(specs)
    with Memory(str(state)) as memory, memory.transaction():
        for number in range(20):
            memory.set(f"fact {number}", prose(6))
        for _ in range(NOTES):
            memory.add_note(prose(30))


def recall(state):
    for words in (1, 2, 5, 20):
        times = []
        for _ in range(QUERIES // 4):
            query, began = prose(words), time.perf_counter()
            with Memory(str(state)) as memory:
                memory.recall(query, 8)
            times.append(1000 * (time.perf_counter() - began))
        median, worst = statistics.median(times), max(times)
        print(f"recall of {words:2} words: median {median:.1f} ms, worst {worst:.1f} ms")


def start(machine, server, prompt):
    """Milliseconds to the first request, CPU milliseconds of the whole run, and that request."""
    arrived = []
    server.scripts["big"] = lambda _: arrived.append(time.perf_counter()) or "Done."
    before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    assert machine.turn("--solo", prompt=prompt).code == 0
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return 1000 * (arrived[0] - began), 1000 * cpu, server.requests[-1]


def main():
    server = Scripted()
    with tempfile.TemporaryDirectory() as folder:
        machines = {name: Machine(Path(folder, name), server) for name in ("empty", "full")}
        fill(machines["full"].state)
        recall(machines["full"].state)
        runs = {name: [] for name in machines}
        for _ in range(RUNS):  # in turns, so that a busy moment hits both
            prompt = prose(10)
            for name, machine in machines.items():
                runs[name].append(start(machine, server, prompt))
    for name, results in runs.items():
        waits, cpus, requests = zip(*results, strict=True)
        system, first = (it["content"] for it in requests[-1]["messages"])
        prefix = len(system) + len(json.dumps(requests[-1]["tools"], separators=(",", ":")))
        print(
            f"{name:5} state: first request after {statistics.median(waits):.1f} ms "
            f"(best {min(waits):.1f}), "
            f"CPU {statistics.median(cpus):.1f} ms, prefix {prefix:,} characters, "
            f"first message {len(first):,}"
        )
    pairs = list(zip(*runs.values(), strict=True))
    wait, cpu = (
        statistics.median(full[at] / empty[at] - 1 for empty, full in pairs) for at in (0, 1)
    )
    print(f"full against empty, median of pairs: {wait:+.1%} to the first request, {cpu:+.1%} CPU")
    server.close()


if __name__ == "__main__":
    main()
