"""What a planner asks for, and what is wrong with it."""

import graphlib
from collections import Counter
from collections.abc import Iterator

from msgspec import Struct

from atomic_agent.core.events import TaskCard, TaskKind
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

    def problems(self) -> Iterator[str]:
        if not 0 < len(self.tasks) <= MAX_TASKS:
            yield f"Give between 1 and {MAX_TASKS} tasks."
            return
        kinds = {task.id: task.kind for task in self.tasks}
        for name, count in Counter(task.id for task in self.tasks).items():
            if count > 1 or not name.strip():
                yield f"The id {name!r} is {'repeated' if name.strip() else 'empty'}."
        for task in self.tasks:
            if not task.goal.strip():
                yield f"{task.id}: the goal is empty."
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
