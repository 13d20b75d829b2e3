"""What a planner asks for, and what is wrong with it."""

import contextlib
import graphlib
from collections import Counter
from collections.abc import Iterator

import msgspec
from msgspec import Struct

from atomic_agent.core.errors import ToolError
from atomic_agent.core.events import TaskCard, TaskKind
from atomic_agent.core.messages import Json
from atomic_agent.core.text import line

MAX_TASKS = 200


class Task(Struct, frozen=True, omit_defaults=True):
    id: str = ""
    goal: str = ""
    files: tuple[str, ...] | None = None  # required; None is reported with the other problems
    checks: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()
    resume: str | None = None
    skill: str | None = None
    title: str | None = None
    timeout: float | None = None

    @property
    def kind(self) -> TaskKind:
        return "change" if self.files else "action" if self.tools else "question"

    @property
    def card(self) -> TaskCard:
        title = line(self.title or self.goal, 80)
        return TaskCard(self.id, title, self.kind, self.files or (), self.checks, self.after)


class Plan(Struct, frozen=True, omit_defaults=True):
    tasks: tuple[Task, ...]
    checks: tuple[str, ...] = ()  # for the combined tree alone
    final: bool = False

    @classmethod
    def of(cls, arguments: Json) -> "Plan":
        """Slips that can mean only one thing are put right, since a correction costs a request."""
        plan = _tidied(arguments)
        if isinstance(tasks := plan.get("tasks"), str):
            with contextlib.suppress(msgspec.DecodeError):
                plan["tasks"] = tasks = msgspec.json.decode(tasks)
        if isinstance(tasks, list):
            plan["tasks"] = [_tidied(it) if isinstance(it, dict) else it for it in tasks]
        try:
            return msgspec.convert(plan, cls, strict=False)
        except msgspec.ValidationError as error:
            raise ToolError(f"Bad arguments for fusion_delegate: {error}") from None

    def problems(self) -> Iterator[str]:
        if not 0 < len(self.tasks) <= MAX_TASKS:
            yield f"Give between 1 and {MAX_TASKS} tasks."
            return
        kinds = {task.id: task.kind for task in self.tasks}
        if self.checks and "change" not in kinds.values():
            yield "checks beside tasks need a task with files."
        for name, count in Counter(task.id for task in self.tasks).items():
            if count > 1 or not name.strip():
                yield f"The id {name!r} is {'repeated' if name.strip() else 'empty'}."
        for task in self.tasks:
            if not task.goal.strip():
                yield f"{task.id}: the goal is empty."
            if task.timeout and task.timeout < 0:
                yield f"{task.id}: timeout is negative."
            if task.files is None:
                yield f"{task.id}: files is required. Use [] for a question or an action."
            elif task.checks and task.kind != "change":
                yield f"{task.id}: only a task with files can have checks."
            for name in task.after:
                if name not in kinds:
                    yield f"{task.id}: after names {name}, which is not in this call."
                elif kinds[name] == "action" and task.kind != "action":
                    yield f"{task.id}: actions run last, so it cannot come after {name}."
        try:
            graphlib.TopologicalSorter({task.id: task.after for task in self.tasks}).prepare()
        except graphlib.CycleError as error:
            yield f"after runs in a circle: {' > '.join(error.args[1])}."

    def ordered(self) -> list[Task]:
        """The tasks as given, except that each comes after those it names."""
        by_id = {task.id: task for task in self.tasks}
        placed: dict[str, Task] = {}

        def place(task: Task) -> None:
            if task.id not in placed:
                for name in task.after:
                    place(by_id[name])
                placed[task.id] = task

        for task in self.tasks:
            place(task)
        return list(placed.values())


def _tidied(fields: Json) -> Json:
    """Without nulls, with a list for a lone item, and with text for a numbered task."""
    tidy = {name: it for name, it in fields.items() if it is not None}
    for name in tidy.keys() & {"files", "checks", "after", "tools"}:
        items = tidy[name] if isinstance(tidy[name], list) else [tidy[name]]
        tidy[name] = [str(it) if type(it) is int else it for it in items]
    return tidy | {it: str(tidy[it]) for it in ("id", "resume") if type(tidy.get(it)) is int}
