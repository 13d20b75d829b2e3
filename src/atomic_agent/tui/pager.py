"""A scrolling list that draws only what is in sight, so its length costs nothing."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice, takewhile

from rich.style import Style
from textual import events
from textual.geometry import Region, Size
from textual.selection import Selection
from textual.strip import Strip
from textual.widget import Widget

from atomic_agent.tui.lines import BLANK, PLAIN, Piece, drawn, span, spread

Place = tuple[int, int, int]  # an item, one of its pieces, and one of that piece's lines
START = (0, 0, 0)
SCROLLS = ("up", "down", "pageup", "pagedown", "home", "end")
STRIDE = 1 << 20  # a selection's y is a place, as the digits of a number with this base
KEPT = 5000  # drawn lines
SELECTED = Style(reverse=True)


class Pager(Widget):
    """With `follow` it stays at the end, until the user scrolls back.

    `draw` takes an item's number and a width, and `clicked` the numbers of an item and its piece.
    """

    def __init__(
        self,
        count: Callable[[], int],
        draw: Callable[[int, int], Sequence[Piece]],
        follow: bool = False,
        clicked: Callable[[int, int], None] | None = None,
    ) -> None:
        super().__init__()
        self._count, self._draw, self._follow, self._clicked = count, draw, follow, clicked
        self._top: Place | None = None if follow else START
        self._items: dict[int, tuple[Sequence[Piece], dict[int, list[Strip]]]] = {}
        self._width = 0
        self._rows: list[Place] = []
        self._more = False

    def redraw(self, items: Iterable[int] | None = None) -> None:
        for index in list(self._items) if items is None else items:
            self._items.pop(index, None)
        self.refresh()

    def rewind(self) -> None:
        """Go back to where it started."""
        self.scroll_by("end" if self._follow else "home")

    def scroll_by(self, key: str) -> None:
        """`key` is one of `SCROLLS`."""
        if key in ("home", "end"):
            self._top = START if key == "home" else None if self._follow else self._last_page()
            self.refresh()
        else:
            lines = max(self.size.height - 2, 1) if key.startswith("page") else 1
            self._move(-lines if key.endswith("up") else lines)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        self._set_width(width)
        return sum(1 for _ in islice(self._forward(START), viewport.height))

    def render_lines(self, crop: Region) -> list[Strip]:
        # Not through `render_line`: only the mouse needs its offsets, which cost most of a frame.
        self._lay_out()
        lines = [self._line(y) for y in crop.line_range]
        for it in self.get_line_filters():
            lines = [line.apply_filter(it, self.background_colors[1]) for line in lines]
        return [line.crop(crop.x, crop.right) for line in lines]

    def render_line(self, y: int) -> Strip:
        self._lay_out()
        line = self._line(y)
        return line.apply_offsets(0, _number(self._rows[y])) if y < len(self._rows) else line

    def get_selection(self, selection: Selection) -> tuple[str, str] | None:
        if not self._rows:
            return None
        start = _place(selection.start.y) if selection.start else self._rows[0]
        end = _place(selection.end.y) if selection.end else self._rows[-1]
        taken = []
        for place in takewhile(lambda it: it <= end, self._forward(start)):
            first, last = selection.get_span(_number(place)) or (0, 0)
            taken.append(self._lines(*place[:2])[place[2]].text[first : None if last < 0 else last])
        return "\n".join(line.rstrip() for line in taken), "\n"

    def on_mouse_scroll_up(self) -> None:
        self._move(-3)

    def on_mouse_scroll_down(self) -> None:
        self._move(3)

    def on_click(self, event: events.Click) -> None:
        at = event.get_content_offset(self)
        if self._clicked and at and at.y < len(self._rows) and not self.text_selection:
            self._clicked(*self._rows[at.y][:2])

    def _move(self, lines: int) -> None:
        last = self._last_page()
        top = min(self._top or last, last)
        walk = self._forward(top) if lines > 0 else self._backward(top)
        *_, top = top, *islice(walk, abs(lines) + (lines > 0))
        self._top = None if self._follow and top >= last else min(top, last)
        self.refresh()

    def _lay_out(self) -> None:
        self._set_width(self.size.width)
        if sum(len(it) for _, lines in self._items.values() for it in lines.values()) > KEPT:
            self._items = {}
        height = self.size.height
        rows = list(islice(self._forward(self._top or self._last_page()), height + 1))
        if self._top and len(rows) < height:  # what was below has been folded away
            self._top = None if self._follow else self._last_page()
            rows = list(self._forward(self._last_page()))
        self._more = len(rows) > height
        self._rows = rows[: height - self._more]

    def _line(self, y: int) -> Strip:
        if y >= len(self._rows):
            more = span(("↓ more: PgDn", "cyan")) if self._more else BLANK
            return spread(self._width, BLANK, more)
        item, piece, number = place = self._rows[y]
        line = self._lines(item, piece)[number]
        if chosen := self.text_selection and self.text_selection.get_span(_number(place)):
            start, end = (_cells(line, it) for it in chosen)
            inside = line.crop(start, end).apply_style(SELECTED)
            line = Strip.join([line.crop(0, start), inside, line.crop(end)])
        return line.adjust_cell_length(self._width, PLAIN)

    def _set_width(self, width: int) -> None:
        if width != self._width:
            self._width, self._items = width, {}

    def _pieces(self, item: int) -> Sequence[Piece]:
        if item not in self._items:
            self._items[item] = self._draw(item, self._width), {}
        return self._items[item][0]

    def _lines(self, item: int, piece: int) -> list[Strip]:
        pieces, lines = self._pieces(item), self._items[item][1]
        if piece not in lines:
            lines[piece] = list(drawn(pieces[piece]))
        return lines[piece]

    def _forward(self, start: Place) -> Iterator[Place]:
        for item in range(start[0], self._count()):
            for piece in range(start[1] if item == start[0] else 0, len(self._pieces(item))):
                first = start[2] if (item, piece) == start[:2] else 0
                for line in range(first, len(self._lines(item, piece))):
                    yield item, piece, line

    def _backward(self, before: Place) -> Iterator[Place]:
        for item in reversed(range(min(before[0] + 1, self._count()))):
            pieces = range(len(self._pieces(item)))
            for piece in reversed(pieces[: before[1] + 1] if item == before[0] else pieces):
                lines = range(len(self._lines(item, piece)))
                for line in reversed(lines[: before[2]] if (item, piece) == before[:2] else lines):
                    yield item, piece, line

    def _last_page(self) -> Place:
        *_, top = START, *islice(self._backward((self._count(), 0, 0)), self.size.height)
        return top


def _number(place: Place) -> int:
    return (place[0] * STRIDE + place[1]) * STRIDE + place[2]


def _place(number: int) -> Place:
    return *divmod(number // STRIDE, STRIDE), number % STRIDE


def _cells(line: Strip, characters: int) -> int:
    return line.cell_length if characters < 0 else span(line.text[:characters]).cell_length
