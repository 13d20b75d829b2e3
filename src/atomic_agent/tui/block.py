"""The widget for whatever is short enough to be drawn whole. What is longer takes a `Pager`."""

from collections.abc import Callable

from textual.geometry import Size
from textual.strip import Strip
from textual.widget import Widget

from atomic_agent.tui.lines import BLANK, PLAIN


class Block(Widget):
    """A few lines that a function draws for a width. They are drawn again on `redraw`."""

    DEFAULT_CSS = "Block { height: auto; }"
    ALLOW_SELECT = False

    def __init__(self, draw: Callable[[int], list[Strip]], id: str | None = None) -> None:
        super().__init__(id=id)
        self._draw = draw
        self._width = 0
        self._lines: list[Strip] = []

    def redraw(self) -> None:
        old, self._lines = self._lines, self._draw(self._width) if self._width else []
        if old != self._lines:
            self.refresh(layout=len(old) != len(self._lines))

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        self._width, self._lines = width, self._draw(width)
        return len(self._lines)

    def render_line(self, y: int) -> Strip:
        shown = self._lines[y] if y < len(self._lines) else BLANK
        return shown.adjust_cell_length(self.size.width, PLAIN)
