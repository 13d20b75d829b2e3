import asyncio

import pytest
from support.machine import finish, until
from support.scripted import Say

from atomic_agent import Agent, UsageError


async def test_a_turn_that_is_stopped_at_once_still_ends(inside):
    async with Agent() as agent:
        turn = asyncio.create_task(agent.run("Go."))
        await asyncio.sleep(0)
        agent.abort()
        assert (await turn).status == "aborted"
        assert not agent.unfinished


@pytest.mark.parametrize("wrong", [{"mode": "yolo"}, {"budget": -1}, {"max_steps": 0}])
def test_a_wrong_argument_is_refused_at_once(inside, wrong):
    with pytest.raises(UsageError, match=next(iter(wrong))):
        Agent(**wrong)


async def test_one_worker_may_be_named_without_a_list(inside):
    async with Agent(workers="lab/small") as agent:
        assert agent.settings()["workers"] == ("lab/small",)


def test_a_turn_that_runs_elsewhere_is_left_alone_until_its_process_ends(machine, server):
    server.script("big", Say("Late.", delay=200), "Next.")
    first = machine.start("run", "--solo", "First")
    until(lambda: server.requests)
    second = machine.cli("run", "--solo", "--continue", "Second")
    assert second.code == 2 and "in a turn elsewhere" in second.err and first.poll() is None
    first.kill()
    finish(first)
    assert machine.cli("run", "--solo", "--continue", "Third").out == "Next.\n"
    assert not list((machine.state / "locks").glob("turn-*"))
