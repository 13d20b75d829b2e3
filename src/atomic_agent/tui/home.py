"""The main screen: the chat, the waiting card, the editor and the status line."""

import time
from collections.abc import Callable
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.timer import Timer

from atomic_agent.commands.conversation import next_mode
from atomic_agent.commands.live import BUSY, Live
from atomic_agent.commands.registry import parse
from atomic_agent.core.errors import AgentError
from atomic_agent.core.events import Answer, Choice
from atomic_agent.tui import footer
from atomic_agent.tui.block import Block
from atomic_agent.tui.card import Card
from atomic_agent.tui.chatview import ChatView
from atomic_agent.tui.composer import Composer
from atomic_agent.tui.editor import Editor
from atomic_agent.tui.tasks import Tasks

FRAME = 0.08  # seconds between two paints, however fast events come
SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
LONG_TURN = 30  # seconds, from which its end rings the bell
TWICE = 2  # seconds in which a second Ctrl+C quits


class Home(Screen[None]):
    """`command` runs a slash command."""

    AUTO_FOCUS = "Editor"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "escape"),
        Binding("tab", "tab"),
        Binding("shift+tab", "mode", priority=True),
        Binding("ctrl+c", "interrupt", priority=True),
        Binding("ctrl+d", "leave", priority=True),
        Binding("ctrl+o", "unfold"),
        Binding("ctrl+t", "tasks"),
        Binding("ctrl+g", "compose"),
        Binding("ctrl+home", "turn_page('home')", priority=True),
        Binding("ctrl+end", "turn_page('end')", priority=True),
        Binding("pageup", "turn_page('pageup')", priority=True),
        Binding("pagedown", "turn_page('pagedown')", priority=True),
    ]

    def __init__(self, live: Live, command: Callable[[str], object]) -> None:
        super().__init__()
        self.live = live
        self.chat = ChatView(live, self.action_tasks)
        self._command = command
        self._composer = Composer(lambda: self.live)
        self.editor = self._composer.editor
        self._activity = Block(
            lambda width: footer.activity(self.live, self._began or 0, self._spinner, width)
        )
        self._status = Block(lambda width: [footer.status_line(self.live.status, width)], "status")
        self._card: Card | None = None
        self._rejecting = False  # the editor holds the message of a rejection
        self._stale: set[int] = set()
        self._frame: Timer | None = None
        self._began: float | None = None
        self._interrupted: float = -TWICE

    @property
    def _spinner(self) -> str:
        still = self.app.animation_level == "none" or self.live.card
        return "◌" if still else SPINNER[int(time.monotonic() / FRAME) % len(SPINNER)]

    def compose(self) -> ComposeResult:
        yield self.chat
        yield self._activity
        yield self._composer
        yield self._status

    def on_mount(self) -> None:
        self.paint()

    def attach(self, live: Live) -> None:
        self.live, self._stale = live, set()
        self.chat.attach(live)
        self.paint()

    def changed(self, entries: list[int]) -> None:
        self._stale.update(entries)
        if self._frame is None and self.is_running:
            self._frame = self.set_timer(FRAME, self._tick)

    def paint(self) -> None:
        live, now = self.live, time.monotonic()
        if self._began and not live.busy and now - self._began > LONG_TURN:
            self.app.bell()
        self._began = (self._began or now) if live.busy else None
        if live.unsent:
            self.editor.give_back("\n".join(live.unsent))
            live.unsent.clear()
        self._show_card()
        self._label()
        self.chat.paint(self._stale, self._spinner)
        self._stale = set()
        self._activity.redraw()
        self._status.redraw()
        for screen in self.app.screen_stack:  # which is empty while the program ends
            if isinstance(screen, Tasks):
                screen.paint(self._spinner)

    def on_editor_sent(self, sent: Editor.Sent) -> None:
        self._catch_up()
        text, live = sent.text, self.live
        if self._card and self._rejecting:
            live.answer(self._card.request.id, Answer("reject", text))
        elif parse(text):
            self._command(text)
        elif text:
            try:
                if not live.shell(text):
                    live.send(text)
            except AgentError as error:
                live.fail(error)
                self.editor.give_back(text)
        self.chat.rewind()
        self._to_card()
        self.paint()

    def on_paste(self, event: events.Paste) -> None:
        """At a card, it starts a message."""
        self._to_editor()
        self.editor.on_paste(event)

    def on_text_selected(self) -> None:
        if text := self.get_selected_text():
            self.app.copy_to_clipboard(text)

    def on_descendant_focus(self) -> None:
        self._label()

    def on_resize(self) -> None:
        self._label()

    def action_escape(self) -> None:
        if self._rejecting:
            self._to_card()
        else:
            self.live.stop()

    def action_tab(self) -> None:
        (self._to_card if self.focused is self.editor else self._to_editor)()

    def action_mode(self) -> None:
        self._catch_up()
        try:
            self.live.agent.mode = next_mode(self.live.agent.mode)
        except AgentError as error:
            self.live.fail(error)
        self.paint()

    def action_interrupt(self) -> None:
        if text := self.editor.selected_text or self.get_selected_text():
            self.app.copy_to_clipboard(text)
            self.clear_selection()
            self.editor.move_cursor(self.editor.cursor_location)
        elif self.live.busy:
            self.live.stop()
        elif self.editor.text:
            self.editor.clear()
        elif time.monotonic() - self._interrupted < TWICE:
            self.app.exit()
        else:
            self._interrupted = time.monotonic()
            self._label()
            self.set_timer(TWICE, self._label)

    def action_leave(self) -> None:
        if self.editor.text:
            self.editor.action_delete_right()
        else:
            self.app.exit()

    def action_compose(self) -> None:
        try:
            if self.live.busy:  # the turn would stand still meanwhile
                raise AgentError(BUSY)
            self.editor.edit_outside()
        except (AgentError, OSError, ValueError) as error:
            self.live.fail(error)

    def action_unfold(self) -> None:
        self.chat.flip()

    def action_tasks(self, board: int = -1, row: int = 0) -> None:
        if boards := len(self.live.chat.boards):
            self.app.push_screen(Tasks(self.live, board % boards, row))

    def action_turn_page(self, key: str) -> None:
        pager = self._card.pager if self._card and self._card is self.focused else self.chat
        pager.scroll_by(key)

    def _catch_up(self) -> None:
        """Take in what `run --continue` or the desktop app has added."""
        old = self.live
        try:
            if old.behind:
                self.attach(old.successor(old.agent.session))
                self.run_worker(old.close())
        except (AgentError, OSError) as error:
            old.fail(error)

    def _tick(self) -> None:
        self._frame = None
        self.paint()
        if self.live.busy and not self.live.card:
            self.changed([])

    def _show_card(self) -> None:
        request = self.live.card
        if request is (self._card and self._card.request):
            return
        if self._card:
            self._card.remove()
            self._card, self._rejecting = None, False
            self._to_editor()
        if request:
            self._card = Card(request, self._answer, self._write)
            self.mount(self._card, before=self._composer)
            self.app.bell()
            # Someone who is in mid-sentence must not answer it with their next letter.
            if not self.editor.text:
                self._to_card()

    def _answer(self, choice: Choice) -> None:
        if choice == "reject":
            self._rejecting = True
            self._to_editor()
        elif self._card:
            self.live.answer(self._card.request.id, Answer(choice))

    def _write(self, letter: str) -> None:
        self._to_editor()
        self.editor.insert(letter)

    def _to_card(self) -> None:
        if self._card:
            self._rejecting = False
            self.set_focus(self._card)
            self._label()

    def _to_editor(self) -> None:
        self._composer.display = True
        self.set_focus(self.editor)
        self._label()

    def _label(self) -> None:
        """Say where the keys go, and what Enter will do."""
        answering = self._card is not None and self._card is self.focused
        self._composer.display = not answering
        if self._rejecting:
            hint, words = "Enter rejects it. Esc goes back.", "Say what to do instead, or nothing"
        elif time.monotonic() - self._interrupted < TWICE:
            hint, words = "", "Ctrl+C again quits"
        else:
            hint = "" if answering else "Tab goes to this card, to answer it."
            steering = self.live.agent.busy
            words = "Type to steer the turn" if steering else "Ask, or describe a change"
        self.editor.placeholder = words
        if self._card:
            self._card.hint = hint
            self._card.fit(self.size.height - (2 if answering else 6))
            self._card.foot.redraw()
