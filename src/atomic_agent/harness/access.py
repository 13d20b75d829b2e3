"""Which models a harness may use, and whose credentials pay for them."""

import asyncio
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal, get_args

from msgspec import Struct
from msgspec.structs import replace

from atomic_agent.core.errors import UsageError
from atomic_agent.core.model import Model
from atomic_agent.core.text import listed
from atomic_agent.models.presets import PRESETS, loopback
from atomic_agent.models.providers import build_model, make_price
from atomic_agent.store.config import Kind, ModelSettings, ProviderSettings

if TYPE_CHECKING:
    from atomic_agent.models.adapter import Adapter

Auth = Literal["host", "auto", "ai-gateway"]

GATEWAY, GATEWAY_KEY = "vercel-ai-gateway", "AI_GATEWAY_API_KEY"


class Provider(Struct, frozen=True, kw_only=True):
    """A model server. Under a well-known name, such as `openai`, only the key is needed."""

    kind: Kind | None = None
    base_url: str | None = None
    api_key: str | None = None
    bearer: bool = False  # send the key as a bearer token, where the protocol has its own header
    local: bool | None = None  # free of charge
    timeout: float | None = None  # seconds of silence

    def __repr__(self) -> str:
        return f"Provider(kind={self.kind!r})"  # a URL can hold a password too


class Access:
    """Opens each model once, for all sessions."""

    def __init__(
        self,
        auth: Auth,
        bind: str | None,
        providers: Mapping[str, Provider],
        declared: Mapping[str, ModelSettings],
    ) -> None:
        if auth not in get_args(Auth):
            raise UsageError(f"Unknown auth mode {auth!r}. Use {', '.join(get_args(Auth))}.")
        if auth == "auto" and bind is not None and not (bind == "::1" or loopback(f"//{bind}")):
            raise UsageError(
                f"auto lends the operator's own keys, so it is refused on {bind or 'all addresses'}"
                ". Listen on 127.0.0.1, or use ai-gateway."
            )
        self._auth = auth
        self._providers = dict(providers)
        self._declared = dict(declared)
        self._given: dict[str, Model] = {}
        self._opened: dict[str, Adapter] = {}
        self._listings: dict[str, asyncio.Task[list[str]]] = {}
        self._known = set(declared)
        self.keys = {it.api_key for it in providers.values() if it.api_key}

    def adopt(self, model: Model) -> str:
        self._given[model.info.ref] = model
        self._known.add(model.info.ref)
        return model.info.ref

    def open(self, ref: str) -> Model:
        """It makes no request."""
        if ref not in self._given and ref not in self._opened:
            self._opened[ref] = self._build(ref)
        return self._given.get(ref) or self._opened[ref]

    async def verified(self, ref: str) -> Model:
        """The model, if the host declared it or its provider lists it."""
        model = self.open(ref)
        if ref in self._known:
            return model
        if ref not in self._listings:  # one request, however many sessions start at once
            self._listings[ref] = asyncio.create_task(self._opened[ref].listed())
            self._listings[ref].add_done_callback(lambda _: self._listings.pop(ref))
        cure = f'If it exists, declare it: models={{"{ref}": ModelSettings()}}.'
        try:
            names = await asyncio.shield(self._listings[ref])
        except UsageError as error:
            raise UsageError(f"{ref} could not be looked up. {error} {cure}") from None
        name = ref.partition("/")[2]
        if name not in names and name.removesuffix(":latest") not in names:
            raise UsageError(f"Unknown model {ref}: its provider lists {listed(names)}. {cure}")
        self._known.add(ref)
        return model

    async def close(self) -> None:
        """A model that the host handed in is the host's to close."""
        for listing in self._listings.values():
            listing.cancel()
        while self._opened:
            await self._opened.popitem()[1].close()

    def _build(self, ref: str) -> "Adapter":
        name, _, model = ref.partition("/")
        if not (name and model):
            raise UsageError(f"Name the model as PROVIDER/MODEL, not {ref!r}.")
        provider, own = self._provider(name), self._declared.get(ref, ModelSettings())
        if not (provider.base_url or provider.kind in PRESETS or name in PRESETS):
            raise UsageError(f"Unknown model {ref}. Give the provider {name} a base_url.")
        built = build_model(
            ref,
            kind=provider.kind,
            base_url=provider.base_url,
            key=provider.api_key,
            price=make_price(own.input_price, own.cached_price, own.output_price),
            context=own.context,
            max_output=own.max_output,
            local=provider.local,
            timeout=provider.timeout,
            bearer=provider.bearer,
        )
        cloud = built.vendor in PRESETS and PRESETS[built.vendor].cloud
        if cloud and not provider.api_key and not loopback(built.server.base_url):
            raise UsageError(f"{ref} needs a key. Pass one as Provider(api_key=...).")
        self.keys.update(filter(None, [provider.api_key]))
        return built

    def _provider(self, name: str) -> Provider:
        given = self._providers.get(name)
        if self._auth == "ai-gateway":
            if name != GATEWAY:
                raise UsageError(f"ai-gateway takes only {GATEWAY}/ models, and not {name}/ ones.")
            if not (key := os.environ.get(GATEWAY_KEY, "").strip()):
                raise UsageError(f"ai-gateway needs a key. Set {GATEWAY_KEY}.")
            return replace(given or Provider(), api_key=key)
        if self._auth == "auto" and not (given and given.api_key):
            return _operators(name, given)
        if given is None:
            raise UsageError(
                f'There is no provider {name}. Pass providers={{"{name}": Provider(...)}}, '
                'or choose auth="auto" or "ai-gateway".'
            )
        return given


def _operators(name: str, given: Provider | None) -> Provider:
    """The provider as the operator has set it up, with a copy of their key."""
    from atomic_agent.models import registry
    from atomic_agent.store.config import load_config
    from atomic_agent.store.state import state_folder

    if name == "chatgpt":
        raise UsageError("A ChatGPT login would have to be rotated, so auto leaves it. Use a key.")
    config = load_config(state := state_folder())
    own = config.providers.get(name, ProviderSettings())
    key, url = registry.provider_key(name, config, state), registry.base_url(name, config)
    provider = given or Provider(kind=own.kind, base_url=url, local=own.local, timeout=own.timeout)
    if key:
        return replace(provider, api_key=key.value, bearer=key.name == "ANTHROPIC_AUTH_TOKEN")
    if own.api_key_env or (name in PRESETS and PRESETS[name].cloud and not provider.base_url):
        raise UsageError(f"{name} needs a key. Set {registry.key_names(name, config)[0]}.")
    return provider
