"""Deciding which parts of a task's files a draft rewrites."""

import contextlib
import re
from collections.abc import Sequence

from atomic_agent.core.errors import ToolError
from atomic_agent.core.text import listed
from atomic_agent.fusion.direct import finding
from atomic_agent.fusion.direct.excerpts import Excerpt, addition, definitions, entire
from atomic_agent.fusion.direct.finding import (
    COMMON,
    FILE_LIMIT,
    NAMED,
    Clues,
    passage,
    showable,
    words,
)
from atomic_agent.fusion.roles import Desk
from atomic_agent.fusion.scope import WILD, Scope
from atomic_agent.fusion.verdict import TEST

Target = tuple[Excerpt, ...]  # rewritten together

SMALL = 1500  # characters that a small model copies without slips
MOST_TARGETS = 4
NEW_NAME = re.compile(
    r"\b(?i:add|create|write|implement|define)\b(?:[^.]|\.\w)*?"
    r"(?:\b(?:function|helper|method|called|named) "
    r"`?(?!(?:that|to|which|for|called|named|in|on)\b)(\w+)"
    r"|\b(\w+)\("
    r"|`?(?!new\b|a\b|the\b|helper\b)\b(\w+)`? (?:function|method)\b(?! \w+\(| called| named))"
)
UNDEFINED = re.compile(
    r"(?:cannot import name|has no attribute|NameError: name) '(\w+)'"
    r"|\b(\w+) is not a function"
)


async def open_files(patterns: Sequence[str], clues: Clues, desk: Desk) -> list[Excerpt]:
    """The files that the task lists, and the likeliest of those in its folders and globs."""
    listed_files, globs = [], []
    for pattern in dict.fromkeys(patterns):
        try:
            text = await desk.read(pattern, FILE_LIMIT)
        except ToolError:
            globs.append(f"{pattern.rstrip('/')}/**".removeprefix("./"))
            if not await finding.listing(desk, globs[-1]):  # so it is no folder
                raise
            continue
        if text is None and (WILD.search(pattern) or pattern.endswith("/")):
            globs.append(pattern if WILD.search(pattern) else f"{pattern}**")
        else:
            listed_files.append(entire(pattern, text or ""))
    found, scope = [], Scope(globs)
    for glob in globs:
        found += await finding.search(desk, clues.terms, glob) + await finding.listing(desk, glob)
    for path in filter(scope.covers, finding.paths_in(clues.goal)):
        with contextlib.suppress(ToolError):
            if not any(f"/{it}".endswith(f"/{path}") for it in found):
                listed_files.append(entire(path, await desk.read(path, FILE_LIMIT) or ""))
    found.sort(key=lambda path: (not clues.names(path), bool(TEST.search(path))))
    others = [it for it in found if scope.covers(it) and it not in patterns]
    files = listed_files + await finding.read_all(desk, others)
    if not files:
        raise ToolError(f"No file matches {listed(tuple(patterns))}. Name the file to create.")
    return files


def targets(
    files: Sequence[Excerpt], patterns: Sequence[str], clues: Clues, failure: str, room: int
) -> list[Target]:
    """The likeliest first. Without a `failure`, nothing will tell whether that one was enough."""
    if failure:  # which is to be mended, not edited out of the test
        files = [it for it in files if not (it.lines and TEST.search(it.path))] or files
    defined = {it.name for file in files for it in definitions(file)}
    missing = _missing(clues.goal, failure, defined)
    scored = {
        place: score + NAMED * (clues.names(file.path) or not file.lines)
        for file in files
        for place, score in _places(file, clues, missing, room).items()
    }
    ranked = sorted(scored, key=lambda it: -scored[it])
    if not ranked:
        raise ToolError(
            f"The part of {files[0].path} to change is over {room:,} characters, too long for "
            "this worker. Name a smaller function, or use a larger model."
        )
    best = ranked[0]
    named = [it for it in ranked if it.kind == "function" and clues.score(it) >= NAMED]
    asked = [it for it in ranked if not it.lines or (it.path in patterns and clues.names(it.path))]
    every = [it for it in ranked if it.path in patterns]
    # A name after "use" or "like" is only mentioned.
    joined = [it for it in named if re.search(rf"(\band|[.;]) +`?{it.name}\b", clues.goal)]
    if not failure:
        return [_apart([best, *joined, *_one_a_file([best, *asked, *every])])]
    likeliest = _apart([best, *joined, *_one_a_file([best, *asked])])
    together = _apart([best, *named, *_one_a_file([best, *named, *every])])
    called = [it for it in ranked if it.kind == "function" and it.name in words(best.text)]
    # Bending a constant that nothing names is the likeliest way to pass for the wrong reason.
    likely = [it for it in ranked if it.kind == "text" or clues.score(it) >= 1]
    singles = [(it,) for it in [*named, *called, *likely, *(ranked if not best.name else [])]]
    tries = [likeliest, together, *singles]
    return list(dict.fromkeys(tries))[:MOST_TARGETS]


def _places(file: Excerpt, clues: Clues, missing: str, room: int) -> dict[Excerpt, float]:
    parts = list(definitions(file))
    places = {it: clues.score(it) for it in parts if showable(it, room)}
    # Ahead of definitions that nothing points to, and behind any that something does.
    if showable(file, SMALL if any(score >= 1 for score in places.values()) else room):
        if not any(it.text.strip() == file.text.strip() for it in parts):
            places[file] = 0.99
    elif not any(clues.score(it) >= NAMED for it in parts):
        part = passage(file, clues, room)
        if showable(part, room) and not part.name:
            places[part] = 0.99
    # A new file is written whole, since more may be asked of it than one function.
    if missing and (parts or file.path.endswith("js")):
        classes = [it for it in parts if it.kind == "class"]
        method = re.search(r"\b(method|class)\b", clues.goal) or any(map(clues.score, classes))
        owner = max(classes, key=clues.score) if classes and method else None
        places[addition(file, missing, owner)] = 20 + max(places.values(), default=0)
    return places


def _missing(goal: str, failure: str, defined: set[str]) -> str:
    """The name of a function that is asked for and does not exist yet."""
    if re.search(r"\brename\b", goal, re.IGNORECASE):
        return ""
    undefined = [it for it in map("".join, UNDEFINED.findall(failure)) if it in words(goal)]
    if any(f"name '{it}' is not" in failure and f"{it}(" not in failure + goal for it in undefined):
        undefined = []  # a variable, or a module
    asked = [it for it in map("".join, NEW_NAME.findall(goal)[:1]) if it not in COMMON]
    if not re.search(r"\b(function|helper|method)\b", goal) and defined & set(words(goal)):
        asked = []  # "add a call of strip() to clean"
    if failure and defined & set(words(goal)):  # "add a guard, so that the function raises"
        asked = [it for it in asked if re.search(rf"\b{it}[('\u2019`]", failure)]
    return next((it for it in [*undefined, *asked] if it not in defined), "")


def _one_a_file(places: Sequence[Excerpt]) -> Target:
    first: dict[str, Excerpt] = {}
    for place in places:
        first.setdefault(place.path, place)
    return tuple(first.values())


def _apart(places: Sequence[Excerpt]) -> Target:
    kept: list[Excerpt] = []
    for place in places:
        if not any(place is it or place.overlaps(it) for it in kept):
            kept.append(place)
    return tuple(kept)
