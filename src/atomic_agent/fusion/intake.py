"""Turning a plan into jobs, or into one error that lists all its problems."""

import contextlib
from collections.abc import Iterator
from typing import Any

from atomic_agent.core.errors import AgentError, ToolError
from atomic_agent.core.tool import Tool
from atomic_agent.fusion.checks import expand
from atomic_agent.fusion.job import Job, Shop
from atomic_agent.fusion.plan import Plan, Task
from atomic_agent.fusion.scope import Scope
from atomic_agent.loop.turn import tasks
from atomic_agent.workspace.entries import Edits, entry_at


def admit(plan: Plan, shop: Shop) -> list[Job]:
    """The jobs, each after all those that it builds on."""
    problems = list(plan.problems())

    @contextlib.contextmanager
    def noting(name: str) -> Iterator[None]:
        try:
            yield
        except AgentError as error:
            problems.append(f"{name}: {error}")

    jobs = {}
    for task in plan.tasks:
        job = jobs[task.id] = Job(task, Scope(()), [], "", {})
        with noting(task.id):
            job.scope = Scope.of(task.files or (), shop.folder)
        with noting(task.id):
            job.extras = [_granted(name, shop) for name in dict.fromkeys(task.tools)]
        with noting(task.id):
            job.notes, job.resumed = shop.notes(task), _resumed(task, shop)
    for name, checks in [("checks", plan.checks), *((it.id, it.checks) for it in plan.tasks)]:
        for check in checks:
            with noting(name):
                expand(check, shop.checks)
    if problems:
        raise ToolError("\n".join(["Nothing was started. Correct all of these:", *problems]))

    ordered = [jobs[task.id] for task in plan.ordered()]
    for number, job in enumerate(ordered):
        earlier = ordered[:number]
        direct = [
            it for it in earlier if it.task.id in job.task.after or it.scope.overlaps(job.scope)
        ]
        wanted = {*direct, *(it for other in direct for it in other.builds_on)}
        job.builds_on = [it for it in earlier if it in wanted]
    return ordered


def _granted(name: str, shop: Shop) -> Tool[Any]:
    tool = shop.gate.tools.find(name)
    if tool is None:
        raise ToolError(f"There is no tool {name}.")
    if tool.effect == "delegate" or (
        tool.spec.name.startswith("memory.") and tool.effect == "read"
    ):
        raise ToolError(f"Workers never get {name}.")
    return tool


def _resumed(task: Task, shop: Shop) -> Edits:
    if not task.resume:
        return {}
    earlier = [it for it in tasks(shop.log.events) if it.id == task.resume]
    if not earlier:
        raise ToolError(f"resume names {task.resume}, which is no earlier task.")
    if not earlier[-1].kept:
        return {}
    # A file that the user has changed since starts from their version.
    return {
        change.path: change.new
        for change in shop.folder.history.get(earlier[-1].kept).changes
        if change.path in earlier[-1].files
        and entry_at(f"{shop.folder.root}/{change.path}") == change.old
    }
