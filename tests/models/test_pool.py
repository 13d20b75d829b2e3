import asyncio
import threading
from collections import Counter

import pytest
from support.bare import Function, Talk
from support.scripted import Say, Scripted, by_task, delegate, task, write
from support.wire import Turn

from atomic_agent.core.errors import ModelError
from atomic_agent.core.model import Price, Unreachable
from atomic_agent.models.pool import Pool


def checked(name):
    return task(name, [name], checks=[f"grep -q right {name}"])


@pytest.fixture
def servers():
    made = [Scripted() for _ in range(4)]
    yield made
    for server in made:
        server.close()


def test_sixteen_tasks_end_verified_although_one_of_four_servers_dies(machine, server, servers):
    names, dying = [f"t{n}" for n in range(16)], threading.Lock()

    def name_in(request):
        return next(it for it in names if f"<{it}>" in request["messages"][1]["content"])

    def work(request):
        if request["messages"][-1]["role"] == "tool":
            return Say("Done.", delay=0.2)
        return write(name_in(request), "right")

    def doomed(request):
        if request["messages"][-1]["role"] != "tool":
            return work(request)
        if dying.acquire(blocking=False):
            servers[1].close()
        return Say("I have ch", finish=None)

    for each in servers:
        each.scripts["small"] = doomed if each is servers[1] else work
    tables = [f'[providers.w{n}]\nbase_url = "{it.url}"\nslots = 2' for n, it in enumerate(servers)]
    machine.configure(tables="\n".join(tables))
    server.script("big", delegate(*map(checked, names), final=True))
    ended = machine.turn(*(f"--worker=w{n}/small" for n in range(4)))
    assert (ended.code, ended.statuses) == (0, dict.fromkeys(names, "verified"))
    assert machine.tree() == dict.fromkeys(names, "right")
    assert len(server.requests) == 1
    served = [set(map(name_in, it.requests)) for it in servers]
    hosts = Counter(name for each in served for name in each)
    assert all(served)
    assert {name for name in names if hosts[name] > 1} == served[1]
    assert len(ended.of("task.attempt")) == 16  # a task that moved went on where it was


async def test_a_task_leaves_a_server_whose_streams_keep_ending_early(build, wire, quick):
    wire.script = [Turn("I have ch", keep=2)] * 3
    pool = Pool([build("openai-compatible"), Function(lambda _: "Moved.", "b/m")])
    async with pool.lease() as seat:
        assert (await Talk(seat).say()).text == "Moved."
    assert len(wire.seen) == 2


def test_a_larger_last_worker_takes_over_only_what_the_smaller_failed(machine, server):
    server.script("big", delegate(checked("easy"), checked("hard"), final=True))
    server.scripts["small"] = by_task(easy=[write("easy", "right")], hard=[write("hard", "wrong")])
    server.scripts["large"] = by_task(hard=[write("other", "x"), write("hard", "right")])
    ended = machine.turn("--worker", "lab/small", "--worker", "lab/large")
    attempts = [it["worker"] for it in ended.of("task.attempt") if it["task"] == "hard"]
    assert ended.statuses == {"easy": "verified", "hard": "verified"}
    assert attempts == ["lab/small"] * 3 + ["lab/large"]
    assert machine.tree() == {"easy": "right", "hard": "right"}


@pytest.mark.parametrize(
    ("last", "price", "used"),
    [
        ("b/small", None, {"a/small", "b/small"}),
        ("b/large", Price(0, 0, 0, 0), {"a/small", "b/large"}),
        ("b/large", Price(1, 1, 1, 1), {"a/small"}),
        ("a/large", Price(0, 0, 0, 0), {"a/small"}),
    ],
)
async def test_who_takes_new_tasks_and_never_more_than_its_slots(last, price, used):
    models = [Function(str, "a/small", slots=2), Function(str, last, slots=1, price=price)]
    pool, busy, seen = Pool(models).tiers()[0], Counter(), set()

    async def hold():
        async with pool.lease() as seat:
            busy[seat.info.ref] += 1
            seen.add(seat.info.ref)
            assert busy[seat.info.ref] <= seat.info.slots
            await asyncio.sleep(0.001)
            busy[seat.info.ref] -= 1

    await asyncio.gather(*(hold() for _ in range(12)))
    assert seen == used


async def test_one_passing_error_keeps_the_server_and_a_second_leaves_it(quick):
    def fail(request):
        raise ModelError("HTTP 500", retry=True)

    models = [Function(fail, "a/m"), Function(lambda request: "Done.", "b/m")]
    async with Pool(models).lease() as seat:
        assert (await Talk(seat).say()).text == "Done."
    assert [len(it.requests) for it in models] == [2, 1]


async def test_with_every_server_dead_the_task_fails_and_frees_its_slot(quick):
    def dead(request):
        raise Unreachable("It is down.", retry=True)

    pool = Pool([Function(dead, f"{name}/m", slots=1) for name in "ab"])
    for _ in range(3):
        async with asyncio.timeout(60), pool.lease() as seat:
            assert (await Talk(seat).say()).reason == "It is down."
