"""A store that lives in an SQLite file or, to be shared by machines, in PostgreSQL."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from atomic_agent.core.errors import AgentError, UsageError
from atomic_agent.core.text import line
from atomic_agent.store.database import connect

SCHEMA = "atomic_agent"  # ours alone, in a database that may hold other things

Migrations = Sequence[Sequence[str]]


class Unreachable(AgentError):
    """The database did not answer. Trying again may help."""


def shared_url() -> str | None:
    """`DATABASE_URL`, if it names PostgreSQL. Any other is some project's own."""
    scheme, _, rest = os.environ.get("DATABASE_URL", "").strip().partition("://")
    ours = scheme.lower().partition("+")[0] in ("postgres", "postgresql")
    return f"postgresql://{rest}" if ours else None


class Sql:
    """`address` is a PostgreSQL URL or a file's path. Threads may share one of these."""

    def __init__(self, address: str, name: str, migrations: Migrations, make: bool = True) -> None:
        self.shared = address.startswith("postgresql://")
        self._address = address
        self._lock = threading.RLock()
        self._depth = 0
        self._due = (name, migrations) if self.shared else None
        self._connection: Any = None if self.shared else connect(address, migrations)
        try:
            self.ready(make)
        except BaseException:
            self.close()
            raise

    def ready(self, make: bool) -> bool:
        """Whether the store is there. Only with `make` is it added to a shared database."""
        if (due := self._due) and (make or self._version(due[0], len(due[1]))):
            self._migrate(*due)
            self._due = None
        return not self._due

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def __call__(self, statement: str, *values: object) -> list[tuple[Any, ...]]:
        """Run one statement, with `?` for each value, and return its rows."""
        with self._lock:
            if not self.shared:
                return list(self._connection.execute(statement, values))
            import psycopg

            try:
                if not self._depth and (self._connection is None or self._connection.closed):
                    self._connection = psycopg.connect(
                        self._address, autocommit=True, connect_timeout=10, tcp_user_timeout=30_000
                    )
                    self._connection.execute(f"SET search_path = {SCHEMA}")
                cursor = self._connection.execute(statement.replace("?", "%s"), values)
                return list(cursor) if cursor.description else []
            except psycopg.OperationalError as error:
                raise Unreachable(f"PostgreSQL at DATABASE_URL: {line(str(error), 300)}") from None
            except psycopg.ProgrammingError as error:
                # The text of one without a state is about the URL, and may quote its password.
                cause = line(str(error), 300) if error.sqlstate else "it is not a valid URL."
                raise UsageError(f"PostgreSQL at DATABASE_URL: {cause}") from None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._lock:
            self("BEGIN" if self.shared else "BEGIN IMMEDIATE")
            self._depth += 1
            try:
                yield
                self("COMMIT")
            except BaseException:
                if not getattr(self._connection, "closed", False):
                    self._connection.rollback()
                raise
            finally:
                self._depth -= 1

    def _migrate(self, name: str, migrations: Migrations) -> None:
        if self._version(name, len(migrations)) == len(migrations):
            return
        with self.transaction():
            self("SELECT pg_advisory_xact_lock(hashtext(?))", SCHEMA)
            self(f"CREATE SCHEMA IF NOT EXISTS {SCHEMA}")
            self("CREATE TABLE IF NOT EXISTS formats (name TEXT PRIMARY KEY, version INTEGER)")
            for statements in migrations[self._version(name, len(migrations)) :]:
                for statement in statements:
                    self(statement)
            self("DELETE FROM formats WHERE name = ?", name)
            self("INSERT INTO formats VALUES (?, ?)", name, len(migrations))

    def _version(self, name: str, newest: int) -> int:
        made = self("SELECT to_regclass('formats')")[0][0]
        rows = self("SELECT version FROM formats WHERE name = ?", name) if made else []
        version: int = rows[0][0] if rows else 0
        if version > newest:
            raise UsageError(
                f"The {name} at DATABASE_URL were stored by a newer atomic-agent. "
                "Upgrade to open them."
            )
        return version
