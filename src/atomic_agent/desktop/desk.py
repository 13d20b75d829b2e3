"""All that the app holds. The page holds nothing, so it can be reloaded at any moment."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any, Protocol

from atomic_agent.commands import welcome
from atomic_agent.core.errors import UsageError
from atomic_agent.core.events import Progress
from atomic_agent.desktop.conversation import Conversation
from atomic_agent.desktop.downloads import Downloads
from atomic_agent.desktop.notify import notify
from atomic_agent.desktop.worker import Worker
from atomic_agent.models import registry
from atomic_agent.store.config import load_config
from atomic_agent.store.discreet import DiscreetLog, withholding
from atomic_agent.store.sessions import Session, Sessions, new_id
from atomic_agent.web.live import Changes
from atomic_agent.workspace.folder import existing_folder

SPARE = 8  # idle conversations that stay open, each with its log and its MCP servers
LISTED = 1000  # conversations in the sidebar
REFRESH = 3  # seconds until what other processes stored is shown


class Frame(Protocol):
    """The native window around the page."""

    def pick_folder(self) -> str | None: ...

    def ask_before_closing(self, ask: bool) -> None: ...


class Desk:
    def __init__(
        self,
        state: str,
        folder: str | None,
        quit: Callable[[], None],
        frame: Callable[[], Frame | None],
    ) -> None:
        self.state = state
        self.quit = quit
        self.frame = frame  # it gives None in a browser
        self.changes = Changes()
        self.sessions = Sessions(state)
        self.downloads = Downloads(state, self.changes)
        self.worker = Worker(state)
        self.folders: list[str] = []  # opened since the start, the latest first
        self.watched: str | None = None  # the conversation that the user has in front of them
        self.importing: Progress | None = None
        self.closed = False
        self._open: dict[str, Conversation] = {}  # the latest in use comes last
        self._new: dict[str, str] = {}  # the folders of conversations that are not stored yet
        self._chosen: dict[str, dict[str, Any]] = {}  # the settings of those that were closed
        self._listed: tuple[float, list[Session]] | None = None
        self._chores: set[asyncio.Task[None]] = set()
        self._first_run = True
        self.start = self.begin(folder) if folder else next((it.id for it in self.listed()), None)

    async def close(self) -> None:
        self.closed = True
        await asyncio.gather(*(it.live.close() for it in self._open.values()), *self._chores)
        await asyncio.gather(self.downloads.close(), self.worker.close())
        self.sessions.close()

    def begin(self, folder: str) -> str:
        """The id of a conversation in this folder in which nothing has been asked yet."""
        root = existing_folder(folder)
        if root not in self.folders:
            self.folders.insert(0, root)
        self._new = {name: it for name, it in self._new.items() if not self.sessions.find(name)}
        name = next((name for name, it in self._new.items() if it == root), None) or new_id()
        self._new[name] = root
        return name

    def conversation(self, name: str) -> Conversation:
        """Open it if need be, or if another process has added to it."""
        held = self._open.get(name)
        if held and not held.live.behind:
            self._open[name] = self._open.pop(name)
            return held
        settings = held.settings if held and held.used else self._chosen.get(name, {})
        folder = self._new.get(name) or self.sessions.get(name).workspace
        opened = Conversation(self, session=name, workspace=folder, state=self.state, **settings)
        opened.used = "model" in settings
        if held:
            opened.attached, opened.live.unsent = held.attached, held.live.unsent
        for other in [name, *[it for it in self._open if self._open[it].idle][:-SPARE]]:
            self._shut(other)
        self._open[name] = opened
        return opened

    def delete(self, name: str) -> None:
        if name in self._open and self._open[name].live.busy:
            raise UsageError("A turn is running there. Stop it first.")
        self._shut(name)
        self._new.pop(name, None)
        self._chosen.pop(name, None)
        self.sessions.delete(name)

    def reconfigure(self) -> None:
        """Make a change of settings or keys hold. Conversations under way keep their models."""
        config = load_config(self.state)
        keys = registry.secrets(config, self.state)
        for name, conversation in list(self._open.items()):
            agent = conversation.live.agent
            agent.config, conversation.stale = config, True
            if isinstance(agent.log, DiscreetLog):
                for key in keys:
                    agent.log.withhold(key)
            if conversation.idle and not (conversation.used and self.sessions.find(name)):
                self._shut(name)
                self._chosen[name] = {"mode": agent.mode}

    def censor(self) -> Callable[[str], str]:
        """Takes the user's keys out of text that passes through no conversation."""
        keys = registry.secrets(load_config(self.state), self.state)
        return withholding(keys)

    def listed(self) -> list[Session]:
        """The latest conversations. Sorting thousands is too slow for each frame."""
        if not self._listed or time.monotonic() - self._listed[0] >= REFRESH:
            self._listed = time.monotonic(), self.sessions.list(limit=LISTED)
        return self._listed[1]

    def relist(self) -> None:
        self._listed = None
        self.changes()

    def doing(self, name: str) -> str:
        return self._open[name].doing if name in self._open else ""

    def is_first_run(self) -> bool:
        try:
            self._first_run = self._first_run and welcome.needed(self.state)
        except UsageError:  # the configuration is broken, and each screen will say how
            self._first_run = False
        return self._first_run

    def changed(self) -> None:
        if frame := self.frame():
            frame.ask_before_closing(any(it.live.busy for it in self._open.values()))
        self.changes()

    def announce(self, name: str, news: str) -> None:
        if name != self.watched:
            session = self.sessions.find(name)
            self._chore(notify(news, session.title if session else ""))

    def _shut(self, name: str) -> None:
        if conversation := self._open.pop(name, None):
            if conversation.used:
                self._chosen[name] = conversation.settings
            self._chore(conversation.live.close())

    def _chore(self, work: Awaitable[None]) -> None:
        task = asyncio.ensure_future(work)
        self._chores.add(task)
        task.add_done_callback(self._chores.discard)
