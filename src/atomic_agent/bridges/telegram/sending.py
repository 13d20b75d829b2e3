"""Sending to one chat: whole, in order, and again if the network fails."""

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable, Sequence
from datetime import timedelta
from functools import partial

from telegram import (
    Bot,
    InlineKeyboardButton,
    InlineKeyboardMarkup,
    LinkPreviewOptions,
    Message,
    MessageEntity,
)
from telegram.error import BadRequest, NetworkError, RetryAfter, TelegramError

from atomic_agent.bridges.telegram import pairing
from atomic_agent.bridges.telegram.text import Span, markdown, pieces, units
from atomic_agent.core.errors import AgentError
from atomic_agent.store.tasks import Run, Task

TRIES = 6
# Telegram would fetch a link to preview it, and so hand its query to whoever the model names.
NO_PREVIEW = LinkPreviewOptions(is_disabled=True)

Buttons = Sequence[tuple[str, str]]  # each with its label and its data

logger = logging.getLogger(__name__)


def new_bot(state: str) -> Bot:
    os.environ.setdefault("PTB_TIMEDELTA", "1")  # the library warns until this is chosen
    server = os.environ.get("TELEGRAM_API_URL", "https://api.telegram.org").rstrip("/")
    return Bot(pairing.token(state), f"{server}/bot", f"{server}/file/bot")


def described(error: BaseException, bot: Bot) -> str:
    return (str(error) or repr(error)).replace(bot.token, "[token]")


async def send(bot: Bot, chat: int, spans: list[Span], buttons: Buttons = ()) -> Message | None:
    """The buttons go with the last piece, so they show only once all before it has arrived."""
    keyboard = [[InlineKeyboardButton(label, callback_data=data)] for label, data in buttons]
    parts = [piece for piece in pieces(spans) if any(span.text.strip() for span in piece)]
    sent = None
    for piece in parts:
        markup = InlineKeyboardMarkup(keyboard) if keyboard and piece is parts[-1] else None
        text, entities = "", []
        for span in piece:
            if span.style:
                entities.append(MessageEntity(span.style, units(text), units(span.text)))
            text += span.text
        plain = partial(
            bot.send_message, chat, text, reply_markup=markup, link_preview_options=NO_PREVIEW
        )
        try:
            sent = await insist(partial(plain, entities=entities))
        except BadRequest as error:
            if not entities:
                raise
            logger.warning("Telegram rejected the formatting: %s", described(error, bot))
            sent = await insist(plain)
    return sent


async def insist(request: Callable[[], Awaitable[Message]]) -> Message:
    for attempt in range(TRIES - 1):
        try:
            return await request()
        except BadRequest:
            raise
        except RetryAfter as error:
            wait = error.retry_after
            await asyncio.sleep(wait.total_seconds() if isinstance(wait, timedelta) else wait)
        except NetworkError:
            await asyncio.sleep(2**attempt / 2)
    return await request()


def notify(state: str, task: Task, run: Run) -> None:
    """Send the owner the result of a background task. The bot need not be running."""
    chat, bot = pairing.owner(state), new_bot(state)

    async def tell() -> None:
        async with bot:
            heading = Span(f"Task {task.id} ({task.title}): {run.status}", "bold")
            await send(bot, chat, [heading, Span("\n"), *markdown(task.outcome(run))])

    try:
        asyncio.run(tell())
    except TelegramError as error:
        raise AgentError(f"Telegram: {described(error, bot)}") from None
