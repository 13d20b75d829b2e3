"""From a `provider/model` reference to a model, by the configuration, the presets and the keys."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from atomic_agent.core.errors import UsageError
from atomic_agent.core.log import Log
from atomic_agent.core.model import Model
from atomic_agent.models.presets import PRESETS, loopback
from atomic_agent.models.providers import build_model, make_price
from atomic_agent.store.config import Config, ModelSettings, ProviderSettings
from atomic_agent.store.discreet import DiscreetLog, keys_in, server_keys
from atomic_agent.store.keys import Key, filed_keys, from_environment, saved_key

if TYPE_CHECKING:
    from atomic_agent.models.adapter import Adapter


def choose(
    config: Config, model: str | None, workers: Sequence[str] | None, state: str, log: Log
) -> tuple[str, Sequence[str]]:
    """The main model and the workers: from the flags, the configuration, or what is at hand."""
    workers = config.workers if workers is None else workers
    if main := model or config.model:
        return main, workers or ()
    from atomic_agent.models.discovery import default_models

    return default_models(config, workers, state, log)


def open_model(ref: str, config: Config, state: str, log: Log) -> Model:
    """No request is made, and no server is started, until the model's `ready` is awaited."""
    provider, slash, name = ref.strip().partition("/")
    if provider not in config.providers:  # typed in another case, perhaps
        known = {it.lower(): it for it in ("local", *PRESETS, *config.providers)}
        provider = known.get(provider.lower(), provider)
    ref = provider + slash + name
    if provider == "local" and name and provider not in config.providers:
        from atomic_agent.models.llama.managed import open_local

        return open_local(name, state, log, config.models.get(ref, ModelSettings()))
    return open_adapter(ref, config, state, log)


def open_adapter(ref: str, config: Config, state: str, log: Log | None = None) -> "Adapter":
    provider = ref.partition("/")[0]
    settings = config.providers.get(provider, ProviderSettings())
    own = config.models.get(ref, ModelSettings())
    key = None if provider == "chatgpt" else provider_key(provider, config, state)
    if key and isinstance(log, DiscreetLog):
        log.withhold(key.value)
    model = build_model(
        ref,
        kind=settings.kind,
        base_url=base_url(provider, config),
        key=key.value if key else None,
        price=make_price(own.input_price, own.cached_price, own.output_price),
        context=own.context,
        max_output=own.max_output,
        style=own.style,
        local=settings.local,
        slots=settings.slots,
        timeout=settings.timeout,
        bearer=bool(key and key.name == "ANTHROPIC_AUTH_TOKEN"),
    )
    model.price_cache = os.path.join(state, "prices.json")
    hosted = model.vendor in PRESETS and PRESETS[model.vendor].cloud
    if provider == "chatgpt":
        from atomic_agent.models.chatgpt import token_source

        model.server.token = token_source(state)
    elif not key and (settings.api_key_env or (hosted and not loopback(model.server.base_url))):
        name = key_names(provider, config)[0]
        cure = f"Set {name}, or run" if name != provider else "Run"
        raise UsageError(f"{ref} needs a key. {cure}: atomic-agent key set {provider}")
    return model


def base_url(provider: str, config: Config) -> str | None:
    """Where the user has pointed a provider, if anywhere."""
    variable = PRESETS[provider].url_variable if provider in PRESETS else None
    configured = config.providers.get(provider, ProviderSettings()).base_url
    return configured or os.environ.get(variable or "") or None


def key_names(provider: str, config: Config) -> tuple[str, ...]:
    """The names that its key may have: variables first, and for a saved key the provider's own."""
    if variable := config.providers.get(provider, ProviderSettings()).api_key_env:
        return variable, provider
    return *(PRESETS[provider].keys if provider in PRESETS else ()), provider


def key_name(name: str, config: Config) -> str:
    """The name to save a key under, given a provider or a variable."""
    provider = name if name in config.providers else name.lower()
    if provider == "chatgpt":
        raise UsageError("A ChatGPT plan has no key. Run: atomic-agent login")
    if provider in PRESETS or provider in config.providers:
        return key_names(provider, config)[0]
    if name.isupper() and name.isidentifier():
        return name
    known = ", ".join([*PRESETS, *config.providers])
    raise UsageError(f"That is no provider and no variable's name. The providers are {known}.")


def provider_key(provider: str, config: Config, state: str) -> Key | None:
    """It only reads: no command is run, and no login is refreshed."""
    *variables, _ = names = key_names(provider, config)
    return from_environment(*variables) or saved_key(state, *names)


def key_variables(config: Config) -> set[str]:
    """The environment variables that hold provider keys, or the Telegram bot's."""
    configured = {it.api_key_env for it in config.providers.values() if it.api_key_env}
    return configured.union(["TELEGRAM_BOT_TOKEN"], *(preset.keys for preset in PRESETS.values()))


def secrets(config: Config, state: str) -> list[str]:
    """The keys that a command, a file or a server could show: a provider's, and any other's."""
    found = [os.environ.get(name, "").strip() for name in key_variables(config)]
    found += keys_in(os.environ)
    found += keys_in({name: it.base_url or "" for name, it in config.providers.items()})
    found += [key for server in config.mcp.servers.values() for key in server_keys(server)]
    return [it for it in found + filed_keys(state) if it]
