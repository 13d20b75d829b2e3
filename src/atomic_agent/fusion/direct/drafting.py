"""Trying one draft after another against a task's checks. Each starts from the first text."""

import asyncio
import contextlib
import difflib
import itertools
import re
import time
from collections.abc import AsyncGenerator, Iterator
from functools import partial

from msgspec import Struct

from atomic_agent.core.errors import ToolError
from atomic_agent.core.model import Model
from atomic_agent.fusion.direct import vetting
from atomic_agent.fusion.direct.excerpts import Excerpt, spliced
from atomic_agent.fusion.direct.prompts import Job
from atomic_agent.fusion.direct.search import Place
from atomic_agent.fusion.direct.targets import Target
from atomic_agent.fusion.roles import Desk
from atomic_agent.loop.asking import ask
from atomic_agent.store.discreet import WITHHELD

DRAFTS, UNCHECKED = 20, 5  # in each attempt, with a failing check and without
CHECKING = 120  # seconds of checks, after which an attempt starts no more
BRANCH = re.compile(r"\b(?:if|elif|except|catch)\b")
LOOP = re.compile(r"\b(while|loop)\b|\bfor ?\(")  # of the kinds that may never end

Files = dict[str, str]  # the new text of each file that a draft changes


class Draft(Struct, frozen=True):
    files: Files
    loops: bool = False
    doubtful: bool = False


class Drafter:
    def __init__(
        self,
        model: Model,
        desk: Desk,
        job: Job,
        originals: Files,
        places: list[Target],
    ) -> None:
        self._desk = desk
        self._job = job
        self._originals = originals
        asking = partial(ask, model, log=desk.log, meter=desk.meter)
        self._order = _in_turn([Place(it, job, asking) for it in places])
        self._written: Files = {}
        self._tried: set[object] = set()
        self._slowest = 0.0  # seconds of a check
        self._problem = ""

    async def attempt(self) -> None:
        spent = 0.0
        async with contextlib.aclosing(self._drafts()) as drafts:
            async for draft in drafts:
                began = time.monotonic()
                with self._noting():
                    if await self._passes(draft):
                        return
                if (spent := spent + time.monotonic() - began) > CHECKING:
                    return
        if self._problem and not self._written:
            raise ToolError(self._problem)

    async def _drafts(self) -> AsyncGenerator[Draft]:
        """One attempt's. The kinds that most often pass wrongly come last."""
        later = []
        for place in itertools.islice(self._order, DRAFTS if self._job.checked else UNCHECKED):
            for draft in await self._readings(place):
                if draft.doubtful:
                    later.append(draft)
                else:
                    yield draft
        for draft in later:
            yield draft

    async def _readings(self, place: Place) -> list[Draft]:
        """Those of the next draft that are sound and new."""
        found = []
        with self._noting():
            for texts in await place.next():
                with self._noting():
                    if self._is_new(texts) and (files := self._files(texts)):
                        doubtful = any(_doubtful(*it, place.forked) for it in texts.items())
                        found.append(Draft(files, any(map(LOOP.search, texts.values())), doubtful))
        return found

    def _files(self, texts: dict[Excerpt, str]) -> Files:
        changes: dict[str, list[tuple[Excerpt, str]]] = {}
        for excerpt, text in texts.items():
            changes.setdefault(excerpt.path, []).append(vetting.change(excerpt, text, self._job))
        files = {}
        for path, parts in changes.items():
            old = self._originals[path]
            new = self._with_keys(path, spliced([it for it in parts if it[0].whole][:1] or parts))
            # A copy, too, gets the import that the old code may lack.
            if new != old or self._job.checked:
                new = vetting.finished(path, old, new, self._job.goal)
            if new != old:
                files[path] = new
        return files

    def _with_keys(self, path: str, text: str) -> str:
        """The model never sees the user's keys, so the lines that hold them are put back."""
        old, withheld = self._originals[path], self._desk.log.withheld
        if withheld(old) == old:
            return text
        lines = text.split("\n")
        marked = [number for number, line in enumerate(lines) if WITHHELD in line]
        real = [line for line in old.split("\n") if WITHHELD in withheld(line)]
        if [lines[it] for it in marked] != list(map(withheld, real)):
            raise ToolError(f"The rewrite of {path} changes a line that holds a key.")
        for number, line in zip(marked, real, strict=True):
            lines[number] = line
        return "\n".join(lines)

    def _is_new(self, texts: dict[Excerpt, str]) -> bool:
        mark = tuple((it, vetting.essence(it.path, text)) for it, text in texts.items())
        new = mark not in self._tried
        self._tried.add(mark)
        return new

    async def _passes(self, draft: Draft) -> bool:
        before, files, loops = self._written, draft.files, draft.loops
        if loops and self._job.checked and not self._slowest:
            # To learn how long the checks take. The host has the unchanged tree's result by heart.
            await self._passes(Draft({path: f"{self._originals[path]}\n" for path in files}))
        await self._write(files)
        began = time.monotonic()
        try:
            async with asyncio.timeout(5 + 3 * self._slowest if loops and self._slowest else None):
                failure = await self._desk.check()
        except TimeoutError:
            await self._write(before)
            return False
        self._slowest = max(self._slowest, time.monotonic() - began)
        return not failure

    async def _write(self, files: Files) -> None:
        undone = {path: self._originals[path] for path in self._written}
        for path, text in (undone | files).items():
            await self._desk.write(path, text)
        self._written = files

    @contextlib.contextmanager
    def _noting(self) -> Iterator[None]:
        try:
            yield
        except ToolError as error:
            self._problem = self._problem or str(error)


def _doubtful(excerpt: Excerpt, text: str, forked: bool) -> bool:
    """Whether it drops a case, or is a second choice that changes the code in several places."""
    matcher = difflib.SequenceMatcher(None, excerpt.text.splitlines(), text.splitlines())
    scattered = sum(kind != "equal" for kind, *_ in matcher.get_opcodes()) > 1
    return (forked and scattered) or len(BRANCH.findall(text)) < len(BRANCH.findall(excerpt.text))


def _in_turn(places: list[Place]) -> Iterator[Place]:
    """The likeliest gets the first drafts, and then four in five."""
    likeliest, *others = places
    yield from [likeliest] * 2
    for other in itertools.cycle(others or [likeliest]):
        yield from [likeliest] * 4
        yield other
