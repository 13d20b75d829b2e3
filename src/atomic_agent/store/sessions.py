"""sessions.sqlite: every conversation's log."""

import builtins
import os
import re
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cache

import msgspec
from msgspec import Struct

from atomic_agent.core.errors import AgentError, UsageError
from atomic_agent.core.events import Event, MessageAdded, TurnFinished, TurnStarted
from atomic_agent.core.log import Log
from atomic_agent.core.messages import Usage
from atomic_agent.core.text import line
from atomic_agent.loop.accounts import charge_in
from atomic_agent.store import usage
from atomic_agent.store.database import connect
from atomic_agent.store.discreet import DiscreetLog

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
        *usage.TABLES,
    ]
]
ADD_EVENT = "INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?)"
TASK_RUN = r"[0-9a-f]{8}-\d+"
UNTITLED = "(no request yet)"
TOUCH = f"""INSERT INTO sessions VALUES (?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE
    SET updated = max(updated, excluded.updated),
    title = CASE title WHEN '{UNTITLED}' THEN excluded.title ELSE title END"""
SAID = """SELECT json_extract(
        CAST(body AS TEXT), CASE type WHEN 'model.replied' THEN '$.message.text' ELSE '$.text' END)
    FROM events WHERE session = ? AND type IN ('turn.started', 'message.added', 'model.replied')
    ORDER BY number"""


class Session(Struct, frozen=True):
    id: str
    workspace: str
    title: str
    created: float
    updated: float


class Found(Session, frozen=True):
    excerpt: str


def new_id() -> str:
    return os.urandom(6).hex()


@cache
def _decoder() -> msgspec.json.Decoder[Event]:
    return msgspec.json.Decoder(Event)


class Sessions:
    def __init__(self, state: str) -> None:
        self.database = connect(os.path.join(state, "sessions.sqlite"), MIGRATIONS)

    def close(self) -> None:
        self.database.close()

    def list(self, workspace: str | None = None, limit: int = -1) -> builtins.list[Session]:
        """The latest first."""
        where, values = ("WHERE workspace = ?", [workspace]) if workspace else ("", [])
        query = f"SELECT * FROM sessions {where} ORDER BY updated DESC LIMIT ?"
        return [Session(*row) for row in self.database.execute(query, [*values, limit])]

    def latest(self, workspace: str) -> Session | None:
        """The user's own, and not the run of a background task."""
        query = "SELECT * FROM sessions WHERE workspace = ? ORDER BY updated DESC"
        with closing(self.database.execute(query, [workspace])) as rows:
            return next((Session(*it) for it in rows if not re.fullmatch(TASK_RUN, it[0])), None)

    def search(self, text: str, workspace: str | None = None, limit: int = -1) -> Sequence[Found]:
        """Those with all the words, in any case, in what the user and the model said."""
        words = text.casefold().split()
        found: builtins.list[Found] = []
        for session in self.list(workspace):
            if len(found) == limit:
                break
            rows = self.database.execute(SAID, [session.id])
            said = "\n".join([*(it or "" for (it,) in rows), session.title])
            folded = said.casefold()
            if all(word in folded for word in words):
                at = max(folded.find(words[0]) - 30, 0) if words else 0
                excerpt = line(said[at : at + 200], 90)
                found.append(Found(**msgspec.structs.asdict(session), excerpt=excerpt))
        return found

    def find(self, name: str) -> Session | None:
        row = self.database.execute("SELECT * FROM sessions WHERE id = ?", [name]).fetchone()
        return Session(*row) if row else None

    def get(self, name: str) -> Session:
        """By its id, or by the start of one id."""
        if session := self.find(name):
            return session
        query = "SELECT * FROM sessions WHERE substr(id, 1, ?) = ? LIMIT 2"
        rows = self.database.execute(query, [len(name), name]).fetchall() if len(name) > 3 else []
        if len(rows) == 1:
            return Session(*rows[0])
        problem = "More than one conversation starts with" if rows else "There is no conversation"
        raise UsageError(f"{problem} {name or 'without an id'}. See `atomic-agent sessions list`.")

    def events(self, name: str) -> builtins.list[Event]:
        return [event for _, event in self.timed(name)]

    def timed(self, name: str) -> Iterator[tuple[float, Event]]:
        query = "SELECT time, body FROM events WHERE session = ? ORDER BY number"
        rows = self.database.execute(query, [name]).fetchall()
        return ((when, _decoder().decode(body)) for when, body in rows)

    def requests(self, workspace: str, sessions: int = 50) -> Iterable[str]:
        """What the user asked in a folder's latest conversations, oldest first."""
        query = """SELECT body FROM events WHERE type = 'turn.started' AND session IN (
            SELECT id FROM sessions WHERE workspace = ? ORDER BY updated DESC LIMIT ?)
            ORDER BY id"""
        rows = self.database.execute(query, [workspace, sessions])
        return [msgspec.json.decode(body, type=TurnStarted).text for (body,) in rows]

    def length(self, name: str) -> int:
        """How many events it has."""
        query = "SELECT coalesce(max(number) + 1, 0) FROM events WHERE session = ?"
        return int(self.database.execute(query, [name]).fetchone()[0])

    def insert(
        self, session: Session, events: Iterable[tuple[float, Event]], replace: bool = False
    ) -> None:
        """Store a conversation from elsewhere, or add to its end: all of it, or nothing.

        With `replace`, it takes the place of the one that is there. Each event comes with its own
        time. None counts as money spent here.
        """
        with self.transaction():
            if replace:
                self._remove(session.id)
            self.database.execute(TOUCH, msgspec.structs.astuple(session))
            numbered = enumerate(events, self.length(session.id))
            rows = (_row(session.id, number, *it) for number, it in numbered)
            self.database.executemany(ADD_EVENT, rows)

    def delete(self, name: str) -> None:
        """Its text is overwritten in the file. What it cost stays in the totals."""
        with self.transaction():
            self._remove(name)
        self.database.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def _remove(self, name: str) -> None:
        self.database.execute("PRAGMA secure_delete = ON")
        self.database.execute("DELETE FROM events WHERE session = ?", [name])
        self.database.execute("DELETE FROM sessions WHERE id = ?", [name])

    def totals(self, by: usage.Grouping, days: int | None = None) -> builtins.list[usage.Total]:
        return usage.totals(self.database, by, days)

    def daily_cap(self, dollars: float | None) -> usage.DailyCap | None:
        return None if dollars is None else usage.DailyCap(self.database, dollars)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Inside another, it is part of that one."""
        if self.database.in_transaction:
            yield
            return
        with self.database:
            self.database.execute("BEGIN IMMEDIATE")
            yield

    def open(self, name: str, workspace: str, secrets: Iterable[str] = ()) -> Log:
        """A conversation's log, new or old. A new one is stored from its first event on."""

        def save(event: Event) -> None:
            try:
                self._append(name, workspace, log, event)
            except sqlite3.IntegrityError:
                raise AgentError(
                    f"Another process has added to conversation {name}. Open it again to go on."
                ) from None
            except sqlite3.OperationalError as error:
                raise AgentError(f"The conversation could not be saved: {error}.") from None

        log = DiscreetLog(self.events(name), save, secrets)
        return log

    def _append(self, name: str, workspace: str, log: Log, event: Event) -> None:
        database, now, charge = self.database, time.time(), charge_in(event)
        row = _row(name, len(log.events), now, event)
        if not charge and not isinstance(event, TurnStarted | MessageAdded | TurnFinished):
            database.execute(ADD_EVENT, row)
            return
        with self.transaction():
            database.execute(ADD_EVENT, row)
            if charge:
                usage.book(database, charge.model, workspace, charge.usage, charge.cost_usd)
            elif isinstance(event, TurnStarted):
                database.execute(TOUCH, [name, workspace, line(event.text[:999], 80), now, now])
            elif isinstance(event, MessageAdded):  # it may come first, and has to be found again
                database.execute(TOUCH, [name, workspace, UNTITLED, now, now])
            elif isinstance(event, TurnFinished) and event.solo_estimate_usd:
                planner = next(
                    (it.model for it in log.turn()[:1] if isinstance(it, TurnStarted)), ""
                )
                usage.book(database, planner, workspace, Usage(), 0, event.solo_estimate_usd)


def _row(name: str, number: int, when: float, event: Event) -> tuple[object, ...]:
    return name, number, when, event.__struct_config__.tag, msgspec.json.encode(event)
