import os

import pytest
from hypothesis import settings
from support.machine import Machine
from support.scripted import Scripted

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def server():
    scripted = Scripted()
    yield scripted
    scripted.close()


@pytest.fixture
def machine(tmp_path, server):
    return Machine(tmp_path.resolve(), server)


@pytest.fixture
def inside(machine, monkeypatch):
    """The machine, with this very process moved into it, for tests of the library."""
    for name in list(os.environ):
        if not name.startswith("PYTEST"):
            monkeypatch.delenv(name)
    for name, value in machine.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(machine.project)
    return machine
