"""The owner's chat: one open conversation, shown as messages and answered with buttons."""

import asyncio
import contextlib
import logging
import os
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any

from telegram import Bot, Message
from telegram.error import TelegramError

from atomic_agent.bridges.telegram.sending import Buttons, described, insist, send
from atomic_agent.bridges.telegram.text import LIMIT, Span, markdown
from atomic_agent.commands import chat as entries
from atomic_agent.commands import registry
from atomic_agent.commands.live import Live
from atomic_agent.commands.results import Result
from atomic_agent.core import events as on
from atomic_agent.core.errors import AgentError
from atomic_agent.core.messages import Image
from atomic_agent.core.text import inert, line, listed

LONGEST = 4 * LIMIT  # a longer diff goes as a file
MOST_BUTTONS = 12
TYPING = 4.0  # Telegram shows it for five seconds
NO_TRUST = "Trust is given at the computer: atomic-agent skill project on"

logger = logging.getLogger(__name__)


class Chat:
    """`opened` is told the id of each conversation that this one gives way to."""

    def __init__(self, bot: Bot, opened: Callable[[str], None], **settings: Any) -> None:
        self.id = 0  # the chat's, once there is an owner
        self._bot = bot
        self._opened = opened
        self._outbox: asyncio.Queue[Callable[[], Awaitable[object]]] = asyncio.Queue()
        self._presses: dict[str, str | tuple[str, on.Choice]] = {}  # by a button's data
        self._card: on.ApprovalRequested | None = None
        self._card_message: Message | None = None
        self._open(Live(self._changed, **settings))
        self._chores = [asyncio.create_task(it) for it in (self._deliver(), self._type())]

    async def close(self) -> None:
        await self.live.close()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._outbox.join(), 5)
        for chore in self._chores:
            chore.cancel()

    def say(self, text: str, buttons: Buttons = ()) -> None:
        self._send([Span(text)], buttons)

    async def hear(self, text: str, images: Sequence[Image] = ()) -> None:
        try:
            if registry.parse(text) and not images:
                await self._command(text)
            elif images and self.live.busy:
                self.say("A turn is running. Send the picture again when it has ended.")
            elif self.live.card:
                self.live.answer(self.live.card.id, on.Answer("reject", text))
            else:
                self.live.send(text, images)
        except AgentError as error:
            self.say(str(error))

    async def press(self, data: str) -> bool:
        """Whether the button still meant anything."""
        meaning = self._presses.get(data)
        if isinstance(meaning, str):
            await self.hear(meaning)
        elif meaning and self.live.card and self.live.card.id == meaning[0]:
            self.live.answer(meaning[0], on.Answer(meaning[1]))
        else:
            return False
        return True

    def _open(self, live: Live) -> None:
        self.live = live
        self._shown = set(range(len(live.chat.entries)))

    async def _command(self, text: str) -> None:
        name, argument = registry.parse(text) or ("", "")
        if name == "trust" and argument != "off":
            raise AgentError(NO_TRUST)
        result = await self.live.command("/help" if name == "start" else text)
        if result.session:
            old = self.live
            self._open(old.successor(result.session))
            self._opened(result.session)
            await old.close()
            self.say("Back in that conversation." if self._shown else "This is a new conversation.")
        elif result.prompt:
            self.live.send(result.prompt)
        else:
            self._show(result)

    def _show(self, result: Result) -> None:
        choices = [(row.cells[0], row.command) for row in result.rows if row.command]
        choices = choices[:MOST_BUTTONS] + [(it.label, it.command) for it in result.actions]
        buttons = [self._button(*it) for it in choices if it[1] != "/trust"]
        text = Result(result.text, result.title, result.rows).plain()
        self._send([Span(text or "Done."), *self._diff(result.diff)], buttons)

    def _button(self, label: str, meaning: str | tuple[str, on.Choice]) -> tuple[str, str]:
        data = os.urandom(8).hex()  # Telegram allows 64 bytes, too few for a command
        self._presses[data] = meaning
        return line(label, 60) or "…", data

    def _changed(self, indexes: list[int]) -> None:
        live = self.live
        for index in indexes:
            entry = live.chat.entries[index]
            if index not in self._shown and getattr(entry, "done", True):
                self._shown.add(index)
                self._entry(entry)
        if live.card is not self._card:
            self._card = live.card
            self._outbox.put_nowait(self._close_card)
            if live.card:
                self._ask(live.card)
        if live.unsent and not live.busy:  # it came just as the turn ended
            text, live.unsent = "\n\n".join(live.unsent), []
            self._send([Span("The turn ended before it saw this:\n"), Span(text, "blockquote")])

    def _entry(self, entry: entries.Entry) -> None:
        match entry:
            case entries.Reply(text):
                self._send(markdown(text))
            case entries.Note(text):
                self.say(text)
            case entries.Delegation():
                planned = next(
                    it
                    for it in self.live.agent.log.events[::-1]
                    if isinstance(it, on.DelegationStarted)
                )
                self.say("\n".join(["Working on:", *(f"• {it.title}" for it in planned.tasks)]))
            case entries.Change(id, files, kept):
                text = f"{'Kept, not applied' if kept else 'Changed'}: {listed(files)}"
                self.say(text, [self._button("Show the diff", f"/changes {id}")])
            case entries.Ended(status, reason, totals) if status != "ok":
                self.say("\n".join(filter(None, [f"{status} · {totals}", reason])))

    def _ask(self, card: on.ApprovalRequested) -> None:
        reach = f", with {card.intent.reach} access" if card.intent.reach else ""
        checks = [f"\n{'passes' if it.passed else 'FAILS'}: {it.command}" for it in card.checks]
        spans = [Span(f"Approval needed: {card.tool} ({card.category}{reach})", "bold")]
        spans += [*self._diff(card.preview), Span(inert("".join(checks)))]
        choices: dict[on.Choice, str] = {"once": "Allow"}
        if card.scope:
            spans.append(Span(f"\nAllowing for longer covers {card.scope}."))
            choices |= {"conversation": "Allow in this conversation", "rule": "Always allow"}
        choices |= {"reject": "Reject", "abort": "Stop the turn"}
        buttons = [self._button(label, (card.id, choice)) for choice, label in choices.items()]

        async def ask() -> None:
            try:
                self._card_message = await send(self._bot, self.id, spans, buttons)
            except TelegramError:
                self.live.answer(card.id, on.Answer("reject", "The card could not be shown."))
                raise

        self._outbox.put_nowait(ask)

    async def _close_card(self) -> None:
        message, self._card_message = self._card_message, None
        if message:
            await message.edit_reply_markup(None)

    def _diff(self, text: str) -> list[Span]:
        text = inert(text).rstrip()
        if len(text) <= LONGEST:
            return [Span("\n"), Span(text, "pre")] if text else []
        upload = partial(
            self._bot.send_document, self.id, text.encode(errors="replace"), filename="changes.diff"
        )
        self._outbox.put_nowait(partial(insist, upload))
        return [
            Span("\n"),
            Span(text[: LIMIT // 2], "pre"),
            Span("\n… The file above has all of it."),
        ]

    def _send(self, spans: list[Span], buttons: Buttons = ()) -> None:
        self._outbox.put_nowait(partial(send, self._bot, self.id, spans, buttons))

    async def _deliver(self) -> None:
        while True:
            request = await self._outbox.get()
            try:
                await request()
            except Exception as error:  # the next message may still get through
                logger.warning("A message was not delivered: %s", described(error, self._bot))
            self._outbox.task_done()

    async def _type(self) -> None:
        while True:
            working = self.live.busy and not self.live.card
            if working:
                with contextlib.suppress(TelegramError):
                    await self._bot.send_chat_action(self.id, "typing")
            await asyncio.sleep(TYPING if working else 0.5)
