"""sessions.sqlite: every conversation's log."""

import os
import sqlite3
import time
from collections.abc import Iterable

import msgspec
from msgspec import Struct

from atomic_agent.core.errors import AgentError, UsageError
from atomic_agent.core.events import Event, TurnStarted
from atomic_agent.core.log import Log
from atomic_agent.core.text import line
from atomic_agent.store.database import connect

MIGRATIONS = [
    [
        """CREATE TABLE sessions (
            id TEXT PRIMARY KEY, workspace TEXT NOT NULL, title TEXT NOT NULL,
            created REAL NOT NULL, updated REAL NOT NULL)""",
        "CREATE INDEX sessions_by_workspace ON sessions (workspace, updated)",
        """CREATE TABLE events (
            id INTEGER PRIMARY KEY, session TEXT NOT NULL, number INTEGER NOT NULL,
            time REAL NOT NULL, type TEXT NOT NULL, body BLOB NOT NULL,
            UNIQUE (session, number))""",
    ]
]


class Session(Struct, frozen=True):
    id: str
    workspace: str
    title: str
    created: float
    updated: float


def new_id() -> str:
    return os.urandom(6).hex()


class Sessions:
    def __init__(self, state: str) -> None:
        self.database = connect(os.path.join(state, "sessions.sqlite"), MIGRATIONS)

    def close(self) -> None:
        self.database.close()

    def list(self, workspace: str | None = None, limit: int = -1) -> list[Session]:
        """The latest first."""
        where, values = ("WHERE workspace = ?", [workspace]) if workspace else ("", [])
        query = f"SELECT * FROM sessions {where} ORDER BY updated DESC LIMIT ?"
        return [Session(*row) for row in self.database.execute(query, [*values, limit])]

    def find(self, name: str) -> Session | None:
        row = self.database.execute("SELECT * FROM sessions WHERE id = ?", [name]).fetchone()
        return Session(*row) if row else None

    def get(self, name: str) -> Session:
        if session := self.find(name):
            return session
        raise UsageError(f"There is no conversation {name}. See `atomic-agent sessions list`.")

    def events(self, name: str) -> Iterable[Event]:
        query = "SELECT body FROM events WHERE session = ? ORDER BY number"
        rows = self.database.execute(query, [name]).fetchall()
        decode = msgspec.json.Decoder(Event).decode if rows else None
        return [decode(body) for (body,) in rows] if decode else []

    def open(self, name: str, workspace: str) -> Log:
        """A conversation's log, new or old. A new one is stored from its first event on."""

        def save(event: Event) -> None:
            try:
                self._append(name, workspace, len(log.events), event)
            except sqlite3.IntegrityError:
                raise AgentError(
                    f"Another process has added to conversation {name}. Open it again to go on."
                ) from None
            except sqlite3.OperationalError as error:
                raise AgentError(f"The conversation could not be saved: {error}.") from None

        log = Log(self.events(name), save)
        return log

    def _append(self, name: str, workspace: str, number: int, event: Event) -> None:
        now = time.time()
        if isinstance(event, TurnStarted):
            self.database.execute(
                "INSERT INTO sessions VALUES (?, ?, ?, ?, ?)"
                " ON CONFLICT (id) DO UPDATE SET updated = excluded.updated",
                [name, workspace, line(event.text, 80), now, now],
            )
        self.database.execute(
            "INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?)",
            [name, number, now, event.__struct_config__.tag, msgspec.json.encode(event)],
        )
