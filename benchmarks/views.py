"""What views, confined commands and change sets cost, in a small and a 50,000-file workspace.

Each figure is a median of wall-clock times, but for those called "first", which are single runs.
"""

import asyncio
import inspect
import os
import statistics
import tempfile
import time
from pathlib import Path

from atomic_agent.core.log import Log
from atomic_agent.core.messages import ToolCall
from atomic_agent.core.workspace import Grant
from atomic_agent.fusion.checks import Checks
from atomic_agent.gate.approvals import Approvals
from atomic_agent.gate.dispatch import Gate, Toolbox
from atomic_agent.gate.policy import Policy
from atomic_agent.tools.files import Read
from atomic_agent.workspace.diff import unified
from atomic_agent.workspace.entries import Change
from atomic_agent.workspace.folder import Folder
from atomic_agent.workspace.history import change_set

CONFINED = Grant(commands="confined")


async def measure(label, work, runs=30):
    times = []
    for _ in range(runs):
        began = time.perf_counter()
        if inspect.isawaitable(result := work()):
            result = await result
        times.append(time.perf_counter() - began)
        assert getattr(result, "code", 0) == 0 and getattr(result, "outcome", "ok") == "ok", result
    print(f"  {label:<44}{1000 * statistics.median(times):9.2f} ms", flush=True)


async def commands(root, state, rung, runs):
    os.environ["ATOMIC_AGENT_CONFINEMENT"] = rung
    folder, policy = Folder(root, state, Log(), dict), Policy(root=root, state=state)
    gate = Gate("worker", Toolbox([]), folder, lambda: policy, Approvals(Log(), None), Log())

    async def in_view():
        if (await folder.walls.rung()).name == rung:
            with folder.view() as view:
                return await view.run("true", 600, CONFINED)
        return None

    async def checks(edits):
        commands = [f"test -s new/{it}" for it in range(4)]
        results = await Checks(folder, gate, Log(), {}, 600).run(commands, edits, None, "after")
        assert all(it.passed for it in results), results

    await measure(f"{rung}: first command, with the probe", in_view, 1)
    if folder.walls.found.name == rung:
        await measure(f"{rung}: command in a new view", in_view, runs)
    else:
        print(f"  {rung} does not work here")
    if rung == "overlay" == folder.walls.found.name:
        edits = {f"new/{it}": folder.history.blobs.add(b"%d" % it, 0o644) for it in range(1000)}
        await measure("four checks of 1,000 new files", lambda: checks(edits), 5)
        await measure("auto mode's command", lambda: folder.run("true", 60, CONFINED))
    await folder.close()


async def workspace(base, count):
    root, state = base / "project", str(base / "state")
    for number in range(count):
        path = root / f"p{number // 500}" / f"m{number // 20}" / f"f{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"value = {number}\n" * 20)
    os.sync()
    print(f"{count:,} files")
    log = Log()
    folder = Folder(str(root), state, log, lambda: dict(os.environ))

    def open_view():
        with folder.view():
            pass

    await measure("first view, with its imports", open_view, 1)
    await measure("open and close a view", open_view)
    with folder.view() as view:
        policy = Policy(root=str(root), state=state)
        gate = Gate("worker", Toolbox([Read()]), view, lambda: policy, Approvals(log, None), log)
        read = ToolCall("1", "fs_read", '{"path": "p0/m0/f0.py"}')
        await measure("a worker's file read, through the gate", lambda: gate.dispatch(read))
    await measure("unconfined command", lambda: folder.run("true", 60, Grant(commands="host")))
    for rung in ("overlay", "bwrap-overlay", "landlock"):
        await commands(str(root), state, rung, 3 if rung == "landlock" else 20)
    for size in (1, 1000):
        history, texts = folder.history, [os.urandom(500) for _ in range(size)]
        changes = [
            Change(f"n{at}", None, history.blobs.add(it, 0o644)) for at, it in enumerate(texts)
        ]

        def round_trip(changes=changes, history=history):
            history.apply(change_set(changes, "New files", "turn", "applied"))
            history.undo()

        await measure(f"apply and undo {size:,} new", round_trip, 5)


async def diff():
    old = [b"value_%d = 1\n" % number for number in range(40_000)]
    new = [line if number % 10 else b"changed " + line for number, line in enumerate(old)]
    print("A file of 40,000 lines")
    await measure("diff, a tenth changed", lambda: unified("a", b"".join(old), b"".join(new)), 3)


if __name__ == "__main__":
    asyncio.run(diff())
    for count in (100, 50_000):
        with tempfile.TemporaryDirectory() as base:
            asyncio.run(workspace(Path(base).resolve(), count))
