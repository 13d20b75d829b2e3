"""A model from explicit values. Nothing here reads the environment or the disk."""

from typing import TYPE_CHECKING, Literal
from urllib.parse import urlsplit

from atomic_agent.core.errors import UsageError
from atomic_agent.core.model import FREE, ModelInfo, Price
from atomic_agent.models.presets import PRESETS, Preset, closed, loopback

if TYPE_CHECKING:
    from atomic_agent.models.adapter import Adapter

CACHE_WRITE = 1.25  # of the input price, with every provider that reports writes
CLOUD_SILENCE = 300.0  # seconds; a local server may take longer over a prompt
RESELLERS = ("openrouter", "vercel-ai-gateway", "deepseek", "chatgpt")


def build_model(
    ref: str,
    *,
    kind: str | None = None,
    base_url: str | None = None,
    key: str | None = None,
    price: Price | None = None,
    context: int | None = None,
    max_output: int | None = None,
    style: Literal["tools", "direct"] | None = None,
    local: bool | None = None,
    slots: int | None = None,
    timeout: float | None = None,
    bearer: bool = False,
) -> "Adapter":
    """What is not given comes from the preset that `ref` names. No request is made.

    `bearer` sends the key as a bearer token on a protocol that has a header of its own for keys.
    """
    from atomic_agent.models.http import Server

    provider, _, name = ref.partition("/")
    preset = PRESETS.get(provider) or _by_kind(kind, base_url)
    kind, base_url = kind or preset.kind, base_url or preset.base_url
    if not name or not base_url:
        raise UsageError(
            f"Unknown model {ref}. Write it as PROVIDER/MODEL, where PROVIDER is local, "
            f"{', '.join(PRESETS)}, or has a base_url under [providers.{provider}] in config.toml."
        )
    adapter, base_url = _adapter(kind), _address(provider, kind, base_url)
    if kind == "gemini":
        name = name.removeprefix("models/")  # as Google lists them
    if local is None:
        own = kind in ("ollama", "llama.cpp") or (provider in PRESETS and not preset.cloud)
        sold = provider in RESELLERS or closed(name)
        local = price is None and (own or (loopback(base_url) and not sold))
    if local or (provider == "chatgpt" and price is None):
        price = FREE
    info = ModelInfo(
        ref, local, price, context, style or "tools", slots or preset.slots, max_output
    )
    headers = _headers(ref, kind, key, bearer)
    timeout = timeout or (None if local else CLOUD_SILENCE)
    # llama.cpp sometimes drops a connection that is used again after a stream.
    return adapter(name, info, Server(ref, base_url, headers, timeout, kind != "llama.cpp"))


def make_price(fresh: float | None, cached: float | None, output: float | None) -> Price | None:
    """From the three prices that a user gives, in dollars per million tokens."""
    if fresh is None and cached is None and output is None:
        return None
    if fresh is None or output is None:
        raise UsageError("A model's price needs both input_price and output_price. Set the other.")
    return Price(fresh, fresh if cached is None else cached, output, fresh * CACHE_WRITE)


def _by_kind(kind: str | None, base_url: str | None) -> Preset:
    return PRESETS.get(kind or "") or Preset("", "openai-compatible", base_url or "")


def _adapter(kind: str) -> "type[Adapter]":
    match kind:
        case "openai-compatible":
            from atomic_agent.models.chat import ChatModel

            return ChatModel
        case "openai":
            from atomic_agent.models.responses import ResponsesModel

            return ResponsesModel
        case "anthropic":
            from atomic_agent.models.anthropic import AnthropicModel

            return AnthropicModel
        case "gemini":
            from atomic_agent.models.gemini import GeminiModel

            return GeminiModel
        case "ollama":
            from atomic_agent.models.ollama import OllamaModel

            return OllamaModel
        case "llama.cpp":
            from atomic_agent.models.llama.adapter import LlamaModel

            return LlamaModel
    raise UsageError(
        f"Unknown kind of provider: {kind}. "
        "Use openai-compatible, openai, anthropic, gemini, ollama or llama.cpp."
    )


def _address(provider: str, kind: str, url: str) -> str:
    """Each protocol's base, from the forms in which people write it."""
    url = url.strip().rstrip("/")
    try:
        if kind == "ollama" and "://" not in url:  # as OLLAMA_HOST is written
            url = f"http://{url}" if urlsplit(f"//{url}").port else f"http://{url}:11434"
        parts = urlsplit(url := url.replace("://0.0.0.0", "://127.0.0.1"))
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or " " in url:
        raise UsageError(f"The base_url of {provider} is no URL. Write it as http://HOST:PORT/v1.")
    if kind == "ollama":
        return url.removesuffix("/v1").removesuffix("/api")
    if kind == "gemini":
        return url if parts.path.rpartition("/")[2].startswith("v1") else f"{url}/v1beta"
    if kind == "anthropic":
        return url.removesuffix("/v1") + "/v1"
    if provider in ("lmstudio", "vllm") and not parts.path:  # as they print it when they start
        return f"{url}/v1"
    return url.removesuffix("/chat/completions").removesuffix("/responses")


def _headers(ref: str, kind: str, key: str | None, bearer: bool) -> dict[str, str]:
    # The first version is the one that compatible servers know too.
    headers = {"anthropic-version": "2023-06-01"} if kind == "anthropic" else {}
    if not (key := (key or "").strip()):
        return headers
    if not (key.isascii() and key.isprintable()):
        raise UsageError(f"The key for {ref} holds a character that no key has. Copy it again.")
    own = None if bearer else {"anthropic": "x-api-key", "gemini": "x-goog-api-key"}.get(kind)
    return headers | ({own: key} if own else {"authorization": f"Bearer {key}"})
