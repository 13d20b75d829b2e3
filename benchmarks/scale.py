"""The installed command at ten times the usual size. The model is scripted: this is a simulation.

Each figure is one whole command, from start to exit, with its peak memory. The first row of each
part is a turn that does nothing. Name parts (small, files, large, conversations, steps) to run only
those.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.large import STEPS, large_file, many_conversations, many_files
from support.machine import Machine
from support.scripted import Scripted, call, delegate, shell, task

SOLO = ("run", "--solo", "--mode", "auto")


def measure(machine, label, *arguments, big=(), small=()):
    machine.server.script("big", *big)
    machine.server.script("small", *small)
    machine.server.requests.clear()
    with tempfile.TemporaryDirectory() as folder:
        # A child's peak starts at its parent's size, so a small process has to start it.
        timed = ["/usr/bin/time", "-o", f"{folder}/used", "-f", "%U %S %M", "atomic-agent"]
        settings = {"cwd": machine.project, "env": machine.env, "stdin": subprocess.DEVNULL}
        began = time.perf_counter()
        done = subprocess.run([*timed, *arguments], capture_output=True, text=True, **settings)
        wall = time.perf_counter() - began
        assert done.returncode == 0, done.stderr[-2000:]
        user, system, peak = map(float, Path(folder, "used").read_text().split())
    print(f"  {label:<38}{wall:7.2f} s{user + system:7.2f} s CPU{peak / 1024:6.0f} MiB", flush=True)
    return done.stdout


def work(machine, path):
    """Every everyday step, on a file that holds `needle = 1` once."""

    def step(label, reply, expected):
        measure(machine, label, *SOLO, "Go.", big=[reply])
        assert expected in machine.server.results("big")[0], machine.server.results("big")

    def holds(text):
        assert text in (machine.project / path).read_bytes()

    edit = call("fs_edit", path=path, old="needle = 1", new="needle = 2")
    job = delegate(task("t", [path], checks=[f"grep -q 'needle = 2' {path}"]), final=True)
    measure(machine, "an answer", *SOLO, "Go.")
    step("search for text", call("fs_search", pattern="needle"), "needle = 1")
    step("search by name", call("fs_search", glob=os.path.basename(path)), os.path.basename(path))
    step("read", call("fs_read", path=path), "value")
    step("a confined command", shell("echo ran"), "ran")
    measure(machine, "edit", *SOLO, "Go.", big=[call("fs_read", path=path), edit])
    holds(b"needle = 2")
    measure(machine, "changes show", "changes", "show")
    measure(machine, "undo", "undo")
    holds(b"needle = 1")
    measure(machine, "Fusion: an answer", "run", f"Look at {path}.")
    fusion = ("run", "--mode", "auto", f"Change {path}.")
    measure(machine, "Fusion: a verified edit", *fusion, big=[job], small=[edit])
    holds(b"needle = 2")
    measure(machine, "undo", "undo")


def small(machine):
    """400 files"""
    work(machine, many_files(machine, 400))


def files(machine):
    """200,000 files"""
    work(machine, many_files(machine))


def large(machine):
    """A 100 MB file"""
    work(machine, large_file(machine))


def conversations(machine):
    """10,000 conversations of 20 steps"""
    one = many_conversations(machine)[17]
    measure(machine, "an answer", *SOLO, "Go.")
    measure(machine, "run --continue", *SOLO, "--continue", "Go.")
    measure(machine, "sessions list", "sessions", "list")
    measure(machine, "sessions list --json", "sessions", "list", "--json")
    measure(machine, "sessions search, with no match", "sessions", "search", "absent")
    measure(machine, "sessions show", "sessions", "show", one)
    measure(machine, "sessions delete", "sessions", "delete", one)
    measure(machine, "usage", "usage")


def steps(machine):
    """A conversation of 5,000 steps"""
    machine.put({f"file{n}.py": f"value = {n}\n" * 80 for n in range(STEPS)})
    machine.configure(tables="context = 128000")
    left = list(range(STEPS))

    def read(request):
        machine.server.requests.clear()  # or they would all be kept
        if not request.get("tools") or request.get("tool_choice") == "none" or not left:
            return "Done."
        reply = call("fs_read", path=f"file{left.pop()}.py")
        reply.usage = (sum(len(it["content"] or "") + 90 for it in request["messages"]) // 4, 0, 20)
        return reply

    measure(machine, "an answer", *SOLO, "Go.")
    limit = ("--max-steps", str(2 * STEPS))
    measure(machine, "5,000 reads in one turn", *SOLO, *limit, "Go.", big=[read] * 2 * STEPS)
    assert not left
    measure(machine, "run --continue", *SOLO, "--continue", "Go on.")
    name = measure(machine, "sessions list", "sessions", "list").split()[0]
    measure(machine, "sessions show", "sessions", "show", name)
    measure(machine, "sessions export --json", "sessions", "export", name, "--json")


for part in (small, files, large, conversations, steps):
    if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
        with tempfile.TemporaryDirectory() as scratch, closing(Scripted()) as server:
            print(part.__doc__, flush=True)
            part(Machine(Path(scratch).resolve(), server))
