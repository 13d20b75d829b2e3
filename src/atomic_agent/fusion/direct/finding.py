"""Finding the code that a goal is about, from the names in it and in a failing check's output."""

import contextlib
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property

from atomic_agent.core.errors import Refusal, ToolError
from atomic_agent.core.private import PACKAGES
from atomic_agent.fusion.direct.excerpts import Excerpt, definitions, entire
from atomic_agent.fusion.roles import Desk

FILE_LIMIT = 1 << 20  # bytes of a file that is searched for the part to show
MOST_FILES = 20
OURS = f"!**/{{{','.join(sorted(PACKAGES))}}}/**"
WINDOW = 4  # lines on each side of the best one, where there is no definition to show
NAMED = 4  # the least score of what the goal itself names
_COMMON = (
    "a all also an and are as assert at be but by call can change code def do does error file fix "
    "for from function has have how if in into is it its make must no not of on or pass please py "
    "return returns self should so test tests that the then this to use was what when where which "
    "why with"
)
COMMON = frozenset(_COMMON.split())
RENAME = re.compile(r"(?i:rename) (?:the )?(?:\w+ )?`?(\w+)[`()]* (?:in \S+ )?to `?(\w+)")
CLAUSE = re.compile(r"(?<=[.;,]) +| (?=(?:but|and|without) )")
SPARES = re.compile(
    r"^(and |but )?((keep|leave)\b.*\b(unchanged|untouched|alone|same|as\b)"
    r"|(don't|do not|without) (touch|chang|modify|edit|break))",
    re.IGNORECASE,
)


def words(text: str) -> list[str]:
    return list(dict.fromkeys(re.findall(r"[^\W\d]\w*", text)))


def telling(text: str) -> set[str]:
    return {word.casefold() for word in words(text)} - COMMON


def paths_in(text: str) -> list[str]:
    found = re.findall(r"(?<![\w./-])[\w./-]*[\w-]\.[A-Za-z]\w{0,7}\b(?![.(]\w|\()", text)
    return list(dict.fromkeys(os.path.normpath(it) for it in found))


class Clues:
    """What is known of a job, from the most telling to the least."""

    def __init__(self, goal: str, request: str = "", assertions: str = "", output: str = ""):
        # "Leave parse unchanged" names what is not to be found.
        self.goal = goal = (
            " ".join(it for it in CLAUSE.split(goal) if not SPARES.search(it)) or goal
        )
        weighted = [(goal, NAMED), (assertions, 2), (request, 1), (output, 0.5)]
        self._weights = [(set(words(text)), weight) for text, weight in weighted]
        self._text = "\n".join(text for text, _ in weighted)

    @cached_property
    def terms(self) -> list[str]:
        return [it for it in words(self._text) if it.casefold() not in COMMON and len(it) > 2][:60]

    def names(self, path: str) -> bool:
        return any(f"/{path}".endswith(f"/{it}") for it in paths_in(self.goal))

    def score(self, excerpt: Excerpt) -> float:
        name = excerpt.name
        score: float = sum(weight for known, weight in self._weights if name in known)
        if score >= NAMED:
            # "first" may be a function or just a word, and the subject tends to come early.
            score += 2 * bool(re.search(rf"`{name}|\b{name}\(", self.goal) or "_" in name)
            score += 0.9 / (1 + words(self.goal).index(name))
        parts = {it.casefold() for it in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)}
        score += len(parts & telling(self.goal)) / max(len(parts), 1)
        return score * (0.4 if excerpt.kind == "class" else 1)


async def search(desk: Desk, terms: Sequence[str], glob: str | None = None) -> list[str]:
    """The files that define one of the terms, then those that hold the most of them."""
    scores = Counter[str]()
    any_term = "|".join(terms)
    defining = rf"\b(def|class|function|func|fn|const|struct) +({any_term})\b|^({any_term}) *="
    for pattern, weight in [(defining, 10), (rf"(?i)\b({any_term})\b", 1)] if terms else []:
        found = await _found(desk, pattern, glob)
        hits = re.findall(r"^(.+?):\d+:(.*)", "\n".join(found), re.MULTILINE)
        wanted = {it.casefold() for it in terms}
        for path, _ in sorted({(path, it) for path, line in hits for it in telling(line) & wanted}):
            scores[path] += weight
    return [path for path, _ in scores.most_common()]


async def listing(desk: Desk, glob: str | None = None) -> list[str]:
    return await _found(desk, None, glob)


async def _found(desk: Desk, pattern: str | None, glob: str | None) -> list[str]:
    """The lines of a search, without installed packages even where nothing ignores them."""
    lines = (await desk.call("fs.search", pattern=pattern, glob=glob or OURS)).splitlines()
    results = [it for it in lines if it != "No matches." and not it.startswith("[")]
    return [it for it in results if PACKAGES.isdisjoint(it.partition(":")[0].split("/"))]


async def read_all(desk: Desk, paths: Iterable[str]) -> list[Excerpt]:
    """Those of the first few files that can be shown."""
    files = []
    for path in list(dict.fromkeys(paths))[:MOST_FILES]:
        with contextlib.suppress(ToolError, Refusal):
            if text := await desk.read(path, FILE_LIMIT):
                files.append(entire(path, text))
    return files


def showable(excerpt: Excerpt, room: int) -> bool:
    """A code block inside a code block loses a small model."""
    return len(text := excerpt.text) <= room and "\n```" not in f"\n{text}"


def passage(file: Excerpt, clues: Clues, room: int) -> Excerpt:
    """All of a file if it can be shown, and otherwise the part that the clues point to."""
    if showable(file, room):
        return file
    if fitting := [it for it in definitions(file) if clues.score(it) >= 1 and showable(it, room)]:
        return max(fitting, key=clues.score)
    wanted = telling(clues.goal)
    best = max(range(file.last), key=lambda it: len(telling(file.lines[it][:room]) & wanted))
    near = range(max(best - WINDOW, 0), min(best + WINDOW + 1, file.last))
    stops = [near.start - 1, near.stop, *(it for it in near if file.lines[it].startswith("```"))]
    first, last = max(it for it in stops if it < best) + 1, min(it for it in stops if it > best)
    while last - 1 > best and not file.lines[last - 1].strip():  # which a model would not copy
        last -= 1
    while first < best and not file.lines[first].strip():
        first += 1
    return Excerpt(file.path, file.lines, first, last)
