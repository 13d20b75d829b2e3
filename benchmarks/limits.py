"""CPU time and peak memory for inputs just below their limit, and far past it."""

import os
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.extremes import BELOW, PAST, attempt
from support.machine import Machine
from support.scripted import Scripted


def measure(name, case):
    # A process of its own, since a child's peak starts from its parent's size.
    if child := os.fork():
        os.waitpid(child, 0)
        return
    used = []
    with tempfile.TemporaryDirectory() as folder:
        machine = Machine(Path(folder).resolve(), Scripted())
        said = attempt(machine, case, lambda process: used.append(os.wait4(process.pid, 0)[2]))
    seconds, peak = used[0].ru_utime + used[0].ru_stime, used[0].ru_maxrss >> 10
    wrong = "" if case.sign in said else f"  UNEXPECTED: {said[-200:]!r}"
    print(f"{name:40}{seconds:6.2f} s{peak:6} MiB{wrong}", flush=True)
    os._exit(0)


if __name__ == "__main__":
    for name, case in (PAST | BELOW).items():
        if all(word in name for word in sys.argv[1:]):
            measure(name, case)
