"""Matching the lines of two texts. difflib alone takes minutes on a lockfile."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from difflib import Match, SequenceMatcher

Pairs = Iterator[tuple[int, int]]

SMALL = 200 * 200
DEPTH = 4


class Matcher(SequenceMatcher[str]):
    """A patience diff: lines that each text has once divide them, and difflib does the pieces."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__()
        self._old, self._new = old, new

    def get_matching_blocks(self) -> list[Match]:
        blocks: list[list[int]] = []
        for i, j in _pairs(self._old, self._new, DEPTH):
            if blocks and (i - blocks[-1][2], j - blocks[-1][2]) == (blocks[-1][0], blocks[-1][1]):
                blocks[-1][2] += 1
            else:
                blocks.append([i, j, 1])
        return [*(Match(*block) for block in blocks), Match(len(self._old), len(self._new), 0)]


def _pairs(old: list[str], new: list[str], depth: int) -> Pairs:
    """The numbers of the lines that stay, in order."""
    start = _common(old, new)
    end = _common(old[start:][::-1], new[start:][::-1])
    yield from ((at, at) for at in range(start))
    middle = _between(old[start : len(old) - end], new[start : len(new) - end], depth)
    yield from ((start + i, start + j) for i, j in middle)
    yield from ((len(old) - at, len(new) - at) for at in range(end, 0, -1))


def _common(old: list[str], new: list[str]) -> int:
    differing = (at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differing, min(len(old), len(new)))


def _between(old: list[str], new: list[str], depth: int) -> Pairs:
    if len(old) * len(new) <= SMALL:
        blocks = SequenceMatcher(None, old, new).get_matching_blocks() if old and new else []
        yield from ((i + at, j + at) for i, j, size in blocks for at in range(size))
    elif depth and (anchors := _anchors(old, new)):
        a = b = 0
        for i, j in [*anchors, (len(old), len(new))]:
            if i > a and j > b:
                yield from ((a + x, b + y) for x, y in _pairs(old[a:i], new[b:j], depth - 1))
            if i < len(old):
                yield i, j
            a, b = i + 1, j + 1


def _anchors(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """The most lines that each text has once, and both in the same order."""
    in_old, in_new, place = Counter(old), Counter(new), {line: j for j, line in enumerate(new)}
    once = {place[line]: i for i, line in enumerate(old) if in_old[line] == in_new[line] == 1}
    ends: list[int] = []  # for each length, the earliest line in which such a run can end
    before: dict[int, int] = {}
    for j in once:
        length = bisect_left(ends, j)
        before[j] = ends[length - 1] if length else -1
        ends[length : length + 1] = [j]
    run, j = [], ends[-1] if ends else -1
    while j >= 0:
        run.append((once[j], j))
        j = before[j]
    return run[::-1]
