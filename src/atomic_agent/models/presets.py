"""The providers that need no configuration."""

from typing import NamedTuple
from urllib.parse import urlsplit


class Preset(NamedTuple):
    title: str
    kind: str
    base_url: str
    keys: tuple[str, ...] = ()  # the variables that may hold its key; the first that is set wins
    url_variable: str | None = None
    planner: str | None = None  # its default model; None for a server of the user's own
    slots: int = 4

    @property
    def cloud(self) -> bool:
        return self.planner is not None


# In the order in which a default is chosen.
PRESETS = {
    "openai": Preset(
        "OpenAI",
        "openai",
        "https://api.openai.com/v1",
        ("OPENAI_API_KEY",),
        "OPENAI_BASE_URL",
        "gpt-6.1-sol",
    ),
    "anthropic": Preset(
        "Anthropic",
        "anthropic",
        "https://api.anthropic.com",
        ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        "ANTHROPIC_BASE_URL",
        "claude-sonnet-5-6",
    ),
    "gemini": Preset(
        "Gemini",
        "gemini",
        "https://generativelanguage.googleapis.com",
        ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
        "GOOGLE_GEMINI_BASE_URL",
        "gemini-4-argon",
    ),
    "openrouter": Preset(
        "OpenRouter",
        "openai-compatible",
        "https://openrouter.ai/api/v1",
        ("OPENROUTER_API_KEY",),
        "OPENROUTER_BASE_URL",
        "anthropic/claude-sonnet-5.5",
    ),
    "vercel-ai-gateway": Preset(
        "Vercel AI Gateway",
        "openai-compatible",
        "https://ai-gateway.vercel.sh/v1",
        ("AI_GATEWAY_API_KEY", "VERCEL_OIDC_TOKEN"),
        "AI_GATEWAY_BASE_URL",
        "anthropic/claude-sonnet-5.5",
    ),
    "deepseek": Preset(
        "DeepSeek",
        "openai-compatible",
        "https://api.deepseek.com",
        ("DEEPSEEK_API_KEY",),
        "DEEPSEEK_BASE_URL",
        "deepseek-v4-pro",
    ),
    "chatgpt": Preset("ChatGPT plan", "openai", "https://api.openai.com/v1", planner="gpt-6.1-sol"),
    "ollama": Preset(
        "Ollama", "ollama", "http://127.0.0.1:11434", ("OLLAMA_API_KEY",), "OLLAMA_HOST", slots=1
    ),
    "lmstudio": Preset(
        "LM Studio",
        "openai-compatible",
        "http://127.0.0.1:1234/v1",
        ("LM_API_TOKEN",),
        "LMSTUDIO_BASE_URL",
    ),
    "vllm": Preset(
        "vLLM",
        "openai-compatible",
        "http://127.0.0.1:8000/v1",
        ("VLLM_API_KEY",),
        "VLLM_BASE_URL",
        slots=16,
    ),
    "llamacpp": Preset(
        "llama.cpp",
        "llama.cpp",
        "http://127.0.0.1:8080/v1",
        ("LLAMA_API_KEY",),
        "LLAMACPP_BASE_URL",
    ),
}


def closed(name: str) -> bool:
    """Whether a model is one that only its maker runs, and that is paid for through any proxy."""
    name = name.rpartition("/")[2].lower()
    numbered = name.startswith("gpt-") and name[4:5].isdigit()  # gpt-oss is open
    return numbered or name.startswith(("o3", "o4", "claude-", "gemini-", "grok-"))


def loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    return host in ("localhost", "::1") or (
        host.startswith("127.") and host.replace(".", "").isdigit()
    )


def without_login(url: str) -> str:
    """The URL as it may be shown."""
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="").geturl()


def vendor(provider: str, base_url: str) -> str:
    """The preset whose service this is, whatever the user has called it; else `provider`."""
    host = f"://{urlsplit(base_url).hostname}/"
    known = (name for name, it in PRESETS.items() if it.cloud and host in f"{it.base_url}/")
    return provider if provider in PRESETS else next(known, provider)
