"""A list of rows to pick from, in columns."""

from collections.abc import Callable, Sequence

from rich.cells import cell_len
from textual import events
from textual.strip import Strip

from atomic_agent.commands.results import Row
from atomic_agent.tui.footer import Lines
from atomic_agent.tui.lines import BLANK, Part, cut, fit, span, spread


class Menu(Lines):
    """It never has the focus: whoever does passes it the keys."""

    def __init__(self, room: Callable[[], int], picked: Callable[[], object]) -> None:
        super().__init__(self._lines_for)
        self.rows: Sequence[Row] = ()
        self.cursor = 0
        self._room, self._picked = room, picked
        self._first = 0
        self._widths: list[int] = []

    @property
    def row(self) -> Row | None:
        return self.rows[self.cursor] if self.rows else None

    def show(self, rows: Sequence[Row]) -> None:
        self.rows, self._first = rows, 0
        self.cursor = next((at for at, row in enumerate(rows) if row.current), 0)
        columns = range(max((len(row.cells) for row in rows), default=0))
        self._widths = [
            max(cell_len(row.cells[at][:200]) for row in rows if len(row.cells) > at)
            for at in columns
        ]
        self.redraw()

    def move(self, step: int) -> None:
        if abs(step) == 1 and self.rows:
            self.cursor = (self.cursor + step) % len(self.rows)
        else:
            self.cursor = max(min(self.cursor + step, len(self.rows) - 1), 0)
        self.redraw()

    def on_click(self, event: events.Click) -> None:
        at = event.get_content_offset(self)
        if at and at.y < min(len(self.rows), self._room()):
            self.cursor = self._first + at.y
            self.redraw()
            self._picked()

    def on_mouse_scroll_up(self) -> None:
        self.move(-2)

    def on_mouse_scroll_down(self) -> None:
        self.move(2)

    def _lines_for(self, width: int) -> list[Strip]:
        room = self._room()
        self._first = min(max(self._first, self.cursor - room + 1), self.cursor)
        widths = self._widths.copy()
        while widths and sum(widths) + 2 * len(widths) + 2 > width and max(widths) > 8:
            widths[widths.index(max(widths))] -= 1
        lines = [
            cut(self._line(row, widths, at == self.cursor), width)
            for at, row in enumerate(self.rows[self._first : self._first + room], self._first)
        ]
        if len(self.rows) > room:
            lines.append(span((f"  {self.cursor + 1:,} of {len(self.rows):,}", "dim")))
        return lines

    def _line(self, row: Row, widths: list[int], chosen: bool) -> Strip:
        marked = any(it.current for it in self.rows[:200])
        lead: list[Part] = [("❯ " if chosen else "  ", "cyan")]
        lead += [("● " if row.current else "  ", "green")] if marked else []
        cells = []
        for number, (cell, room) in enumerate(zip(row.cells, widths, strict=False)):
            style = ("" if chosen else "dim") if number else "bold cyan" if chosen else ""
            cells.append(spread(room + 2, fit(room, (cell[:400], style)), BLANK))
        line = Strip.join([span(*lead), *cells])
        return line.crop(0, line.cell_length - 2)
