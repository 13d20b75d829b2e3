"""Saved keys: in the system's keyring where there is one, else in a file for the user alone.

keys.json lists them all, so that the keyring, which is slow to load, is asked only for what it has.
"""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Literal, NamedTuple

import msgspec

from atomic_agent.core.errors import UsageError
from atomic_agent.core.events import Event, WorkerEvent
from atomic_agent.core.log import Listener, Log
from atomic_agent.store.state import make_private
from atomic_agent.store.text import read_text

VERSION = 1
LIMIT = 16_384
WITHHELD = "[key withheld]"

Source = Literal["environment", "keyring", "file"]


class Key(NamedTuple):
    name: str
    source: Source
    value: str

    def __repr__(self) -> str:
        return f"Key({self.name}, from the {self.source})"


class DiscreetLog(Log):
    """A log into which no key gets, whichever file or command has shown it."""

    def __init__(
        self, events: Iterable[Event], save: Listener | None, secrets: Iterable[str]
    ) -> None:
        super().__init__(events, save)
        self._secrets: set[bytes] = set()
        for secret in secrets:
            self.withhold(secret)

    def withhold(self, key: str) -> None:
        # Stand-ins such as "ollama" or "no-key-required" are ordinary words in a project's files.
        worded = key.islower() and len(key) < 24 and not any(map(str.isdigit, key))
        if len(key) >= 12 and not worded and key.isascii():
            self._secrets.add(msgspec.json.encode(key)[1:-1])

    def branch(self, task: str) -> Log:
        log = DiscreetLog((), None, ())
        log._secrets = self._secrets
        log.subscribe(lambda event: self.append(WorkerEvent(task, event)))
        return log

    def append(self, event: Event) -> None:
        clean = body = msgspec.json.encode(event) if self._secrets else b""
        for secret in self._secrets:
            clean = clean.replace(secret, WITHHELD.encode())
        super().append(event if clean == body else msgspec.json.decode(clean, type=type(event)))


def find_key(state: str, variable: str) -> Key | None:
    """From the environment, or else as it was saved."""
    if value := os.environ.get(variable, "").strip():
        return Key(variable, "environment", value)
    return saved_key(state, variable)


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
    with locked(state, "keys"):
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
    with locked(state, "keys"):
        saved = _load(state)
        if name not in saved:
            return False
        if saved.pop(name) is None:
            with suppress(Exception):
                import keyring

                keyring.delete_password(_service(state), name)
        _store(state, saved)
    return True


@contextmanager
def locked(state: str, name: str) -> Iterator[None]:
    """One process at a time."""
    make_private(state)
    handle = os.open(os.path.join(state, f"{name}.lock"), os.O_CREAT | os.O_WRONLY, 0o600)
    try:
        if sys.platform != "win32":
            import fcntl

            fcntl.flock(handle, fcntl.LOCK_EX)
        yield
    finally:
        os.close(handle)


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
    if (text := read_text(path)) is None:
        return {}
    if sys.platform != "win32" and os.stat(path).st_mode & 0o077:
        raise UsageError(f"Others can read {path}. Run: chmod 600 {path}")
    try:
        document = msgspec.json.decode(text)
        if document["version"] > VERSION:
            raise UsageError(f"{path} was made by a newer atomic-agent. Upgrade to open it.")
        return msgspec.convert(document["keys"], dict[str, str | None])
    except (msgspec.MsgspecError, KeyError, TypeError):
        raise UsageError(f"{path} is damaged. Remove it, and save your keys again.") from None


def _store(state: str, keys: dict[str, str | None]) -> None:
    path = os.path.join(state, "keys.json")
    with open(os.open(f"{path}.tmp", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        file.write(msgspec.json.encode({"version": VERSION, "keys": keys}))
        file.flush()
        os.fsync(file.fileno())
    os.replace(f"{path}.tmp", path)
