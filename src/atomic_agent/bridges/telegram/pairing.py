"""The bot's token, and telegram.json: who owns the bot, and which conversation is open."""

import os

import msgspec
from msgspec import Struct

from atomic_agent.core.errors import UsageError
from atomic_agent.store.files import publish
from atomic_agent.store.keys import find_key
from atomic_agent.store.versioned import read_versioned

VERSION = 1
TOKEN = "TELEGRAM_BOT_TOKEN"


class Pairing(Struct):
    version: int = VERSION
    owner: int | None = None  # a user's id, which is also that of their private chat
    sessions: dict[str, str] = {}  # by folder

    @classmethod
    def load(cls, state: str) -> "Pairing":
        return read_versioned(_path(state), cls, VERSION, "Remove it, and pair again.") or cls()

    def save(self, state: str) -> None:
        publish(_path(state), msgspec.json.encode(self))


def token(state: str) -> str:
    if key := find_key(state, TOKEN):
        return key.value
    raise UsageError(
        f"Telegram needs a bot's token. Get one from @BotFather, and set {TOKEN} or run "
        f"`atomic-agent key set {TOKEN}`."
    )


def owner(state: str) -> int:
    if found := Pairing.load(state).owner:
        return found
    raise UsageError("Telegram is not paired. Run `atomic-agent telegram`, and send it the code.")


def _path(state: str) -> str:
    return os.path.join(state, "telegram.json")
