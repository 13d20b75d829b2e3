"""What memory, a project's rules and skills, and MCP cost when there is much of them.

The model is scripted, since only the host's own work is measured. Name `state`, `project` or `mcp`
to run only those.
"""

import itertools
import json
import random
import resource
import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from atomic_agent.core.tool import ToolSpec
from atomic_agent.knowledge.memory import Memory
from atomic_agent.knowledge.paths import SETTLING
from atomic_agent.knowledge.servers import add_server, cache_path
from atomic_agent.store.config import McpServer
from atomic_agent.tools.mcp import SpecCache

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import mcp_server
from support.large import many_files
from support.machine import Machine
from support.scripted import Say, Scripted, call

SKILLS, SERVERS, TOOLS, NOTES = 200, 10, 50, 100_000
RUNS, QUERIES = 20, 500
# So many files take longer to delete from a disk than all the rest, and are read from its cache.
MEMORY = "/dev/shm" if Path("/dev/shm").is_dir() else None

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


def state(folder, server):
    """200 skills, ten MCP servers with 500 tools, and 100,000 notes."""
    machines = {name: Machine(folder / name, server) for name in ("empty", "full")}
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


def project(folder, server):
    """200,000 files, on tmpfs if any, with 100 rules files and 50 skills of 20 files each."""
    machine = Machine(folder, server)
    machine.put({f"package{n}/AGENTS.md": prose(200) for n in range(100)})
    for name in (f".agents/skills/s{n}" for n in range(50)):
        machine.put({f"{name}/SKILL.md": f"---\ndescription: {prose(20)}\n---\n{prose(500)}"})
        machine.put({f"{name}/references/{n}.md": prose(1000) for n in range(19)})
    many_files(machine)
    time.sleep(SETTLING / 1e9)  # skills that have only just changed are read at every turn
    for label in ("not trusted", "trusted"):
        runs = [start(machine, server, "Go.") for _ in range(7)]
        wait, cpu = (statistics.median(run[at] for run in runs) for at in (0, 1))
        began = time.perf_counter()
        assert machine.cli("skill", "project", "on").out.count(" trusted") == 150
        seconds = time.perf_counter() - began
        print(
            f"{label}: first request after {wait:.0f} ms, CPU {cpu:.0f} ms; "
            f"`skill project on` {seconds:.2f} s"
        )


def mcp(folder, server):
    """From a reply that calls a tool to the next request, with a server that starts at once."""
    machine = Machine(folder, server)
    entry = McpServer(sys.executable, ("-S", mcp_server.__file__, str(folder / "log")))
    add_server(str(machine.state), "s", entry)
    assert machine.cli("mcp", "show", "s").code == 0

    def gaps(*first):
        """A model takes a second for its first call, and none for the others."""
        calls = [call("tool_call", name="mcp.s.write", arguments={"text": n}) for n in range(20)]
        replies, times = [*first, *calls, Say("Done.")], []

        def reply(_):
            arrived = time.perf_counter()
            time.sleep(len(times) == len(first))
            times.append((arrived, time.perf_counter()))
            return replies.pop(0)

        server.scripts["big"] = reply
        assert machine.turn("--solo", mode="bypass").code == 0
        return [1000 * (b[0] - a[1]) for a, b in itertools.pairwise(times[len(first) :])]

    unseen, seen = gaps(), gaps(call("tool_view", name="mcp.s"))
    print(
        f"the first MCP call {seen[0]:.0f} ms after a look at the tools, and {unseen[0]:.0f} ms "
        f"without one; later calls {statistics.median(seen[1:]):.1f} ms"
    )


if __name__ == "__main__":
    for case in (state, project, mcp):
        if case.__name__ in sys.argv[1:] or not sys.argv[1:]:
            place = MEMORY if case is project else None
            with tempfile.TemporaryDirectory(dir=place) as folder, closing(Scripted()) as server:
                print(case.__doc__)
                case(Path(folder), server)
