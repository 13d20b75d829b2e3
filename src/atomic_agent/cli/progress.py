"""A turn's events as lines that a person can follow."""

import sys

from atomic_agent.cli.output import note
from atomic_agent.core import events as on
from atomic_agent.core.text import dollars, gist, line, listed


class Reporter:
    """With `quiet`, only warnings and the reason for a failure are shown."""

    def __init__(self, quiet: bool = False) -> None:
        self._quiet = quiet
        self._shown: dict[str, int] = {}  # the percentage last shown of each long job

    def show(self, event: on.Event) -> None:
        if isinstance(event, on.Progress):
            self._progress(event)
        elif isinstance(event, on.Notice):
            note(event.text)
        elif not self._quiet and (text := describe(event)):
            note(text)
        if isinstance(event, on.TurnFinished) and event.reason:
            note(f"atomic-agent: {line(event.reason, 1000)}")

    def _progress(self, event: on.Progress) -> None:
        percent = 100 * event.done // max(event.total, 1)
        live = sys.stderr.isatty()
        step = percent if live else percent // 20
        if self._shown.get(event.label) != step:
            self._shown[event.label] = step
            ending = "\r" if live and percent < 100 else "\n"
            print(f"{line(event.label)}: {percent}%", end=ending, file=sys.stderr, flush=True)


def describe(event: on.Event) -> str | None:
    match event:
        case on.ToolStarted(_, tool, intent) if tool != "fusion.delegate":
            return f"{tool} {intent.summary}".rstrip()
        case on.ToolFinished(_, tool, text, "refused" | "denied") if tool != "fusion.delegate":
            return f"{tool} {event.outcome}: {line(text, 200)}"
        case on.DelegationStarted(tasks):
            return "\n".join(f"[{task.id}] planned: {task.title}" for task in tasks)
        case on.AttemptStarted(task, attempt, worker):
            return f"[{task}] attempt {attempt} on {worker}"
        case on.WorkerEvent(task, on.Notice(text)):
            return f"[{task}] {text}"
        case on.WorkerEvent(task, inner) if said := describe(inner):
            return f"[{task}] {said}"
        case on.CheckFinished(task, stage, result):
            verdict = "passes" if result.passed else "fails"
            return f"[{task or 'all'}] check {stage}: {verdict}: {line(result.command)}"
        case on.TaskFinished(result):
            return f"[{result.id}] {result.status}. {gist(result.detail)}".rstrip()
        case on.ChangesKept(name, files):
            return f"Kept {listed(files)}. To apply: atomic-agent changes apply {name}"
        case on.TurnFinished() if not event.misconfigured:
            return _totals(event)
    return None


def _totals(turn: on.TurnFinished) -> str:
    cost = dollars(turn.cost_usd)
    if turn.usage.workers.requests and turn.solo_estimate_usd:
        cost += f" (planner alone, estimated: {dollars(turn.solo_estimate_usd)})"
    changed = f"changed {listed(turn.files)}" if turn.files else ""
    return " · ".join(filter(None, [turn.status, changed, cost, f"{turn.seconds:.1f} s"]))
