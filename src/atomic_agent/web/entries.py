"""A chat and its approval card, in the form that chat.js shows."""

from collections.abc import Iterable
from typing import Any

import msgspec

from atomic_agent.commands import attachments
from atomic_agent.commands.chat import Call, Chat, Delegation, Entry, Reply, Said
from atomic_agent.commands.diffs import is_diff
from atomic_agent.commands.wording import counted
from atomic_agent.core.events import ApprovalRequested
from atomic_agent.web.diffs import Diff
from atomic_agent.web.markup import markdown

PAGE = 150  # entries that a page opens with
GROWTH = 600  # and that it may gain, before its oldest leave

Shown = dict[str, Any]


class Entries:
    """An entry is rendered when it is first looked at, and again only after `touch`."""

    def __init__(self, chat: Chat) -> None:
        self.chat = chat
        self._shown: dict[int, Shown] = {}

    def touch(self, indexes: Iterable[int]) -> None:
        for index in indexes:
            self._shown.pop(index, None)

    def state(self, first: int = 0) -> dict[str, Shown]:
        """The entries from `first` on, as keys of a `live` stream."""
        indexes = range(first, len(self.chat.entries))
        for index in indexes:
            if index not in self._shown:
                self._shown[index] = self._show(self.chat.entries[index]) | {"index": index}
        return {f"entry/{index}": self._shown[index] for index in indexes}

    def _show(self, entry: Entry) -> Shown:
        shown: Shown = msgspec.to_builtins(entry)
        match entry:
            case Said(text):
                shown["text"], shown["files"] = attachments.split(text)
            case Reply(text):
                shown["html"] = markdown(shown.pop("text"), chat=True) if text.strip() else ""
            case Call():
                shown["verb"] = entry.verb
            case Delegation(number):
                board = self.chat.boards[number]
                shown["rows"] = msgspec.to_builtins(list(board.rows.values()))
                shown["combined"] = msgspec.to_builtins(list(board.combined.values()))
        return shown


class Window:
    """Which entries one page has. `first` is the oldest that it asks for, if any."""

    def __init__(self, first: str = "") -> None:
        self._first = int(first[:9]) if first.isdecimal() else None
        self._size = 0

    def on(self, entries: Entries) -> dict[str, Shown]:
        length = len(entries.chat.entries)
        self._size = self._size or max(PAGE, 0 if self._first is None else length - self._first)
        # It moves rarely, so that nothing leaves while it is being read.
        if self._first is None or not 0 <= length - self._first <= self._size + GROWTH:
            self._first = max(0, length - self._size)
        return entries.state(self._first)


def card(asked: ApprovalRequested) -> tuple[Shown, Diff]:
    intent = asked.intent
    # A command that is written to look like a diff is still shown as the command that it is.
    changes = intent.effect == "write" and is_diff(asked.preview)
    diff = Diff(asked.preview if changes else "")
    reach = {"network": "with the network", "host": "unconfined", None: ""}[intent.reach]
    detail = intent.summary
    if intent.effect == "write":
        question = "Apply these changes?"
    elif intent.effect == "command":
        question = f"Run this command {reach}".strip() + "?"
        lines = (intent.command or "").count("\n") + 1  # its end may be out of sight
        detail = counted(lines, "line") if lines > 1 else ""
    else:
        question = f"Allow {asked.tool}?"
    return {
        "id": asked.id,
        "question": question,
        "detail": detail,
        "scope": asked.scope,
        "text": "" if changes else asked.preview,
        "diff": diff.shown,
        "checks": [
            {"command": it.command, "after": it.passed, "output": it.output} for it in asked.checks
        ],
    }, diff
