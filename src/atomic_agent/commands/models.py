"""Commands that choose the models."""

from atomic_agent.agent import Agent
from atomic_agent.commands.results import Result, Row
from atomic_agent.commands.status import lineup
from atomic_agent.core.errors import UsageError


async def model(agent: Agent, argument: str) -> Result:
    if argument:
        await agent.use(model=argument)
        return Result(f"{lineup(agent)}.")
    current = agent.model.info.ref
    refs = dict.fromkeys([current, *agent.config.models])
    return Result(
        title="Model", rows=tuple(Row((it,), f"/model {it}", it == current) for it in refs)
    )


async def runmode(agent: Agent, argument: str) -> Result:
    word, *refs = argument.split() or [""]
    if not word:
        fusion = bool(agent.pool.models)
        rows = (
            Row(("fusion", "One model plans, and workers write"), "/runmode fusion", fusion),
            Row(("solo", "One model does everything"), "/runmode solo", not fusion),
        )
        return Result(f"{lineup(agent)}.", "Run mode", rows)
    if word.casefold() == "solo":
        await agent.use(workers=[])
    elif word.casefold() == "fusion" and (workers := refs or agent.config.workers):
        await agent.use(workers=workers)
    else:
        raise UsageError("Write it as: /runmode solo, or /runmode fusion WORKER...")
    return Result(f"{lineup(agent)}.")
