"""memory.sqlite: facts that every conversation is told, and notes that are found by search."""

import contextlib
import os
import sqlite3
import time
import unicodedata
from binascii import crc32
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

from msgspec import Struct

from atomic_agent.core.errors import AgentError, UsageError
from atomic_agent.store.database import connect

KEY_LIMIT = 100
VALUE_LIMIT = 4000
PROFILE_LIMIT = 16_000  # all facts together, since each request carries them
NOTE_LIMIT = 100_000
SECRET = (
    "That looks like a password or a key, so it was not saved. "
    "Keep it in a password manager or a variable, and save only where to find it."
)

MIGRATIONS = [
    [
        # Every version is a row. A removal is a version without a value.
        """CREATE TABLE facts (
            id INTEGER PRIMARY KEY, key TEXT NOT NULL, value TEXT, time REAL NOT NULL,
            source TEXT NOT NULL)""",
        "CREATE INDEX facts_by_key ON facts (key)",
        """CREATE TABLE notes (
            id INTEGER PRIMARY KEY AUTOINCREMENT, text TEXT NOT NULL, time REAL NOT NULL,
            source TEXT NOT NULL, digest INTEGER NOT NULL)""",
        "CREATE INDEX notes_by_digest ON notes (digest)",
        """CREATE VIRTUAL TABLE words USING fts5 (text, content = '',
            tokenize = "porter unicode61 remove_diacritics 2 categories 'L* N* M*'")""",
    ]
]


class Fact(Struct, frozen=True, tag="fact", tag_field="kind"):
    """One version of a fact."""

    id: str  # its key
    value: str | None  # None: it was removed
    time: float
    source: str


class Note(Struct, frozen=True, tag="note", tag_field="kind"):
    id: int
    text: str
    time: float
    source: str


def fact_key(key: str) -> str:
    """Keys that differ only in case or spacing name the same fact."""
    return " ".join(unicodedata.normalize("NFC", key).lower().split())


class Memory:
    """Reading never makes the file."""

    def __init__(self, state: str) -> None:
        self._path = os.path.join(state, "memory.sqlite")
        self._database: sqlite3.Connection | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._database:
            self._database.close()
            self._database = None

    @contextlib.contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Changes that land together. Wrap many saves in one to make them fast."""
        database = self._open()
        if database.in_transaction:
            yield database
            return
        with database:
            database.execute("BEGIN IMMEDIATE")
            yield database

    def facts(self) -> list[Fact]:
        latest = "SELECT key, value, time, source, max(id) FROM facts GROUP BY key"
        return [Fact(*row[:4]) for row in self._rows(latest) if row[1] is not None]

    def history(self, key: str | None = None) -> list[Fact]:
        """Every version of one fact, or of all, oldest first."""
        where = "WHERE key = ?" if key else ""
        query = f"SELECT key, value, time, source FROM facts {where} ORDER BY id"
        return [Fact(*row) for row in self._rows(query, *([fact_key(key)] if key else []))]

    def removed(self) -> list[Fact]:
        """The versions that came before a removal, unless they hold again."""
        query = """SELECT key, value, time, source FROM facts AS old
            WHERE id < (SELECT max(id) FROM facts WHERE key = old.key AND value IS NULL)
            AND value NOT NULL AND value IS NOT
                (SELECT value FROM facts WHERE key = old.key ORDER BY id DESC LIMIT 1)"""
        return [Fact(*row) for row in self._rows(query)]

    def set(self, key: str, value: str, source: str = "user") -> bool:
        """Pin a fact. Returns whether that changed anything."""
        key, value = check_fact(key, value)
        with self.transaction() as database:
            facts = {fact.id: fact for fact in self.facts()}
            if key in facts and facts[key].value == value:
                return False
            if size((facts | {key: Fact(key, value, 0, source)}).values()) > PROFILE_LIMIT:
                raise AgentError(
                    f"Facts hold at most {PROFILE_LIMIT:,} characters in all. "
                    "Remove one, or save this as a note."
                )
            self._add_version(database, key, value, source)
        return True

    def remove(self, key: str, source: str = "user") -> None:
        if fact_key(key) not in [fact.id for fact in self.facts()]:
            raise AgentError(f"There is no fact with the key {key}.")
        with self.transaction() as database:
            self._add_version(database, fact_key(key), None, source)

    def notes(self, limit: int = -1) -> list[Note]:
        """The latest first."""
        query = "SELECT id, text, time, source FROM notes ORDER BY id DESC LIMIT ?"
        return [Note(*row) for row in self._rows(query, limit)]

    def find_note(self, text: str) -> int | None:
        """The id of the note with exactly this text."""
        text = _clean(text)
        query = "SELECT id FROM notes WHERE digest = ? AND text = ?"
        return next((row[0] for row in self._rows(query, _digest(text), text)), None)

    def add_note(self, text: str, source: str = "user") -> int:
        """Its id. The same text is stored once."""
        from atomic_agent.knowledge.recall import indexed

        text = check_note(text)
        with self.transaction() as database:
            if known := self.find_note(text):
                return known
            row = [text, time.time(), source, _digest(text)]
            number = database.execute("INSERT INTO notes VALUES (NULL, ?, ?, ?, ?)", row).lastrowid
            insert = "INSERT INTO words (rowid, text) VALUES (?, ?)"
            database.execute(insert, [number, indexed(text)])
        return number or 0

    def forget(self, number: int) -> None:
        """Its text is overwritten in the file, and its words in the index."""
        from atomic_agent.knowledge.recall import indexed

        with self.transaction() as database:
            delete = "DELETE FROM notes WHERE id = CAST(? AS INTEGER) RETURNING text"
            if not (gone := database.execute(delete, [str(number)]).fetchall()):
                raise AgentError(f"There is no note {number}.")
            unindex = "INSERT INTO words (words, rowid, text) VALUES ('delete', ?, ?)"
            database.execute(unindex, [number, indexed(gone[0][0])])
            database.execute("INSERT INTO words (words) VALUES ('optimize')")
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def recall(self, query: str, limit: int = 5, strict: bool = False) -> list[Note]:
        """The notes that match best. With `strict`, only those that share a rare word."""
        if not query.strip() or not self.notes(1):
            return []
        from atomic_agent.knowledge.recall import search

        select = "SELECT id, text, time, source FROM notes WHERE id = ?"
        found = search(self._open(), _clean(query), limit, strict)
        return [Note(*row) for number in found for row in self._rows(select, number)]

    def _open(self) -> sqlite3.Connection:
        if not self._database:
            self._database = connect(self._path, MIGRATIONS)
            self._database.execute("PRAGMA secure_delete = ON")  # the index moves words about
        return self._database

    def _rows(self, query: str, *values: object) -> list[Any]:
        if not (self._database or os.path.exists(self._path)):
            return []
        return self._open().execute(query, values).fetchall()

    def _add_version(
        self, database: sqlite3.Connection, key: str, value: str | None, source: str
    ) -> None:
        row = [key, value, time.time(), source]
        database.execute("INSERT INTO facts VALUES (NULL, ?, ?, ?, ?)", row)


def size(facts: Iterable[Fact]) -> int:
    return sum(len(fact.id) + len(fact.value or "") + 4 for fact in facts)


def show_facts(facts: Sequence[Fact]) -> str:
    return "\n".join(f"{fact.id}: {fact.value}" for fact in facts)


def show_notes(notes: Sequence[Note], query: str, limit: int) -> str:
    if not notes:
        return ""
    from atomic_agent.knowledge.recall import excerpt

    return "\n".join(f"[{note.id}] {excerpt(note.text, query, limit)}" for note in notes)


def check_fact(key: str, value: str) -> tuple[str, str]:
    """The fact as it would be stored. Raises if it may not be."""
    from atomic_agent.knowledge.secrets import is_secret

    name, value = fact_key(_clean(key)), _clean(value)
    if not 0 < len(name) <= KEY_LIMIT:
        raise UsageError(f"A fact's key needs between 1 and {KEY_LIMIT} characters.")
    if not 0 < len(value) <= VALUE_LIMIT:
        raise UsageError(
            f"A fact's value needs between 1 and {VALUE_LIMIT:,} characters. Longer text is a note."
        )
    if is_secret(key, value):
        raise AgentError(SECRET)
    return name, value


def check_note(text: str) -> str:
    """The note as it would be stored. Raises if it may not be."""
    from atomic_agent.knowledge.secrets import holds_secret

    if not 0 < len(text := _clean(text)) <= NOTE_LIMIT:
        raise UsageError(f"A note needs between 1 and {NOTE_LIMIT:,} characters.")
    if holds_secret(text):
        raise AgentError(SECRET)
    return text


def _clean(text: str) -> str:
    # An argument that is not UTF-8 arrives with lone surrogates, which SQLite refuses.
    return text.encode(errors="replace").decode("utf-8-sig").replace("\r\n", "\n").strip()


def _digest(text: str) -> int:
    return crc32(text.encode())
