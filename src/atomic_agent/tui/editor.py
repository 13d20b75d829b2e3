"""The editor: several lines, history, and long pastes held aside."""

import os
import re
import shlex
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from textual import events
from textual.binding import Binding
from textual.message import Message
from textual.widgets import TextArea

from atomic_agent.commands.wording import counted
from atomic_agent.core.errors import UsageError
from atomic_agent.core.text import inert

PASTE_LINES, PASTE_SIZE = 10, 2000  # a longer paste shows as one marker
_MARKER = re.compile(r"\[Paste #\d+: [^\]]*\]")
_ACTIONS = {it.key: it.action for it in Binding.make_bindings(TextArea.BINDINGS)}
_ACTIONS |= dict.fromkeys(("ctrl+j", "shift+enter", "alt+enter"), "newline")


class Editor(TextArea):
    """`earlier` gives what the user has sent before, oldest first. `keys` may take any key."""

    @dataclass
    class Sent(Message):
        text: str

    def __init__(self, earlier: Callable[[], list[str]], keys: Callable[[str], bool]) -> None:
        super().__init__(highlight_cursor_line=False)
        self.cursor_blink = False
        self._earlier, self._keys = earlier, keys
        self._stored: list[str] | None = None
        self._sent: list[str] = []
        self._back = 0  # how far back in the history the text is from
        self._draft = self._recalled = ""
        self._pastes: dict[str, str] = {}

    @property
    def recalled(self) -> bool:
        return self._back > 0 and self.text == self._recalled

    def give_back(self, text: str) -> None:
        """Put a message that was not sent before whatever has been typed since."""
        self._put("\n".join(filter(None, [self._held(text), self.text])))

    def action_delete_left(self) -> None:
        """A paste's marker goes whole, since half of one stands for nothing."""
        row, column = self.cursor_location
        before = self.document[row][:column]
        marker = before[before.rfind("[") :]
        if self.selection.is_empty and marker in self._pastes:
            self.delete((row, column - len(marker)), (row, column))
        else:
            super().action_delete_left()

    def action_newline(self) -> None:
        self.replace("\n", *self.selection, maintain_selection_offset=False)

    def edit_outside(self) -> None:
        """Hand the text to the user's own editor, and take back what they save."""
        import subprocess
        from tempfile import TemporaryDirectory

        program = shlex.split(os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi")
        if not (program and shutil.which(program[0])):
            raise UsageError("No editor was found. Set VISUAL or EDITOR to one.")
        with TemporaryDirectory() as folder:
            draft = Path(folder, "message.md")
            draft.write_text(self._whole(), "utf-8")
            with self.app.suspend():
                try:
                    code = subprocess.run([*program, draft]).returncode
                    problem = f"exit code {code}" if code else None
                except OSError as error:  # raised through `suspend`, it would never resume
                    problem = error.strerror
            if problem:
                raise UsageError(f"{program[0]} failed ({problem}), so the message is as it was.")
            self._put(self._held(draft.read_text("utf-8-sig", "replace").rstrip()))

    def _put(self, text: str) -> None:
        self.replace(text, (0, 0), self.document.end, maintain_selection_offset=False)

    def _whole(self) -> str:
        return _MARKER.sub(lambda found: self._pastes.get(found[0], found[0]), self.text)

    def send(self) -> None:
        text = self._whole().strip()
        self._sent += [text] if text else []
        self._back = 0
        self.clear()
        self.post_message(self.Sent(text))

    async def on_key(self, event: events.Key) -> None:
        row, column = self.cursor_location
        if self._keys(event.key):
            pass
        elif event.key == "enter" and self.document[row][:column].endswith("\\"):
            self.replace("\n", (row, column - 1), (row, column), maintain_selection_offset=False)
        elif event.key == "enter":
            self.send()
        elif event.key == "up" and self.navigator.is_first_wrapped_line((row, column)):
            self._recall(1)
        elif event.key == "down" and self.navigator.is_last_wrapped_line((row, column)):
            self._recall(-1)
        elif action := _ACTIONS.get(event.key):
            # As a binding it would run after the letters that follow it in the same burst.
            await self.run_action(action)
        else:
            return
        event.stop()
        event.prevent_default()

    def on_paste(self, event: events.Paste) -> None:
        event.stop()
        event.prevent_default()
        text = re.sub(r"\r\n?", "\n", event.text)
        self.replace(self._held(text), *self.selection, maintain_selection_offset=False)

    def _held(self, text: str) -> str:
        """The text or, if it is long or would steer the terminal, a marker that stands for it."""
        lines = text.rstrip("\n").count("\n") + 1
        if lines <= PASTE_LINES and len(text) <= PASTE_SIZE and inert(text) == text:
            return text
        size = counted(lines, "line") if lines > 1 else counted(len(text), "character")
        marker = f"[Paste #{len(self._pastes) + 1}: {size}]"
        self._pastes[marker] = text
        return marker

    def _recall(self, step: int) -> None:
        if self._stored is None:
            self._stored = self._earlier()
        if not self.recalled:
            self._back = 0  # an old message that was edited is the draft now
        history = list(dict.fromkeys(reversed(self._stored + self._sent)))
        if not 0 <= self._back + step <= len(history):
            return
        if not self._back:
            self._draft = self.text
        self._back += step
        self._recalled = self._held(history[self._back - 1]) if self._back else self._draft
        self._put(self._recalled)
