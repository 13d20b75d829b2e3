"""A plan's task graph, and the edits that the Planner may make to it."""

import graphlib
from collections.abc import Sequence
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from atomic_agent.core.errors import AgentError

MOST_TASKS = 100

Name = Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$", max_length=40)]
Line = Annotated[str, Meta(min_length=1, max_length=500)]


class Invalid(AgentError):
    """An edit that breaks a rule. Nothing of it is applied."""


class Task(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    id: Name
    title: Line
    context: Annotated[str, Meta(max_length=4000)] = ""
    goal: Annotated[str, Meta(min_length=1, max_length=2000)]
    acceptance: Annotated[list[Line], Meta(min_length=2, max_length=8)]
    after: list[Name] = field(default_factory=list, name="dependsOn")


class GraphOperation(Struct, frozen=True, forbid_unknown_fields=True):
    op: Literal["add", "replace", "remove", "reorder"]
    task: Task | None = None
    id: str | None = None
    ids: list[str] | None = None


def edited(tasks: Sequence[Task], operations: Sequence[GraphOperation]) -> list[Task]:
    by_id = {task.id: task for task in tasks}
    for it in operations:
        match it:
            case GraphOperation("add", Task() as task):
                if task.id in by_id:
                    raise Invalid(f"There is a task {task.id} already.")
                by_id[task.id] = task
            case GraphOperation("replace", Task() as task):
                if task.id not in by_id or it.id not in (None, task.id):
                    raise Invalid(f"There is no task {task.id} to replace. An id cannot change.")
                by_id[task.id] = task
            case GraphOperation("remove", id=str(name)):
                if by_id.pop(name, None) is None:
                    raise Invalid(f"There is no task {name} to remove.")
            case GraphOperation("reorder", ids=list(names)):
                if sorted(names) != sorted(by_id):
                    raise Invalid("reorder takes every task's id, once.")
                by_id = {name: by_id[name] for name in names}
            case _:
                raise Invalid("add and replace take task, remove takes id, and reorder takes ids.")
    require_sound(result := list(by_id.values()))
    return result


def require_sound(tasks: Sequence[Task]) -> None:
    if len(tasks) > MOST_TASKS:
        raise Invalid(f"A graph has {MOST_TASKS} tasks at most.")
    edges = {task.id: task.after for task in tasks}
    if len(edges) < len(tasks):
        raise Invalid("Two tasks have the same id.")
    for task in tasks:
        if unknown := [name for name in task.after if name not in edges]:
            raise Invalid(f"{task.id} depends on {unknown[0]}, which is not a task.")
    try:
        graphlib.TopologicalSorter(edges).prepare()
    except graphlib.CycleError as error:
        raise Invalid(f"dependsOn runs in a circle: {' > '.join(error.args[1])}.") from None
