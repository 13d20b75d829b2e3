import asyncio
import base64
import random
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.bare import Function, Talk, calling
from support.scripted import Say, by_task, call, delegate, task, write

from atomic_agent.core.messages import Assistant, Image, Usage
from atomic_agent.core.model import Price, Reply
from atomic_agent.loop import sizes
from atomic_agent.loop.budget import Meter
from atomic_agent.store.sessions import Sessions

PRICE = Price(2, 0.1, 10, 2.5)
PAID_WORKER = '[models."lab/small"]\ninput_price = 20.0\noutput_price = 100.0'


def greedy():
    """A model that never finishes, and uses every token that it is allowed."""

    async def answer(request):
        await asyncio.sleep(0)
        usage = Usage(1, sizes.of_request(request), 0, request.max_output)
        return Reply(calling("look", path=str(len(request.messages))), usage)

    return Function(answer, price=PRICE, max_output=3000)


@settings(max_examples=15)
@given(st.floats(0, 0.5), st.integers(1, 6))
async def test_requests_that_run_at_once_never_pass_the_budget(budget, count):
    meter = Meter(budget)
    turns = await asyncio.gather(*(Talk(greedy(), meter=meter).say() for _ in range(count)))
    assert {it.status for it in turns} == {"over_budget"}
    assert budget - 0.011 < meter.spent <= budget
    assert sum(it.cost_usd for it in turns) == pytest.approx(meter.spent, abs=1e-5)


DICE = random.Random(0)
# Text, its images, and about the tokens that real tokenizers make of them.
DENSE = {
    "hex": (DICE.randbytes(7000).hex(" "), (), 15_000),
    "base64": (base64.b64encode(DICE.randbytes(15_000)).decode(), (), 13_700),
    "numbers": ("3,1," * 5000, (), 20_000),
    "chinese": ("".join(chr(DICE.randrange(0x4E00, 0x9FA5)) for _ in range(7000)), (), 13_500),
    "photographs": ("Look.", (Image("image/jpeg", b"..."),) * 3, 12_000),
}


@pytest.mark.parametrize("first", [True, False])
@pytest.mark.parametrize("name", DENSE)
async def test_input_with_more_tokens_than_its_size_suggests_stays_in_the_budget(name, first):
    text, images, tokens = DENSE[name]

    def answer(request):
        read, made = (tokens, request.max_output) if request.messages[-1].text == text else (50, 1)
        return Reply(Assistant("Done."), Usage(1, read, 0, made, read))

    talk = Talk(Function(answer, price=PRICE), meter=Meter(0.06))
    if not first:
        await talk.say()
    assert (await talk.say(text, images)).status == "ok"
    assert 0.04 < talk.loop.meter.spent <= 0.06


async def test_a_later_turn_goes_by_what_that_model_has_counted():
    def answer(request):  # it has reasoned at a length that the history does not show
        return Reply(Assistant("Done."), Usage(1, 30_000, 0, 10_000))

    talk = Talk(Function(answer, price=PRICE))
    await talk.say()
    talk.loop.meter = Meter(0.09)
    assert (await talk.say()).status == "over_budget"
    talk.loop.model = Function(lambda _: "Done.", "lab/other", price=PRICE)
    assert (await talk.say()).status == "ok"


async def test_requests_run_at_once_while_the_budget_has_room():
    both = asyncio.Barrier(2)

    async def answer(request):
        await both.wait()
        return "Done."

    meter = Meter(5)
    turns = (Talk(Function(answer, price=PRICE), meter=meter).say() for _ in range(2))
    assert [it.text for it in await asyncio.wait_for(asyncio.gather(*turns), 60)] == ["Done."] * 2


def test_what_one_process_has_set_aside_another_cannot_spend(tmp_path):
    with closing(Sessions(str(tmp_path))) as one, closing(Sessions(str(tmp_path))) as other:
        assert one.daily_cap(1).take(0.1, 0.8) == 0.8
        assert other.daily_cap(1).take(0.1, 0.8) is None
        one.database.execute("UPDATE holds SET process = 2147483647")  # as if it had been killed
        assert other.daily_cap(1).take(0.1, 5) == 1


def test_c6_looping_workers_stop_at_the_limit(machine, server):
    machine.configure(tables=PAID_WORKER)
    machine.put({f"f{n}": "" for n in range(30)})
    reads = [call("fs_read", path=f"f{n}") for n in range(30)]
    server.script("big", delegate(*(task(name, [name]) for name in "abc")))
    server.scripts["small"] = by_task(a=reads, b=reads, c=reads)
    ended = machine.turn("--budget", "0.10")
    assert (ended.code, ended.last["status"]) == (4, "over_budget")
    assert "budget of $0.1" in ended.last["reason"]
    assert ended.last["usage"]["workers"]["requests"] == (sent := len(server.sent("small")))
    assert sent in (2, 3)  # more is set aside for a worker's first request than for its second
    assert ended.last["cost_usd"] == pytest.approx(0.003 + sent * 0.03)
    limits = [it["max_tokens"] for it in server.sent("small")]
    assert limits == sorted(limits, reverse=True)


def test_the_daily_cap_holds_across_runs_and_deleted_conversations(machine, server):
    machine.configure(top="daily_budget = 0.05")
    server.script("big", *[Say("Hi.", usage=(1000, 0, 2300))] * 3)
    first, second = machine.turn("--solo"), machine.turn("--solo")
    machine.cli("sessions", "delete", first.last["session"], second.last["session"])
    third = machine.turn("--solo")
    assert (first.code, second.code, third.code, len(server.requests)) == (0, 0, 4, 2)
    assert "daily_budget" in third.last["reason"]
    assert "Today: $0.0500 of the daily budget of $0.05" in machine.cli("usage").out


def test_a_budget_on_a_worker_of_unknown_price_is_refused_before_any_request(machine, server):
    machine.configure(tables=f'[providers.far]\nbase_url = "{server.url}"\nlocal = false')
    ended = machine.turn("--budget", "1", "--worker", "far/small")
    assert (ended.code, server.requests) == (2, [])
    assert "price of far/small" in ended.last["reason"]


def test_the_solo_estimate_counts_only_the_attempts_that_passed(machine, server):
    check = "grep -q right {}".format
    tasks = [task(name, [name], checks=[check(name)]) for name in "ab"]
    server.script("big", delegate(*tasks), delegate(task("c", ["c"])), "It failed.")
    good = Say(calls=write("a", "right").calls, usage=(3000, 0, 500))
    server.scripts["small"] = by_task(a=[write("a", "wrong"), "Done.", good, "Done."], b=[], c=[])
    ended = machine.turn()
    passing = (2000 * 2 + 1000 * 0.1 + 500 * 10) + (1000 * 0.1 + 100 * 10)
    assert ended.statuses == {"a": "verified", "b": "failed", "c": "failed"}
    assert ended.last["cost_usd"] == pytest.approx(0.009)
    assert ended.last["solo_estimate_usd"] == pytest.approx(0.009 + passing / 1e6)
    assert [it["reasoning_effort"] for it in server.sent("big")] == ["low", "medium", "high"]
    assert not any("reasoning_effort" in it for it in server.sent("small"))
    assert (
        "$0.0090 in the last 30 days (planner alone, estimated: $0.0192)"
        in machine.cli("usage").out
    )
