"""An open conversation, with what the page needs on top of it."""

import asyncio
import os
from collections import deque
from collections.abc import Callable
from typing import Any, Protocol

from atomic_agent.commands.attachments import Attachment, split
from atomic_agent.commands.completion import Files
from atomic_agent.commands.live import Live
from atomic_agent.commands.wording import tokens
from atomic_agent.core import events as on
from atomic_agent.core.errors import UsageError
from atomic_agent.core.text import dollars
from atomic_agent.web import entries
from atomic_agent.web.diffs import Diff

LONG_TURN = 20.0  # seconds, after which the user has probably turned to something else


class Listener(Protocol):
    def changed(self) -> None: ...

    def relist(self) -> None: ...

    def announce(self, name: str, news: str) -> None: ...


class Conversation:
    """`settings` are the keyword arguments of `Agent`."""

    def __init__(self, desk: Listener, **settings: Any) -> None:
        name = settings["session"]

        def touch(indexes: list[int]) -> None:
            self.entries.touch(indexes)
            desk.changed()

        def watch(event: on.Event) -> None:
            if isinstance(event, on.TurnStarted | on.MessageAdded):
                desk.relist()
            elif isinstance(event, on.ApprovalRequested):
                desk.announce(name, "Waiting for your approval")
            elif isinstance(event, on.TurnFinished) and event.status != "aborted":
                self.unread = True
                if event.seconds >= LONG_TURN:
                    desk.announce(name, "Done" if event.status == "ok" else "Ended, but not done")

        self.live = Live(touch, **settings)
        self.entries = entries.Entries(self.live.chat)
        self.attached: list[Attachment] = []  # to go with the next message
        self.files: asyncio.Task[Files] | None = None  # that `@` offers
        self.used = False  # and not just looked at, so its mode and models are its own
        self.unread = False
        self.stale = False  # settings or keys have changed since its models were opened
        self._card: entries.Shown | None = None
        self._card_diff: Diff | None = None
        self._opened = deque[Diff](maxlen=3)
        self.live.agent.log.subscribe(watch)

    @property
    def settings(self) -> dict[str, Any]:
        """What the user has chosen here, for opening it again."""
        status = self.live.status
        return {"mode": status.mode, "model": status.model, "workers": status.workers}

    @property
    def doing(self) -> str:
        if self.live.busy:
            return "waiting" if self.live.card else "running"
        return "unread" if self.unread else ""

    @property
    def idle(self) -> bool:
        """Whether closing it, and opening it again with its `settings`, would lose nothing."""
        serving = any(it.status == "running" for it in self.live.agent.folder.background.list())
        return not (self.doing or self.attached or self.live.unsent or serving)

    async def open_diff(self, read: Callable[[], str]) -> object:
        self._opened.append(diff := await asyncio.to_thread(lambda: Diff(read())))
        return diff.shown

    def diff(self, id: str) -> Diff:
        if found := [it for it in (self._card_diff, *self._opened) if it and it.id == id]:
            return found[0]
        raise UsageError("That diff is no longer open. Open it again.")

    def state(self) -> dict[str, object]:
        live, status = self.live, self.live.status
        self.unread = False
        if not live.card:
            self._card = self._card_diff = None
        elif not self._card or self._card["id"] != live.card.id:
            self._card, self._card_diff = entries.card(live.card)
        window = f" of {tokens(status.window)}" if status.window else ""
        about = {
            "id": live.agent.session,
            "folder": live.agent.root,
            "name": os.path.basename(live.agent.root),
            "mode": status.mode,
            "model": status.model,
            "workers": status.workers,
            "context": f"{tokens(status.context)}{window} tokens" if status.context else "",
            "cost": dollars(status.cost_usd),
            "saved": dollars(status.saved_usd) if status.saved_usd > 0 else "",
            "busy": live.busy,
            "settled": None if live.busy else len(live.agent.log.events),  # new after each turn
            "activity": live.chat.activity,
            "progress": live.progress,
            "attached": [it.name for it in self.attached],
            "steering": [split(it)[0] for it in live.agent.steering],
            "unsent": list(live.unsent),
        }
        return {"about": about, "card": self._card}
