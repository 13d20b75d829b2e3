"""What is at hand with no configuration: keys, and local servers that are already running."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

from msgspec import Struct

from atomic_agent.core.errors import AgentError
from atomic_agent.core.events import Notice
from atomic_agent.core.extras import install_line
from atomic_agent.core.log import Log
from atomic_agent.models.adapter import WRONG_SHAPE
from atomic_agent.models.presets import PRESETS, without_login
from atomic_agent.models.registry import key_names, open_adapter, provider_key
from atomic_agent.store.config import Config
from atomic_agent.store.keys import Source

PATIENCE = 1.5
NO_CHAT = ("embed", "rerank", "whisper", "bge-", "minilm", ":cloud", "-cloud")


class Provider(Struct, frozen=True):
    id: str
    title: str
    variable: str  # the usual name of its key
    source: Source | None  # where its key is; None: there is none
    planner: str | None  # the reference of its default model


class Running(Struct, frozen=True):
    id: str  # the provider
    title: str
    url: str
    models: list[str]  # references, the likeliest worker first


def providers(config: Config, state: str) -> list[Provider]:
    """The presets, in the order in which a default is chosen, and then the user's own."""
    found = []
    for name in dict.fromkeys([*PRESETS, *config.providers]):
        preset, key = PRESETS.get(name), provider_key(name, config, state)
        planner = f"{name}/{preset.planner}" if preset and preset.cloud else None
        variable = key.name if key else key_names(name, config)[0]
        title = preset.title if preset else name
        found.append(Provider(name, title, variable, key.source if key else None, planner))
    return found


async def list_models(provider: str, config: Config, state: str) -> list[str]:
    """The references of a provider's models, as it lists them."""
    model = open_adapter(f"{provider}/-", config, state)
    try:
        return [f"{provider}/{name}" for name in await model.listed()]
    except WRONG_SHAPE:
        raise AgentError(f"{provider} sent no list of models. Check its base_url.") from None
    finally:
        await model.close()


async def running_servers(config: Config, state: str) -> list[Running]:
    """Those of Ollama, LM Studio, vLLM and llama.cpp that answer and have a model to chat with."""
    names = [name for name, preset in PRESETS.items() if not preset.cloud]
    found = await asyncio.gather(*(_running(name, config, state) for name in names))
    return [it for it in found if it and it.models]


async def _running(provider: str, config: Config, state: str) -> Running | None:
    try:
        model = open_adapter(f"{provider}/-", config, state)
    except AgentError:
        return None
    try:
        async with asyncio.timeout(PATIENCE):
            names = [
                it for it in await model.listed() if not any(no in it.lower() for no in NO_CHAT)
            ]
            loaded = await model.probe("/api/ps", "models") if provider == "ollama" else None
        warm = [it["name"].removesuffix(":latest") for it in loaded or ()]
    except (AgentError, TimeoutError, *WRONG_SHAPE):
        return None
    finally:
        await model.close()
    names.sort(key=lambda name: (name not in warm, "coder" not in name.lower()))
    url = without_login(model.server.base_url)
    return Running(provider, PRESETS[provider].title, url, [f"{provider}/{it}" for it in names])


def default_models(
    config: Config, workers: Sequence[str] | None, state: str, log: Log
) -> tuple[str, Sequence[str]]:
    """Fusion if there is a cloud key, and else the embedded model. A notice says which."""
    from atomic_agent.models.llama.managed import default_ref

    cloud = next((it for it in providers(config, state) if it.planner and it.source), None)
    if not cloud or not cloud.planner:
        return default_ref(state), workers or ()
    why = "you are signed in" if cloud.id == "chatgpt" else f"{cloud.variable} is set"
    cure = "Choose others with --model and --worker."
    if workers is None:
        with ThreadPoolExecutor(1) as thread:  # the caller may be inside an event loop
            servers = thread.submit(asyncio.run, running_servers(config, state)).result()
        workers = servers[0].models[:1] if servers else []
        if not workers and find_spec("huggingface_hub") and find_spec("psutil"):
            workers = [default_ref(state)]
        elif not workers:
            cure = f"For Fusion, start Ollama, or install the local extra: {install_line('local')}"
    if workers:
        text = f"Fusion: {cloud.planner} plans ({why}), and {', '.join(workers)} writes."
    else:
        text = f"Solo: {cloud.planner} ({why})."
    log.append(Notice(f"{text} {cure}"))
    return cloud.planner, workers
