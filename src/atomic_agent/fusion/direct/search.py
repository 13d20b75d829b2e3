"""The drafts of one excerpt, the likeliest first.

A small model mostly copies the code that it is shown, and sampling changes the wrong things.
But the right token is often its second choice. So each draft after the first ones follows the
old code, or an earlier draft, up to some token, takes a rival of it, and goes on from there.
"""

import heapq
import itertools
import re
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from atomic_agent.core.errors import ToolError
from atomic_agent.core.events import ModelReplied
from atomic_agent.core.model import Request, Rival
from atomic_agent.fusion.direct import prompts
from atomic_agent.fusion.direct.excerpts import Excerpt
from atomic_agent.fusion.direct.finding import COMMON, telling
from atomic_agent.fusion.direct.prompts import Job, Style

Ask = Callable[[Request], Awaitable[ModelReplied]]

BLOCK = re.compile(r"^(`{3,})[^\n]*\n(.*?)^\1[ \t]*$", re.MULTILINE | re.DOTALL)
OPERATOR = re.compile(r" (?:[-+*/%<>=!&|^]+|and|or)")
SHORT = 10  # lines of a function that may be written afresh; a longer one would lose something
NEAR_THE_END = 160  # characters. From further up, a draft is one statement, and the rest is kept.
STATEMENT = 40  # tokens
RUN = 4  # drafts in a row in one style, since the server has to read the other's prompt again
# In the unit of log odds: each fork after the first, and a token that the goal asks for or that
# is a common slip.
STEP, WANTED = 1.5, 2.0


class Fork(Struct, frozen=True, order=True):
    cost: float
    start: str  # how the draft begins
    base: str = ""  # the code that it leaves
    at: int = 0  # and where
    swap: bool = False  # of operators. `<` starts `<=`, and is not the same.
    put_off: bool = False


class Place:
    """Excerpts that are rewritten together. After a first draft of each, one changes at a time."""

    def __init__(self, excerpts: Sequence[Excerpt], job: Job, ask: Ask) -> None:
        self._searches = {it: Search(it, job, ask) for it in excerpts}
        self._turns = itertools.cycle(excerpts)
        self._first: dict[Excerpt, str] = {}

    @property
    def forked(self) -> bool:
        """Whether drafts are past the model's first choices."""
        return any(it.taken for it in self._searches.values())

    async def next(self) -> list[dict[Excerpt, str]]:
        if not (lacking := [it for it in self._searches if it not in self._first]):
            turn = next(self._turns)
            return [self._first | {turn: it} for it in await self._searches[turn].next()]
        for excerpt in lacking:
            if not (readings := await self._searches[excerpt].next()):
                return []
            self._first[excerpt] = readings[0]
        return [self._first]


class Search:
    def __init__(self, excerpt: Excerpt, job: Job, ask: Ask) -> None:
        styles: list[Style] = ["mend", "afresh"] if excerpt.kind == "function" else ["mend"]
        if excerpt.first == excerpt.last:
            styles = ["afresh"]
        self.taken: set[str] = set()
        trees = [_Tree(excerpt, job, style, ask, self.taken) for style in styles]
        first = [it for it in trees if it.style == "mend" or excerpt.text.count("\n") <= SHORT]
        runs = itertools.cycle([it.fork for it in trees for _ in range(RUN)])
        self._steps = itertools.chain([it.root for it in first], runs)

    async def next(self) -> list[str]:
        """One more draft, in each way that it can be read."""
        return await next(self._steps)()


class _Tree:
    """The drafts from one prompt."""

    def __init__(self, excerpt: Excerpt, job: Job, style: Style, ask: Ask, taken: set[str]) -> None:
        self.style = style
        self._excerpt = excerpt
        self._ask = ask
        self._messages = prompts.messages(excerpt, job, style)
        self._opening = prompts.opening(excerpt, job)
        self._job = job
        self._forks: list[Fork] = []
        self._written: list[str] = []
        self._taken = taken  # starts that any tree has gone on from, mostly in the same way
        self._traced = not excerpt.text or not excerpt.text.startswith(self._opening)

    async def root(self, temperature: float = 0) -> list[str]:
        code, whole, rivals = await self._write(self._opening, temperature=temperature)
        if not whole:
            raise ToolError(f"The reply for {self._excerpt.path} held no complete code block.")
        self._traced |= code == self._excerpt.text or not rivals
        self._branch(0, code, rivals)
        return [code]

    async def fork(self) -> list[str]:
        old = self._excerpt.text
        if not self._traced:  # held to the old code, it tells what it would rather write
            self._traced = True
            grammar = prompts.verbatim(f"{old.removeprefix(self._opening)}```")
            self._branch(0, old, (await self._write(self._opening, grammar))[2])
        if not (fork := self._likeliest()):  # as on a server that tells no rivals
            return await self.root(temperature=0.8)
        far = len(fork.base) - fork.at > NEAR_THE_END and "\n" in fork.start
        code, whole, rivals = await self._write(fork.start, most=STATEMENT if far else 0)
        readings = _grafts(fork, code, whole) + [code] * whole
        if readings:
            base = code if whole else readings[0]
            shared = [it for it in rivals if base.startswith(code[: it.at + len(it.chosen)])]
            self._branch(fork.cost + STEP, base, shared)
        return readings

    async def _write(
        self, start: str, grammar: str = "", most: int = 0, temperature: float = 0
    ) -> tuple[str, bool, list[Rival]]:
        """The code, whether it is whole, and the rivals of its tokens."""
        excerpt, fence, rivals = self._excerpt, prompts.fence(self._excerpt), list[Rival]()
        room = len(excerpt.text) // 2 + {"function": 120, "addition": 200}.get(excerpt.kind, 1000)
        request = Request(
            prompts.SYSTEM,
            self._messages,
            grammar=grammar or prompts.grammar(excerpt, start),
            max_output=most or room,
            temperature=temperature,
            opening=fence + start,
            rivals=rivals,
        )
        reply = await self._ask(request)
        text = reply.message.text.replace("\r\n", "\n")
        block = BLOCK.search(text) if reply.stop == "end" else None
        moved = [Rival(it.at - len(fence), it.chosen, it.token, it.log_odds) for it in rivals]
        code = block[2] if block else text.removeprefix(fence)
        self._written += [] if grammar else [start, code]
        return code, bool(block), moved

    def _likeliest(self) -> Fork | None:
        while self._forks:
            fork = heapq.heappop(self._forks)
            if fork.start in self._taken and not fork.put_off:
                heapq.heappush(self._forks, replace(fork, cost=fork.cost + STEP, put_off=True))
            elif fork.start not in self._written and (
                fork.swap or not any(it.startswith(fork.start) for it in self._written)
            ):
                self._taken.add(fork.start)
                return fork
        return None

    def _branch(self, cost: float, base: str, rivals: list[Rival]) -> None:
        distances = _distances(base.split("\n"), self._job.goal)
        for it in rivals:
            before = base[: it.at]
            start, swap = before + it.token, all(map(OPERATOR.fullmatch, (it.token, it.chosen)))
            if it.at >= len(base) or not _matters(it, before.rpartition("\n")[2]):
                continue
            if base.startswith(start) and not swap:  # the same text, in other tokens
                continue
            wanted = self._is_wanted(before, it) or (self._job.reshapes and "\n" not in start)
            if wanted or self._job.checked:  # or any change at all would be taken
                odds = it.log_odds + WANTED * (wanted or swap) - distances[before.count("\n")]
                heapq.heappush(self._forks, Fork(cost - odds, start, base, it.at, swap))

    def _is_wanted(self, before: str, rival: Rival) -> bool:
        """Whether it alone makes a word of the goal, or the start of one of its numbers."""
        goal, last = self._job.goal, before[-40:]
        new, old = (re.split(r"\W", last + it)[-1].casefold() for it in (rival.token, rival.chosen))
        if new.isdigit() and old.isdigit():
            return bool(re.search(rf"\b{new}", goal))
        return len(new) > 2 and telling(goal) & {new, old} == {new}


def _distances(lines: list[str], goal: str) -> list[float]:
    """How far each line of a long text is from the goal, by the rare words that they share."""
    wanted = set(re.findall(r"\w+", goal.casefold())) - COMMON
    shared = [wanted.intersection(re.findall(r"\w+", it.casefold())) for it in lines]
    uses = Counter(word for it in shared for word in it)
    near = [min(sum(1 / uses[word] for word in it), 1) for it in shared]
    return [WANTED * (1 - it) * (len(lines) > SHORT + 1) for it in near]


def _matters(rival: Rival, line: str) -> bool:
    """Whether it is more than another way to write the same."""

    def plain(token: str) -> str:
        return re.sub(r"\n+", "\n", token) if token.isspace() else token.strip().replace("'", '"')

    if plain(rival.token) == plain(rival.chosen) or not rival.token or "`" in rival.token:
        return False
    if re.search(r"(^|\s)#|/\*|(^\s*|[;{] *)//", line + rival.token):  # in a comment
        return False
    names = re.search(r"\b(for|lambda|let|const|var|as) ?\(?$", line)
    return not names and "\ufffd" not in rival.token and not rival.token.startswith("\n\n")


def _grafts(fork: Fork, code: str, whole: bool) -> list[str]:
    """The line at the fork in the place of the one that was there, or its statement before it."""
    lines, old = code.splitlines(keepends=True), fork.base.splitlines(keepends=True)
    lines, number = lines if whole else lines[:-1], fork.start.count("\n")
    if number >= len(lines):
        return []
    grafts = [lines[: number + 1] + old[number + 1 :]]
    last, before = _after(lines, number), fork.base[: fork.at]
    # Also from inside a line: `if a` may be the old statement's start, and a new one's.
    if (whole or last < len(lines)) and number == before.count("\n") > 0:
        opens = len(before.rpartition("\n")[2].split()) < 2
        grafts += [lines[:last] + old[number:]] * opens
    return ["".join(it) for it in grafts]


def _after(lines: list[str], first: int) -> int:
    depth = len(lines[first]) - len(lines[first].lstrip())
    for number in range(first + 1, len(lines)):
        line = lines[number]
        level = len(line) - len(line.lstrip())
        if line.strip() and level <= depth and not (level == depth and line.strip()[0] in ")]}"):
            return number
    return len(lines)
