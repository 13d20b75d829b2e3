"""A plan document and the rules for changing it. No I/O."""

import hashlib
import os
import time
from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, Literal

from markdown_it import MarkdownIt
from msgspec import Meta, Struct

from atomic_agent.core.text import inert
from atomic_agent.hosted.graph import Invalid, Line, Task
from atomic_agent.hosted.handoff import BEAT, Progress

SIZE_LIMIT = 256 << 10  # bytes
MOST_BLOCKS = 2000
PLANNER = "@planner"  # no GitHub login can be this

_parser = MarkdownIt("js-default", {"maxNesting": 40}).disable("inline")


class Block(Struct, frozen=True):
    id: str
    source: str
    type: str
    revision: int  # at which it was last written or moved
    by: str

    @property
    def digest(self) -> str:
        return f"sha256:{hashlib.sha256(self.source.encode()).hexdigest()}"


class Operation(Struct, frozen=True, forbid_unknown_fields=True):
    op: Literal[
        "insert", "insert_root", "replace", "replace_root", "move", "delete", "detach_question"
    ]
    index: int | None = None
    source: str | None = None
    to: int | None = None
    id: str | None = None


class Option(Struct, frozen=True, forbid_unknown_fields=True):
    label: Line
    description: Annotated[str, Meta(max_length=1000)] = ""


class Question(Struct):
    id: str
    job: str
    header: str
    question: str
    options: list[Option]
    multiple: bool
    blocks: list[str]  # the ids of those that it stands beside
    status: Literal["open", "answered", "cancelled"] = "open"
    answers: list[str] = []
    by: str = ""


class Approval(Struct, frozen=True):
    by: str
    revisions: tuple[int, int]


class Run(Struct, frozen=True):
    by: str
    progress: Progress
    heard: float

    @property
    def live(self) -> bool:
        return self.progress.status == "running" and time.time() - self.heard < 4 * BEAT


class Document(Struct):
    """It is stored as JSON: add fields with defaults, and rename nothing."""

    blocks: list[Block] = []
    revision: int = 0
    questions: list[Question] = []
    tasks: list[Task] = []
    graph_revision: int = 0
    approval: Approval | None = None
    run: Run | None = None
    references: list[str] = []  # documents that were linked in the chat

    @property
    def source(self) -> str:
        return "".join(f"{block.source}\n\n" for block in self.blocks)[:-1]

    @property
    def revisions(self) -> tuple[int, int]:
        return self.revision, self.graph_revision

    @property
    def approved(self) -> bool:
        """An approval is of one text and one graph: changing either ends it."""
        return self.approval is not None and self.approval.revisions == self.revisions

    @property
    def running(self) -> bool:
        return self.run is not None and self.run.live

    def block(self, id: str) -> Block | None:
        return next((it for it in self.blocks if it.id == id), None)

    def question(self, id: str) -> Question:
        if found := next((it for it in self.questions if it.id == id), None):
            return found
        raise Invalid(f"There is no question {id}.")

    def write(self, id: str, after: str | None, base: str, text: str, by: str) -> bool:
        """A person's edit of the block that they saw as `base`. False: it has changed since.

        With an empty `base` the block is new, and follows `after`. Empty `text` deletes it.
        """
        old, new = self.block(id), self._parse(text, by, id)
        now, ids = [old.source] if old else [], [it.id for it in self.blocks]
        start = ids.index(id) if old else ids.index(after) + 1 if after in ids else len(ids)
        sources = [it.source for it in new]
        if now != ([base] if base else []):
            there = self.blocks[start : start + max(len(new), 1)] if old else []
            return sources == [it.source for it in there]  # the same request came twice
        if sources != now:
            self._commit([*self.blocks[:start], *new, *self.blocks[start + len(now) :]])
        return True

    def apply(self, operations: Sequence[Operation]) -> None:
        """The Planner's edit, whole or not at all. Indices are those before any of it."""
        size = len(self.blocks)
        slots = [[block] for block in self.blocks] + [[]]
        arrivals: list[list[Block]] = [[] for _ in slots]  # what comes in ahead of each slot
        targets = [it.index for it in operations if it.index is not None]
        for index in (*targets, *(it.to for it in operations if it.to is not None)):
            if not 0 <= index < size:
                raise Invalid(f"There is no block {index}: the document has {size}.")
        if len(set(targets)) < len(targets):
            raise Invalid("An index may be targeted once in a batch.")
        detached = []
        for it in operations:
            if it.source is not None and not it.source.strip():
                raise Invalid(f"The source of {it.op} is empty.")
            match it:
                case Operation("insert", int(index), str(source)):
                    slots[index] += self._parse(source, PLANNER)
                case Operation("insert_root", None, str(source)):
                    slots[size] += self._parse(source, PLANNER)
                case Operation("replace", int(index), str(source)):
                    slots[index] = self._parse(source, PLANNER, self.blocks[index].id)
                case Operation("replace_root", None, str(source)) if len(operations) == 1:
                    kept = {block.source: block for block in self.blocks}
                    slots = [[] for _ in slots]
                    slots[size] = [kept.pop(it.source, it) for it in self._parse(source, PLANNER)]
                case Operation("move", int(index), to=int(to)):
                    block, slots[index] = self.blocks[index], []
                    moved = Block(block.id, block.source, block.type, self.revision + 1, block.by)
                    arrivals[to + (to > index)].append(moved)
                case Operation("delete", int(index)):
                    slots[index] = []
                case Operation("detach_question", id=str(name)):
                    if self.question(name).status == "answered":
                        raise Invalid(f"{name} is a decision that people made. It stays.")
                    detached.append(name)
                case _:
                    raise Invalid(f"{it.op} has the wrong fields, or has to be alone in its batch.")
        blocks = [it for pair in zip(arrivals, slots, strict=True) for part in pair for it in part]
        if size and not blocks:
            raise Invalid("The document cannot be emptied.")
        self._commit(blocks)
        self.questions = [it for it in self.questions if it.id not in detached]

    def _commit(self, blocks: list[Block]) -> None:
        if len(blocks) > MOST_BLOCKS:
            raise Invalid(f"A document has {MOST_BLOCKS:,} blocks at most. Split it in two.")
        _require_fit("\n\n".join(block.source for block in blocks))
        if blocks != self.blocks:
            self.blocks, self.revision = blocks, self.revision + 1

    def _parse(self, text: str, by: str, first: str | None = None) -> list[Block]:
        """The first keeps the id `first`, and with it its questions and anyone's open editor."""
        return [
            Block(new_id() if index or not first else first, source, kind, self.revision + 1, by)
            for index, (kind, source) in enumerate(split(text))
        ]


def split(text: str) -> list[tuple[str, str]]:
    """The type and source of each top-level block. Every line that is not blank is in one."""
    _require_fit(text)
    text = inert(text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))
    lines = text.split("\n")
    tops = [it for it in _parser.parse(text) if it.level == 0 and it.map]
    kinds = {0: "definition"} | {it.map[0]: it.type.removesuffix("_open") for it in tops if it.map}
    pieces = [
        (kinds[start], "\n".join(lines[start:end]).rstrip())
        for start, end in pairwise([*kinds, len(lines)])
    ]
    return [(kind, source.lstrip("\n")) for kind, source in pieces if source]


def new_id() -> str:
    return os.urandom(8).hex()


def _require_fit(text: str) -> None:
    if len(text.encode()) > SIZE_LIMIT:
        raise Invalid(f"A document has {SIZE_LIMIT >> 10} KiB at most. Split it in two.")
