"""A chat as the events of one of our conversations, in a shape that every provider accepts."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterator

import msgspec

from atomic_agent.core import events as on
from atomic_agent.core.messages import Assistant, ToolCall
from atomic_agent.core.text import line
from atomic_agent.core.tool import Intent, Outcome
from atomic_agent.importers.reading import record
from atomic_agent.importers.records import Asked, Called, Returned, Said, Step

Timed = tuple[float, on.Event]
Censor = Callable[[str], str]

NO_RESULT = "No result was recorded."


def events(steps: list[Step], session: str, source: str, censor: Censor) -> list[Timed]:
    """Empty if nothing was asked."""
    results: dict[str, deque[Returned]] = defaultdict(deque)
    for step in steps:
        if isinstance(step, Returned):
            results[step.id].append(step)
    typed = any(isinstance(step, Asked) and step.typed and step.text.strip() for step in steps)
    log: list[Timed] = []
    answer: str | None = None  # of the open turn; None before the first
    cue: Asked | None = None

    def end_turn() -> None:
        if answer is not None:
            log.append((log[-1][0], on.TurnFinished("ok", answer, session)))

    for group in _groups(steps):
        first = group[0]
        if isinstance(first, Asked) and not first.typed:
            cue = first  # of interest only if the model answers it
        elif isinstance(first, Asked):
            end_turn()
            log.append((first.time, on.TurnStarted(censor(first.text), model=source)))
            answer, cue = "", None
        elif log or cue:
            if cue and not (typed or log):
                log.append((cue.time, on.TurnStarted(censor(cue.text), model=source)))
                answer = ""
            elif cue and not _just_asked(log[-1][1] if log else None):
                log.append((cue.time, on.MessageAdded(censor(cue.text))))
            cue = None
            text = censor("\n\n".join(step.text for step in group if isinstance(step, Said)))
            log += _reply(group, text, len(log), results, source, censor)
            answer = None if answer is None else text or answer
    end_turn()
    return log


def _just_asked(event: on.Event | None) -> bool:
    """After a request, a program adds only its remarks; after a command, what that stands for."""
    return isinstance(event, on.TurnStarted) and not event.text.startswith("/")


def _groups(steps: list[Step]) -> Iterator[list[Step]]:
    """Each message of the user's, and each reply with its calls."""
    reply: list[Step] = []
    for step in steps:
        if isinstance(step, Asked | Said) and not step.text.strip():
            continue
        speaks_again = isinstance(step, Said) and all(isinstance(it, Said) for it in reply)
        if reply and (isinstance(step, Asked | Returned) or speaks_again):
            yield reply
            reply = []
        if isinstance(step, Asked):
            yield [step]
        elif not isinstance(step, Returned):
            reply.append(step)
    if reply:
        yield reply


def _reply(
    group: list[Step],
    text: str,
    number: int,
    results: dict[str, deque[Returned]],
    source: str,
    censor: Censor,
) -> Iterator[Timed]:
    made = [step for step in group if isinstance(step, Called)]
    calls = tuple(
        ToolCall(
            f"call_{number}_{index}",
            re.sub(r"[^A-Za-z0-9_-]", "_", step.name)[:64] or "tool",
            _arguments(step.arguments, censor),
        )
        for index, step in enumerate(made)
    )
    model = next((step.model for step in group if isinstance(step, Said)), "")
    yield group[0].time, on.ModelReplied(Assistant(text, calls), model or source)
    for step, call in zip(made, calls, strict=True):
        waiting = results[step.id]
        result = waiting.popleft() if waiting else Returned(step.time, step.id, NO_RESULT, True)
        outcome: Outcome = "error" if result.error else "ok"
        yield (
            step.time,
            on.ToolStarted(call.id, call.name, Intent(summary=line(call.arguments[:200]))),
        )
        yield result.time, on.ToolFinished(call.id, call.name, censor(result.text), outcome)


def _arguments(given: object, censor: Censor) -> str:
    """The text of a JSON object, whatever was given."""

    def clean(value: object) -> object:
        if isinstance(value, dict):
            return {censor(key): clean(it) for key, it in value.items()}
        if isinstance(value, list):
            return list(map(clean, value))
        return censor(value) if isinstance(value, str) else value

    fields = (record(given) or given) if isinstance(given, str) else given
    if not isinstance(fields, dict):
        fields = {"input": fields} if fields and fields != "{}" else {}
    return msgspec.json.encode(clean(fields)).decode()
