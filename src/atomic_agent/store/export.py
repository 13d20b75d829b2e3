"""A stored conversation as text: what was said, or a trace of all that happened."""

import re
import time
from collections.abc import Iterator, Sequence

from atomic_agent.core import events as on
from atomic_agent.core.errors import UsageError
from atomic_agent.core.messages import Usage
from atomic_agent.core.text import dollars, listed
from atomic_agent.store.sessions import Session

Timed = tuple[float, on.Event]


def when(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(moment))


def turn(events: Sequence[Timed], number: int) -> Sequence[Timed]:
    """The events of one turn: 1 is the first, and -1 the last."""
    starts = [at for at, (_, event) in enumerate(events) if isinstance(event, on.TurnStarted)]
    if not 0 < abs(number) <= len(starts):
        raise UsageError(f"There is no turn {number}: the conversation has {len(starts)}.")
    index = number - 1 if number > 0 else len(starts) + number
    return events[starts[index] : [*starts, len(events)][index + 1]]


def markdown(session: Session, events: Sequence[Timed], output: bool = True) -> str:
    """What the user and the model said, each call, and with `output` what the calls returned."""
    parts = [f"# {session.title}", f"`{session.id}` in {session.workspace}"]
    for moment, event in events:
        match event:
            case on.TurnStarted(text) | on.MessageAdded(text, "user"):
                parts += [f"## You, {when(moment)}", text]
            case on.ModelReplied(message) if message.text.strip():
                parts += [f"## {event.model or 'Agent'}", message.text]
            case on.ToolStarted(_, tool, intent):
                parts.append(f"- {tool} {intent.summary}".rstrip())
            case on.ToolFinished(_, tool, text, outcome) if output or outcome != "ok":
                parts.append(_fenced(text) if output else f"- {tool}: {outcome}")
            case on.TaskFinished(result):
                parts.append(f"- task {result.id}: {result.status}")
            case on.TurnFinished():
                parts.append(f"*{_ending(event)}*")
    return "\n\n".join(parts)


def trace(events: Sequence[Timed]) -> Iterator[str]:
    """Each request, decision of the gate, worker's step and check, with its time in the turn."""
    began = events[0][0] if events else 0
    for moment, event in events:
        began = moment if isinstance(event, on.TurnStarted) else began
        who, inner = "", event
        if isinstance(event, on.WorkerEvent):
            who, inner = f"[{event.task}] ", event.event
        for heading, body in _traced(inner):
            yield f"{moment - began:8.2f}s {who}{heading}"
            yield from (f"{'':10}| {it}" for it in body.splitlines())


def _traced(event: on.Event) -> Iterator[tuple[str, str]]:
    match event:
        case on.TurnStarted(text, context):
            yield f"turn: {event.role} on {event.model}", f"{text}\n{context}"
        case on.MessageAdded(text, source):
            yield f"message from the {source}", text
        case on.ModelRequested(model):
            yield f"request to {model}", ""
        case on.ModelReplied(message):
            cost = _cost(event.usage, event.cost_usd)
            yield f"reply: {cost}, {event.seconds:.2f} s, stop: {event.stop}", message.text
            if message.reasoning:
                yield "reasoning", message.reasoning
            yield from ((f"call {it.name}", it.arguments) for it in message.calls)
        case on.Spent(model, usage, cost_usd, reason):
            yield f"{reason} request to {model}: {_cost(usage, cost_usd)}", ""
        case on.ToolStarted(_, tool, _, reason):
            yield f"gate: allowed {tool}" + (f" ({reason})" if reason else ""), ""
        case on.ToolFinished(_, tool, text, "refused" | "denied"):
            yield f"gate: {event.outcome} {tool}", text
        case on.ToolFinished(_, tool, text, outcome):
            yield f"result of {tool}: {outcome}", text
        case on.ApprovalRequested(_, tool, category):
            yield f"gate: asked about {tool} ({category})", event.preview
        case on.ApprovalAnswered(_, answer):
            yield f"answer: {answer.choice if answer else 'nobody to ask'}", ""
        case on.AttemptStarted(task, attempt, worker):
            yield f"[{task}] attempt {attempt} on {worker}", ""
        case on.CheckFinished(task, stage, result):
            verdict = "passes" if result.passed else "fails"
            yield f"[{task or 'all'}] check {stage}: {verdict}: {result.command}", result.output
        case on.TaskFinished(result):
            yield f"[{result.id}] {result.status}", result.detail
        case on.ChangesApplied(name, files) | on.ChangesKept(name, files):
            yield f"{event.__struct_config__.tag} {name}: {listed(files)}", ""
        case on.HistoryRewritten(messages, reason):
            yield f"history rewritten to {len(messages)} messages: {reason}", ""
        case on.Notice(text):
            yield "notice", text
        case on.TurnFinished():
            yield f"finished: {_ending(event)}", event.text
        case _:
            yield str(event.__struct_config__.tag), ""


def _cost(usage: Usage, amount: float | None) -> str:
    tokens = f"{usage.input:,} in ({usage.cached:,} cached), {usage.output:,} out"
    return f"{'about ' * usage.estimated}{tokens}, {dollars(amount)}"


def _ending(turn: on.TurnFinished) -> str:
    changed = f"changed {listed(turn.files)}" if turn.files else ""
    return " · ".join(filter(None, [turn.status, changed, dollars(turn.cost_usd), turn.reason]))


def _fenced(text: str) -> str:
    fence = "`" * max(3, *(len(run) + 1 for run in ["", *re.findall("`+", text)]))
    return f"{fence}\n{text.rstrip()}\n{fence}"
