import asyncio

from atomic_agent import Agent


async def test_a_turn_that_is_stopped_at_once_still_ends(inside):
    async with Agent() as agent:
        turn = asyncio.create_task(agent.run("Go."))
        await asyncio.sleep(0)
        agent.abort()
        assert (await turn).status == "aborted"
        assert not agent.unfinished
