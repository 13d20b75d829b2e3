"""Background tasks on real PostgreSQL and real worker processes. The models are scripted, so this
is a simulation. Each worker has a state folder of its own, as on a machine of its own."""

import os
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing, contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.machine import Machine, until
from support.postgres import Postgres
from support.scripted import Say, Scripted, delegate, shell, task
from support.tasks import OPEN, Background

from atomic_agent.store.tasks import Spec

TASKS, FOLDERS, DELAY = 300, 30, 1.0


@contextmanager
def cluster(postgres: Postgres):
    with tempfile.TemporaryDirectory() as folder, closing(Scripted()) as server:
        machine = Machine(Path(folder).resolve(), server)
        os.environ["DATABASE_URL"] = machine.env["DATABASE_URL"] = postgres.new_database()
        for number in range(FOLDERS):
            (machine.project / str(number)).mkdir()
        with closing(Background(machine)) as background:
            yield background


def start(background: Background, number: int):
    state = background.machine.home / f"state-{number}"
    state.mkdir(exist_ok=True)
    shutil.copy(background.machine.state / "config.toml", state)
    return background.worker("--patience", "3", ATOMIC_AGENT_STATE_DIR=str(state))


def create(background: Background, count: int, **settings) -> None:
    for number in range(count):
        folder = background.machine.project / str(number % FOLDERS)
        background.store.create(Spec(f"Add #{number}#.", str(folder), **settings))


def left(background: Background) -> int:
    time.sleep(0.1)
    return background.store.sql("SELECT count(*) FROM tasks WHERE state = 'active'")[0][0]


def throughput(postgres: Postgres, workers: int) -> None:
    with cluster(postgres) as background:
        background.machine.server.scripts["big"] = lambda _: Say("Done.", delay=DELAY)
        for number in range(workers):
            start(background, number)
        until(lambda: background.logs().count("waiting") == workers)
        began = time.monotonic()
        create(background, count := 30 * workers, workers=())
        until(lambda: not left(background), 600)
        rate = count / (time.monotonic() - began)
        print(f"{workers} worker(s), 4 runs each, {DELAY:g} s a reply: {rate:.1f} tasks a second")


def kills(postgres: Postgres) -> None:
    """Each task is a Fusion turn that appends its number to its folder's file."""

    def append(request):
        number = request["messages"][1]["content"].split("#")[1]
        return "Done." if len(request["messages"]) > 2 else shell(f"echo {number} >> numbers")

    def plan(request):
        number = request["messages"][1]["content"].split("#")[1]
        return delegate(task("add", ["numbers"], checks=[f"grep -qx {number} numbers"]), final=True)

    with cluster(postgres) as background:
        server, chance, killed = background.machine.server, random.Random(0), 0
        server.scripts = {"big": plan, "small": append}
        create(background, TASKS, mode="auto")
        workers = [start(background, number) for number in range(3)]
        while left(background):
            time.sleep(chance.uniform(1, 5))
            victim = chance.randrange(3)
            workers[victim].kill()
            workers[victim].wait()
            workers[victim], killed = start(background, victim), killed + 1
        tasks = background.store.list()
        ends = Counter(len(background.store.runs(it.id)) for it in tasks)
        files = background.machine.project.glob("*/numbers")
        numbers = Counter(number for it in files for number in it.read_text().split())
        resumed = background.logs().count("running:") - TASKS
        print(f"{TASKS} tasks, 3 workers, {killed} kills, {resumed} runs taken over")
        print(f"  statuses: {dict(Counter(it.status for it in tasks))}")
        print(f"  ended exactly once: {ends[1]}")
        print(f"  applied exactly once: {list(numbers.values()).count(1)}")
        print(f"  planner requests: {len(server.sent('big'))} (one in flight at a kill is lost)")
        assert ends[1] == len(numbers) == sum(numbers.values()) == TASKS
        assert not [it for it in tasks if it.status in OPEN]


if __name__ == "__main__":
    with closing(Postgres()) as postgres:
        for workers in (1, 2, 3):
            throughput(postgres, workers)
        kills(postgres)
