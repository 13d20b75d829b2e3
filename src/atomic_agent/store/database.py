"""Opening one of our SQLite stores: never another program's, never a newer one."""

import os
import sqlite3
import time
from collections.abc import Sequence

from atomic_agent.core.errors import UsageError
from atomic_agent.store.state import VARIABLE, make_private
from atomic_agent.store.versioned import newer

APPLICATION_ID = 0x41544147  # "ATAG"


def connect(path: str, migrations: Sequence[Sequence[str]]) -> sqlite3.Connection:
    """Open a store in autocommit mode. Its format version is the number of migrations run."""
    make_private(os.path.dirname(path))
    if not os.path.exists(path):
        os.close(os.open(path, os.O_CREAT, 0o600))
    database = sqlite3.connect(path, timeout=30, isolation_level=None, check_same_thread=False)
    try:
        if _version(database, path, len(migrations)) < len(migrations):
            _migrate(database, path, migrations)
        database.execute("PRAGMA synchronous = NORMAL")
    except BaseException:
        database.close()
        raise
    return database


def _version(database: sqlite3.Connection, path: str, newest: int) -> int:
    foreign = UsageError(
        f"{path} was made by another program, so it is left alone. "
        f"Set {VARIABLE} to a folder for this one."
    )
    try:
        owner, version, tables = database.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version"
        ).fetchone()
    except sqlite3.OperationalError:
        raise
    except sqlite3.DatabaseError:
        raise foreign from None
    if owner != APPLICATION_ID and (owner or version or tables):
        raise foreign
    if version > newest:
        raise newer(path)
    return int(version)


def _migrate(database: sqlite3.Connection, path: str, migrations: Sequence[Sequence[str]]) -> None:
    with database:
        database.execute("BEGIN IMMEDIATE")
        # Read again under the lock, since another process may have got here first.
        for statements in migrations[_version(database, path, len(migrations)) :]:
            for statement in statements:
                database.execute(statement)
        database.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        database.execute(f"PRAGMA user_version = {len(migrations)}")
    for _ in range(200):
        try:
            database.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError:  # this one statement does not wait for a lock
            time.sleep(0.01)
