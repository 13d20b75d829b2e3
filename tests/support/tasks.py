"""Background tasks on a scratch machine."""

import json
import subprocess

import pytest

from atomic_agent.store.tasks import Tasks
from support.machine import until

OPEN = ("pending", "running")


class Background:
    def __init__(self, machine):
        self.machine = machine
        self.store = Tasks(str(machine.state))
        self._workers = []

    def create(self, *flags, message="Do the job.", mode="auto"):
        ended = self.machine.cli("task", "create", "--message", message, "--mode", mode, *flags)
        assert ended.code == 0, ended.err
        return ended.out.strip()

    def show(self, id):
        return json.loads(self.machine.cli("task", "show", id, "--json").out)

    def worker(self, *flags, **variables):
        log = self.machine.home / f"worker-{len(self._workers)}.log"
        with log.open("w") as file:
            pipes = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
            env = self.machine.env | variables
            self._workers.append(self.machine.start("task", "worker", *flags, env=env, **pipes))
        return self._workers[-1]

    def drain(self):
        ended = self.machine.cli("task", "worker", "--until-idle")
        assert ended.code == 0, ended.err
        return ended

    def ended(self, id):
        until(lambda: self.store.get(id).status not in OPEN, 120)
        return self.store.get(id)

    def close(self):
        for worker in self._workers:
            worker.kill()
            worker.wait()
        self.store.sql.close()

    def logs(self):
        return "".join(it.read_text() for it in sorted(self.machine.home.glob("worker-*.log")))


@pytest.fixture
def background(inside):
    made = Background(inside)
    yield made
    made.close()
    print(made.logs())


@pytest.fixture
def shared(inside, postgres, monkeypatch):
    """The same, on PostgreSQL."""
    inside.env["DATABASE_URL"] = postgres.new_database()
    monkeypatch.setenv("DATABASE_URL", inside.env["DATABASE_URL"])
    made = Background(inside)
    yield made
    made.close()
    print(made.logs())
