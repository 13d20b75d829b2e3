"""The bot's token, and telegram.json: who owns the bot, and which conversation is open."""

import os

import msgspec
from msgspec import Struct

from atomic_agent.core.errors import UsageError
from atomic_agent.store.keys import find_key
from atomic_agent.store.state import write_private
from atomic_agent.store.text import read_text

VERSION = 1
TOKEN = "TELEGRAM_BOT_TOKEN"


class Pairing(Struct):
    version: int = VERSION
    owner: int | None = None  # a user's id, which is also that of their private chat
    sessions: dict[str, str] = {}  # by folder

    @classmethod
    def load(cls, state: str) -> "Pairing":
        path = _path(state)
        try:
            document = msgspec.json.decode(read_text(path) or "{}", type=dict)
            if document.get("version", VERSION) > VERSION:
                raise UsageError(f"{path} was made by a newer atomic-agent. Upgrade to open it.")
            return msgspec.convert(document, cls)
        except (msgspec.MsgspecError, TypeError):
            raise UsageError(f"{path} is damaged. Remove it, and pair again.") from None

    def save(self, state: str) -> None:
        write_private(_path(state), msgspec.json.encode(self))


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
