"""What one page is shown: the sidebar, and the end of one conversation."""

import os
from collections.abc import Iterable

from atomic_agent.commands.chat import Chat
from atomic_agent.core.errors import AgentError
from atomic_agent.core.events import Event
from atomic_agent.desktop.desk import Desk
from atomic_agent.store.sessions import Found, Session
from atomic_agent.web.entries import Entries, Window
from atomic_agent.web.live import State


class View:
    def __init__(self, desk: Desk, conversation: str | None, first: str) -> None:
        self._desk = desk
        self._name = conversation
        self._window = Window(first)
        self._stored: Entries | None = None

    async def state(self) -> State:
        desk = self._desk
        state: dict[str, object] = {
            "native": desk.frame() is not None,
            "start": desk.start,
            "downloads": desk.downloads.state(),
            "downloads_ended": desk.downloads.ended,
            "importing": desk.importing,
            "welcome": desk.is_first_run(),
        }
        if self._name and not state["welcome"]:
            state |= self._conversation(self._name)
        return state | {"folders": folders(desk, desk.listed(), desk.folders)}

    def _conversation(self, name: str) -> dict[str, object]:
        state: dict[str, object]
        try:
            conversation = self._desk.conversation(name)
            entries, state = conversation.entries, conversation.state()
        except (AgentError, OSError) as error:
            # Its folder or its model is gone, but what was said can still be read.
            entries = self._stored = self._stored or folded(self._desk.sessions.events(name))
            state = {"problem": {"id": name, "text": str(error)}}
        session = self._desk.sessions.find(name)
        return state | {"title": session and session.title} | self._window.on(entries)


def folded(events: Iterable[Event]) -> Entries:
    chat = Chat()
    for event in events:
        chat.take(event)
    return Entries(chat)


def folders(desk: Desk, sessions: Iterable[Session], first: Iterable[str] = ()) -> list[object]:
    """The conversations by folder."""
    listed: dict[str, list[object]] = {it: [] for it in first}
    for session in sessions:
        row = {"id": session.id, "title": session.title, "doing": desk.doing(session.id)}
        if isinstance(session, Found):
            row["excerpt"] = session.excerpt
        listed.setdefault(session.workspace, []).append(row)
    return [
        {"path": path, "name": os.path.basename(path) or path, "conversations": rows}
        for path, rows in listed.items()
    ]
