"""What the planner is told of a delegation, and what the user is told if it ends the turn."""

from collections.abc import Sequence
from typing import Literal

from atomic_agent.core.events import PASSED, TaskResult
from atomic_agent.core.text import line, listed, tail
from atomic_agent.core.tool import Outcome, Output
from atomic_agent.workspace.naming import briefly

DROPPED = "Dropped, as not its files:"
TOGETHER = "If these pass their check only together, resume them with it beside tasks instead."
FAILURE = 1500
ALL_FAILURES = 9000


def status(results: Sequence[TaskResult]) -> Literal["ok", "partial", "failed"]:
    passed = [result.status in PASSED for result in results]
    return "ok" if all(passed) else "partial" if any(passed) else "failed"


def output(results: Sequence[TaskResult], remarks: Sequence[str], final: bool) -> Output:
    failed = [result for result in results if result.status not in PASSED]
    room = max(min(FAILURE, ALL_FAILURES // max(len(failed), 1)), 200)
    lines = [f"Delegation: {status(results)}", *(_entry(it, room) for it in results), *remarks]
    denied = any(result.status == "denied" for result in failed)
    outcome: Outcome = "denied" if denied else "error" if failed else "ok"
    ends = final and all(result.status in ("verified", "done") for result in results)
    summary = "\n".join([*map(_summary, results), *remarks])
    return Output("\n".join(lines), outcome, final=summary if ends else None)


def _entry(result: TaskResult, room: int) -> str:
    passed = result.status in PASSED
    parts = [f"{result.id}: {result.status}."]
    if result.files:
        verb = "Applied" if passed else "Not applied" + ", kept for resume" * bool(result.kept)
        parts.append(f"{verb}: {line(briefly(result.files, 4), 150)}.")
    if result.dropped and DROPPED not in result.detail:
        parts.append(f"{DROPPED} {line(briefly(result.dropped, 4), 150)}.")
    parts.append(result.detail if passed else tail(result.detail, room))
    return " ".join(filter(None, parts))


def _summary(result: TaskResult) -> str:
    parts = [f"- {result.id}: {result.status}."]
    if result.files:
        parts.append(f"Changed {briefly(result.files)}.")
    if result.checks:
        parts.append(f"Passes {listed([f'`{line(it)}`' for it in result.checks])}.")
    if result.dropped:
        parts.append(f"{DROPPED} {briefly(result.dropped)}.")
    return " ".join(filter(None, [*parts, result.detail]))
