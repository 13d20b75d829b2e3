"""A workspace's change sets: applying, keeping, undoing, and repairing after a crash."""

import contextlib
import fcntl
import hashlib
import os
import time
from collections.abc import Iterator, Sequence
from typing import Literal, TypeVar

import msgspec
from msgspec import Struct

from atomic_agent.core.errors import AgentError, Conflict, UsageError
from atomic_agent.core.workspace import shown
from atomic_agent.workspace import journal
from atomic_agent.workspace.entries import Blobs, Change, publish

VERSION = 1

# kept: finished work that could not be applied. failed: work that did not pass, for `resume`.
State = Literal["applied", "undone", "kept", "failed"]


class ChangeSet(Struct, frozen=True):
    id: str
    state: State
    title: str
    turn: str  # `undo` takes back all the sets of one turn together
    changes: list[Change]
    time: float  # of its latest change of state
    version: int = VERSION

    @property
    def files(self) -> list[str]:
        return sorted(change.path for change in self.changes if change.is_file)


class Transaction(Struct, frozen=True):
    root: str
    steps: list[journal.Step]
    records: list[ChangeSet]  # to save once it has committed
    version: int = VERSION


def change_set(changes: Sequence[Change], title: str, turn: str, state: State) -> ChangeSet:
    return ChangeSet(os.urandom(4).hex(), state, title, turn, list(changes), time.time())


class History:
    def __init__(self, state: str, root: str) -> None:
        key = hashlib.sha256(os.fsencode(root)).hexdigest()[:16]
        self.root = root
        self.blobs = Blobs(os.path.join(state, "changes", key, "blobs"))
        self._records = os.path.join(state, "changes", key, "sets")
        self._journal = os.path.join(state, "journal", key)

    def sets(self) -> list[ChangeSet]:
        """All of them, oldest first."""
        names = os.listdir(self._records) if os.path.isdir(self._records) else []
        found = [self.get(name[:-5]) for name in names if name.endswith(".json")]
        return sorted(found, key=lambda record: record.time)

    def get(self, name: str) -> ChangeSet:
        path = os.path.join(self._records, f"{os.path.basename(name)}.json")
        if not os.path.exists(path):
            raise UsageError(f"{self.root} has no change set {name}.")
        return _load(path, ChangeSet)

    def save(self, record: ChangeSet) -> None:
        publish(os.path.join(self._records, f"{record.id}.json"), msgspec.json.encode(record))

    def apply(self, record: ChangeSet) -> None:
        """Land a change set, or raise `Conflict`. Applying one again does nothing."""
        with self._locked():
            with contextlib.suppress(UsageError):
                if self.get(record.id).state == "applied":
                    return
            self._transact(record.changes, [record], "applied")

    def undo(self) -> list[ChangeSet]:
        """Take back the latest turn that changed files. Returns its sets."""
        with self._locked():
            applied = [record for record in self.sets() if record.state == "applied"]
            records = [record for record in applied if record.turn == applied[-1].turn]
            inverse: dict[str, Change] = {}
            for change in (change for record in records for change in record.changes):
                later = inverse.get(change.path)
                if later and later.old != change.old and change.is_file:
                    raise Conflict([change.path])  # it was edited between two of the sets
                original = later.new if later else change.old
                inverse[change.path] = Change(change.path, change.new, original)
            if records:
                changes = [change for change in inverse.values() if change.old != change.new]
                self._transact(changes, records, "undone")
            return records

    def repair(self) -> list[str]:
        with self._lock():
            return self._finish()

    def _transact(self, changes: list[Change], records: list[ChangeSet], state: State) -> None:
        if stale := journal.stale(self.root, changes):
            raise Conflict(stale)
        steps = journal.plan(self.root, changes, os.urandom(4).hex())
        records = [msgspec.structs.replace(it, state=state, time=time.time()) for it in records]
        transaction = Transaction(self.root, steps, records)
        publish(f"{self._journal}.open", msgspec.json.encode(transaction))
        try:
            journal.forward(steps, self.blobs)
            publish(f"{self._journal}.committed", msgspec.json.encode(transaction))
        except Conflict as conflict:
            raise Conflict([shown(path, self.root) for path in conflict.paths]) from None
        finally:
            self._finish()

    def _finish(self) -> list[str]:
        """Complete a transaction that committed; roll back one that did not."""
        opened, committed = f"{self._journal}.open", f"{self._journal}.committed"
        notes = []
        if os.path.exists(committed):
            transaction = _load(committed, Transaction)
            journal.clear(transaction.steps)
            for record in transaction.records:
                self.save(record)
        elif os.path.exists(opened):
            steps = _load(opened, Transaction).steps
            saved = journal.backward(steps)
            journal.clear(steps)
            notes = [f"Rolled back an interrupted change in {self.root}."]
            notes += [f"A file had been edited since; its older text is in {it}." for it in saved]
        for path in (opened, committed):
            with contextlib.suppress(FileNotFoundError):
                os.unlink(path)
        return notes

    @contextlib.contextmanager
    def _lock(self) -> Iterator[None]:
        # On the folder itself, so that agents with different state folders also take turns.
        descriptor = os.open(self.root, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        with self._lock():
            self._finish()
            yield


def recover(state: str) -> list[str]:
    """Repair every workspace that a crash left in mid-change. Returns lines for the user."""
    folder, notes = os.path.join(state, "journal"), []
    for name in os.listdir(folder):
        if name.endswith((".open", ".committed")):
            with contextlib.suppress(FileNotFoundError):  # done meanwhile, or the folder is gone
                root = _load(os.path.join(folder, name), Transaction).root
                notes += History(state, root).repair()
    return notes


class _Versioned(Struct):
    version: int


T = TypeVar("T")


def _load(path: str, kind: type[T]) -> T:
    with open(path, "rb") as file:
        data = file.read()
    try:
        if msgspec.json.decode(data, type=_Versioned).version > VERSION:
            raise AgentError(f"{path} was made by a newer atomic-agent. Upgrade to open it.")
        return msgspec.json.decode(data, type=kind)
    except msgspec.MsgspecError as error:
        raise AgentError(f"{path} is damaged ({error}). Move it away to go on.") from None
