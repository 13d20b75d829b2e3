"""Turning a plan into jobs, or into one error that lists all its problems."""

import contextlib
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from atomic_agent.core.errors import AgentError, ToolError
from atomic_agent.core.tool import Tool
from atomic_agent.fusion.checks import expand
from atomic_agent.fusion.job import Job, Shop
from atomic_agent.fusion.plan import Plan
from atomic_agent.fusion.resuming import earlier_work
from atomic_agent.fusion.scope import Scope, spelled_out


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
        job = jobs[task.id] = Job(task, Scope(()), [], "")
        with noting(task.id):
            files = [it for name in task.files or () for it in spelled_out(name, shop.folder.root)]
            job.task, job.scope = replace(task, files=tuple(files)), Scope.of(files, shop.folder)
        with noting(task.id):
            job.extras = [_granted(name, shop) for name in dict.fromkeys(task.tools)]
        with noting(task.id):
            job.notes = shop.notes(job.task)
        with noting(task.id):
            if task.resume:
                job.resumed, job.resumed_from = earlier_work(task.resume, shop)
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
