"""An approved plan on its way to a user's machine, and its verdicts on their way back.

This module needs no extra: `run --plan` works in the base install.
"""

from collections.abc import Iterable
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from atomic_agent.core import events as on
from atomic_agent.core.errors import UsageError
from atomic_agent.hosted.graph import MOST_TASKS, Invalid, Task, require_sound

FORMAT = 1
BEAT = 15.0  # seconds between a run's reports, when it has no news
MOST_FILES = 50

REQUEST = """\
Carry out the approved plan below. Delegate every task with fusion_delegate, as one task under \
exactly its id, with dependsOn as after. Choose its files, and turn its acceptance criteria into \
checks. If you try a task again, keep its id: the team sees each verdict under it."""


class Verdict(Struct, frozen=True, forbid_unknown_fields=True):
    """All that leaves the machine about a task: no code, output or words of a model."""

    status: on.TaskStatus | Literal["waiting", "working"]
    files: Annotated[list[Annotated[str, Meta(max_length=4096)]], Meta(max_length=MOST_FILES)] = []


class Progress(Struct, frozen=True, forbid_unknown_fields=True):
    run: Annotated[str, Meta(max_length=40)]
    status: on.Status | Literal["running"]
    verdicts: Annotated[dict[str, Verdict], Meta(max_length=MOST_TASKS)] = {}


class PlanFile(Struct, frozen=True):
    format: int
    title: str
    repository: str
    source: str
    tasks: Annotated[list[Task], Meta(min_length=1)]
    report: str = ""  # the link that takes its verdicts

    @classmethod
    def parse(cls, text: str | bytes, where: str) -> "PlanFile":
        try:
            if msgspec.json.decode(text, type=_Versioned).format > FORMAT:
                raise UsageError(f"{where} was made by a newer atomic-agent. Upgrade to run it.")
            plan = msgspec.json.decode(text, type=cls)
            require_sound(plan.tasks)
        except (msgspec.MsgspecError, UnicodeError, Invalid) as error:
            raise UsageError(
                f"{where} is not a plan: {str(error).rstrip('.')}. "
                "Take the link or the file from the Run button on the document's Tasks tab."
            ) from None
        return plan

    def request(self) -> str:
        """What the Fusion planner is asked."""
        parts = [REQUEST, f"# {self.title}", self.source.strip(), "# Tasks"]
        for task in self.tasks:
            lines = [f"## {task.id}: {task.title}", task.context, f"Goal: {task.goal}"]
            lines += [f"dependsOn: {', '.join(task.after)}" if task.after else "", "Acceptance:"]
            parts.append("\n".join([*filter(None, lines), *(f"- {it}" for it in task.acceptance)]))
        return "\n\n".join(filter(None, parts))


class _Versioned(Struct):
    format: int


def verdicts_in(event: on.Event) -> Iterable[tuple[str, Verdict]]:
    match event:
        case on.DelegationStarted(cards):
            return [(card.id, Verdict("waiting")) for card in cards]
        case on.AttemptStarted(task):
            return [(task, Verdict("working"))]
        case on.TaskFinished(result):
            return [(result.id, Verdict(result.status, result.files[:MOST_FILES]))]
    return []
