"""The real llama-server and the real model, which the product installs on first use."""

import fcntl
import json
import subprocess
import sys

import pytest
from support.local import MODEL, equip, store
from support.machine import until
from support.scripted import delegate

from atomic_agent.core.log import Log
from atomic_agent.core.messages import Assistant, ToolCall, ToolResult, User
from atomic_agent.core.model import Request
from atomic_agent.models.llama.managed import open_local
from atomic_agent.store.config import ModelSettings
from atomic_agent.tools.files import Read, Write

pytestmark = pytest.mark.timeout(900)


@pytest.fixture
def real(machine):
    equip(machine)
    machine.env.setdefault("LLAMA_ARG_THREADS", "1")  # threads that share a core wait on each other
    with open(store() / "tests.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # these tests share one server
        machine.cli("models", "stop")
        started = machine.cli("models", "start", MODEL)
        assert started.code == 0, started.err
        yield machine
        machine.cli("models", "stop")


def test_the_demo_makes_a_failing_test_pass(real):
    (real.state / "config.toml").unlink()
    ended = real.cli("demo", "--json")
    assert (ended.code, ended.last["tasks"][-1]["status"]) == (0, "verified"), ended.last
    assert not ended.of("check.finished")[0]["result"]["passed"]
    assert "slow build" not in real.cli("doctor").out
    assert all(side["requests"] for side in ended.last["usage"].values())
    (project,) = real.home.glob("atomic-agent-demo-*")
    tests = subprocess.run([sys.executable, "-m", "unittest"], cwd=project, capture_output=True)
    assert tests.returncode == 0 and b"Ran 2 tests" in tests.stderr
    until(lambda: not real.processes())


def test_a_worker_that_copies_the_bug_is_led_to_its_second_choice(real):
    real.put({"sets.py": "def shared(a, b):\n    return sorted(set(a) | set(b))\n"})
    check = "python -c 'from sets import *; assert shared([1, 2, 3], [3, 2, 9]) == [2, 3]'"
    goal = "shared returns the union; it should return the sorted items that are in both lists."
    edit = {"id": "t", "goal": goal, "files": ["sets.py"], "checks": [check]}
    real.server.script("big", delegate(edit, final=True))
    assert real.turn("--worker", MODEL, prompt=goal).statuses == {"t": "verified"}


async def test_a_reply_goes_on_from_its_opening_and_tells_its_rivals(real):
    model, rivals = open_local(MODEL, str(real.state), Log(), ModelSettings()), []
    opening = "```python\ndef é(a, b):\n    return a"
    asked = Request("", [User("Add.")], max_output=3, temperature=0, opening=opening, rivals=rivals)
    text = [chunk async for chunk in model.stream(asked)][-1].message.text
    await model.close()
    assert text.startswith(f"{opening} + b") and text.count("def ") == 1
    assert all(text.startswith(it.chosen, it.at) for it in rivals)
    assert {" -", " *"} & {it.token for it in rivals if it.at == len(opening)}


async def test_a_forbidden_call_cannot_start_and_the_cache_outlives_the_server(real):
    call = ToolCall("1", "fs_write", json.dumps({"path": "a.txt", "content": "hi"}))
    said = [User("Write hi to a.txt"), Assistant("", (call,)), ToolResult(call, "Created a.txt.")]
    said += [Assistant("Done."), User("Write ho to b.txt")]
    model = open_local(MODEL, str(real.state), Log(), ModelSettings())

    async def reply(**more):
        tools = [Write.spec, Read.spec]
        request = Request("Use tools.", said, tools, max_output=60, temperature=0, **more)
        return [chunk async for chunk in model.stream(request)][-1]

    free = await reply()
    assert [it.name for it in free.message.calls] == ["fs_write"]
    assert (model.info.context, model.info.slots) == (4096, 4)
    assert real.cli("models", "stop").code == real.cli("models", "start", MODEL).code == 0
    for forced in (False, True):
        held = await reply(allowed=[Read.spec], must_call=forced)
        assert [it.name for it in held.message.calls] == ["fs_read"]
        assert held.usage.cached + 1 == held.usage.input == free.usage.input
    await model.close()
