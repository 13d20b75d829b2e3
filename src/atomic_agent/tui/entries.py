"""Drawing a chat's entries."""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import assert_never

from atomic_agent.commands import chat as it
from atomic_agent.commands.wording import counted
from atomic_agent.core.text import head, listed
from atomic_agent.tui import board
from atomic_agent.tui.diff import Diff, heading
from atomic_agent.tui.lines import BLANK, Part, Piece, drawn, fit, folded, hang, prose, span, wrap

SAID, OUTPUT, OWN_OUTPUT, DIFF = 12, 3, 20, 16  # lines shown while folded
DIFF_LIMIT = 5000  # lines, beyond which `/changes` has the rest
OUTCOMES = {"ok": ("✓", "green"), "error": ("✗", "red")}
NOTES = {"info": ("·", "dim"), "warning": ("!", "yellow"), "error": ("✗", "red")}
ENDINGS = {
    "ok": ("Done", "green"),
    "partial": ("Partly done", "yellow"),
    "failed": ("Failed", "red"),
    "denied": ("Not approved", "yellow"),
    "over_budget": ("Over budget", "yellow"),
    "aborted": ("Stopped", "yellow"),
}


class Entries:
    """One chat, with what the user has unfolded. `diff_of` gives a change set's diff."""

    def __init__(self, chat: it.Chat, diff_of: Callable[[str], Diff]) -> None:
        self.chat = chat
        self.spinner = "◌"
        self._diff_of = diff_of
        self._all = False
        self._flipped: set[int] = set()

    def flip(self, index: int | None = None) -> None:
        """Fold or unfold one entry, or all of them."""
        if index is None:
            self._all, self._flipped = not self._all, set()
        else:
            self._flipped ^= {index}

    def draw(self, index: int, width: int) -> Sequence[Piece]:
        entry, unfolded = self.chat.entries[index], self._all != (index in self._flipped)
        before = self.chat.entries[index - 1] if index else None
        together = isinstance(before, it.Call) and isinstance(entry, it.Call | it.Change)
        lines: Sequence[Piece]
        match entry:
            case it.Said():
                lines = _said(entry, width, unfolded)
            case it.Reply():
                lines = _reply(entry, width, unfolded)
            case it.Call():
                lines = _call(entry, width, unfolded, self.spinner)
            case it.Delegation():
                lines = board.draw(self.chat.boards[entry.board], width, self.spinner)
            case it.Change():
                lines = self._change(entry, width, unfolded, not together)
            case it.Note(text, level):
                mark, style = NOTES[level]
                words = prose(width - 2, text, "" if level == "info" else style)
                lines = hang((f"{mark} ", style), words)
            case it.Ended(status, reason, totals):
                ending = wrap(width - 2, ENDINGS[status], (f" · {totals}", "dim"))
                lines = hang("  ", [*ending, *(prose(width - 2, reason) if reason else ())])
            case _:
                assert_never(entry)
        return lines if together or not lines else [BLANK, *lines]

    def _change(self, change: it.Change, width: int, unfolded: bool, titled: bool) -> list[Piece]:
        if change.kept and not unfolded:
            words = f"Kept, not applied: {listed(change.files)}. See /changes {change.id}"
            return hang(("! ", "yellow"), prose(width - 2, words))
        diff = self._diff_of(change.id)
        lines = _diff(diff, width - 2, unfolded, named=not titled and len(diff.files) == 1)
        lines = hang("  ", lines or prose(width - 2, listed(change.files)))
        if not titled:
            return lines
        mark, word = (("! ", "yellow"), "Kept") if change.kept else (("✓ ", "green"), "Applied")
        files = f" {counted(len(change.files), 'file')}"
        return [fit(width, mark, (word, "bold"), files, *diff.counts), *lines]


def _diff(diff: Diff, width: int, unfolded: bool, named: bool) -> list[Piece]:
    """`named`: the call above it has the file's name."""
    if not unfolded and len(diff) > DIFF and len(diff.files) > 1:
        names = [fit(width, *heading(file)) for file in diff.files[:DIFF]]
        return [*names, folded(width, len(diff) - len(names))]
    count = min(len(diff), DIFF_LIMIT if unfolded else DIFF)
    pieces = [piece for index in range(named, count) for piece in diff.draw(index, width)]
    if unfolded:
        return pieces + [fit(width, ("… the rest is in /changes", "dim"))] * (len(diff) > count)
    lines = list(islice(drawn(*pieces), 2 * DIFF + 1))
    if len(lines) > 2 * DIFF:
        return [*lines[:-1], fit(width, ("… long lines (ctrl+o)", "dim"))]
    return [*lines, *[folded(width, len(diff) - count)] * (len(diff) > count)]


def _said(said: it.Said, width: int, unfolded: bool) -> list[Piece]:
    words = said.text.strip()
    hidden = 0 if unfolded else words.count("\n") + 1 - SAID
    if not unfolded:
        words = head("\n".join(words.split("\n", SAID)[:SAID]), SAID * width)
    lines = prose(width - 2, words, "bold")
    if hidden > 0:
        lines.append(folded(width - 2, hidden))
    if said.images:
        lines.append(span((f"with {counted(said.images, 'image')}", "dim")))
    return hang(("▌ ", "cyan"), lines, ("▌ ", "cyan"))


def _reply(reply: it.Reply, width: int, unfolded: bool) -> list[Piece]:
    lines: list[Piece] = []
    if thought := reply.reasoning.strip():
        if unfolded:
            lines += prose(width - 2, thought, "dim italic")
        elif reply.done or reply.text:
            lines += [span((f"Thought for {counted(len(thought.split()), 'word')}", "dim italic"))]
        else:
            lines += wrap(width - 2, (" ".join(thought[-600:].split()), "dim italic"))[-OUTPUT:]
    if reply.text.strip():
        from atomic_agent.tui.markdown import markdown

        lines += markdown(reply.text, width - 2)
    return hang("  ", lines)


def _call(call: it.Call, width: int, unfolded: bool, spinner: str) -> list[Piece]:
    mark, style = OUTCOMES.get(call.outcome, ("!", "yellow")) if call.outcome else (spinner, "cyan")
    rows = call.output.strip("\n").split("\n") if call.output.strip() else []
    room = OWN_OUTPUT if call.tool == "!" else OUTPUT
    quiet = call.outcome == "ok" and call.tool.startswith("fs.") and not unfolded
    title: list[Part] = [(call.verb, "bold"), f" {head(call.summary, OUTPUT * width)}".rstrip()]
    if call.outcome in ("refused", "denied"):
        title.append((f" {call.outcome}", style))
    if quiet and call.tool in ("fs.read", "fs.search"):
        found = head(rows[0], 40) if len(rows) == 1 else counted(len(rows), "line")
        title.append((f"  {found}", "dim"))  # one line may be "No matches."
    lines: list[Piece] = [*hang((f"{mark} ", style), wrap(width - 2, *title))]
    if quiet or not rows:
        return lines
    look = "" if call.tool == "!" else "dim"
    if unfolded:
        body = prose(width - 4, call.output.strip("\n"), look)
    elif len(rows) == 1:
        body = prose(width - 4, head(rows[0], room * width), look)
    else:  # the end is where errors are
        hidden = len(rows) - room if len(rows) > room + 1 else 0
        body = [folded(width - 4, hidden, "earlier line")] if hidden else []
        shown = (row[:width].rstrip().expandtabs(4) for row in rows[hidden:])
        body += [fit(width - 4, (row, look)) for row in shown]
    return lines + hang(("  │ ", "dim"), body, ("  │ ", "dim"))
