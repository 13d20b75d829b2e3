"""Closing the tasks that did not pass, once later work has made up for them."""

import contextlib
from collections.abc import Sequence

from atomic_agent.core.errors import Refusal, ToolError
from atomic_agent.core.events import PASSED, TaskResolved, TaskResult
from atomic_agent.core.log import Log
from atomic_agent.core.text import listed
from atomic_agent.fusion.checks import Checks
from atomic_agent.fusion.scope import Scope
from atomic_agent.loop.turn import delegations, open_tasks
from atomic_agent.workspace.entries import Edits


async def review(log: Log, checks: Checks, applied: Edits | None) -> list[str]:
    """Returns a line on each task that it closes.

    `applied` is the tree as `checks` knows it, or None if it is what the tasks failed on.
    """
    turn, remarks = log.turn(), []
    rounds = delegations(turn)
    places = [number for number, results in enumerate(rounds) for _ in results]
    for index, task in open_tasks(turn).items():
        later = [it for results in rounds[places[index] + 1 :] for it in results]
        if applied is not None and await _passes_now(task, checks, applied):
            remark = f"The checks of {task.id} pass now."
        elif heirs := _heirs(task, later):
            replaced = [it for it in task.checks if not any(it in heir.checks for heir in heirs)]
            remark = f"{task.id} was done again."
            remark += f" Its check was replaced: {listed(replaced)}" if replaced else ""
        else:
            continue
        log.append(TaskResolved(index, remark))
        remarks.append(remark)
    return remarks


async def _passes_now(task: TaskResult, checks: Checks, applied: Edits) -> bool:
    if task.failed_before:
        with contextlib.suppress(Refusal, ToolError):  # a rule may have been added since
            return all(
                it.passed for it in await checks.run(task.checks, applied, task.id, "applied")
            )
    return False


def _heirs(task: TaskResult, later: Sequence[TaskResult]) -> list[TaskResult]:
    """The later tasks that took this one's place, if together they were given all that it was."""
    enough = {"verified"} if task.checks else PASSED
    heirs = [it for it in later if it.kind == task.kind and it.status in enough]
    if task.kind == "change":
        own = Scope(task.scope)
        heirs = [it for it in heirs if any(map(own.covers, it.files))]
    theirs = Scope(pattern for heir in heirs for pattern in heir.scope)
    return heirs if all(map(theirs.covers, task.scope)) else []
