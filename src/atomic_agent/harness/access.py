"""Which models a harness may use, and whose credentials pay for them."""

import asyncio
from collections.abc import Mapping
from typing import Literal, get_args

from msgspec import Struct

from atomic_agent.core.errors import UsageError
from atomic_agent.core.model import FREE, Model, ModelInfo
from atomic_agent.core.text import listed
from atomic_agent.models.chat import ChatModel
from atomic_agent.models.http import Server, loopback
from atomic_agent.models.registry import _price
from atomic_agent.store.config import Kind, ModelSettings

Auth = Literal["host", "auto", "ai-gateway"]


class Provider(Struct, frozen=True, kw_only=True):
    """A model server. Under a well-known name, such as `openai`, only the key is needed."""

    kind: Kind | None = None
    base_url: str | None = None
    api_key: str | None = None
    local: bool | None = None  # free of charge
    timeout: float | None = None  # seconds of silence

    def __repr__(self) -> str:
        return f"Provider(kind={self.kind!r}, base_url={self.base_url!r})"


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
        self._providers = dict(providers)
        self._declared = dict(declared)
        self._models: dict[str, Model] = {}
        self._known = set(declared)
        self._listing = asyncio.Lock()

    def adopt(self, model: Model) -> str:
        self._models[model.info.ref] = model
        self._known.add(model.info.ref)
        return model.info.ref

    def open(self, ref: str) -> Model:
        """It makes no request."""
        if ref not in self._models:
            name, _, model = ref.partition("/")
            provider = self._providers.get(name)
            if not model or provider is None or not provider.base_url:
                raise UsageError(f"Unknown model {ref!r}. Write it as PROVIDER/MODEL.")
            settings = self._declared.get(ref, ModelSettings())
            price = _price(settings) or (FREE if loopback(provider.base_url) else None)
            headers = {"authorization": f"Bearer {provider.api_key}"} if provider.api_key else {}
            info = ModelInfo(ref, price == FREE, price, settings.context)
            self._models[ref] = ChatModel(model, info, Server(ref, provider.base_url, headers))
        return self._models[ref]

    async def verified(self, ref: str) -> Model:
        """The model, if the host declared it or its provider lists it."""
        model = self.open(ref)
        if ref not in self._known:
            async with self._listing:
                if ref not in self._known:
                    assert isinstance(model, ChatModel)
                    names = [it["id"] for it in (await model.server.json("/models"))["data"]]
                    if model.name not in names:
                        raise UsageError(f"Unknown model {ref}. There are: {listed(names)}.")
                    self._known.add(ref)
        return model

    async def close(self) -> None:
        while self._models:
            await self._models.popitem()[1].close()
