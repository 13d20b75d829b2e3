"""What the writers of one import share: its options, its ledger and its report."""

import hashlib
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from atomic_agent.core.errors import AgentError
from atomic_agent.core.text import line
from atomic_agent.importers.ledger import Ledger
from atomic_agent.importers.records import Kind
from atomic_agent.importers.report import Item, Report, Status
from atomic_agent.importers.secrets import Censor

TAKEN = "Another has that name here. Pass --overwrite to replace it."
TWICE = "The source has another of that name, which comes first."

Verdict = tuple[Status, str]


class Run:
    """Unless it is `real`, the same decisions are taken, and only the storing is left out."""

    def __init__(self, source: str, state: str, real: bool, secrets: bool, overwrite: bool) -> None:
        self.source, self.state = source, state
        self.real, self.move_secrets, self.overwrite = real, secrets, overwrite
        self.ledger = Ledger(state, source)
        self.censor = Censor(())
        self._items: list[Item] = []

    def close(self) -> None:
        self.ledger.close()

    def imported(self, key: str) -> bool:
        return self.ledger.get(key) is not None and not self.overwrite

    def stored(self) -> None:
        """Record that all which the ledger was told has arrived."""
        if self.real:
            self.ledger.save()

    def tell(self, kind: Kind, name: str, status: Status, detail: str = "") -> None:
        name = os.fsencode(name).decode(errors="replace")
        self._items.append(Item(kind, name, status, detail.strip()))

    @contextmanager
    def trying(self, kind: Kind, name: str) -> Iterator[None]:
        """Whatever another program has put in a file, it costs only that file."""
        try:
            yield
        except (AgentError, sqlite3.Error, msgspec.ValidationError) as error:
            self.tell(kind, name, "error", str(error))
        except OSError as error:
            self.tell(kind, name, "error", f"{error.strerror or error}.")
        except UnicodeDecodeError:
            self.tell(kind, name, "error", "It is not UTF-8 text.")
        except Exception as error:
            self.tell(kind, name, "error", f"Its format is not known ({type(error).__name__}).")

    def report(self) -> Report:
        items = [
            Item(it.kind, line(self.censor(it.name), 300), it.status, self.censor(it.detail))
            for it in self._items
        ]
        return Report(self.source, not self.real, items)


def digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:24]
