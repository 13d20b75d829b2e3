"""The first run: which models and which other agents are at hand, and saving the choice."""

import asyncio
from collections.abc import Sequence
from importlib.util import find_spec

from msgspec import Struct

from atomic_agent.models.registry import key_name
from atomic_agent.store.config import Config, load_config, set_value
from atomic_agent.store.keys import save_key

PER_SERVER = 5  # models offered


class Option(Struct, frozen=True):
    value: str  # a model's reference, or an import's source
    label: str
    detail: str
    key: str | None = None  # the provider whose key has to be asked for first
    local: bool = False  # free of charge, so as the main model it needs no workers


class Survey(Struct, frozen=True):
    """Each list has its best first."""

    planners: list[Option]
    workers: list[Option]
    sources: list[Option]


def needed(state: str) -> bool:
    return not load_config(state).model


async def survey(state: str) -> Survey:
    """It only looks: at keys, at servers on this machine, and at the home folder."""
    from atomic_agent.importers import detect

    config = load_config(state)
    workers = await local_models(config, state)
    cloud = await asyncio.to_thread(cloud_models, config, state)
    # What works as it is comes first. A download is the last of those.
    planners = [it for it in cloud if not it.key] + workers + [it for it in cloud if it.key]
    sources = [
        Option(it, it, "found in your home folder") for it in await asyncio.to_thread(detect)
    ]
    return Survey(planners, workers, sources)


def cloud_models(config: Config, state: str) -> list[Option]:
    from atomic_agent.models.discovery import providers

    options = []
    for it in providers(config, state):
        if it.planner and it.source:
            found = f"{it.variable} is set" if it.source == "environment" else "signed in"
            options.append(Option(it.planner, it.planner, f"{it.title}, {found}"))
        elif it.planner and it.id != "chatgpt":  # which has a login, not a key
            options.append(Option(it.planner, it.planner, f"{it.title}, needs a key", it.id))
    return options


async def local_models(config: Config, state: str) -> list[Option]:
    """Those of servers that are running, then those of the managed llama.cpp."""
    from atomic_agent.models.discovery import running_servers

    options = [
        Option(ref, ref, f"{server.title}, running now", local=True)
        for server in await running_servers(config, state)
        for ref in server.models[:PER_SERVER]
    ]
    if find_spec("huggingface_hub") and find_spec("psutil"):
        from atomic_agent.models.llama.catalog import size_text
        from atomic_agent.models.llama.managed import listing

        usable = [it for it in listing(state) if it.pulled or it.fits]
        for it in sorted(usable, key=lambda it: (not it.recommended, not it.pulled)):
            cost = "downloaded" if it.pulled else f"a {size_text(it.size)} download"
            options.append(Option(it.ref, it.ref, f"On this machine, {cost}", local=True))
    return options


def give_key(state: str, provider: str, key: str) -> None:
    save_key(state, key_name(provider, load_config(state)), key)


def save(state: str, model: str, workers: Sequence[str]) -> None:
    set_value(state, ["workers"], list(workers))
    set_value(state, ["model"], model)  # last, since it is what ends the first run
