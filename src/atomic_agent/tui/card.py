"""The approval card: what would happen, its proof, and the five answers."""

from dataclasses import dataclass

from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.message import Message
from textual.strip import Strip

from atomic_agent.commands.diffs import is_diff
from atomic_agent.commands.wording import counted
from atomic_agent.core.events import ApprovalRequested, Choice
from atomic_agent.core.text import head
from atomic_agent.tui.board import verdict
from atomic_agent.tui.diff import Diff
from atomic_agent.tui.footer import Lines
from atomic_agent.tui.lines import BLANK, Part, fit, hang, keys, render, span, wrap
from atomic_agent.tui.pager import Pager

ANSWERS: dict[str, tuple[Choice, str]] = {
    "y": ("once", "Allow once"),
    "c": ("conversation", "This conversation"),
    "r": ("rule", "Save as rule"),
    "n": ("reject", "Reject"),
    "a": ("abort", "Abort run"),
}
SCROLLS = {"up": -1, "down": 1}
CHECKS = 4  # lines


class Card(Vertical, can_focus=True):
    @dataclass
    class Answered(Message):
        card: str
        choice: Choice

    def __init__(self, request: ApprovalRequested) -> None:
        super().__init__()
        self.request = request
        self.hint = ""  # shown in place of the answers, while the keys go to the editor
        # A command is never read as a diff, which would hide part of it.
        as_diff = request.intent.effect == "write" and is_diff(request.preview)
        self._diff = diff = Diff(request.preview if as_diff else "")
        self._rows = request.preview.rstrip("\n").split("\n")
        self.pager = Pager(lambda: len(diff) or len(self._rows), diff.draw if diff else self._row)
        self.foot = Lines(self._foot)
        # Without a scope, the lasting answers would count only once.
        self._answers = {key: it for key, it in ANSWERS.items() if request.scope or key not in "cr"}

    def compose(self) -> ComposeResult:
        yield Lines(self._head)
        yield self.pager
        yield self.foot

    def fit(self, height: int) -> None:
        """Take at most this many lines, and fewer on a tall screen, so that the answers show."""
        around = 8 + min(len(self.request.checks), CHECKS)
        self.pager.styles.max_height = max(min(height - around, height * 2 // 3), 2)

    def on_key(self, event: events.Key) -> None:
        if answer := self._answers.get(event.key.casefold()):
            self.post_message(self.Answered(self.request.id, answer[0]))
        elif event.key in SCROLLS:
            self.pager.move(SCROLLS[event.key])

    def _head(self, width: int) -> list[Strip]:
        request, intent = self.request, self.request.intent
        if self._diff:
            title = f"Change {counted(len(self._diff.files), 'file')}?"
        else:
            title = "Run this command?" if intent.command else f"Allow {request.tool}?"
        parts: list[Part] = [(title, "bold yellow"), *self._diff.counts]
        parts += [] if self._diff or intent.command else [f" {intent.summary}"]
        parts += [(f" It asks for {intent.reach} access.", "bold")] if intent.reach else []
        return [*wrap(width, *parts, (f"  {request.category}", "dim"))[:3], BLANK]

    def _row(self, index: int, width: int) -> list[Strip]:
        prompt = "" if not self.request.intent.command else "  " if index else "$ "
        return hang((prompt, "dim"), wrap(width - len(prompt), self._rows[index]) or [BLANK])

    def _foot(self, width: int) -> list[Strip]:
        checks = sorted(self.request.checks, key=lambda it: it.passed)
        lines = [
            fit(width, verdict(it.passed), " passes  " if it.passed else " FAILS  ", it.command)
            for it in checks[: CHECKS - (len(checks) > CHECKS)]
        ]
        if rest := checks[len(lines) :]:
            passing = sum(it.passed for it in rest)
            lines.append(span((f"  and {len(rest)} more checks, of which {passing} pass", "dim")))
        answers = render(keys(*((key, it[1]) for key, it in self._answers.items())), width)
        if scope := self.request.scope:
            answers += wrap(width, (f"c and r allow {head(scope, 300)}", "dim"))
        return [BLANK, *lines, *(wrap(width, (self.hint, "yellow")) if self.hint else answers)]
