"""Reading the terminal's input, where Textual's own reading would send a message too early."""

from collections.abc import Iterator

from textual._xterm_parser import BRACKETED_PASTE_END, BRACKETED_PASTE_START, XTermParser
from textual.events import Paste
from textual.message import Message

ALT_ENTER = "\x1b\r"  # which many have set Shift+Enter to send


class Keyboard(XTermParser):
    """A paste is taken whole. Textual turns what follows an escape in one into keys, Enter too."""

    _pasted: list[str] | None = None
    _last = ""  # characters, since a mark may come in two reads

    def feed(self, data: str) -> Iterator[Message]:
        while True:
            mark = BRACKETED_PASTE_START if self._pasted is None else BRACKETED_PASTE_END
            before, found, rest = (self._last + data).partition(mark)
            piece = data[: len(data) - len(rest)]
            self._last = "" if found else before[-len(mark) :]
            if self._pasted is None:
                yield from super().feed(piece.replace(ALT_ENTER, "\n"))
                self._pasted = [] if found else None
            else:
                self._pasted.append(piece)
                if found:
                    text, self._pasted = "".join(self._pasted).removesuffix(mark), None
                    list(super().feed(mark))  # to Textual, the paste was empty
                    yield Paste(text.replace("\0", ""))
            if not (data := rest):
                return
