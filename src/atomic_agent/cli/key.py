"""`atomic-agent key`. A key is never taken as an argument, which others could see."""

import argparse
import getpass
import sys

from atomic_agent.cli.options import json_option
from atomic_agent.cli.output import note, say, say_json, say_table
from atomic_agent.core.errors import UsageError
from atomic_agent.models.chatgpt import CLIENT, HOST
from atomic_agent.models.discovery import Provider, providers
from atomic_agent.models.registry import key_name, key_names, provider_key
from atomic_agent.store.config import load_config
from atomic_agent.store.keys import LIMIT, remove_key, save_key, saved_keys
from atomic_agent.store.state import state_folder

PLACES = {"keyring": "the system's keyring", "file": "a file that only you can read"}


def arguments(parser: argparse.ArgumentParser) -> None:
    actions = ("list", "set", "remove")
    parser.add_argument("action", nargs="?", choices=actions, default="list", help="default: list")
    parser.add_argument("name", nargs="?", help="a provider, such as openai, or a key's variable")
    parser.add_argument("extra", nargs="*", help=argparse.SUPPRESS)
    json_option(parser)
    parser.epilog = "`atomic-agent key set openai` asks for the key, or reads it from a pipe."


def main(options: argparse.Namespace) -> None:
    state = state_folder()
    config = load_config(state)
    if options.action == "list":
        found = providers(config, state)
        shown = {it.variable for it in found} | {HOST, CLIENT}
        others = [(name, it) for name, it in saved_keys(state).items() if name not in shown]
        found += [Provider(name, name, name, source, None) for name, source in others]
        if options.json:
            return say_json(found)
        rows = [(it.id, it.variable * (it.variable != it.id), it.source or "-") for it in found]
        return say_table([("provider", "variable", "key"), *rows], "")
    if not options.name or options.extra:
        raise UsageError(
            f"Write it as: key {options.action} PROVIDER. "
            "A key is typed at the prompt or piped in, so that no history or process list has it."
        )
    if options.action == "remove":
        names = {options.name, *key_names(options.name.lower(), config)}
        if not [name for name in names if remove_key(state, name)]:
            raise UsageError("No key is saved under that name. See `atomic-agent key list`.")
        return say(f"Removed the key for {options.name}.")
    name = key_name(options.name, config)
    if sys.stdin.isatty():
        value = getpass.getpass(f"Key for {options.name} (not shown): ")
    else:
        value = sys.stdin.buffer.read(LIMIT + 8).decode(errors="replace")
    say(f"Saved {name} in {PLACES[save_key(state, name, value)]}.")
    if (key := provider_key(options.name.lower(), config, state)) and key.source == "environment":
        note(f"{key.name} is set in the environment too, and that one is used.")
    return None
