"""The approval card: what would happen, its proof, and the five answers."""

from collections.abc import Callable

from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.strip import Strip

from atomic_agent.commands.diffs import is_diff
from atomic_agent.commands.wording import counted
from atomic_agent.core.events import ApprovalRequested, Choice
from atomic_agent.core.text import head, line
from atomic_agent.tui.block import Block
from atomic_agent.tui.board import verdict
from atomic_agent.tui.diff import Diff
from atomic_agent.tui.lines import BLANK, Part, Piece, fit, hang, keys, prose, render, span, wrap
from atomic_agent.tui.pager import SCROLLS, Pager

ANSWERS: dict[str, tuple[Choice, str]] = {
    "y": ("once", "Allow once"),
    "c": ("conversation", "This conversation"),
    "r": ("rule", "Save as rule"),
    "n": ("reject", "Reject"),
    "a": ("abort", "Abort run"),
}
LASTING = {"c": "until this conversation ends", "r": "from now on"}
ORDINARY = ("fs_write_workspace", "shell", "other")
CHECKS = 4  # lines


class Card(Vertical, can_focus=True):
    """`write` sends the keys to the editor, with any letter that was held back."""

    def __init__(
        self,
        request: ApprovalRequested,
        answer: Callable[[Choice], None],
        write: Callable[[str], None],
    ) -> None:
        super().__init__()
        self._answer, self._write = answer, write
        self._held = ""  # the key of a lasting answer, until it is confirmed
        self._opened = events.Event().time
        self.request = request
        self.hint = ""  # shown in place of the answers, while the keys go to the editor
        # A command is never read as a diff, which would hide part of it.
        as_diff = request.intent.effect == "write" and is_diff(request.preview)
        self._diff = diff = Diff(request.preview if as_diff else "")
        self.pager = Pager(lambda: len(diff) or 1, diff.draw if diff else self._words)
        self.foot = Block(self._foot)
        # Without a scope, the lasting answers would count only once.
        self._answers = {
            key: it for key, it in ANSWERS.items() if request.scope or key not in LASTING
        }

    def compose(self) -> ComposeResult:
        yield Block(self._head)
        yield self.pager
        yield self.foot

    def fit(self, height: int) -> None:
        """Take at most this many lines, and fewer on a tall screen, so that the answers show."""
        around = 8 + min(len(self.request.checks), CHECKS)
        self.pager.styles.max_height = max(min(height - around, height * 2 // 3), 2)

    def take(self, event: events.Key) -> bool:
        """Whether the key was the card's. A letter that answers nothing starts a message."""
        held, self._held = self._held, ""
        key = event.key.casefold()
        early = event.time < self._opened  # it was typed before the card could be seen
        self.foot.redraw()
        if held and key in ("enter", "escape"):
            if key == "enter":
                self._answer(ANSWERS[held.casefold()][0])
        elif key in SCROLLS:
            self.pager.scroll_by(key)
        elif event.is_printable and (held or key not in self._answers or early):
            self._write(held)
            return False
        elif key in LASTING:  # "can you" and "remember" start with these, so they need Enter
            self._held = event.key
            self.foot.redraw()
        elif key in self._answers:
            self._answer(ANSWERS[key][0])
        else:
            return False
        return True

    def _head(self, width: int) -> list[Strip]:
        request, intent = self.request, self.request.intent
        if self._diff:
            title = f"Change {counted(len(self._diff.files), 'file')}?"
        else:
            title = "Run this command?" if intent.command else f"Allow {request.tool}?"
        parts: list[Part] = [(title, "bold yellow"), *self._diff.counts]
        parts += (
            []
            if self._diff or intent.command or intent.summary in request.preview
            else [f" {head(intent.summary, 100)}"]
        )
        parts += [(f" It asks for {intent.reach} access.", "bold")] if intent.reach else []
        if request.category not in ORDINARY:
            parts.append((f" Category: {request.category}", "bold"))
        names = [it.path for it in self._diff.files[:100]]
        overview = fit(width, (", ".join(names), "dim")) if names[1:] else BLANK
        return [*wrap(width, *parts)[:3], overview]

    def _words(self, _: int, width: int) -> list[Piece]:
        prompt = "$ " if self.request.intent.command else ""
        return hang((prompt, "dim"), prose(width - len(prompt), self.request.preview.rstrip("\n")))

    def _foot(self, width: int) -> list[Strip]:
        checks = sorted(self.request.checks, key=lambda it: it.passed)
        lines = [
            fit(width, verdict(it.passed), " passes  " if it.passed else " FAILS  ", it.command)
            for it in checks[: CHECKS - (len(checks) > CHECKS)]
        ]
        if rest := checks[len(lines) :]:
            passing = sum(it.passed for it in rest)
            lines.append(span((f"  and {len(rest)} more checks, of which {passing} pass", "dim")))
        if self._held:
            scope = line(self.request.scope, width)
            hint = f"Enter allows {scope}, {LASTING[self._held.casefold()]}. Esc goes back."
            return [BLANK, *lines, *wrap(width, (hint, "yellow"))]
        answers = render(keys(*((key, it[1]) for key, it in self._answers.items())), width)
        return [BLANK, *lines, *(wrap(width, (self.hint, "yellow")) if self.hint else answers)]
