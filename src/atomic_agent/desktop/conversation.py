"""An open conversation, with what the page needs on top of it."""

import os
from collections.abc import Callable
from typing import Any

from atomic_agent.commands.attachments import Attachment, split
from atomic_agent.commands.live import Live
from atomic_agent.commands.wording import dollars, tokens
from atomic_agent.core import events as on
from atomic_agent.web import entries

LONG_TURN = 20.0  # seconds, after which the user has probably turned to something else


class Conversation:
    """`settings` are the keyword arguments of `Agent`."""

    def __init__(
        self, changed: Callable[[], None], announce: Callable[[str, str], None], **settings: Any
    ) -> None:
        name = settings["session"]

        def touch(indexes: list[int]) -> None:
            self.entries.touch(indexes)
            changed()

        def watch(event: on.Event) -> None:
            if isinstance(event, on.ApprovalRequested):
                announce(name, "Waiting for your approval")
            elif isinstance(event, on.TurnFinished) and event.status != "aborted":
                self.unread = True
                if event.seconds >= LONG_TURN:
                    announce(name, "Done" if event.status == "ok" else "Ended, but not done")

        self.live = Live(touch, **settings)
        self.entries = entries.Entries(self.live.chat)
        self.attached: list[Attachment] = []  # to go with the next message
        self.used = False  # it holds something that is not stored, such as a mode
        self.unread = False
        self.stale = False  # settings or keys have changed since its models were opened
        self._card: entries.Shown | None = None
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

    def state(self) -> dict[str, object]:
        live, status = self.live, self.live.status
        self.unread = False
        if not live.card:
            self._card = None
        elif not self._card or self._card["id"] != live.card.id:
            self._card = entries.card(live.card)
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
