"""The first run: a planner, a worker, and what to import. Enter three times takes the best."""

from collections.abc import Sequence
from typing import Any

from textual import events
from textual.app import App, ComposeResult
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.strip import Strip
from textual.widgets import Input

from atomic_agent.commands import welcome
from atomic_agent.commands.results import Result, Row
from atomic_agent.commands.welcome import Option
from atomic_agent.core.errors import AgentError
from atomic_agent.core.extras import install_line
from atomic_agent.store.config import load_config
from atomic_agent.tui.block import Block
from atomic_agent.tui.lines import BLANK, keys, render, wrap
from atomic_agent.tui.panel import Panel

PLANNER = (
    "In Fusion a cloud model plans, and local models write, so you pay only for the plan. "
    "Which model should lead? /model changes it later."
)
WORKER = "Which model should write? Workers run on your own hardware, free of charge."
NO_WORKER = "None was found. For Fusion, start Ollama, or install the local extra: "
IMPORT = "Skills, MCP servers, memory and conversations can come along. Keys stay where they are."


class AskKey(ModalScreen[bool]):
    """It ends with whether a key was saved."""

    def __init__(self, state: str, provider: str) -> None:
        super().__init__()
        self._state, self._provider = state, provider
        self._problem = ""
        self._words = Block(self._ask)

    def compose(self) -> ComposeResult:
        with Vertical():
            yield self._words
            yield Input(password=True)
            yield Block(lambda width: render(keys(("enter", "save"), ("esc", "back")), width))

    def on_key(self, event: events.Key) -> None:
        if event.key == "escape" and self.is_active:
            self.dismiss(False)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        try:
            welcome.give_key(self._state, self._provider, event.value)
        except (AgentError, OSError) as error:
            self._problem = str(error)
            self._words.redraw()
        else:
            if self.is_active:
                self.dismiss(True)

    def _ask(self, width: int) -> list[Strip]:
        where = "It goes in the system's keyring or, without one, in a file that only you can read."
        return [
            *wrap(width, (f"Paste your key for {self._provider}", "bold")),
            BLANK,
            *wrap(width, (self._problem, "red") if self._problem else where),
        ]


async def first_run(app: App[Any], state: str, workers: Sequence[str] | None) -> list[str] | None:
    """Save the models. Returns the commands to start with, or None if the user left.

    Workers that a flag or the configuration names are not asked for.
    """
    configured = load_config(state).workers
    workers = workers if configured is None else configured  # a flag does not replace them
    found = await welcome.survey(state)

    async def pick(title: str, text: str, options: list[Option], leave: str) -> Option | None:
        rows = tuple(Row((it.label, it.detail), str(at)) for at, it in enumerate(options))
        panel = Panel(Result(text, title, rows), leave)
        panel.add_class("first")
        picked = await app.push_screen_wait(panel)
        return None if picked is None else options[int(picked)]

    solo = Option("", "No workers", "The planner writes too, at its own price")
    while True:
        planner = await pick("Welcome to Atomic Agent", PLANNER, found.planners, "quit")
        if planner is None:
            return None
        if planner.key and not await app.push_screen_wait(AskKey(state, planner.key)):
            continue
        worker: Option | None = solo
        if workers is None and not planner.local:
            text = WORKER if found.workers else NO_WORKER + install_line("local")
            worker = await pick(f"{planner.label} will plan", text, [*found.workers, solo], "back")
        if worker:
            break
    welcome.save(state, planner.value, [worker.value] if worker.value else workers or [])
    if not found.sources:
        return []
    later = Option("", "Not now", "/import does it at any time")
    source = await pick("Move in from another agent?", IMPORT, [later, *found.sources], "skip")
    return [f"/import {source.value} now"] if source and source.value else []
