"""Turning a plan into jobs, or into one error that lists all its problems."""

import contextlib
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from atomic_agent.core.errors import AgentError, ToolError
from atomic_agent.core.events import PASSED
from atomic_agent.core.text import line
from atomic_agent.core.tool import Tool
from atomic_agent.fusion.checks import chained, expand
from atomic_agent.fusion.job import Job, Shop
from atomic_agent.fusion.plan import Plan, Task
from atomic_agent.fusion.resuming import earlier_work
from atomic_agent.fusion.scope import Scope, spelled_out
from atomic_agent.loop.turn import tasks

MASKED = (
    "`{}` can exit with 0 although a part of it fails. Join its parts with &&, put ! before "
    "what has to fail, and pipe a test run only after `set -o pipefail;`."
)


def admit(plan: Plan, shop: Shop) -> tuple[Plan, list[Job]]:
    """The plan as it will be run, and its jobs, each after all those that it builds on."""
    plan = _in_context(plan, shop)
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
                _vet(check, shop)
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
    changing = [job for job in ordered if job.task.kind == "change"]
    if len(changing) == 1:  # as the task's own, a failure goes back to its worker
        checks = tuple(dict.fromkeys(changing[0].task.checks + plan.checks))
        changing[0].task, plan = replace(changing[0].task, checks=checks), replace(plan, checks=())
    for job in changing:
        job.task = replace(job.task, checks=chained(job.task.checks))
    return replace(plan, checks=chained(plan.checks)), ordered


def _in_context(plan: Plan, shop: Shop) -> Plan:
    """Without waits for what has passed already, and with named checks' paths made relative."""
    latest = {it.id: it for it in tasks(shop.log.events)}
    past = {name for name, it in latest.items() if it.status in PASSED and it.kind != "question"}
    past -= {task.id for task in plan.tasks}
    inside = f" {shop.folder.root}/"

    def local(checks: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(it.replace(inside, " ") if it.startswith("@") else it for it in checks)

    def placed(task: Task) -> Task:
        after = tuple(it for it in task.after if it not in past)
        return replace(task, after=after, checks=local(task.checks))

    return replace(plan, tasks=tuple(map(placed, plan.tasks)), checks=local(plan.checks))


def _vet(check: str, shop: Shop) -> None:
    command = expand(check, shop.checks).command
    if not check.startswith("@") and any(it in command for it in ";|\n"):
        from atomic_agent.fusion.masking import masks

        if masks(command):
            raise ToolError(MASKED.format(line(check)))


def _granted(name: str, shop: Shop) -> Tool[Any]:
    tool = shop.gate.tools.find(name)
    if tool is None:
        raise ToolError(f"There is no tool {name}.")
    if tool.effect == "delegate" or (
        tool.spec.name.startswith("memory.") and tool.effect == "read"
    ):
        raise ToolError(f"Workers never get {name}.")
    return tool
