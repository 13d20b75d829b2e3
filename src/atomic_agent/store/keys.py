"""Saved keys: in the system's keyring where there is one, else in a file for the user alone.

keys.json lists them all, so that the keyring, which is slow to load, is asked only for what it has.
"""

import os
import sys
from contextlib import suppress
from typing import Literal, NamedTuple

import msgspec

from atomic_agent.core.errors import UsageError
from atomic_agent.store.files import exclusive, publish
from atomic_agent.store.versioned import read_versioned

VERSION = 1
LIMIT = 16_384

Source = Literal["environment", "keyring", "file"]


class Key(NamedTuple):
    name: str
    source: Source
    value: str

    def __repr__(self) -> str:
        return f"Key({self.name}, from the {self.source})"


class _File(msgspec.Struct):
    version: int
    keys: dict[str, str | None]  # None: the keyring holds it


def find_key(state: str, variable: str) -> Key | None:
    """From the environment, or else as it was saved."""
    return from_environment(variable) or saved_key(state, variable)


def from_environment(*variables: str) -> Key | None:
    """The first of these that is set."""
    values = ((name, os.environ.get(name, "").strip()) for name in variables)
    return next((Key(name, "environment", value) for name, value in values if value), None)


def saved_key(state: str, *names: str) -> Key | None:
    """The first of these that was saved."""
    saved = _load(state)
    for name in (it for it in names if it in saved):
        kept = saved[name]
        return Key(name, "file", kept) if kept else Key(name, "keyring", _fetch(state, name))
    return None


def saved_keys(state: str) -> dict[str, Source]:
    return {name: "file" if value else "keyring" for name, value in _load(state).items()}


def filed_keys(state: str) -> list[str]:
    return [value for value in _load(state).values() if value]


def save_key(state: str, name: str, value: str) -> Source:
    """`name` is a variable, such as OPENAI_API_KEY, or a provider. Returns where the key went."""
    value = value.strip("\ufeff \t\r\n")
    if not (0 < len(value) <= LIMIT and value.isascii() and value.isprintable()):
        raise UsageError(f"A key is one line of 1 to {LIMIT:,} plain characters. Copy it again.")
    with exclusive(state, "keys"):
        saved = _load(state)
        try:
            import keyring

            keyring.set_password(_service(state), name, value)
            held = keyring.get_password(_service(state), name) == value
        except Exception:  # not installed, no backend, or locked: each backend has its own errors
            held = False
        _store(state, saved | {name: None if held else value})
    return "keyring" if held else "file"


def remove_key(state: str, name: str) -> bool:
    """Whether there was such a key."""
    with exclusive(state, "keys"):
        saved = _load(state)
        if name not in saved:
            return False
        if saved.pop(name) is None:
            with suppress(Exception):
                import keyring

                keyring.delete_password(_service(state), name)
        _store(state, saved)
    return True


def _service(state: str) -> str:
    return f"atomic-agent ({state})"


def _fetch(state: str, name: str) -> str:
    with suppress(Exception):
        import keyring

        if value := keyring.get_password(_service(state), name):
            return value
    raise UsageError(
        f"The system's keyring did not give up {name}. "
        f"Unlock it, or save the key again with: atomic-agent key set {name}"
    )


def _load(state: str) -> dict[str, str | None]:
    path = os.path.join(state, "keys.json")
    found = read_versioned(path, _File, VERSION, "Remove it, and save your keys again.")
    if found and sys.platform != "win32" and os.stat(path).st_mode & 0o077:
        raise UsageError(f"Others can read {path}. Run: chmod 600 {path}")
    return found.keys if found else {}


def _store(state: str, keys: dict[str, str | None]) -> None:
    publish(os.path.join(state, "keys.json"), msgspec.json.encode(_File(VERSION, keys)))
