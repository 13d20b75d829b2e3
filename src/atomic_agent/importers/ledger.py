"""imports.sqlite: what came in before, so that what the user has since deleted stays away."""

import os

from atomic_agent.store.database import connect

MIGRATIONS = [
    ["CREATE TABLE imported (source TEXT, key TEXT, mark TEXT, PRIMARY KEY (source, key))"]
]


class Ledger:
    """Only `save` makes the file. Marks that are lost cost a second look, and nothing else."""

    def __init__(self, state: str, source: str) -> None:
        self._path = os.path.join(state, "imports.sqlite")
        self._source = source
        self._unsaved: dict[str, str] = {}
        self._database = connect(self._path, MIGRATIONS) if os.path.exists(self._path) else None
        query = "SELECT key, mark FROM imported WHERE source = ?"
        self._marks = dict(self._database.execute(query, [source])) if self._database else {}

    def close(self) -> None:
        if self._database:
            self._database.close()

    def get(self, key: str) -> str | None:
        return self._marks.get(key)

    def set(self, key: str, mark: str = "") -> None:
        if self._marks.get(key) != mark:
            self._marks[key] = self._unsaved[key] = mark

    def save(self) -> None:
        """To be called only once what the marks stand for is stored."""
        if self._unsaved:
            self._database = self._database or connect(self._path, MIGRATIONS)
            rows = ((self._source, *it) for it in self._unsaved.items())
            with self._database:
                self._database.execute("BEGIN IMMEDIATE")
                self._database.executemany("REPLACE INTO imported VALUES (?, ?, ?)", rows)
            self._unsaved.clear()
