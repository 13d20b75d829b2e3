"""Commands that choose the models. A choice lasts until the program ends, unless it is saved."""

import asyncio

from atomic_agent.agent import Agent
from atomic_agent.commands import welcome
from atomic_agent.commands.results import Action, Result, Row
from atomic_agent.commands.status import lineup
from atomic_agent.core.errors import UsageError
from atomic_agent.models.discovery import list_models
from atomic_agent.store.config import load_config

SAVE = Action("Save the present models as the default", "/model save")


async def model(agent: Agent, argument: str) -> Result:
    current, config = agent.model.info.ref, load_config(agent.state)
    if argument.casefold() == "save":
        welcome.save(agent.state, current, _workers(agent))
        return Result(f"Saved as the default: {lineup(agent)}.")
    if "/" in argument:
        await agent.use(model=argument)
        return Result(f"{lineup(agent)}. /model save makes that the default.")
    if argument:
        refs = await list_models(argument, config, agent.state)
        rows = [Row((ref,), f"/model {ref}", ref == current) for ref in refs]
        return Result("" if rows else "It lists none.", f"Models of {argument}", tuple(rows))
    cloud = await asyncio.to_thread(welcome.cloud_models, config, agent.state)
    cloud = [it for it in cloud if not it.key]
    offered = dict.fromkeys(filter(None, [current, config.model, *config.models]), "")
    offered |= {
        it.value: it.detail for it in cloud + await welcome.local_models(config, agent.state)
    }
    rows = [Row(it, f"/model {it[0]}", it[0] == current) for it in offered.items()]
    providers = dict.fromkeys([*(it.value.partition("/")[0] for it in cloud), *config.providers])
    more = [Action(f"More models of {name}", f"/model {name}") for name in providers]
    return Result("", "Planner" if _workers(agent) else "Model", tuple(rows), actions=(*more, SAVE))


async def runmode(agent: Agent, argument: str) -> Result:
    word, *refs = argument.split() or [""]
    main, workers = agent.model.info.ref, _workers(agent)
    match word.casefold():
        case "solo" | "cloud":
            await agent.use(workers=[])
        case "fusion" if chosen := refs or workers or agent.config.workers:
            await agent.use(workers=chosen)
        case "local" if free := workers or agent.config.workers:
            await agent.use(free[0], [])
        case "swap" if workers:
            await agent.use(workers[0], [main])
        case "" | "fusion" | "local" | "swap":
            return await _choices(agent)
        case "status":
            pass
        case _:
            raise UsageError("Write it as: /runmode solo, local, swap, or fusion [WORKER...]")
    return Result(f"{lineup(agent)}.")


async def _choices(agent: Agent) -> Result:
    current = " ".join(_workers(agent))
    offered = dict.fromkeys(filter(None, [current, " ".join(agent.config.workers or ())]), "")
    offered |= {it.value: it.detail for it in await welcome.local_models(agent.config, agent.state)}
    rows = [
        Row((f"Fusion with {refs}", detail), f"/runmode fusion {refs}", refs == current)
        for refs, detail in offered.items()
    ]
    rows.append(Row(("Solo", "One model does everything"), "/runmode solo", not current))
    return Result(f"{lineup(agent)}.", "Run mode", tuple(rows), actions=(SAVE,))


def _workers(agent: Agent) -> list[str]:
    return [it.info.ref for it in agent.pool.models]
