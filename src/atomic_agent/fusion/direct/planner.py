"""A turn whose main model is too small to plan freely: it picks from real files and real checks."""

import json
import os
import re
import shlex
import shutil
from collections.abc import Iterable, Sequence

from atomic_agent.core.errors import ToolError
from atomic_agent.core.events import PASSED, Notice, TaskResult
from atomic_agent.core.log import Log
from atomic_agent.core.messages import Assistant, Json, Message, User
from atomic_agent.core.model import Model, Request
from atomic_agent.core.text import head, line, listed
from atomic_agent.core.tool import ToolSpec, schema
from atomic_agent.fusion.direct import finding
from atomic_agent.fusion.direct.excerpts import definitions
from atomic_agent.fusion.direct.finding import Clues
from atomic_agent.fusion.direct.worker import answer
from atomic_agent.fusion.job import Shop
from atomic_agent.fusion.roles import Desk
from atomic_agent.fusion.tool import Delegate
from atomic_agent.fusion.verdict import RUNNER, TEST
from atomic_agent.loop.asking import ask
from atomic_agent.loop.steps import settle
from atomic_agent.loop.turn import tasks

SYSTEM = "You plan a change to a software project. Choose the file to change, and its check."
ROUNDS = 2
CHOICES = 6
SOURCE = re.compile(r"\.(py|[cm]?js|[jt]sx?|rs|go|rb|java|kt|swift|c|cc|cpp|h|cs|php|lua|sh)$")
ORDER = re.compile(
    r"\b(fix|add|make|change|create|write|implement|rename|remove|delete|update|set|replace|correct"
    r"|should|must|wrong|bug|fails?|failing|broken)\b",
    re.IGNORECASE,
)
QUESTION = re.compile(
    r"\s*(what|why|how|where|which|who|explain|describe|summari[sz]e|tell|list|show|is|are|does)\b",
    re.IGNORECASE,
)
COMMAND = re.compile(r"`((?:python3?|pytest|node|npm|cargo|go|make|sh|bash|uv)(?: [^`]+)?)`")


async def guided(model: Model, shop: Shop, saved: Iterable[str], may_change: bool) -> str:
    """Run the turn, and return its text. That of a change is the host's report, not the model's."""
    settle(shop.log)
    if tasks(turn := shop.log.turn()):  # it is resumed, and must not do its work again
        return _summary(tasks(turn)[-1])
    request = shop.request
    # The host's searches are no calls of the model's, so they stay out of the conversation.
    gate = shop.gate.spawn("planner", shop.gate.tools, shop.folder, Log())
    desk = Desk(gate, shop.folder, shop.log, shop.meter)
    asks = QUESTION.match(request) or (request.endswith("?") and not ORDER.search(request))
    choices = await _files(request, desk) if may_change and not asks else {}
    if not choices:
        if may_change and not asks and ORDER.search(request):
            raise ToolError(
                f"{model.info.ref} is too small to find the file. Name it in the request."
            )
        if not asks:
            shop.log.append(
                Notice(f"{model.info.ref} only answers here: nothing is changed or run.")
            )
        return await answer(model, request, desk)
    checks = await _checks(shop, saved, desk) if any(map(SOURCE.search, choices)) else []
    for _ in range(ROUNDS):
        earlier = len(tasks(shop.log.turn()))
        asking = _request(request, choices, checks, f"task{earlier + 1}")
        reply = await ask(model, asking, shop.log, shop.meter, shop.gate.screen)
        if not reply.message.calls:
            raise ToolError(f"{model.info.ref} made no plan. Use a larger model as the planner.")
        results = [await shop.gate.dispatch(call) for call in reply.message.calls]
        if not (done := tasks(shop.log.turn())[earlier:]):
            raise ToolError(results[-1].text)
        choices = {path: it for path, it in choices.items() if _worth_trying(path, done[-1])}
        if not choices:
            break
    return _summary(done[-1])


def _summary(task: TaskResult) -> str:
    if task.status not in PASSED:
        return "Nothing was changed."
    proof = task.detail or f"`{line(listed(task.checks))}` failed before, and passes now."
    return f"Changed {listed(task.files)} ({task.status}). {proof}"


def _worth_trying(path: str, last: TaskResult) -> bool:
    # Only a check that passes then can make up for the task that failed.
    return last.status == "failed" and last.failed_before and path not in last.scope


async def _files(request: str, desk: Desk) -> dict[str, list[str]]:
    """The paths that it may choose, each with the names defined there that the request uses."""
    clues, named = Clues(request), []
    for path in finding.paths_in(COMMAND.sub("", request)):
        same = await finding.listing(desk, os.path.basename(path))
        real = [it for it in same if f"/{it}".endswith(f"/{path}")]
        new = re.search(r"\b(create|new|write|add)\b", request, re.IGNORECASE)
        if real:
            named += [it for it in ([path] if path in real else real) if not TEST.search(it)]
        elif new and (
            SOURCE.search(path) or re.search(r"\.(md|txt|json|toml|ya?ml|html|css)$", path)
        ):
            named.append(path)
    paths = named or [it for it in await finding.search(desk, clues.terms) if _is_source(it)]
    choices: dict[str, list[str]] = {path: [] for path in paths[:CHOICES]}
    for file in await finding.read_all(desk, choices):
        choices[file.path] = [it.name for it in definitions(file) if clues.score(it) >= 1][:CHOICES]
    if named or any(choices.values()):
        return choices
    # Nothing is named, so the worker is to go by what the check prints.
    sources = filter(_is_source, await finding.listing(desk) if ORDER.search(request) else [])
    return {f"**/*{os.path.splitext(path)[1]}": [] for path in sources}


def _is_source(path: str) -> bool:
    return bool(SOURCE.search(path)) and not TEST.search(path) and not RUNNER.search(path)


async def _checks(shop: Shop, names: Iterable[str], desk: Desk) -> list[str]:
    """The commands that the request quotes, else the named checks, else the project's tests."""
    saved = [f"@{name}" for name in names]
    asked = [it for it in saved if re.search(rf"{re.escape(it)}\b", shop.request)]
    if given := asked + COMMAND.findall(shop.request):
        return given
    if saved:
        return [it for it in saved if "test" in it] or saved
    manifests = {"Cargo.toml": "cargo test --offline", "go.mod": "go test ./..."}
    for file in await finding.read_all(desk, ["package.json", *manifests]):
        if file.path in manifests or re.search(r'"test" *: *"(?!echo)', file.text):
            return [manifests.get(file.path, "npm test")]
    if tests := await finding.listing(desk, "{test_*,*_test}.py"):
        named = list(filter(Clues(shop.request).names, tests))
        for pytest in (".venv/bin/pytest", "pytest"):
            if shutil.which(os.path.join(shop.folder.root, pytest) if "/" in pytest else pytest):
                return [f"PYTHONPATH=. {shlex.join([pytest, '-q', *named])}"]
        return [shlex.join(["python3", "-m", "unittest", *(named or tests[:20])])]
    return ["node --test"] if await finding.listing(desk, "*.test.{js,mjs,cjs}") else []


def _request(
    request: str, choices: dict[str, list[str]], checks: Sequence[str], id: str
) -> Request:
    # Its own wording of a goal only loses something, so the goal is the user's.
    goal = head(request, 1900)
    task = schema(
        {
            "id": {"const": id},
            "files": _some(list(choices), max(sum(map(Clues(request).names, choices)), 1)),
            "checks": _some(checks, 1) if checks else {"const": []},
            "goal": {"const": goal},
        }
    )
    plan = schema(
        {
            "tasks": {"type": "array", "items": task, "minItems": 1, "maxItems": 1},
            "final": {"const": True},
        }
    )
    spec = ToolSpec(Delegate.spec.name, Delegate.spec.description, plan)
    messages = [*EXAMPLE, _ask(goal, choices, checks)]
    return Request(SYSTEM, messages, [spec], must_call=True, max_output=1000, temperature=0)


def _some(choices: Sequence[str], most: int) -> Json:
    return {"type": "array", "items": {"enum": list(choices)}, "minItems": 1, "maxItems": most}


def _ask(goal: str, choices: dict[str, list[str]], checks: Sequence[str]) -> User:
    files = [
        f"- {path}" + (f" defines {', '.join(names)}" if names else "")
        for path, names in choices.items()
    ]
    return User("\n".join(["Files:", *files, f"Checks: {', '.join(checks)}", f"Request: {goal}"]))


_GOAL = "Make parse_date accept slashes."
EXAMPLE: tuple[Message, ...] = (
    _ask(_GOAL, {"app/main.py": [], "app/dates.py": ["parse_date"]}, ["@test"]),
    Assistant(
        json.dumps(
            {
                "tasks": [
                    {"id": "task1", "files": ["app/dates.py"], "checks": ["@test"], "goal": _GOAL}
                ],
                "final": True,
            }
        )
    ),
)
