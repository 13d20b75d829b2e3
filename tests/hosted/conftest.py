import contextlib

import pytest
from support.browser import browser, page  # noqa: F401
from support.github import GitHub
from support.hosted import Hosted
from support.machine import Machine
from support.postgres import postgres  # noqa: F401
from support.scripted import Scripted


@pytest.fixture
def github():
    with contextlib.closing(GitHub()) as fake:
        yield fake


@pytest.fixture
def launch(machine, github):
    with contextlib.ExitStack() as stack:

        def start(*flags, github=github, **more):
            return stack.enter_context(contextlib.closing(Hosted(machine, github, *flags, **more)))

        yield start


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    with contextlib.closing(Scripted()) as server, contextlib.closing(GitHub()) as github:
        machine = Machine(tmp_path_factory.mktemp("hosted").resolve(), server)
        with contextlib.closing(Hosted(machine, github)) as hosted:
            hosted.model, hosted.state = server, machine.state
            yield hosted


@pytest.fixture
def team(shared):
    """One server for the tests that need no settings of their own. Each makes its own documents."""
    shared.github.reset()
    shared.model.requests.clear()
    shared.model.script("big")
    return shared
