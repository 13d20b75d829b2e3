"""A scrolling list that draws only the items in sight, so its length costs nothing."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from rich.style import Style
from textual import events
from textual.geometry import Region, Size
from textual.selection import Selection
from textual.strip import Strip
from textual.widget import Widget

from atomic_agent.tui.lines import BLANK, PLAIN, span, spread

Place = tuple[int, int]  # an item, and one of its lines
STRIDE = 1 << 24  # a selection's y is its item times this, plus its line
KEPT = 500  # drawn items
SELECTED = Style(reverse=True)


class Pager(Widget):
    """With `follow` it stays at the end, until the user scrolls back."""

    def __init__(
        self,
        count: Callable[[], int],
        draw: Callable[[int, int], list[Strip]],
        follow: bool = False,
        clicked: Callable[[int, int], None] | None = None,
    ) -> None:
        super().__init__()
        self._count, self._draw, self._follow, self._clicked = count, draw, follow, clicked
        self._top: Place | None = None if follow else (0, 0)
        self._drawn: dict[int, list[Strip]] = {}
        self._width = 0
        self._rows: list[Place] = []
        self._more = False

    def redraw(self, items: Iterable[int] | None = None) -> None:
        for index in list(self._drawn) if items is None else items:
            self._drawn.pop(index, None)
        self.refresh()

    def rewind(self) -> None:
        """Go back to where it started."""
        self._top = None if self._follow else (0, 0)
        self.refresh()

    def page(self, pages: int) -> None:
        self.move(pages * max(self.size.height - 2, 1))

    def move(self, lines: int) -> None:
        last = self._last_page()
        top = min(self._top or last, last)
        walk = self._forward(top) if lines > 0 else self._backward(top)
        *_, top = top, *islice(walk, abs(lines) + (lines > 0))
        self._top = None if self._follow and top >= last else min(top, last)
        self.refresh()

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        self._set_width(width)
        return sum(1 for _ in islice(self._forward((0, 0)), viewport.height))

    def render_lines(self, crop: Region) -> list[Strip]:
        self._set_width(self.size.width)
        if len(self._drawn) > KEPT:
            self._drawn = {it: self._drawn[it] for it, _ in self._rows if it in self._drawn}
        height = self.size.height
        rows = list(islice(self._forward(self._top or self._last_page()), height + 1))
        if self._top and len(rows) < height:  # what was below has been folded away
            self._top = None if self._follow else self._last_page()
            rows = list(self._forward(self._last_page()))
        self._more = len(rows) > height
        self._rows = rows[: height - self._more]
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        if y >= len(self._rows):
            more = span(("↓ more: PgDn", "cyan")) if self._more else BLANK
            return spread(self._width, BLANK, more)
        index, number = self._rows[y]
        line = self._lines(index)[number]
        if chosen := self.text_selection and self.text_selection.get_span(index * STRIDE + number):
            start, end = (_cells(line, it) for it in chosen)
            inside = line.crop(start, end).apply_style(SELECTED)
            line = Strip.join([line.crop(0, start), inside, line.crop(end)])
        return line.adjust_cell_length(self._width, PLAIN).apply_offsets(0, index * STRIDE + number)

    def get_selection(self, selection: Selection) -> tuple[str, str] | None:
        if not self._rows:
            return None
        start = divmod(selection.start.y, STRIDE) if selection.start else self._rows[0]
        end = divmod(selection.end.y, STRIDE) if selection.end else self._rows[-1]
        taken = []
        for index, number in self._forward(start):
            if (index, number) > end:
                break
            first, last = selection.get_span(index * STRIDE + number) or (0, 0)
            taken.append(self._lines(index)[number].text[first : None if last < 0 else last])
        return "\n".join(line.rstrip() for line in taken), "\n"

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self.move(-3)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self.move(3)

    def on_click(self, event: events.Click) -> None:
        at = event.get_content_offset(self)
        if self._clicked and at and at.y < len(self._rows) and not self.text_selection:
            self._clicked(*self._rows[at.y])

    def _set_width(self, width: int) -> None:
        if width != self._width:
            self._width, self._drawn = width, {}

    def _lines(self, index: int) -> list[Strip]:
        if index not in self._drawn:
            self._drawn[index] = self._draw(index, self._width)
        return self._drawn[index]

    def _forward(self, start: Place) -> Iterator[Place]:
        for index in range(start[0], self._count()):
            for number in range(start[1] if index == start[0] else 0, len(self._lines(index))):
                yield index, number

    def _backward(self, before: Place) -> Iterator[Place]:
        for index in range(before[0], -1, -1):
            end = before[1] if index == before[0] else len(self._lines(index))
            for number in range(end - 1, -1, -1):
                yield index, number

    def _last_page(self) -> Place:
        *_, top = (0, 0), *islice(self._backward((self._count(), 0)), self.size.height)
        return top


def _cells(line: Strip, characters: int) -> int:
    return line.cell_length if characters < 0 else span(line.text[:characters]).cell_length
