"""A workspace's change sets: applying, keeping, undoing, and repairing after a crash."""

import contextlib
import hashlib
import os
import time
from collections.abc import Container, Iterator, Sequence

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from atomic_agent.core.errors import AgentError, Conflict, Refusal, ToolError, UsageError
from atomic_agent.core.tool import Intent
from atomic_agent.core.workspace import shown
from atomic_agent.gate.policy import Policy, decide
from atomic_agent.gate.rules import Rules
from atomic_agent.store.files import locked, publish, sync
from atomic_agent.store.versioned import read_versioned
from atomic_agent.workspace import journal
from atomic_agent.workspace.entries import OTHER, Blobs, Change, parents
from atomic_agent.workspace.records import DAMAGED, VERSION, Records
from atomic_agent.workspace.records import ChangeSet as ChangeSet
from atomic_agent.workspace.records import State as State
from atomic_agent.workspace.records import change_set as change_set
from atomic_agent.workspace.scratch import remove

NEXT = ".next"
PARTLY = "Take back that edit first, or undo other change sets one by one."
VANISHED_SECONDS = 30 * 86400


class Transaction(Struct, frozen=True):
    root: str
    steps: list[journal.Step]
    sets: list[str]  # their next records are written beforehand, so that committing needs no space
    version: int = VERSION


def key(root: str) -> str:
    return hashlib.sha256(os.fsencode(root)).hexdigest()[:16]


class History:
    def __init__(self, state: str, root: str) -> None:
        folder = os.path.join(state, "changes", key(root))
        self.root = root
        self._records = _records(folder)
        self.blobs = self._records.blobs
        self._journal = os.path.join(state, "journal", key(root))
        self._state = state
        self._label = os.path.join(folder, "root")
        self._pruned: str | None = None  # the turn in which old sets were last forgotten

    def sets(self) -> list[ChangeSet]:
        """All of them, oldest first."""
        return self._records.all()

    def get(self, name: str) -> ChangeSet:
        return self._records.get(name)

    def find(self, name: str) -> ChangeSet | None:
        return self._records.find(name)

    def state(self, name: str) -> State | None:
        """None if there is no such set."""
        return record.state if (record := self.find(name)) else None

    def diff(self, record: ChangeSet) -> str:
        from atomic_agent.workspace.diff import of_changes

        return of_changes(record.changes, self.blobs)

    def save(self, record: ChangeSet) -> None:
        with self._locked():
            self._records.save(record)
            self._prune(record.turn)

    def apply(self, record: ChangeSet) -> None:
        """Land a change set that the gate allowed, or raise `Conflict`. Twice does nothing."""
        with self._locked():
            if self.state(record.id) != "applied":
                self._transact(record.changes, [record], "applied")
                self._prune(record.turn)

    def restore(self, name: str, rules: Rules) -> ChangeSet:
        """Land a stored set at the user's word, as a step of its own. Deny rules still hold."""
        record = self.get(name)
        paths = tuple(os.path.join(self.root, change.path) for change in record.changes)
        policy = Policy("bypass", rules=rules, root=self.root)
        decision = decide("solo", policy, "fs.write", Intent("write", paths=paths))
        if decision.verdict == "deny":
            raise Refusal(decision.reason)
        if lost := [change.path for change in record.changes if change.old == OTHER]:
            raise Conflict(lost)
        self.apply(replace(record, turn=f"{record.id}-{time.time_ns()}"))
        return record

    def discard(self, name: str) -> None:
        """Forget a set that is not applied, and free its disk."""
        with self._locked():
            if self.get(name).state == "applied":
                raise UsageError(f"{name} is applied. Undo it first.")
            self._records.drop([name])

    def strike(self, name: str, paths: Container[str]) -> None:
        """Take paths out of a set that waits, since other work has taken their place."""
        with self._locked():
            if (record := self.find(name)) and record.state in ("kept", "failed"):
                files = [it for it in record.changes if it.is_file and it.path not in paths]
                needed = {path for it in files for path in (it.path, *parents(it.path))}
                if rest := [it for it in record.changes if it.path in needed]:
                    self._records.save(replace(record, changes=rest))
                else:
                    self._records.drop([name])

    def undo(self, steps: int = 1, name: str | None = None) -> list[ChangeSet]:
        """Take back the latest turns that changed files, or one set. Returns the sets."""
        with self._locked():
            applied = [record for record in self.sets() if record.state == "applied"]
            turns = list(dict.fromkeys(record.turn for record in reversed(applied)))[:steps]
            records = [self.get(name)] if name else [it for it in applied if it.turn in turns]
            if name and records[0].state != "applied":
                raise UsageError(f"{name} is not applied, so there is nothing to undo.")
            try:
                if records:
                    self._transact(_inverse(records), records, "undone")
            except Conflict as conflict:
                raise AgentError(f"{conflict} {PARTLY}") from None
            return records

    def repair(self) -> list[str]:
        with locked(self.root):
            return self._finish()

    def _prune(self, turn: str) -> None:
        if self._pruned != turn:
            self._pruned = turn
            with contextlib.suppress(AgentError, OSError):  # the change itself has landed
                if not os.path.exists(self._label):
                    publish(self._label, os.fsencode(self.root))
                    _forget_vanished(os.path.dirname(os.path.dirname(self._label)))
                self._records.prune()

    def _transact(self, changes: list[Change], records: list[ChangeSet], state: State) -> None:
        if stale := journal.stale(self.root, changes):
            raise Conflict(stale)
        steps = journal.plan(self.root, changes, os.urandom(4).hex())
        transaction = Transaction(self.root, steps, [it.id for it in records])
        publish(f"{self._journal}.open", msgspec.json.encode(transaction))
        try:
            for record in records:
                self._records.save(replace(record, state=state, time=time.time()), NEXT)
            journal.forward(steps, self.blobs)
            os.rename(f"{self._journal}.open", f"{self._journal}.committed")
            sync(os.path.dirname(self._journal))
        except Conflict as conflict:
            raise Conflict([shown(path, self.root) for path in conflict.paths]) from None
        except PermissionError as error:  # which names a file of ours, not of the user's
            folder = os.path.dirname(error.filename or "")
            raise ToolError(f"Nothing was written, as you may not write in {folder}.") from None
        finally:
            self._finish()

    def _finish(self) -> list[str]:
        """Complete a transaction that committed; roll back one that did not."""
        notes = []
        if transaction := _transaction(path := f"{self._journal}.committed"):
            for record in map(self._records.path, transaction.sets):
                with contextlib.suppress(FileNotFoundError):
                    os.replace(record + NEXT, record)
        elif transaction := _transaction(path := f"{self._journal}.open"):
            saved = journal.backward(transaction.steps, self._state)
            for record in map(self._records.path, transaction.sets):
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(record + NEXT)
            notes = [f"Rolled back an interrupted change in {self.root}."]
            notes += [f"A file had been edited since; its older text is in {it}." for it in saved]
        else:
            return []
        journal.clear(transaction.steps)
        os.unlink(path)
        return notes

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        # On the folder itself, so that agents with different state folders also take turns.
        with locked(self.root):
            self._finish()
            yield


def _transaction(path: str) -> Transaction | None:
    return read_versioned(path, Transaction, VERSION, DAMAGED)


def _inverse(records: Sequence[ChangeSet]) -> list[Change]:
    inverse: dict[str, Change] = {}
    for change in (change for record in records for change in record.changes):
        earlier = inverse.get(change.path)
        if earlier and earlier.old != change.old and change.is_file:
            raise Conflict([change.path])  # it was edited between two of the sets
        original = earlier.new if earlier else change.old
        inverse[change.path] = Change(change.path, change.new, original)
    return [change for change in inverse.values() if change.old != change.new]


def owner(state: str, name: str) -> str | None:
    """The workspace that has this change set, if it is still there."""
    for folder, root in _workspaces(os.path.join(state, "changes")):
        if os.path.isdir(root) and os.path.exists(_records(folder).path(name)):
            return root
    return None


def _records(folder: str) -> Records:
    return Records(os.path.join(folder, "sets"), Blobs(os.path.join(folder, "blobs")))


def _workspaces(shelf: str) -> Iterator[tuple[str, str]]:
    for name in os.listdir(shelf) if os.path.isdir(shelf) else ():
        with contextlib.suppress(OSError), open(os.path.join(shelf, name, "root"), "rb") as file:
            yield os.path.join(shelf, name), os.fsdecode(file.read())


def _forget_vanished(shelf: str) -> None:
    """Drop the sets of folders that are long gone, unless work still waits among them."""
    for folder, root in list(_workspaces(shelf)):
        if not os.path.exists(root):
            sets, old = _records(folder).all(), time.time() - VANISHED_SECONDS
            if all(record.state != "kept" and record.time < old for record in sets):
                remove(folder)


def recover(state: str) -> list[str]:
    """Repair every workspace that a crash left in mid-change. Returns lines for the user."""
    folder, notes = os.path.join(state, "journal"), []
    for name in os.listdir(folder):
        path = os.path.join(folder, name)
        with contextlib.suppress(FileNotFoundError):  # done meanwhile, or the folder is gone
            if name.endswith((".open", ".committed")):
                if transaction := _transaction(path):
                    notes += History(state, transaction.root).repair()
            elif os.path.getmtime(path) < time.time() - 60:
                os.unlink(path)  # a journal that was never finished
    return notes
