"""Settings: the planner and its workers, and the providers' keys."""

import asyncio
import re

from msgspec.structs import asdict

from atomic_agent.core.errors import UsageError
from atomic_agent.core.log import Log
from atomic_agent.desktop.browser import browse
from atomic_agent.desktop.desk import Desk
from atomic_agent.models import discovery, registry
from atomic_agent.models.llama import catalog
from atomic_agent.models.presets import without_login
from atomic_agent.store import keys
from atomic_agent.store.config import Kind, load_config, set_value


async def listing(desk: Desk) -> object:
    config = load_config(desk.state)
    providers = [
        asdict(it) | {"url": without_login(registry.base_url(it.id, config) or "")}
        for it in discovery.providers(config, desk.state)
        if it.planner or it.id in config.providers
    ]
    known = [*config.models, *(it["planner"] for it in providers if it["source"])]
    known += [it.ref for it in catalog.entries(desk.state)]
    return {
        "model": config.model,
        "workers": config.workers or (),
        "providers": providers,
        "known": list(dict.fromkeys(filter(None, known))),
    }


async def choose(desk: Desk, model: str, workers: list[str]) -> None:
    config = load_config(desk.state)
    for ref in (model, *workers):  # it makes no request, and refuses what cannot work
        await registry.open_model(ref, config, desk.state, Log()).close()
    set_value(desk.state, ["model"], model)
    set_value(desk.state, ["workers"], workers)
    desk.reconfigure()


async def offered(desk: Desk, provider: str) -> list[str]:
    return await discovery.list_models(provider, load_config(desk.state), desk.state)


async def save_key(desk: Desk, provider: str, key: str) -> str:
    """No route ever sends a key back."""
    name = registry.key_name(provider, load_config(desk.state))
    source = await asyncio.to_thread(keys.save_key, desk.state, name, key)
    desk.reconfigure()
    return source


async def sign_in(desk: Desk) -> None:
    from atomic_agent.models import chatgpt

    await chatgpt.sign_in(desk.state, browse)
    desk.reconfigure()


async def remove_key(desk: Desk, provider: str) -> None:
    key = registry.provider_key(provider, load_config(desk.state), desk.state)
    if key:
        await asyncio.to_thread(keys.remove_key, desk.state, key.name)
    desk.reconfigure()


async def add_provider(desk: Desk, name: str, kind: Kind, url: str) -> None:
    name, url = name.strip(), url.strip()
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,40}", name):
        raise UsageError("A provider's name has up to 40 letters, digits, - and _.")
    if not re.fullmatch(r"https?://[\w.:@%+~-]+(/\S*)?|https?://\[[\da-f:]+\](:\d+)?(/\S*)?", url):
        raise UsageError("Write the address as http://HOST:PORT/v1.")
    config = load_config(desk.state)
    # Its key would go to the new address.
    if any(name == it.id and it.source for it in discovery.providers(config, desk.state)):
        raise UsageError(f"{name} has a key already. Choose another name.")
    set_value(desk.state, ["providers", name, "base_url"], url)
    set_value(desk.state, ["providers", name, "kind"], kind)
    desk.reconfigure()
