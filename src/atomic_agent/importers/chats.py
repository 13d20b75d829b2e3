"""Storing a source's conversations, one at a time."""

import os
import re
import time
from collections.abc import Callable, Iterator, Sequence

from atomic_agent.core.events import Event, ModelReplied, Progress, TurnFinished, TurnStarted
from atomic_agent.core.text import line
from atomic_agent.importers import conversations
from atomic_agent.importers.records import Chat, Part, Skipped
from atomic_agent.importers.report import KNOWN
from atomic_agent.importers.run import TWICE, Run, Verdict, digest
from atomic_agent.store.sessions import Session, Sessions

BATCH = 200
ATTACHED = re.compile(r"(?s)\A(?:<(file|skill) name=.*?</\1>\s*)+")


class ChatWriter:
    """`sessions` is None in a dry run that finds no store."""

    def __init__(self, run: Run, sessions: Sessions | None) -> None:
        self._run, self._sessions = run, sessions
        self._seen: set[str] = set()

    def write(self, parts: Sequence[Part], progress: Callable[[Progress], None]) -> None:
        for done, part in enumerate(parts):
            progress(Progress("Conversations", done, len(parts)))
            with self._run.trying("conversation", part.name):
                self._part(part)
            if done % BATCH == 0:
                self._run.stored()
        if parts:
            progress(Progress("Conversations", len(parts), len(parts)))

    def _part(self, part: Part) -> None:
        run, key = self._run, f"file {digest(os.fsencode(part.name))}"
        if part.stamp and run.imported(key) and run.ledger.get(key) == part.stamp:
            run.tell("conversation", part.name, "skipped", KNOWN)
            return
        for record in part.read():
            if isinstance(record, Skipped):
                run.tell("conversation", part.name, "skipped", record.reason)
            elif isinstance(record, Chat):
                status, detail = self._chat(record)
                run.tell("conversation", part.name, status, detail)
                if part.stamp and (status == "migrated" or detail in (KNOWN, TWICE)):
                    run.ledger.set(key, part.stamp)

    def _chat(self, chat: Chat) -> Verdict:
        run = self._run
        id = digest([run.source, chat.id])[:12]
        timed = conversations.events(chat.steps, id, run.source, run.censor)
        new, key = [event for _, event in timed], f"chat {id}"
        if not new:
            return "skipped", "Nothing was asked in it."
        if id in self._seen:
            return "skipped", TWICE
        self._seen.add(id)
        old = self._sessions.events(id) if self._sessions else []
        if old[: len(new)] == new or (not old and run.imported(key)):
            run.ledger.set(key)
            return "skipped", KNOWN
        grown = new[: len(old)] == old
        if not (grown or run.overwrite or _outdated(old, new, run.source)):
            return "conflict", "It differs from the copy here. Pass --overwrite to replace that."
        if run.real and self._sessions:
            now = next((when for when, _ in timed if when), time.time())
            timed = [(now := when or now, event) for when, event in timed]
            asked = next(event.text for event in new if isinstance(event, TurnStarted))
            title = line((run.censor(chat.title) or ATTACHED.sub("", asked) or asked)[:999], 80)
            session = Session(id, chat.workspace, title, timed[0][0], timed[-1][0])
            self._sessions.insert(session, timed[len(old) :] if grown else timed, replace=not grown)
        run.ledger.set(key)
        return "migrated", f"It is {id}."


def _outdated(old: list[Event], new: list[Event], source: str) -> bool:
    """Whether the copy here is as it was imported, and has nothing that the source lacks."""
    turns = {at: it.model for at, it in enumerate(old) if isinstance(it, TurnStarted)}
    if {*turns.values()} != {source} or not isinstance(old[-1], TurnFinished):
        return False
    # Its last turn may have been under way, or an earlier release may have read it otherwise.
    end, replies = max(turns) + 1, _replies(new)
    return new[:end] == old[:end] or all(it in replies for it in _replies(old))


def _replies(events: list[Event]) -> Iterator[list[str]]:
    for reply in (it.message for it in events if isinstance(it, ModelReplied)):
        yield [reply.text, *(call.arguments for call in reply.calls)]
