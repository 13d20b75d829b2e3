"""A list of rows to pick from, in columns."""

from collections.abc import Callable, Sequence
from itertools import zip_longest

from rich.cells import cell_len
from textual import events
from textual.strip import Strip

from atomic_agent.commands.results import Row
from atomic_agent.tui.block import Block
from atomic_agent.tui.lines import BLANK, Part, cut, fit, span, spread


class Menu(Block):
    """It never has the focus: whoever does passes it the keys."""

    def __init__(self, room: Callable[[], int], picked: Callable[[], object]) -> None:
        super().__init__(self._lines_for)
        self.rows: Sequence[Row] = ()
        self.cursor = 0
        self._room, self._picked = room, picked
        self._first = 0
        self._widths: list[int] = []
        self._marked = self._pickable = False

    @property
    def row(self) -> Row | None:
        return self.rows[self.cursor] if self.rows else None

    def show(self, rows: Sequence[Row]) -> None:
        self.rows, self._first = rows, 0
        self.cursor = next((at for at, row in enumerate(rows) if row.current), 0)
        tabled = [row.cells for row in rows if len(row.cells) > 1]  # a lone cell takes the line
        columns = zip_longest(*tabled, fillvalue="")
        self._widths = [max(cell_len(cell[:200]) for cell in column) for column in columns]
        self._marked = any(row.current for row in rows)
        self._pickable = any(row.command is not None for row in rows)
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
        while (
            widths and sum(widths) + 2 * len(widths) + 2 * self._marked > width and max(widths) > 8
        ):
            widths[widths.index(max(widths))] -= 1
        cursor = self.cursor if self._pickable or len(self.rows) > room else None
        lines = [
            cut(self._line(row, widths if row.cells[1:] else [width - 4], at == cursor), width)
            for at, row in enumerate(self.rows[self._first : self._first + room], self._first)
        ]
        if len(self.rows) > room:
            lines.append(span((f"  {self.cursor + 1:,} of {len(self.rows):,}", "dim")))
        return lines

    def _line(self, row: Row, widths: list[int], chosen: bool) -> Strip:
        lead: list[Part] = [("❯ " if chosen else "  ", "cyan")]
        lead += [("● " if row.current else "  ", "green")] if self._marked else []
        cells = []
        for number, (cell, room) in enumerate(zip(row.cells, widths, strict=False)):
            style = (
                "dim" * (self._pickable and not chosen) if number else "bold cyan" if chosen else ""
            )
            cells.append(spread(room + 2, fit(room, (cell[:400], style)), BLANK))
        line = Strip.join([span(*lead), *cells])
        return line.crop(0, cell_len(line.text.rstrip()))
