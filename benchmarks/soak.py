"""1,000 seeded Fusion turns with faults thrown in, then 1,000 in one process to watch its memory.

It runs in a mount namespace of its own, so that it can fill small disks. Linux only.
"""

import asyncio
import contextlib
import gc
import os
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.machine import Machine
from support.scripted import Say, Scripted, delegate, task, write
from support.soak import Soak

from atomic_agent import Agent

LANES = 4


def lane(seed: int, turns: int) -> Counter:
    with tempfile.TemporaryDirectory() as name:
        disk = Path(name).resolve()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", disk], check=True)

        @contextlib.contextmanager
        def fill(free: int):
            (disk / "ballast").write_bytes(bytes(shutil.disk_usage(disk).free - free))
            yield
            (disk / "ballast").unlink()

        try:
            return Soak(disk, seed, fill).run(turns)
        finally:
            subprocess.run(["umount", "--lazy", disk], check=True)


async def memory(turns: int) -> None:
    server = Scripted()
    with tempfile.TemporaryDirectory() as folder:
        machine = Machine(Path(folder).resolve(), server)
        for number in range(1, turns + 1):
            server.script("big", delegate(task("a", ["a"], checks=[f"grep -qx {number} a"])))
            server.script("small", write("a", str(number)) if number % 5 else Say(status=400))
            async with Agent(machine.project, state=machine.state, mode="auto") as agent:
                result = await agent.run("Go.")
            assert result.status == ("ok" if number % 5 else "failed"), result.reason
            server.requests.clear()
            if number % (turns // 5) == 0:
                gc.collect()
                this = psutil.Process()
                print(f"turn {number}: {this.memory_info().rss >> 20} MiB, {this.num_fds()} files")


if __name__ == "__main__":
    if "SOAK_INSIDE" not in os.environ:
        flags = "-m" if os.geteuid() == 0 else "-rm"
        os.execvpe("unshare", ["unshare", flags, *sys.orig_argv], os.environ | {"SOAK_INSIDE": "1"})
    count = int(sys.argv[1]) if sys.argv[1:] else 1000
    with ThreadPoolExecutor(LANES) as pool:
        tally = sum(pool.map(lane, range(LANES), [count // LANES] * LANES), Counter())
    for (fault, code), times in sorted(tally.items()):
        print(f"{fault}: exit {code}, {times} times")
    asyncio.run(memory(count))
