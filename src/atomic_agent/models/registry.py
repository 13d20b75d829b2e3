"""From a `provider/model` reference to a model."""

import os
from collections.abc import Sequence

from atomic_agent.core.errors import UsageError
from atomic_agent.core.log import Log
from atomic_agent.core.model import FREE, Model, ModelInfo, Price
from atomic_agent.models.chat import ChatModel
from atomic_agent.models.http import Server, loopback
from atomic_agent.store.config import Config, ModelSettings


def choose(
    config: Config, model: str | None, workers: Sequence[str] | None, state: str, log: Log
) -> tuple[str, Sequence[str]]:
    """The main model and the workers: from the flags, else from the configuration."""
    main = model or config.model
    if not main:
        raise UsageError("No model is set. Pass --model PROVIDER/MODEL, or set it in config.toml.")
    return main, (config.workers or ()) if workers is None else workers


def open_model(ref: str, config: Config, state: str, log: Log) -> Model:
    """No request is made, and no server is started, until the model's `ready` is awaited."""
    provider, _, name = ref.partition("/")
    settings = config.providers.get(provider)
    if not name or settings is None or not settings.base_url:
        raise UsageError(
            f"Unknown model {ref}. Write it as PROVIDER/MODEL, and give "
            f"[providers.{provider}] a base_url in config.toml."
        )
    key = os.environ.get(settings.api_key_env or "")
    if settings.api_key_env and not key:
        raise UsageError(f"{ref} needs a key. Set {settings.api_key_env}.")
    overrides = config.models.get(ref, ModelSettings())
    price = _price(overrides)
    local = settings.local
    if local is None:
        local = loopback(settings.base_url) and price is None
    info = ModelInfo(
        ref,
        local,
        FREE if local else price,
        overrides.context,
        overrides.style or "tools",
        settings.slots or 4,
    )
    headers = {"authorization": f"Bearer {key}"} if key else {}
    return ChatModel(name, info, Server(ref, settings.base_url, headers, settings.timeout))


def key_variables(config: Config) -> set[str]:
    """The environment variables that hold provider keys."""
    return {it.api_key_env for it in config.providers.values() if it.api_key_env}


def _price(settings: ModelSettings) -> Price | None:
    if settings.input_price is None or settings.output_price is None:
        return None
    cached = settings.input_price if settings.cached_price is None else settings.cached_price
    return Price(settings.input_price, cached, settings.output_price, settings.input_price)
