"""The board, opened: pick a task, read its worker's transcript, or stop it."""

from collections.abc import Sequence

from textual import events
from textual.app import ComposeResult
from textual.screen import ModalScreen
from textual.strip import Strip

from atomic_agent.commands.board import Board, TaskRow
from atomic_agent.commands.chat import Chat
from atomic_agent.commands.live import Live
from atomic_agent.core import events as on
from atomic_agent.core.text import listed
from atomic_agent.tui import board
from atomic_agent.tui.block import Block
from atomic_agent.tui.diff import Diff
from atomic_agent.tui.entries import Entries
from atomic_agent.tui.lines import BLANK, Piece, fit, hang, keys, render, span, spread, wrap
from atomic_agent.tui.pager import Pager


class Tasks(ModalScreen[None]):
    def __init__(self, live: Live, number: int, cursor: int = 0) -> None:
        super().__init__()
        self._live, self._number, self._cursor = live, number, cursor
        self._list, self._keys = Block(self._rows), Block(self._hints)
        self._pager = Pager(
            lambda: len(self._entries.chat.entries) + 2, self._item, True, self._clicked
        )
        self._stale: set[int] = set()
        self._open()

    @property
    def _board(self) -> Board:
        return self._live.chat.boards[self._number]

    @property
    def _row(self) -> TaskRow:
        return list(self._board.rows.values())[self._cursor]

    def compose(self) -> ComposeResult:
        yield self._list
        yield self._pager
        yield self._keys

    def on_mount(self) -> None:
        self._unsubscribe = self._live.agent.log.subscribe(self._stream)

    def on_unmount(self) -> None:
        self._unsubscribe()

    def paint(self, spinner: str) -> None:
        self._catch_up()
        self._entries.spinner = spinner
        last = len(self._entries.chat.entries)
        self._pager.redraw({index + 1 for index in self._stale} | {last, last + 1})
        self._stale.clear()
        self._list.redraw()
        self._keys.redraw()

    def on_key(self, event: events.Key) -> None:
        event.stop()
        match event.key:
            case "escape" | "ctrl+t" | "ctrl+c" if self.is_active:
                self.dismiss()
            case "up" | "down":
                step = 1 if event.key == "down" else -1
                self._cursor = (self._cursor + step) % len(self._board.rows)
                self._open()
            case "left" | "right":
                step = 1 if event.key == "right" else -1
                self._number, self._cursor = (self._number + step) % len(self._live.chat.boards), 0
                self._open()
            case "pageup" | "pagedown" | "home" | "end":
                self._pager.scroll_by(event.key)
            case "ctrl+o":
                self._entries.flip()
                self._pager.redraw()
            case "s" if self._row.stoppable:
                self._live.agent.stop_task(self._row.card.id)

    def _open(self) -> None:
        self._entries, self._read = Entries(Chat(), lambda _: Diff("")), 0
        self._catch_up()
        self._pager.redraw()
        self._pager.rewind()
        self._list.redraw()
        self._keys.redraw()

    def _catch_up(self) -> None:
        transcript = self._board.transcripts[self._row.card.id]
        for event in transcript[self._read :]:
            self._stale.update(self._entries.chat.take(event))
        self._read = len(transcript)

    def _stream(self, event: on.Event) -> None:
        match event:
            case on.WorkerEvent(task, on.Delta() as delta) if task == self._row.card.id:
                if self._row.open:  # and not a later task with the same id
                    self._catch_up()
                    self._stale.update(self._entries.chat.take(delta))

    def _clicked(self, index: int, _: int) -> None:
        self._entries.flip(index - 1)
        self._pager.redraw([index])

    def _item(self, index: int, width: int) -> Sequence[Piece]:
        row = self._row
        if index == 0:
            facts = {"files": row.card.files, "checks": row.card.checks, "after": row.card.after}
            lines = wrap(width, (row.card.title, "bold"))
            for name, values in facts.items():
                lines += hang((f"{name:7}", "dim"), wrap(width - 7, listed(values))) * bool(values)
            return lines
        if index <= len(self._entries.chat.entries):
            return self._entries.draw(index - 1, width)
        if row.result is None:
            doing = (
                self._entries.chat.activity if row.status == "working" else row.status.capitalize()
            )
            return [BLANK, fit(width, (f"{self._entries.spinner} ", "cyan"), (doing, "dim"))]
        status = row.status.capitalize(), board.LOOK[row.status][1]
        return [BLANK, *wrap(width, status, ". ", row.result.detail)]

    def _rows(self, width: int) -> list[Strip]:
        rows, room = list(self._board.rows.values()), max(self.app.size.height // 3, 2)
        first = max(min(self._cursor - room // 2, len(rows) - room), 0)
        boards = len(self._live.chat.boards)
        place = f"task {self._cursor + 1} of {len(rows)}"
        place = f"plan {self._number + 1} of {boards} · {place}" if boards > 1 else place
        lines = [spread(width, span(("Fusion", "bold")), span((place, "dim")))]
        drawn = board.lines(rows[first : first + room], width - 2, self._entries.spinner, False)
        for at, line in enumerate(drawn, first):
            lines += hang(("❯ " if at == self._cursor else "  ", "cyan"), [line])
        return [*lines, span(("─" * width, "dim"))]

    def _hints(self, width: int) -> list[Strip]:
        pairs = [("↑↓", "task"), *[("←→", "plan")] * (len(self._live.chat.boards) > 1)]
        pairs += [("s", "stop it")] * self._row.stoppable
        pairs += [("pgup", "scroll"), ("ctrl+o", "unfold"), ("esc", "back")]
        waiting = "An approval is waiting: esc goes back to it." if self._live.card else ""
        return [fit(width, (waiting, "bold yellow")), *render(keys(*pairs), width)]
