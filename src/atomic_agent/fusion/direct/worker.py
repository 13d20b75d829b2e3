"""The `direct` executor. It drafts until the checks pass, since a small model's tries differ."""

import re
from collections import Counter
from collections.abc import Awaitable, Callable

from atomic_agent.core.errors import ToolError
from atomic_agent.core.messages import User
from atomic_agent.core.model import Model, Request
from atomic_agent.core.text import head
from atomic_agent.fusion.direct import finding, prompts, vetting
from atomic_agent.fusion.direct.excerpts import Excerpt, spliced
from atomic_agent.fusion.direct.finding import Clues
from atomic_agent.fusion.direct.targets import Target, open_files, targets
from atomic_agent.fusion.roles import Assignment, Desk
from atomic_agent.loop.asking import ask

DRAFTS = 5  # in each attempt
ANSWERING = "Answer the question briefly, from the files if there are any. Do not guess."


class Direct:
    """One task's worker, through all its attempts. Every draft starts from the first text."""

    def __init__(self, model: Model, act: Callable[[Assignment, Desk], Awaitable[str]]) -> None:
        self._model = model
        self._act = act  # an action is nothing but tool calls
        self._targets: list[Target] = []
        self._job = prompts.Job("")
        self._drafts = Counter[Target]()
        self._written: dict[str, str] = {}
        self._originals: dict[str, str] = {}
        self._tried: list[dict[str, str]] = []

    async def __call__(self, assignment: Assignment, desk: Desk) -> str:
        if assignment.task.kind == "action":
            return await self._act(assignment, desk)
        if assignment.task.kind == "question":
            return await answer(self._model, assignment.task.goal, desk, assignment.notes)
        if not self._targets:
            await self._study(assignment, desk)
        problem = ""
        for _ in range(DRAFTS):
            try:
                files = await self._draft(desk)
            except ToolError as error:
                problem = str(error)
                continue
            if not files or files in self._tried:
                continue
            self._tried.append(files)
            await self._write(files, desk)
            if not (failure := await desk.check()):
                return ""
            failing = dict.fromkeys([*self._job.failing, *await finding.assertions(desk, failure)])
            self._job = prompts.Job(self._job.goal, list(failing)[:3], self._job.background)
        if problem and not self._tried:
            raise ToolError(problem)
        return ""

    async def _study(self, assignment: Assignment, desk: Desk) -> None:
        task, room = assignment.task, _room(self._model)
        failure = assignment.feedback if assignment.feedback.startswith("$ ") else ""
        failing = await finding.assertions(desk, failure)
        clues = Clues(task.goal, assignment.request, "\n".join(failing), failure)
        files = await open_files(task.files or (), clues, desk)
        self._originals = {file.path: file.text for file in files}
        self._targets = targets(files, task.files or (), clues, failure, room)
        asked = "" if assignment.request in task.goal else f"The user asked: {assignment.request}"
        background = "\n".join(filter(None, [assignment.notes, head(asked, room // 2)]))
        self._job = prompts.Job(task.goal, failing[:2], background)

    async def _draft(self, desk: Desk) -> dict[str, str]:
        """The new text of each file that it changes."""
        number, (likeliest, *others) = self._drafts.total(), self._targets
        # The likeliest gets the first four drafts, and then two in three.
        elsewhere = others and number > 3 and number % 3 == 1
        target = others[(number // 3 - 1) % len(others)] if elsewhere else likeliest
        tried = self._drafts[target]
        self._drafts[target] += 1
        changes: dict[str, list[tuple[Excerpt, str]]] = {}
        for excerpt in target:
            request = prompts.request(excerpt, self._job, tried)
            reply = await ask(self._model, request, desk.log, desk.meter)
            changes.setdefault(excerpt.path, []).append(
                vetting.change(excerpt, reply, self._job.goal)
            )
        files = {}
        for path, parts in changes.items():
            new = spliced([it for it in parts if it[0].whole][:1] or parts)
            if new != self._originals[path]:
                files[path] = vetting.finished(path, self._originals[path], new, self._job.goal)
        return files

    async def _write(self, files: dict[str, str], desk: Desk) -> None:
        undone = {path: self._originals[path] for path in self._written}
        for path, text in (undone | files).items():
            await desk.write(path, text)
        self._written = files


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
