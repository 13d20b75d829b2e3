"""Going on with a delegation whose process was killed, without asking any model twice.

If its change set had landed, the report is written from the log. If nothing had left the views,
it runs again, and each worker goes on from its own last step.
"""

import contextlib
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from functools import partial

import msgspec
from msgspec.structs import replace

from atomic_agent.core import events as on
from atomic_agent.core.errors import UsageError
from atomic_agent.core.log import Log
from atomic_agent.core.messages import ToolCall
from atomic_agent.core.tool import wire_name
from atomic_agent.fusion import report
from atomic_agent.fusion.job import Shop
from atomic_agent.fusion.roles import Assignment, Desk, Hire, Worker
from atomic_agent.fusion.tool import Delegate
from atomic_agent.gate.dispatch import Toolbox
from atomic_agent.loop.steps import INTERRUPTED, NOT_RUN
from atomic_agent.loop.transcript import Transcript
from atomic_agent.workspace.entries import entry_at

AGAIN = "again-"  # marks the calls that rebuild a view
GO_ON = "The host was restarted before you had finished. Go on from where you were."


async def recover(shop: Shop) -> None:
    """Answer the call that the log ends in, if that is a delegation."""
    transcript, turn = Transcript(shop.log).update(), shop.log.turn()
    if not transcript.started or wire_name(transcript.pending[0].name) != Delegate.spec.wire_name:
        return None
    call = transcript.pending[0]
    asked = max(at for at, event in enumerate(turn) if isinstance(event, on.ModelReplied))
    done = [at for at, event in enumerate(turn) if isinstance(event, on.ToolFinished)]
    events = turn[max([asked, *done]) :]
    landings = [event for event in events if isinstance(event, on.ChangesLanding)]
    landed = _landed(shop, landings[-1]) if landings else []
    if landed or any(map(_reached_out, events)):
        return _report(shop, call, events, landings[-1] if landings else None, landed)
    shop.log.append(on.Notice("Going on with a delegation that was interrupted."))
    started = turn[0]
    assert isinstance(started, on.TurnStarted)
    again = replace(shop, crew=[partial(_rehire, shop.crew[0], events), *shop.crew[1:]])
    tools = Toolbox([Delegate(lambda: again)])
    await shop.gate.spawn(started.role, tools, shop.folder, shop.log).dispatch(call)
    return None


def _landed(shop: Shop, landing: on.ChangesLanding) -> list[str]:
    """The paths that it has changed."""
    applied = (event.id for event in shop.log.turn() if isinstance(event, on.ChangesApplied))
    with contextlib.suppress(UsageError):
        if landing.id in applied or shop.folder.history.get(landing.id).state == "applied":
            return list(landing.entries)
    # Another machine's journal is out of reach, so the files themselves have to tell.
    return [
        path
        for path, new in landing.entries.items()
        if msgspec.json.encode(entry_at(os.path.join(shop.folder.root, path))).decode() == new
    ]


def _reached_out(event: on.Event) -> bool:
    """Whether this may have had an effect outside a view."""
    match event:
        case on.WorkerEvent(_, on.TurnStarted(role="action")):
            return True
        case on.WorkerEvent(_, on.ToolStarted(intent=intent)):
            return intent.effect not in ("read", "write", "command") or intent.reach is not None
    return False


def _report(
    shop: Shop,
    call: ToolCall,
    events: list[on.Event],
    landing: on.ChangesLanding | None,
    landed: list[str],
) -> None:
    start = max(at for at, event in enumerate(events) if isinstance(event, on.DelegationStarted))
    planned, *later = events[start:]
    assert isinstance(planned, on.DelegationStarted)
    results = {it.result.id: it.result for it in later if isinstance(it, on.TaskFinished)}
    passed: dict[str, on.TaskResult] = {}
    if landing and len(landed) == len(landing.entries):
        passed = {result.id: result for result in landing.results}
        if not any(isinstance(event, on.ChangesApplied) for event in events):
            files = sorted({path for result in landing.results for path in result.files})
            shop.log.append(on.ChangesApplied(landing.id, files))
    for card in planned.tasks:
        if card.id not in results:
            cut = on.TaskResult(card.id, "failed", [], INTERRUPTED, card.kind, card.files)
            results[card.id] = passed.get(card.id, cut)
            shop.log.append(on.TaskFinished(results[card.id]))
    final = Delegate(lambda: shop).parse(msgspec.json.decode(call.arguments)).final
    output = report.output([results[card.id] for card in planned.tasks], [], final)
    name = Delegate.spec.name
    shop.log.append(
        on.ToolFinished(call.id, name, output.text, output.outcome, True, (), output.final)
    )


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
