"""imports.sqlite: what came in before, so that what the user has since deleted stays away."""

import os

from atomic_agent.store.database import connect

MIGRATIONS = [
    ["CREATE TABLE imported (source TEXT, key TEXT, mark TEXT, PRIMARY KEY (source, key))"]
]


class Ledger:
    """Reading never makes the file, and in a dry run nor does writing."""

    def __init__(self, state: str, source: str, dry_run: bool) -> None:
        self._path = os.path.join(state, "imports.sqlite")
        self._source = source
        self._dry_run = dry_run
        self._database = connect(self._path, MIGRATIONS) if os.path.exists(self._path) else None
        query = "SELECT key, mark FROM imported WHERE source = ?"
        self._marks = dict(self._database.execute(query, [source])) if self._database else {}

    def close(self) -> None:
        if self._database:
            self._database.close()

    def get(self, key: str) -> str | None:
        return self._marks.get(key)

    def set(self, key: str, mark: str = "") -> None:
        if not self._dry_run and self._marks.get(key) != mark:
            self._database = self._database or connect(self._path, MIGRATIONS)
            self._database.execute(
                "REPLACE INTO imported VALUES (?, ?, ?)", [self._source, key, mark]
            )
        self._marks[key] = mark
