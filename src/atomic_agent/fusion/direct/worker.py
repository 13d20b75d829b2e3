"""The `direct` executor. It drafts until the checks pass."""

import re
from collections.abc import Awaitable, Callable

from atomic_agent.core.messages import User
from atomic_agent.core.model import Model, Request
from atomic_agent.core.text import head
from atomic_agent.fusion.direct import evidence, finding
from atomic_agent.fusion.direct.drafting import Drafter
from atomic_agent.fusion.direct.excerpts import entire
from atomic_agent.fusion.direct.finding import Clues
from atomic_agent.fusion.direct.prompts import Job
from atomic_agent.fusion.direct.targets import open_files, targets
from atomic_agent.fusion.roles import Assignment, Desk
from atomic_agent.loop.asking import ask

ANSWERING = "Answer the question briefly, from the files if there are any. Do not guess."


class Direct:
    """One task's worker, through all its attempts."""

    def __init__(self, model: Model, act: Callable[[Assignment, Desk], Awaitable[str]]) -> None:
        self._model = model
        self._act = act  # an action is nothing but tool calls
        self._drafter: Drafter | None = None

    async def __call__(self, assignment: Assignment, desk: Desk) -> str:
        if assignment.task.kind == "action":
            return await self._act(assignment, desk)
        if assignment.task.kind == "question":
            return await answer(self._model, assignment.task.goal, desk, assignment.notes)
        self._drafter = self._drafter or await _study(self._model, assignment, desk)
        await self._drafter.attempt()
        return ""


async def _study(model: Model, assignment: Assignment, desk: Desk) -> Drafter:
    task, room, withheld = assignment.task, _room(model), desk.log.withheld
    failure = assignment.feedback if assignment.feedback.startswith("$ ") else ""
    tests = await evidence.tests(desk, failure)
    clues = Clues(task.goal, assignment.request, "\n".join(tests), failure)
    files = await open_files(task.files or (), clues, desk)
    shown = [entire(it.path, withheld(it.text)) for it in files]
    asked = "" if assignment.request in task.goal else f"The user asked: {assignment.request}"
    background = "\n".join(filter(None, [assignment.notes, head(asked, room // 2)]))
    reshapes = bool(evidence.OTHER_ARGUMENTS.search(f"{task.goal}\n{failure}"))
    job = Job(task.goal, tests, background, reshapes, checked=bool(failure))
    places = targets(shown, task.files or (), clues, failure, room)
    return Drafter(model, desk, job, {it.path: it.text for it in files}, places)


async def answer(model: Model, question: str, desk: Desk, notes: str = "") -> str:
    """Answer from the passages that the question's words lead to."""
    clues, room = Clues(question), _room(model)
    found = await finding.search(desk, clues.terms) if " " in question.strip() else []
    if named := finding.paths_in(question):
        elsewhere = await finding.listing(
            desk, f"{{{','.join(it.split('/')[-1] for it in named)}}}"
        )
        found = [*named, *filter(clues.names, elsewhere), *found]
    parts = [notes]
    for file in (await finding.read_all(desk, found))[:3]:
        text = head(finding.passage(file, clues, room // 2).text, room // 2)
        parts.append(f"{file.path}:\n```\n{text}```")
    prompt = "\n\n".join(filter(None, [*parts, head(question, room // 2)]))
    request = Request(ANSWERING, [User(prompt)], max_output=200, temperature=0)
    return _until_it_repeats((await ask(model, request, desk.log, desk.meter)).message.text)


def _until_it_repeats(text: str) -> str:
    seen = set()
    for sentence in re.finditer(r"\w[^.\n]{20,}", text):
        if sentence[0] in seen:
            return text[: sentence.start()].rstrip()
        seen.add(sentence[0])
    return text


def _room(model: Model) -> int:
    """Characters of code in one request: about a third of the window, as the reply repeats it."""
    return min(model.info.context or 8192, 32_000)
