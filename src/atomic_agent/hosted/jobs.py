"""Planner turns and research jobs: their order, their share of the cap, and who holds them."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, Literal

import msgspec
from msgspec import Struct

from atomic_agent.core.errors import AgentError, Halt
from atomic_agent.core.events import Event, Notice, TurnFinished
from atomic_agent.core.messages import Json
from atomic_agent.core.text import line
from atomic_agent.hosted.document import Document, new_id
from atomic_agent.hosted.store import ROOM, TURNS, Store, as_text
from atomic_agent.loop.accounts import charge_in
from atomic_agent.store.sql import Unreachable
from atomic_agent.web.guards import Problem

MOST_OPEN = 10  # jobs of one document

Kind = Literal["turn", "research"]

# Turns go one at a time. Research runs beside later jobs, once it has its allowance.
READY = """
    SELECT id, ticket FROM document_jobs AS job
    WHERE state != 'ended' AND state != 'waiting' AND (state = 'running' OR NOT EXISTS (
        SELECT 1 FROM document_jobs WHERE document = job.document AND number < job.number
        AND state != 'ended' AND (kind = 'turn' OR state = 'queued')))"""


class Report(Struct, frozen=True, forbid_unknown_fields=True):
    """What research hands to the result tool."""

    summary: str
    report: str


class Job(Struct, frozen=True):
    id: str
    document: str
    number: int
    kind: Kind
    sign_in: str  # whose rights it has
    login: str
    prompt: str
    state: Literal["queued", "running", "waiting", "ended"]
    ticket: int
    holder: str | None
    began: int | None  # its events are those after this number
    stopped: int
    allowance: float
    draft: str  # the reply that is streaming
    receipt: str | None
    ending: str | None

    @property
    def thread(self) -> str:
        return TURNS if self.kind == "turn" else self.id

    def outline(self) -> Json:
        about = {"id": self.id, "question": self.prompt, "by": self.login, "status": self.state}
        if not self.ending:
            return about
        end = msgspec.json.decode(self.ending, type=TurnFinished)
        result = msgspec.json.decode(end.text) if end.status == "ok" else {"reason": end.reason}
        return about | {"status": end.status, **result}


class Superseded(Halt):
    """Another execution holds the job now, or its document is gone."""


class Jobs:
    def __init__(self, store: Store, cap: float) -> None:
        self.store, self.cap = store, cap
        self.stir: Callable[[], None] = lambda: None  # called when a job may have become ready
        self._sql = store.sql

    def add(self, document: str, kind: Kind, sign_in: str, login: str, prompt: str) -> str:
        with self.store.changing(document) as number:
            if len(self.open(document)) >= MOST_OPEN:
                raise Problem(429, f"The Planner has {MOST_OPEN} jobs here. Wait, or stop one.")
            self._sql(
                "INSERT INTO document_jobs (id, document, number, kind, sign_in, login, prompt)"
                " VALUES (?, ?, ?, ?, ?, ?, ?)",
                *(id := new_id(), document, number, kind, sign_in, login, prompt),
            )
        self.stir()
        return id

    def find(self, id: str) -> Job | None:
        return next(iter(self._select("id = ?", id)), None)

    def open(self, document: str) -> list[Job]:
        return self._select("document = ? AND state != 'ended' ORDER BY number", document)

    def research(self, document: str) -> list[Job]:
        newest = "ORDER BY number DESC LIMIT 100"
        return self._select(f"document = ? AND kind = 'research' {newest}", document)

    def last_turn(self, document: str) -> int:
        query = "SELECT max(number) FROM document_jobs WHERE document = ? AND kind = 'turn'"
        return self._sql(query, document)[0][0] or 0

    def ready(self) -> list[tuple[Any, ...]]:
        """The id and the ticket of each job that should have a workflow."""
        return self._sql(READY)

    def stop(self, document: str, id: str) -> None:
        with self.store.changing(document):
            this = "WHERE document = ? AND id = ?"
            self._sql(f"UPDATE document_jobs SET stopped = 1 {this}", document, id)
            self._sql(
                "UPDATE document_jobs SET state = 'ended', ticket = ticket + 1, ending = ?"
                f" {this} AND state = 'queued'",
                *(as_text(TurnFinished("aborted")), document, id),
            )
            self.wake(document, id)

    def wake(self, document: str, id: str) -> None:
        self._sql(
            "UPDATE document_jobs SET state = 'running'"
            " WHERE document = ? AND id = ? AND state = 'waiting'",
            *(document, id),
        )
        self.stir()

    def claim(self, id: str, ticket: int) -> "Holding | None":
        """Start the job, or take it over. None if the ticket is void."""
        if not (job := self.find(id)):
            return None
        with self.store.changing(job.document) as number:
            held = sum(it.allowance for it in self.open(job.document) if it.id != id)
            left = max(0.0, self.cap - self.store.heading(job.document).spent - held)
            rows = self._sql(
                "UPDATE document_jobs SET holder = ?, state = 'running', draft = '', allowance = ?,"
                " began = coalesce(began, ?) WHERE id = ? AND ticket = ? RETURNING *",
                *(new_id(), left if job.kind == "turn" else left / 2, number, id, ticket),
            )
        return Holding(self, Job(*rows[0])) if rows else None

    def _select(self, where: str, *values: object) -> list[Job]:
        return [Job(*it) for it in self._sql(f"SELECT * FROM document_jobs WHERE {where}", *values)]


class Holding:
    """The right to write for a job. Each new claim takes it from the last."""

    def __init__(self, jobs: Jobs, job: Job) -> None:
        self.jobs, self.job, self.store = jobs, job, jobs.store
        self.lost: AgentError | None = None

    def save(self, event: Event) -> None:
        with self._fenced():
            self.store.log(self.job.document, self.job.thread, event)
            if charge := charge_in(event):
                cost = charge.cost_usd or 0.0
                self._set("draft = '', allowance = allowance - ?", cost)
                query = "UPDATE documents SET spent = spent + ? WHERE id = ?"
                self.store.sql(query, cost, self.job.document)

    def show(self, draft: str) -> None:
        with self._fenced():
            self._set("draft = ?", draft)

    def once(self, position: int, author: str, effect: Callable[[Document], Json]) -> Json:
        """Make the change of the call at this place in the log, unless it has been made.

        Its result is stored in the same transaction, for whoever goes on after a crash.
        """
        if self.job.receipt:
            at, kept = msgspec.json.decode(self.job.receipt, type=tuple[int, Json])
            if at == position:
                return kept
        with self._fenced(), self.store.editing(self.job.document, author) as document:
            result = effect(document)
            self._set("receipt = ?", as_text([position, result]))
        return result

    def wait(self) -> None:
        """Let go until people have answered. If they have already, it is queued again."""
        with self._fenced():
            asked = self.store.document(self.job.document).questions
            waits = any(it.job == self.job.id and it.status == "open" for it in asked)
            self._release("CASE WHEN ? AND stopped = 0 THEN 'waiting' ELSE 'running' END", waits)

    def end(self, ending: TurnFinished) -> None:
        job = self.job
        with self._fenced(), self.store.editing(job.document) as document:
            for question in document.questions:
                if question.job == job.id and question.status == "open":
                    question.status = "cancelled"
            if job.kind == "research":
                self._set("ending = ?", as_text(ending))
                how = "is ready" if ending.status == "ok" else "did not finish"
                self.store.log(job.document, ROOM, Notice(f"Research {how}: {line(job.prompt)}"))
            self._set("allowance = 0, receipt = NULL")
            self._release("'ended'")

    def _release(self, state: str, *values: object) -> None:
        self._set(f"holder = NULL, ticket = ticket + 1, draft = '', state = {state}", *values)

    def _set(self, columns: str, *values: object) -> None:
        self.store.sql(f"UPDATE document_jobs SET {columns} WHERE id = ?", *values, self.job.id)

    @contextlib.contextmanager
    def _fenced(self) -> Iterator[None]:
        if self.lost:  # for good, or the failure would be logged as the turn's end
            raise self.lost
        query = "SELECT 1 FROM document_jobs WHERE id = ? AND holder = ?"
        try:
            with self.store.changing(self.job.document):
                if not self.store.sql(query, self.job.id, self.job.holder):
                    raise Superseded
                yield
        except (Superseded, Unreachable) as error:
            self.lost = error
            raise
