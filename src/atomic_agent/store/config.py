"""config.toml: its schema, reading it, and changing one value."""

import os
import tomllib
from functools import reduce
from operator import getitem
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from atomic_agent.core.errors import UsageError
from atomic_agent.core.text import line
from atomic_agent.store.files import exclusive, publish
from atomic_agent.store.text import read_text

Count = Annotated[int, Meta(ge=1)]
Amount = Annotated[float, Meta(ge=0)]
Seconds = Annotated[float, Meta(gt=0)]
Kind = Literal["openai-compatible", "openai", "anthropic", "gemini", "ollama", "llama.cpp"]


class Table(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A misspelt key is an error, never a setting that silently does nothing."""


class ProviderSettings(Table, frozen=True):
    kind: Kind | None = None  # None: the preset's, or else openai-compatible
    base_url: str | None = None
    api_key_env: str | None = None
    local: bool | None = None
    slots: Count | None = None
    timeout: Seconds | None = None  # of silence


class ModelSettings(Table, frozen=True):
    input_price: Amount | None = None
    cached_price: Amount | None = None
    output_price: Amount | None = None
    context: Count | None = None
    max_output: Count | None = None
    style: Literal["tools", "direct"] | None = None


class NamedCheck(Table, frozen=True):
    command: str
    network: bool = False
    env: tuple[str, ...] = ()
    timeout: Seconds | None = None


class FusionSettings(Table, frozen=True):
    attempts: Count = 3
    max_steps: Count = 40  # for each attempt
    task_timeout: Seconds = 3600
    check_timeout: Seconds = 600


class McpServer(Table, frozen=True):
    """A program or a URL. `${NAME}` in any of its strings is a variable's value."""

    command: str | None = None
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    cwd: str | None = None  # None: the workspace
    url: str | None = None
    headers: dict[str, str] = {}
    sse: bool = False  # the URL speaks the transport that came before Streamable HTTP
    enabled: bool = True
    start_timeout: Seconds = 30
    timeout: Seconds = 600  # of one call

    def __post_init__(self) -> None:
        if bool(self.command) == bool(self.url):
            raise ValueError("An MCP server needs either command or url")


class McpSettings(Table, frozen=True):
    servers: dict[str, McpServer] = {}


class RulesSettings(Table, frozen=True):
    local: bool = True  # whether local models get project rules


class WebSettings(Table, frozen=True):
    search_url: str | None = None  # of a SearXNG server


class Config(Table, frozen=True):
    model: str | None = None
    workers: tuple[str, ...] | None = None
    approval_level: Annotated[int, Meta(ge=1, le=5)] = 1
    daily_budget: Amount | None = None  # US dollars, over all conversations
    providers: dict[str, ProviderSettings] = {}
    models: dict[str, ModelSettings] = {}
    checks: dict[str, NamedCheck] = {}
    fusion: FusionSettings = FusionSettings()
    mcp: McpSettings = McpSettings()
    rules: RulesSettings = RulesSettings()
    web: WebSettings = WebSettings()


# The tables whose entries the user names.
NAMED = {
    "providers": ProviderSettings,
    "models": ModelSettings,
    "checks": NamedCheck,
    "mcp.servers": McpServer,
}


def config_path(folder: str) -> str:
    return os.path.join(folder, "config.toml")


def load_config(folder: str) -> Config:
    path = config_path(folder)
    return parse_config(read_text(path) or "", path)


def set_value(folder: str, keys: list[str], value: Any) -> None:
    """Set one value, or with None remove it, keeping the user's comments and layout."""
    set_values(folder, keys[:-1], {keys[-1]: value})


def set_values(folder: str, keys: list[str], values: dict[str, Any]) -> None:
    """Several of one table, in one pass over the file."""
    with exclusive(folder, "config"):  # or two changes at once could lose one
        _set_values(os.path.realpath(config_path(folder)), keys, values)


def _set_values(path: str, keys: list[str], values: dict[str, Any]) -> None:
    import tomlkit

    try:
        document = tomlkit.parse(read_text(path) or "")
    except ValueError as error:
        raise UsageError(f"{path}: {error}. Correct that line.") from None
    table: Any = document
    for key in keys:
        if key not in table and all(it is None for it in values.values()):
            return
        table = table.setdefault(key, tomlkit.table(is_super_table=key != keys[-1]))
        if not isinstance(table, dict):
            raise UsageError(f"{key} is a value, not a table, in {path}.")
    for key, value in values.items():
        if value is None:
            table.pop(key, None)
        else:
            table[key] = value
    text = tomlkit.dumps(document)
    parse_config(text, f"{path} is left as it was")
    publish(path, text.encode())


def parse_config(text: str, path: str) -> Config:
    try:
        document = tomllib.loads(text)
    except ValueError as error:
        raise UsageError(f"{path}: {line(str(error), 300)}. Correct that line.") from None
    except RecursionError:
        raise UsageError(f"{path} nests its values too deeply. Correct it.") from None
    return checked(document, path)


def checked(document: dict[str, Any], path: str) -> Config:
    try:
        return msgspec.convert(document, Config)
    except msgspec.ValidationError as error:
        problem = str(error).replace("`$.", "`").replace("Object contains u", "U")
        if "[...]" in problem:  # msgspec does not say which of a table's entries it was
            problem = problem.replace("[...]", f".{_faulty(document, problem)}", 1)
        raise UsageError(f"{path}: {line(problem, 300)}. {_cure(problem)}") from None


def _cure(problem: str) -> str:
    from difflib import get_close_matches

    typed = problem.partition("Unknown field `")[2].partition("`")[0]
    known = {name for table in Table.__subclasses__() for name in table.__struct_fields__}
    if typed in known:
        return "It belongs in another table, or above the first one."
    if typed.lower().replace("-", "_") in ("api_key", "apikey", "key"):
        return "Save it with `atomic-agent key set PROVIDER`, or name its variable in api_key_env."
    close = get_close_matches(typed[:100].lower(), known, 1, 0.75)
    return f"Did you mean `{close[0]}`?" if close else "Correct or remove that setting."


def _faulty(document: dict[str, Any], problem: str) -> str:
    for keys, kind in NAMED.items():
        if f"`{keys}[...]" in problem:
            for name, entry in reduce(getitem, keys.split("."), document).items():
                try:
                    msgspec.convert(entry, kind)
                except msgspec.ValidationError:
                    return str(name)
    return "…"
