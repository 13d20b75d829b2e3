"""`atomic-agent config`."""

import argparse
import tomllib
from typing import Any

import msgspec
import tomlkit

from atomic_agent.cli.options import json_option
from atomic_agent.cli.output import say, say_json
from atomic_agent.core.errors import UsageError
from atomic_agent.models.registry import secrets
from atomic_agent.store.config import config_path, load_config, set_value
from atomic_agent.store.discreet import withholding
from atomic_agent.store.state import state_folder

# Tables whose values often are keys.
PRIVATE = ("env", "headers")


def arguments(parser: argparse.ArgumentParser) -> None:
    actions = ("show", "path", "get", "set", "unset")
    parser.add_argument("action", nargs="?", choices=actions, default="show", help="default: show")
    parser.add_argument("key", nargs="?", help='as in TOML, such as models."lab/big".context')
    parser.add_argument("value", nargs="?", help="a TOML value, or plain text")
    json_option(parser)
    parser.epilog = "For example: `atomic-agent config set daily_budget 5`."


def main(options: argparse.Namespace) -> None:
    state = state_folder()
    if options.action == "path":
        return say(config_path(state))
    keys = _keys(options.key) if options.key else []
    if (not keys and options.action != "show") or (options.action == "set" and not options.value):
        raise UsageError("Write it as: config get KEY, config set KEY VALUE, or config unset KEY.")
    if options.action in ("set", "unset"):
        value = _value(options.value, keys) if options.action == "set" else None
        return set_value(state, keys, value)
    config = load_config(state)
    withheld = withholding(secrets(config, state))  # keys in URLs and arguments
    found: Any = _masked(msgspec.json.decode(withheld(msgspec.json.encode(config).decode())))
    for key in keys:
        if not isinstance(found, dict) or key not in found:
            raise UsageError(f"{options.key} is not set in {config_path(state)}.")
        found = found[key]
    if options.json:
        return say_json(found)
    if isinstance(found, dict):
        return say(f"# {config_path(state)}\n{tomlkit.dumps(found)}".rstrip())
    return say(found if isinstance(found, str) else tomlkit.item(found).as_string())


def _masked(table: dict[str, Any], private: bool = False) -> dict[str, Any]:
    return {
        key: _masked(it, key in PRIVATE) if isinstance(it, dict) else "…" if private else it
        for key, it in table.items()
    }


def _keys(dotted: str) -> list[str]:
    try:
        table: Any = tomllib.loads(f"{dotted} = 0")
    except tomllib.TOMLDecodeError:
        raise UsageError(f'{dotted} is not a key. Quote odd parts: models."a/b".context') from None
    keys = []
    while isinstance(table, dict):
        key, table = next(iter(table.items()))
        keys.append(key)
    return keys


def _value(text: str, keys: list[str]) -> object:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text.replace(",", " ").split() if keys == ["workers"] else text
