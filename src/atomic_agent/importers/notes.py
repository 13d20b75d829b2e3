"""Storing a source's rules and memory, as facts and notes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import nullcontext

from atomic_agent.core.errors import AgentError
from atomic_agent.importers.records import Note
from atomic_agent.importers.report import KNOWN
from atomic_agent.importers.run import TAKEN, Run, Verdict, digest
from atomic_agent.knowledge import memory
from atomic_agent.knowledge.secrets import holds_secret
from atomic_agent.store.discreet import WITHHELD

PINNED = memory.PROFILE_LIMIT * 3 // 4  # the rest is left for what is learnt later
MOST_PINNED = 2 * PINNED // memory.VALUE_LIMIT + 1  # pieces of one file
OUTDATED = "outdated"  # in the ledger: an import took it away, so another may bring it back
BATCH = 500  # a running agent may be waiting to save something


class NoteWriter:
    def __init__(self, run: Run, store: memory.Memory) -> None:
        self._run, self._memory = run, store
        self._facts = {fact.id: fact for fact in store.facts()}
        self._seen: set[str] = set()
        self._files: Counter[str] = Counter()

    def write(self, notes: Sequence[Note]) -> None:
        run = self._run
        for start in range(0, len(notes), BATCH):
            with self._memory.transaction() if run.real else nullcontext() as database:
                for note in notes[start : start + BATCH]:
                    with run.trying("memory", note.name):
                        self._note(note)
                    if database and not database.in_transaction:  # SQLite has undone the batch
                        raise AgentError(
                            "Memory could not be saved. Free some disk space, and import again."
                        )
            run.stored()

    def _note(self, note: Note) -> None:
        run = self._run
        # Memory takes no secret under any flag, since it is sent to models.
        lines = run.censor(note.text).split("\n")
        text = "\n".join(WITHHELD if holds_secret(it) else it for it in lines)
        remark = "" if text == note.text else "What looked like a secret was left out."
        pieces = list(_pieces(text, memory.VALUE_LIMIT if note.pinned else memory.NOTE_LIMIT))
        if note.pinned:
            self._files[note.name] += 1  # two workspaces may have one name
            count = self._files[note.name]
            self._rules(note.name + f" ({count})" * (count > 1), pieces, remark)
        else:
            for piece in pieces:
                self._piece(note.name, piece, remark)

    def _rules(self, file: str, pieces: list[str], remark: str) -> None:
        """Make the file's facts say what it says now, unless the user has changed them here."""
        source = self._run.source
        for number in range(1, max(len(pieces), MOST_PINNED) + 1):
            name = f"{file} {number}" if number > 1 else file
            key = memory.fact_key(f"{source} {name}"[-memory.KEY_LIMIT :])
            piece, old = "".join(pieces[number - 1 : number]), self._facts.get(key)
            outdated = old is not None and old.source == source and old.value != piece
            if old and outdated:
                self._run.ledger.set(f"note {digest(old.value)}", OUTDATED)
            if piece:
                self._piece(name, piece, remark, key, outdated)
            if outdated and self._facts[key] is old:  # its text is gone, or no longer fits
                if self._run.real:
                    self._memory.remove(key, source)
                del self._facts[key]
                self._run.tell("memory", name, "migrated", "Its outdated fact was removed.")

    def _piece(self, name: str, text: str, remark: str, key: str = "", again: bool = False) -> None:
        """With a `key`, it is pinned if there is room."""
        run, mark = self._run, f"note {digest(text)}"
        known = run.imported(mark) and run.ledger.get(mark) != OUTDATED
        if mark in self._seen or (known and not again):
            return run.tell("memory", name, "skipped", KNOWN)
        self._seen.add(mark)
        status, detail = self._pin(key, text, again) if key else self._jot(text)
        if status != "conflict":
            run.ledger.set(mark)
        return run.tell("memory", name, status, f"{detail} {remark * (status != 'skipped')}")

    def _pin(self, key: str, text: str, again: bool) -> Verdict:
        run = self._run
        key, text = memory.check_fact(key, text)
        old = self._facts.get(key)
        if not again and any(fact.value == text for fact in self._facts.values()):
            return "skipped", KNOWN
        if old and old.source != run.source and not run.overwrite:
            return "conflict", TAKEN
        facts = self._facts | {key: memory.Fact(key, text, 0, run.source)}
        if memory.size(facts.values()) > PINNED:
            return self._jot(text, "Facts are full, so it is a note.")
        if run.real:
            self._memory.set(key, text, run.source)
        self._facts = facts
        return "migrated", "Every conversation is told it."

    def _jot(self, text: str, remark: str = "") -> Verdict:
        if self._memory.find_note(text):
            return "skipped", KNOWN
        if self._run.real:
            self._memory.add_note(text, self._run.source)
        else:
            memory.check_note(text)
        return "migrated", remark


def _pieces(text: str, size: int) -> Iterator[str]:
    """Cut between paragraphs or lines, where that is possible."""
    at = 0
    while at < len(text):
        cuts = (text.rfind(mark, at + size // 2, at + size) for mark in ("\n\n", "\n", " "))
        end = at + size
        if end < len(text):
            end = next((it for it in cuts if it > 0), end)
        if piece := text[at:end].strip():
            yield piece
        at = end
