"""Documents, their history and their chat, in SQLite or PostgreSQL."""

import asyncio
import contextlib
import difflib
import time
from collections.abc import Iterator
from weakref import WeakValueDictionary

import msgspec
from msgspec import Struct

from atomic_agent.core.events import Event
from atomic_agent.hosted.document import Document, new_id
from atomic_agent.store.sql import Sql, Unreachable
from atomic_agent.web.guards import Problem
from atomic_agent.web.live import Changes

PULSE = 0.2  # seconds until what another process changed is noticed
ROOM, TURNS = "room", "turns"  # threads of a document's log; each research job has one more
MISSING = "There is no such document, or you have no access to its repository."

MIGRATIONS = [
    [
        # `id` is a hash of the cookie, and `token` is encrypted.
        """CREATE TABLE sign_ins (
            id TEXT PRIMARY KEY, account TEXT NOT NULL, login TEXT NOT NULL, token TEXT NOT NULL,
            expires DOUBLE PRECISION NOT NULL, renewing DOUBLE PRECISION NOT NULL DEFAULT 0)""",
        """CREATE TABLE shelves (
            account TEXT NOT NULL, repository TEXT NOT NULL, PRIMARY KEY (account, repository))""",
        # Every write about a document first raises its `version`, which locks it and numbers it.
        """CREATE TABLE documents (
            id TEXT PRIMARY KEY, repository TEXT NOT NULL, title TEXT NOT NULL,
            updated DOUBLE PRECISION NOT NULL, version BIGINT NOT NULL DEFAULT 0,
            spent DOUBLE PRECISION NOT NULL DEFAULT 0)""",
        "CREATE INDEX documents_by_repository ON documents (repository)",
        "CREATE TABLE document_bodies (document TEXT PRIMARY KEY, body TEXT NOT NULL)",
        """CREATE TABLE document_history (
            document TEXT NOT NULL, revision INTEGER NOT NULL, author TEXT NOT NULL,
            at DOUBLE PRECISION NOT NULL, diff TEXT NOT NULL, PRIMARY KEY (document, revision))""",
        """CREATE TABLE document_events (
            document TEXT NOT NULL, number BIGINT NOT NULL, thread TEXT NOT NULL,
            author TEXT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (document, number))""",
        # `ticket` names the one workflow that may go on with a job, and `holder` the one execution.
        # `allowance` is the part of the document's cap that is set aside for it.
        """CREATE TABLE document_jobs (
            id TEXT PRIMARY KEY, document TEXT NOT NULL, number BIGINT NOT NULL, kind TEXT NOT NULL,
            sign_in TEXT NOT NULL, login TEXT NOT NULL, prompt TEXT NOT NULL,
            state TEXT NOT NULL DEFAULT 'queued', ticket INTEGER NOT NULL DEFAULT 0, holder TEXT,
            began BIGINT, stopped INTEGER NOT NULL DEFAULT 0,
            allowance DOUBLE PRECISION NOT NULL DEFAULT 0, draft TEXT NOT NULL DEFAULT '',
            receipt TEXT, ending TEXT)""",
        "CREATE INDEX document_jobs_in_order ON document_jobs (document, number)",
        "CREATE INDEX document_jobs_open ON document_jobs (state) WHERE state != 'ended'",
        """CREATE TABLE run_links (
            id TEXT PRIMARY KEY, document TEXT NOT NULL, sign_in TEXT NOT NULL,
            revision INTEGER NOT NULL, graph_revision INTEGER NOT NULL,
            expires DOUBLE PRECISION NOT NULL)""",
    ]
]
PARTS = ("document_bodies", "document_history", "document_events", "document_jobs", "run_links")


class Heading(Struct, frozen=True):
    id: str
    repository: str
    title: str
    updated: float
    version: int
    spent: float


class Store:
    """Use it from the event loop, and never await inside `changing` or `editing`."""

    def __init__(self, address: str) -> None:
        self.sql = Sql(address, "plans", MIGRATIONS)
        self._watched = WeakValueDictionary[str, Changes]()
        self._changing = False

    def create(self, repository: str, title: str) -> str:
        id = new_id()
        with self.sql.transaction():
            self.sql(
                "INSERT INTO documents (id, repository, title, updated) VALUES (?, ?, ?, ?)",
                *(id, repository, title, time.time()),
            )
            self.sql("INSERT INTO document_bodies VALUES (?, ?)", id, as_text(Document()))
        return id

    def delete(self, id: str) -> None:
        with self.changing(id):
            for table in PARTS:
                self.sql(f"DELETE FROM {table} WHERE document = ?", id)
            self.sql("DELETE FROM documents WHERE id = ?", id)

    def heading(self, id: str) -> Heading:
        for row in self.sql("SELECT * FROM documents WHERE id = ?", id) if id.isalnum() else ():
            return Heading(*row)
        raise Problem(404, MISSING)

    def headings(self, repository: str) -> list[Heading]:
        query = "SELECT * FROM documents WHERE repository = ? ORDER BY updated DESC"
        return [Heading(*row) for row in self.sql(query, repository)]

    def document(self, id: str) -> Document:
        for (body,) in self.sql("SELECT body FROM document_bodies WHERE document = ?", id):
            return msgspec.json.decode(body, type=Document)
        raise Problem(404, MISSING)

    @contextlib.contextmanager
    def changing(self, id: str) -> Iterator[int]:
        """A transaction that holds the document's lock. It may nest, and yields a new number."""
        outermost, self._changing = not self._changing, True
        try:
            with self.sql.transaction() if outermost else contextlib.nullcontext():
                query = "UPDATE documents SET version = version + 1 WHERE id = ? RETURNING version"
                if not (rows := self.sql(query, id)):
                    raise Problem(404, MISSING)
                yield rows[0][0]
        finally:
            self._changing = not outermost
        if changes := self._watched.get(id):
            changes()

    @contextlib.contextmanager
    def editing(self, id: str, author: str = "") -> Iterator[Document]:
        """The document, which is saved at the end. Any text that it loses stays in its history."""
        with self.changing(id):
            document = self.document(id)
            revision, before = document.revision, document.blocks
            yield document
            self.sql(
                "UPDATE document_bodies SET body = ? WHERE document = ?", as_text(document), id
            )
            if document.revision != revision:
                diff = _diff([it.source for it in before], [it.source for it in document.blocks])
                self.sql(
                    "INSERT INTO document_history VALUES (?, ?, ?, ?, ?)",
                    *(id, document.revision, author, time.time(), diff),
                )
                self.sql("UPDATE documents SET updated = ? WHERE id = ?", time.time(), id)

    def log(self, id: str, thread: str, event: Event, author: str = "") -> None:
        with self.changing(id) as number:
            self.sql(
                "INSERT INTO document_events VALUES (?, ?, ?, ?, ?)",
                *(id, number, thread, author, as_text(event)),
            )

    def events(self, id: str, *threads: str, after: int = 0) -> list[tuple[int, str, Event]]:
        """Each with its number and its author."""
        rows = self.sql(
            "SELECT number, author, body FROM document_events WHERE document = ? AND number > ?"
            f" AND thread IN ({_marks(threads)}) ORDER BY number",
            *(id, after, *threads),
        )
        return [(number, author, _events.decode(body)) for number, author, body in rows]

    def changes(self, id: str) -> Changes:
        """What any process's writes to the document wake, for as long as the caller keeps it."""
        return self._watched.setdefault(id, Changes())

    async def pulse(self) -> None:
        """For ever, notice what other processes write: one query for all watched documents."""
        seen: dict[str, int] = {}
        while True:
            await asyncio.sleep(PULSE)
            if ids := tuple(self._watched):
                with contextlib.suppress(Unreachable):
                    query = f"SELECT id, version FROM documents WHERE id IN ({_marks(ids)})"
                    before, seen = seen, dict(self.sql(query, *ids))
                    for id in ids:
                        if before.get(id) != seen.get(id):
                            self.changes(id)()


_events = msgspec.json.Decoder(Event)


def as_text(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _marks(values: tuple[str, ...]) -> str:
    return ", ".join("?" * len(values))


def _diff(before: list[str], after: list[str]) -> str:
    """JSON pairs of a sign and a block. Blocks are compared whole, which stays fast."""
    changed = []
    for kind, a, b, c, d in difflib.SequenceMatcher(None, before, after).get_opcodes():
        if kind != "equal":
            changed += [("-", it) for it in before[a:b]] + [("+", it) for it in after[c:d]]
    return as_text(changed)
