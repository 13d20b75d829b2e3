"""A simulation: 16 independent tasks on 16 slots against one, with workers of fixed delay.

Then the largest delegation, with workers that answer at once, which leaves the host's own time.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.machine import Machine
from support.scripted import Say, Scripted, by_task, delegate, task, write

DELAY = 1.0  # for each of a task's two requests


def seconds(count: int, delay: float = DELAY) -> float:
    server, names = Scripted(), [f"t{number}" for number in range(count)]
    tasks = [task(name, [name], checks=[f"test -s {name}"]) for name in names]
    server.script("big", delegate(*tasks, final=True))
    replies = {
        it: [Say(calls=write(it, it).calls, delay=delay), Say("Done.", delay=delay)] for it in names
    }
    server.scripts["small"] = by_task(**replies)
    with tempfile.TemporaryDirectory() as folder:
        machine = Machine(Path(folder).resolve(), server)
        machine.cli("config", "set", "providers.lab.slots", 16)
        began = time.perf_counter()
        ended = machine.turn()
        taken = time.perf_counter() - began
    server.close()
    assert ended.statuses == dict.fromkeys(names, "verified"), ended.err
    return taken


one, many = (statistics.median(seconds(count) for _ in range(3)) for count in (1, 16))
print(f"1 task: {one:.2f} s; 16 tasks: {many:.2f} s; {many / one:.2f} times as long")
print(f"200 tasks with a check each, and no delay: {seconds(200, 0):.2f} s")
