"""A command's result, over the chat: words, a diff, or rows to pick from."""

from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.strip import Strip

from atomic_agent.commands.results import Action, Result, Row
from atomic_agent.tui.block import Block
from atomic_agent.tui.diff import Diff
from atomic_agent.tui.lines import BLANK, Piece, keys, prose, render, span, spread
from atomic_agent.tui.menu import Menu
from atomic_agent.tui.pager import Pager

STEPS = {"up": -1, "down": 1, "pageup": -10, "pagedown": 10, "home": -(10**9), "end": 10**9}
CHROME = 10  # lines that are not rows


class Panel(ModalScreen[str | None]):
    """It ends with the command of what was picked. Typing narrows the rows."""

    def __init__(self, result: Result, leave: str = "close") -> None:
        super().__init__()
        self._result, self._leave = result, leave
        self._filter = ""
        self._opened = events.Event().time
        self._diff = Diff(result.diff)
        self._pager = Pager(lambda: 1 + len(self._diff), self._item)
        self._menu = Menu(self._room, self._pick)
        self._head = Block(self._title)
        # With rows, letters filter them, so actions are rows too.
        self._actions = {} if result.rows else _lettered(result.actions)
        actions = [Row((f"» {it.label}",), it.command) for it in result.actions if result.rows]
        self._rows = [*result.rows, *actions]

    def compose(self) -> ComposeResult:
        self._menu.show(self._rows)
        with Vertical(classes="rows" if self._rows else "text"):
            yield self._head
            yield self._pager
            yield self._menu
            yield Block(self._keys)

    def on_key(self, event: events.Key) -> None:
        event.stop()
        if event.time < self._opened:
            return  # typed ahead, so it answers nothing
        if event.key in ("escape", "ctrl+c"):
            self._end(None)
        elif event.key in STEPS and self._rows:
            self._menu.move(STEPS[event.key])
        elif event.key in STEPS:
            self._pager.scroll_by(event.key)
        elif event.key == "enter":
            self._pick()
        elif action := self._actions.get(event.key.casefold()):
            self._end(action.command)
        elif self._rows and event.key == "backspace":
            self._narrow(self._filter[:-1])
        elif self._rows and event.is_printable:
            self._narrow(self._filter + (event.character or ""))

    def _end(self, command: str | None) -> None:
        if self.is_active:  # keys may still be queued behind the one that ended it
            self.dismiss(command)

    def _pick(self) -> None:
        if (row := self._menu.row) and row.command is not None:
            self._end(row.command)

    def _narrow(self, typed: str) -> None:
        self._filter, words = typed, typed.casefold().split()
        texts = (" ".join(row.cells).casefold() for row in self._rows)
        rows = zip(self._rows, texts, strict=True)
        found = [row for row, text in rows if all(word in text for word in words)]
        if words and self._result.search:
            found.append(Row((f"» Search all for {typed}",), f"{self._result.search} {typed}"))
        self._menu.show(found)
        self._head.redraw()

    def _room(self) -> int:
        words = self._result.text
        return max(self.app.size.height - CHROME - 2 * (bool(words) + ("\n" in words)), 3)

    def _title(self, width: int) -> list[Strip]:
        typed = span(("filter: ", "dim"), self._filter) if self._filter else BLANK
        return [spread(width, span((self._result.title, "bold"), *self._diff.counts), typed), BLANK]

    def _item(self, index: int, width: int) -> list[Piece]:
        if index:
            return self._diff.draw(index - 1, width)
        words = self._result.text
        return [*prose(width, words), *[BLANK] * bool(self._rows or self._diff)] if words else []

    def _keys(self, width: int) -> list[Strip]:
        pairs = [(key, action.label) for key, action in self._actions.items()]
        if any(row.command is not None for row in self._rows):
            pairs += [("↑↓", "move"), ("enter", "choose")]
        pairs += [("type", "to filter")] * (len(self._rows) > 8)
        return [BLANK, *render(keys(*pairs, ("esc", self._leave)), width)]


def _lettered(actions: tuple[Action, ...]) -> dict[str, Action]:
    """Each action by the first letter of its label that is still free."""
    found: dict[str, Action] = {}
    for action in actions:
        free = (it for it in action.label.casefold() if it.isalnum() and it not in found)
        found[next(free)] = action
    return found
