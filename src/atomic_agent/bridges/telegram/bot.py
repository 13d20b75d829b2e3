"""Receiving updates: pairing with the owner, and passing over everyone else."""

import asyncio
import contextlib
import hmac
import logging
import re
import secrets
from collections.abc import Callable
from typing import Any

from telegram import Message, Update
from telegram.error import InvalidToken, TelegramError
from telegram.ext import Updater

from atomic_agent.bridges.telegram.chat import Chat
from atomic_agent.bridges.telegram.pairing import TOKEN, Pairing
from atomic_agent.bridges.telegram.sending import described, new_bot
from atomic_agent.commands import attachments, registry
from atomic_agent.core.errors import AgentError, UsageError
from atomic_agent.workspace.folder import existing_folder

CODE_LETTERS = "ABCDEFGHJKMNPQRSTUVWXYZ23456789"  # none that look alike
ALBUM = 1.0  # seconds in which the rest of one arrives

logger = logging.getLogger(__name__)


class Bridge:
    """`settings` are the keyword arguments of `Agent`. `tell` shows a line at the computer."""

    def __init__(self, state: str, settings: dict[str, Any], tell: Callable[[str], None]) -> None:
        self._state = state
        self._settings = settings
        self._tell = tell
        self._root = existing_folder(settings["workspace"])
        self._bot = new_bot(state)
        self._pairing = Pairing.load(state)
        self._code = "".join(secrets.choice(CODE_LETTERS) for _ in range(10))
        self._handling: set[asyncio.Task[None]] = set()
        self._albums: dict[object, list[Message]] = {}
        self._in_order = asyncio.Lock()

    async def serve(self, pair: bool = False) -> None:
        """Until it is cancelled. With `pair`, the owner is forgotten first."""
        session = None if pair else self._pairing.sessions.get(self._root)
        self._chat = Chat(self._bot, self._opened, **self._settings, session=session)
        try:
            if pair:
                self._pairing = Pairing()
            self._opened(self._chat.live.agent.session)
            await self._poll()
        except InvalidToken:
            raise UsageError(
                f"Telegram does not know the token in {TOKEN}. Copy it again."
            ) from None
        except TelegramError as error:
            raise AgentError(f"Telegram cannot be reached: {described(error, self._bot)}") from None
        finally:
            await self._chat.close()
            await self._bot.shutdown()

    async def _poll(self) -> None:
        bot, updates = self._bot, asyncio.Queue[object]()
        updater = Updater(bot, updates)
        await updater.initialize()
        await bot.set_my_commands(
            [(it.name, it.summary) for it in registry.COMMANDS.values() if it.name != "trust"]
        )
        await updater.start_polling(
            allowed_updates=["message", "callback_query"],
            error_callback=lambda error: logger.warning("Telegram: %s", described(error, bot)),
        )
        if self._pairing.owner:
            self._chat.id = self._pairing.owner
            self._tell(f"@{bot.username} is answering its owner, in {self._root}.")
        else:
            link = f"https://t.me/{bot.username}?start={self._code}"
            self._tell(f"To pair, send @{bot.username} the code {self._code}, or open {link}")
        try:
            while True:
                update = await updates.get()
                assert isinstance(update, Update)
                # Side by side, so that /cancel gets through while a slow command runs.
                handling = asyncio.create_task(self._handle(update))
                self._handling.add(handling)
                handling.add_done_callback(self._handling.discard)
        finally:
            with contextlib.suppress(TelegramError):
                await updater.stop()

    def _opened(self, session: str) -> None:
        self._pairing.sessions[self._root] = session
        self._pairing.save(self._state)

    async def _handle(self, update: Update) -> None:
        user, place = update.effective_user, update.effective_chat
        if not (user and place and place.type == "private" and place.id == user.id):
            return None
        if self._pairing.owner is None and update.message:
            return self._pair(user.id, update.message.text or "")
        if user.id != self._pairing.owner:
            return None
        try:
            if query := update.callback_query:
                known = await self._chat.press(query.data or "")
                await query.answer(None if known else "That button is out of date.")
            elif update.message:
                await self._message(update.message)
        except Exception as error:
            logger.warning("An update failed: %s", described(error, self._bot))
            if update.message:
                self._chat.say(described(error, self._bot))

    def _pair(self, user: int, text: str) -> None:
        typed = text.removeprefix("/start").strip().upper()
        if hmac.compare_digest(typed.encode(errors="replace"), self._code.encode()):
            self._pairing.owner = self._chat.id = user
            self._pairing.save(self._state)
            self._tell(f"Paired with Telegram user {user}.")
            self._chat.say(f"Paired. Ask for anything in {self._root}, or send /help.")

    async def _message(self, message: Message) -> None:
        if message.text and registry.parse(text := self._words(message)):
            return await self._chat.hear(text)  # at once, whatever is still downloading
        # An album comes as a message for each picture, and only one of them has the words.
        album = self._albums.setdefault(name := message.media_group_id or message.id, [])
        album.append(message)
        if len(album) > 1:
            return None
        async with self._in_order:  # or words would overtake the file that they are about
            if message.media_group_id:
                await asyncio.sleep(ALBUM)
            del self._albums[name]
            files = [await _download(it) for it in album if it.document or it.photo]
            text = "\n".join(filter(None, map(self._words, album)))
            if not (text or files):
                return self._chat.say("Send text, a picture or a file. Nothing else can be read.")
            return await self._chat.hear(*attachments.join(text, files))

    def _words(self, message: Message) -> str:
        text = message.text or message.caption or ""
        return re.sub(rf"(?i)^(/[\w-]+)@{self._bot.username}\b", r"\1", text)


async def _download(message: Message) -> attachments.Attachment:
    sent = message.document or message.photo[-1]
    name = getattr(sent, "file_name", None) or "photo.jpg"
    if (sent.file_size or 0) > attachments.IMAGE_LIMIT:
        raise UsageError(f"{name} is too large to attach. Put it in the folder, and name it.")
    data = await (await sent.get_file()).download_as_bytearray()
    return attachments.read(name, bytes(data))
