import pytest
from support.wire import KINDS, Wire

from atomic_agent.core.model import Price
from atomic_agent.models.providers import build_model


@pytest.fixture
def wire():
    server = Wire()
    yield server
    server.close()


@pytest.fixture(params=KINDS)
def kind(request):
    return request.param


@pytest.fixture
async def build(wire):
    made = []

    def build(kind, ref="lab/m", **more):
        settings = {"key": "sk-secret-0123456789", "price": Price(2, 0.1, 10, 2.5)} | more
        made.append(build_model(ref, kind=kind, base_url=wire.url(kind), **settings))
        return made[-1]

    yield build
    for model in made:
        await model.close()


@pytest.fixture
def model(build, kind):
    return build(kind)


@pytest.fixture
def quick(monkeypatch):
    """Retries do not wait. The list holds the waits that they asked for."""
    waits = []

    async def sleep(seconds):
        waits.append(seconds)

    monkeypatch.setattr("atomic_agent.loop.asking.sleep", sleep)
    return waits
