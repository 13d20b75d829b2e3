"""The service's settings, which are environment variables."""

import math
import os
import re
from urllib.parse import urlsplit

from msgspec import Struct

from atomic_agent.core.errors import UsageError
from atomic_agent.harness import Harness, HostTool, ModelSettings, Provider
from atomic_agent.harness.access import GATEWAY
from atomic_agent.models import registry
from atomic_agent.store.config import load_config
from atomic_agent.store.discreet import keys_in
from atomic_agent.store.state import state_folder
from atomic_agent.web.server import is_loopback

BUDGET = 5.0
MAX_STEPS = 60
PRICES = "MODEL_INPUT_PRICE and MODEL_OUTPUT_PRICE"


class GitHubSettings(Struct, frozen=True):
    client_id: str
    client_secret: str
    key: str
    site: str
    api: str
    mcp: str  # empty: there is none
    users: frozenset[str]
    organizations: frozenset[str]

    def __repr__(self) -> str:
        return f"GitHubSettings(site={self.site!r})"


def variable(name: str, default: str | None = None, meaning: str = "") -> str:
    if not (value := os.environ.get(name, "").strip()) and default is None:
        raise UsageError(f"Set {name} to {meaning}. To try it without set-up: hosted --local DIR")
    return value or default or ""


def amount(name: str) -> float | None:
    if not (text := variable(name, "")):
        return None
    try:
        if 0 <= (value := float(text.removeprefix("$"))) < math.inf:
            return value
    except ValueError:
        pass
    raise UsageError(f"{name} is a number of US dollars, such as 2.50, and not {text!r}.")


def address(name: str, default: str) -> str:
    """A URL to which tokens or cookies travel."""
    if url := variable(name, default):
        parts = urlsplit(url)
        private = parts.scheme == "http" and is_loopback(parts.hostname or "")
        if not (parts.hostname and (parts.scheme == "https" or private)):
            raise UsageError(f"{name} has to start with https://, unless it is on loopback.")
    return url


def public_origin(host: str) -> str:
    """Where browsers reach the service. Empty: at the address that it listens on."""
    parts = urlsplit(address("APP_ORIGIN", ""))
    if not (parts.netloc or is_loopback(host)):
        raise UsageError("Set APP_ORIGIN to the address that people open: https://plan.example.com")
    if parts.path.strip("/") or parts.query:
        raise UsageError("APP_ORIGIN can have no path: the service needs a host name of its own.")
    return parts.netloc and f"{parts.scheme}://{parts.netloc.lower()}"


def github_settings(origin: str) -> GitHubSettings:
    site = address("GITHUB_URL", "https://github.com").rstrip("/")
    dotcom = site.lower() == "https://github.com"  # another server's tokens must not go there
    settings = GitHubSettings(
        variable("GITHUB_APP_CLIENT_ID", meaning="your GitHub App's client ID"),
        variable("GITHUB_APP_CLIENT_SECRET", meaning="your GitHub App's client secret"),
        variable("SESSION_ENCRYPTION_KEY", meaning="the output of `openssl rand -hex 32`"),
        site,
        address("GITHUB_API_URL", "https://api.github.com" if dotcom else f"{site}/api/v3"),
        address("GITHUB_MCP_URL", "https://api.githubcopilot.com/mcp/" if dotcom else ""),
        _names("GITHUB_ALLOWED_USERS"),
        _names("GITHUB_ALLOWED_ORGANIZATIONS"),
    )
    if len(settings.key) < 32:
        raise UsageError("SESSION_ENCRYPTION_KEY needs 32 characters: openssl rand -hex 32")
    public = origin and not is_loopback(urlsplit(origin).hostname or "")
    if public and not (settings.users or settings.organizations):
        raise UsageError(
            "Anyone on GitHub could spend on your model. Set GITHUB_ALLOWED_USERS or "
            "GITHUB_ALLOWED_ORGANIZATIONS, or GITHUB_ALLOWED_USERS=* if you mean that."
        )
    return settings


async def checked_harness(host: str, local: bool, prompt: str, tools: list[HostTool]) -> Harness:
    modes = "auto (your own keys, on loopback) or ai-gateway"
    auth = variable("HARNESS_AUTH", "auto" if local else None, modes).lower()
    if auth not in ("auto", "ai-gateway"):
        raise UsageError(f"HARNESS_AUTH is {modes}, and not {auth!r}.")
    config = load_config(state_folder()) if auth == "auto" else None
    model = variable("MODEL", (config.model or "") if config and local else "")
    if not model:
        raise UsageError("Set MODEL to the Planner's model, as provider/model.")
    models = dict(config.models) if config else {}
    prices = amount("MODEL_INPUT_PRICE"), amount("MODEL_OUTPUT_PRICE")
    if prices.count(None) == 1:
        raise UsageError(f"Set both of {PRICES}, or neither.")
    if None not in prices:
        models[model] = ModelSettings(input_price=prices[0], output_price=prices[1])
    gateway = address("AI_GATEWAY_BASE_URL", "")
    try:
        harness = Harness(
            model=model,
            providers={GATEWAY: Provider(base_url=gateway, local=False)} if gateway else {},
            system_prompt=prompt,
            tools=tools,
            models=models,
            auth="auto" if auth == "auto" else "ai-gateway",
            bind=host,
            budget=BUDGET,  # so that a model with no known price is refused now
            max_steps=MAX_STEPS,
        )
        await harness.check()
    except UsageError as error:  # the harness names cures in Python
        cure = f"eclare it with {PRICES}, in US dollars per million tokens."
        raise UsageError(re.sub(r"eclare it: models=.*", cure, str(error))) from None
    return harness


def own_keys(auth: str, model: str) -> list[str]:
    """The operator's, which a repository, a message or a provider's error could show."""
    if auth != "auto":
        return list(keys_in(os.environ))
    config = load_config(state := state_folder())
    key = registry.provider_key(model.partition("/")[0], config, state)  # maybe from the keyring
    return [*registry.secrets(config, state), *([key.value] if key else [])]


def _names(name: str) -> frozenset[str]:
    return frozenset(re.findall(r"[^\s,;@\"']+", variable(name, "").lower()))
