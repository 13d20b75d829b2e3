"""The end of a turn: however it stops, its status is derived from the log and written there."""

import asyncio
import time
from collections.abc import Awaitable

from atomic_agent.core.errors import Aborted, AgentError, OverBudget, UsageError
from atomic_agent.core.events import (
    PASSED,
    ApprovalAnswered,
    ChangesApplied,
    DelegationStarted,
    Event,
    Status,
    TaskFinished,
    TaskResolved,
    TaskResult,
    ToolFinished,
    ToolStarted,
    TurnFinished,
    TurnStarted,
)
from atomic_agent.core.log import Log
from atomic_agent.core.model import Model
from atomic_agent.core.text import gist, listed
from atomic_agent.loop.accounts import bill, solo_estimate
from atomic_agent.loop.guards import Stuck
from atomic_agent.loop.steps import settle
from atomic_agent.loop.transcript import DELEGATE


async def conclude(work: Awaitable[str], log: Log, session: str, model: Model) -> TurnFinished:
    """Await the turn's answer and log how it ended. Cancelling this aborts the turn."""
    began = time.monotonic()
    text = ""
    stopped: Exception | None = None
    try:
        text = await work
    except asyncio.CancelledError:
        stopped = Aborted("Stopped by the user.")
    except (AgentError, Stuck) as error:
        stopped = error
    settle(log)
    events = log.turn()
    status, reason = _status(events, stopped)
    usage, cost = bill(events)
    applied = [event for event in events if isinstance(event, ChangesApplied)]
    finished = TurnFinished(
        status,
        log.withheld(text),  # as it is logged, since callers pass it on
        session,
        tasks(events),
        usage,
        cost_usd=cost,
        solo_estimate_usd=solo_estimate(events, model.info.price),
        reason=log.withheld(reason),
        files=sorted({path for event in applied for path in event.files}),
        seconds=round(time.monotonic() - began, 3),
        misconfigured=isinstance(stopped, UsageError),
    )
    log.append(finished)
    return finished


def delegations(events: list[Event]) -> list[list[TaskResult]]:
    """The finished tasks of each, in the order in which they were planned."""
    rounds: list[dict[str, TaskResult | None]] = []
    unanswered = False
    for event in events:
        if isinstance(event, DelegationStarted):
            if unanswered:  # it is being run again, after a crash
                rounds.pop()
            rounds.append(dict.fromkeys(card.id for card in event.tasks))
            unanswered = True
        elif isinstance(event, TaskFinished):
            rounds[-1][event.result.id] = event.result
        elif isinstance(event, ToolFinished):
            unanswered = False
    return [[result for result in planned.values() if result] for planned in rounds]


def tasks(events: list[Event]) -> list[TaskResult]:
    return [result for results in delegations(events) for result in results]


def open_tasks(events: list[Event]) -> dict[int, TaskResult]:
    """The tasks that did not pass and that nothing has made up for, by their index."""
    resolved = {event.index for event in events if isinstance(event, TaskResolved)}
    return {
        index: task
        for index, task in enumerate(tasks(events))
        if task.status not in PASSED and index not in resolved
    }


def _status(events: list[Event], stopped: Exception | None) -> tuple[Status, str]:
    if isinstance(stopped, Aborted):
        return "aborted", str(stopped)
    if isinstance(stopped, OverBudget):
        return "over_budget", str(stopped)
    unmet = open_tasks(events).values()
    answers = [event.answer for event in events if isinstance(event, ApprovalAnswered)]
    # A rejection is made up for by a later approval: the user steered, and got what they wanted.
    unapproved = bool(answers) and (answers[-1] is None or answers[-1].choice == "reject")
    # A delegation's tasks speak for it, and a read that was denied leaves no change undone.
    calls = [it for it in events if isinstance(it, ToolFinished) and it.tool != DELEGATE]
    denied = [it for it in calls if it.outcome == "denied" and it.change]
    reasons = [str(stopped)] if stopped else []
    reasons += [f"Task {task.id}: {task.status}. {gist(task.detail)}" for task in unmet]
    if unapproved and denied and not reasons:
        reasons.append(f"{denied[-1].tool} was not approved. {denied[-1].text}")
    if _dodged(events):
        reasons.append("The planner was refused a change and then delegated none.")
    if missed := _missed(events):
        reasons.append(f"These tasks of the plan were not delegated: {listed(missed)}.")
    if not reasons:
        return "ok", ""
    if unapproved or any(task.status == "denied" for task in unmet):
        return "denied", "\n".join(reasons)
    passed = any(task.status in PASSED for task in tasks(events))
    return "partial" if passed else "failed", "\n".join(reasons)


def _missed(events: list[Event]) -> list[str]:
    done = {task.id for task in tasks(events)}
    expected = (name for it in events if isinstance(it, TurnStarted) for name in it.expect)
    return [name for name in expected if name not in done]


def _dodged(events: list[Event]) -> bool:
    """Whether a planner's change, or a faulty plan for one, was turned down and none followed."""
    refused = faulty = sound = False
    for event in events:
        match event:
            case TurnStarted(role=role) if role != "planner":
                return False
            case DelegationStarted():
                faulty, sound = False, True
            case ToolStarted(intent=intent):
                sound = intent.effect == "read"  # a plan of questions leaves no change undone
            case TaskFinished(result) if result.kind != "question":
                refused = False
            case ToolFinished(tool=tool, outcome=outcome, change=change):
                refused |= change and outcome == "refused"
                faulty |= tool == DELEGATE and not sound
                sound = False
    return refused or faulty
