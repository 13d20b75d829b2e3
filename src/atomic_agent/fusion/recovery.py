"""Going on with a delegation whose process was killed, without asking any model twice.

If its change set had landed, the report is written from the log. If nothing had left the views,
it runs again, and each worker goes on from its own last step. A new request only winds it up.
"""

import contextlib
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from functools import partial

import msgspec
from msgspec.structs import replace

from atomic_agent.core import events as on
from atomic_agent.core.errors import ToolError, UsageError
from atomic_agent.core.log import Log
from atomic_agent.core.messages import ToolCall
from atomic_agent.core.tool import wire_name
from atomic_agent.fusion import report
from atomic_agent.fusion.job import Shop
from atomic_agent.fusion.plan import Plan
from atomic_agent.fusion.roles import Assignment, Desk, Hire, Worker
from atomic_agent.fusion.scope import Scope
from atomic_agent.fusion.tool import Delegate
from atomic_agent.gate.dispatch import Toolbox
from atomic_agent.loop.steps import INTERRUPTED, NOT_RUN
from atomic_agent.loop.transcript import Transcript
from atomic_agent.workspace.entries import entry_at
from atomic_agent.workspace.folder import Folder
from atomic_agent.workspace.history import ChangeSet

AGAIN = "again-"  # marks the calls that rebuild a view
GO_ON = "The host was restarted before you had finished. Go on from where you were."


async def recover(shop: Shop) -> None:
    """Answer the call that the log ends in, if that is a delegation, by going on with it."""
    if not (cut := _cut_short(shop.log)):
        return None
    call, events = cut
    if _landing(shop.folder, events)[1] or any(map(_reached_out, events)):
        return wind_up(shop.log, shop.folder)
    shop.log.append(on.Notice("Going on with a delegation that was interrupted."))
    started, held = shop.log.turn()[0], _held(shop.log, shop.folder)
    assert isinstance(started, on.TurnStarted)
    again = replace(shop, crew=[partial(_rehire, shop.crew[0], events), *shop.crew[1:]])
    tools = Toolbox([Delegate(lambda: again)])
    await shop.gate.spawn(started.role, tools, shop.folder, shop.log).dispatch(call)
    with contextlib.suppress(UsageError):
        for record in held:
            shop.folder.history.discard(record.id)
    return None


def wind_up(log: Log, folder: Folder) -> None:
    """Answer it from the log instead: what has landed has passed, and finished work is kept."""
    call, events = _cut_short(log) or (None, [])
    starts = [at for at, event in enumerate(events) if isinstance(event, on.DelegationStarted)]
    if not (call and starts):
        return
    planned, *later = events[starts[-1] :]
    assert isinstance(planned, on.DelegationStarted)
    results = {it.result.id: it.result for it in later if isinstance(it, on.TaskFinished)}
    passed: dict[str, on.TaskResult] = {}
    landing, landed = _landing(folder, events)
    if landing and len(landed) == len(landing.entries):
        passed = {result.id: result for result in landing.results}
        if not any(isinstance(event, on.ChangesApplied) for event in events):
            files = sorted({path for result in landing.results for path in result.files})
            log.append(on.ChangesApplied(landing.id, files))
    held = _held(log, folder)
    for record in held:
        log.append(on.ChangesKept(record.id, record.files))
    for card in planned.tasks:
        if card.id not in results:
            results[card.id] = passed.get(card.id) or _interrupted(card, held, folder)
            log.append(on.TaskFinished(results[card.id]))
    final = Plan.of(msgspec.json.decode(call.arguments)).final
    output = report.output([results[card.id] for card in planned.tasks], [], final)
    name = Delegate.spec.name
    log.append(on.ToolFinished(call.id, name, output.text, output.outcome, True, (), output.final))


def _cut_short(log: Log) -> tuple[ToolCall, list[on.Event]] | None:
    """The delegation that the log ends in, and its events."""
    transcript, turn = Transcript(log).update(), log.turn()
    if not transcript.started or wire_name(transcript.pending[0].name) != Delegate.spec.wire_name:
        return None
    start = max(
        at for at, it in enumerate(turn) if isinstance(it, on.ModelReplied | on.ToolFinished)
    )
    return transcript.pending[0], turn[start:]


def _held(log: Log, folder: Folder) -> list[ChangeSet]:
    """Work that had passed, and that nothing in the log names yet."""
    named = {event.id for event in log.turn() if isinstance(event, on.ChangesKept)}
    kept = (it for it in folder.history.sets() if it.state == "kept")
    return [it for it in kept if it.turn == folder.turn and it.id not in named]


def _interrupted(card: on.TaskCard, held: list[ChangeSet], folder: Folder) -> on.TaskResult:
    scope = Scope(())
    with contextlib.suppress(ToolError):
        scope = Scope.of(card.files, folder)
    files = list(filter(scope.covers, held[-1].files)) if held else []
    detail = INTERRUPTED if card.kind == "action" else "The host was stopped before it could land."
    kept = held[-1].id if files else None
    return on.TaskResult(
        card.id, "failed", files, detail, card.kind, scope.patterns, card.checks, kept=kept
    )


def _landing(folder: Folder, events: list[on.Event]) -> tuple[on.ChangesLanding | None, list[str]]:
    landings = [event for event in events if isinstance(event, on.ChangesLanding)]
    return (landings[-1], _landed(folder, landings[-1], events)) if landings else (None, [])


def _landed(folder: Folder, landing: on.ChangesLanding, events: list[on.Event]) -> list[str]:
    """The paths that it has changed."""
    applied = (event.id for event in events if isinstance(event, on.ChangesApplied))
    if landing.id in applied or folder.history.state(landing.id) == "applied":
        return list(landing.entries)
    # Another machine's journal is out of reach, so the files themselves have to tell.
    return [
        path
        for path, new in landing.entries.items()
        if msgspec.json.encode(entry_at(os.path.join(folder.root, path))).decode() == new
    ]


def _reached_out(event: on.Event) -> bool:
    """Whether this may have had an effect outside a view."""
    match event:
        case on.WorkerEvent(_, on.TurnStarted(role="action")):
            return True
        case on.WorkerEvent(_, on.ToolStarted(intent=intent)):
            return intent.effect not in ("read", "write", "command") or intent.reach is not None
    return False


@contextlib.asynccontextmanager
async def _rehire(hire: Hire, events: list[on.Event]) -> AsyncIterator[Worker]:
    async with hire() as worker:
        yield Worker(worker.name, partial(_go_on, worker.execute, events))


async def _go_on(
    execute: Callable[[Assignment, Desk], Awaitable[str]],
    events: list[on.Event],
    assignment: Assignment,
    desk: Desk,
) -> str:
    own = _conversation(events, assignment.task.id)
    replies = [event.message for event in own if isinstance(event, on.ModelReplied)]
    calls = [call for reply in replies for call in reply.calls]
    if assignment.attempt > 1 or not calls:
        return await execute(assignment, desk)
    # The view died with the process. The calls that had finished make it again.
    results = [event for event in own if isinstance(event, on.ToolFinished)]
    for call, result in zip(calls, results, strict=False):
        if result.outcome in ("ok", "error") and result.text not in (INTERRUPTED, NOT_RUN):
            await desk.gate.dispatch(replace(call, id=AGAIN + call.id))
    desk.log.events[:] = own
    said = Transcript(Log(own)).update().final
    return said or await execute(replace(assignment, attempt=2, feedback=GO_ON), desk)


def _conversation(events: Iterable[on.Event], task: str) -> list[on.Event]:
    """That of the task's latest worker."""
    own: list[on.Event] = []
    for event in events:
        if isinstance(event, on.WorkerEvent) and event.task == task:
            if isinstance(event.event, on.TurnStarted):
                own = []
            if not getattr(event.event, "call", "").startswith(AGAIN):
                own.append(event.event)
    return own
