"""The application: it opens conversations, runs their commands, and closes them."""

from typing import Any

from textual import work
from textual.app import App

from atomic_agent.commands import registry
from atomic_agent.commands.chat import Note
from atomic_agent.commands.live import Live
from atomic_agent.commands.results import Result
from atomic_agent.core.errors import AgentError
from atomic_agent.tui.help import with_keys
from atomic_agent.tui.home import Home
from atomic_agent.tui.panel import Panel
from atomic_agent.tui.style import CSS


class Terminal(App[None]):
    """`settings` are the keyword arguments of `Agent`. A failure to open one is left in `error`."""

    TITLE = "Atomic Agent"
    ENABLE_COMMAND_PALETTE = False
    CSS = CSS

    def __init__(self, **settings: Any) -> None:
        super().__init__()
        self.theme = "ansi-dark"  # of the terminal's own colours, on any background
        self.error: Exception | None = None
        self.home: Home | None = None
        self._settings = settings

    async def on_mount(self) -> None:
        await self._open()  # before any key is handled, so that what is typed ahead is kept

    async def on_unmount(self) -> None:
        if self.home:
            await self.home.live.close()

    def action_help_quit(self) -> None:
        self.exit()

    async def _open(self) -> None:
        try:
            self.home = Home(Live(self._changed, **self._settings), self._command)
        except (AgentError, OSError) as error:
            self.error = error
            self.exit()
        else:
            await self.push_screen(self.home)
            self.call_after_refresh(self._command, None)

    def _changed(self, entries: list[int]) -> None:
        if self.home:
            self.home.changed(entries)

    @work
    async def _command(self, line: str | None) -> None:
        """Run a command, then that of whatever the user picks in its panel, and so on.

        With none, it starts with the question of trust, if there is one.
        """
        from atomic_agent.commands.knowledge import trust_prompt

        assert self.home
        try:
            if line is None and (question := await trust_prompt(self.home.live.agent)):
                line = await self._follow(question)
            while line:
                line = await self._follow(await self._execute(line))
        except (AgentError, OSError) as error:
            self.home.live.show(Note(str(error), "error"))
        self.home.chat.redraw([0])  # it names the models
        self.home.paint()

    async def _execute(self, line: str) -> Result:
        assert self.home
        name, _ = registry.parse(line) or ("", "")
        if name in ("quit", "exit"):
            self.exit()
            return Result()
        result = await registry.execute(self.home.live.agent, line)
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
