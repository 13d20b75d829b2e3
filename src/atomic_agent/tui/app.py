"""The application: it opens conversations, runs their commands, and closes them."""

import gc
import time
from typing import Any

from textual import events, work
from textual.app import App

from atomic_agent.commands import registry, welcome
from atomic_agent.commands.chat import Note
from atomic_agent.commands.live import Live
from atomic_agent.commands.results import Result
from atomic_agent.core.errors import AgentError
from atomic_agent.store.state import state_folder
from atomic_agent.tui.card import Card
from atomic_agent.tui.help import with_keys
from atomic_agent.tui.home import Home
from atomic_agent.tui.panel import Panel
from atomic_agent.tui.style import CSS

TRUST = "/trust once"
PAUSE = 3  # seconds without a key


class Terminal(App[None]):
    """`settings` are the keyword arguments of `Agent`. What ended it, if anything, is `error`."""

    TITLE = "Atomic Agent"
    ENABLE_COMMAND_PALETTE = False
    CSS = CSS

    def __init__(self, **settings: Any) -> None:
        super().__init__(ansi_color=True)
        self.theme = "ansi-dark"  # of the terminal's own colours, on any background
        self.error: Exception | None = None
        self.home: Home | None = None
        self._settings = settings
        self._typed = 0.0

    async def on_mount(self) -> None:
        self.set_interval(PAUSE, self._collect)
        try:
            first = not self._settings.get("model") and welcome.needed(state_folder())
        except AgentError as error:
            return self._fail(error)
        if first:
            self._welcome()
        else:
            await self._open()  # before any key is handled, so that what is typed ahead is kept
        return None

    async def on_event(self, event: events.Event) -> None:
        # A card's keys are taken here, in order: one may move the focus before the next is sent on.
        fresh = isinstance(event, events.Key) and not event.is_forwarded and event
        self._typed = time.monotonic() if fresh else self._typed
        if not (fresh and isinstance(self.focused, Card) and self.focused.take(fresh)):
            await super().on_event(event)

    async def on_unmount(self) -> None:
        if self.home:
            await self.home.live.close()

    def action_help_quit(self) -> None:
        self.exit()

    def _handle_exception(self, error: Exception) -> None:
        super()._handle_exception(error)
        self._exit_renderables.clear()  # Textual's report prints local variables, such as a key
        self.error = self.error or error

    def _fail(self, error: Exception) -> None:
        self.error = error
        self.exit()

    @work
    async def _welcome(self) -> None:
        from atomic_agent.tui.firstrun import first_run

        try:
            start = await first_run(self, state_folder(), self._settings.get("workers"))
        except (AgentError, OSError) as error:
            return self._fail(error)
        return self.exit() if start is None else await self._open(*start)

    async def _open(self, *commands: str) -> None:
        try:
            self.home = Home(Live(self._changed, **self._settings), self._command)
        except (AgentError, OSError) as error:
            self._fail(error)
        else:
            await self.push_screen(self.home)
            self.call_after_refresh(self._command, *commands, TRUST)
            self.set_timer(0.5, self._warm)

    @work(thread=True)
    def _warm(self) -> None:
        """Load what draws a reply, so that the first one holds up no key."""
        from atomic_agent.tui.markdown import markdown

        markdown("```python\npass\n```", 80)

    def _collect(self) -> None:
        """A full collection takes longer than a key may, so the command leaves them to this."""
        if gc.get_count()[2] > 10 and time.monotonic() - self._typed > PAUSE:
            gc.collect()

    def _changed(self, entries: list[int]) -> None:
        if self.home:
            self.home.changed(entries)

    @work
    async def _command(self, *lines: str) -> None:
        """Run each command, then that of whatever the user picks in its panel, and so on."""
        assert self.home
        for first in lines:
            line: str | None = first
            try:
                while line is not None:
                    line = await self._follow(await self._execute(line))
            except Exception as error:  # no command is worth the conversation
                self.home.live.fail(error)
        self.home.chat.redraw([0])  # it names the models
        self.home.paint()

    async def _execute(self, line: str) -> Result:
        assert self.home
        name, _ = registry.parse(line) or ("", "")
        if name in ("quit", "exit"):
            self.exit()
            return Result()
        result = await self.home.live.command(line)
        if line == TRUST and result.title and (self.home.editor.text or self.home.live.busy):
            # Someone who is in mid-sentence must not answer it with their next letter.
            return Result("This folder has rules or skills that are not trusted yet. See /trust.")
        return with_keys(result) if name == "help" else result

    async def _follow(self, result: Result) -> str | None:
        assert self.home
        live = self.home.live
        if result.title:
            return await self.push_screen_wait(Panel(result))
        if result.session and result.session != live.agent.session:
            self.home.attach(live.successor(result.session))
            await live.close()
        if result.text:
            self.home.live.show(Note(result.text))
        if result.prompt:
            self.home.live.send(result.prompt)
        return None
