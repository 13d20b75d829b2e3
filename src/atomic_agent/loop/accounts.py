"""A turn's bill, and what the planner would have cost alone."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from atomic_agent.core.events import (
    PASSED,
    Accounts,
    AttemptStarted,
    Event,
    ModelReplied,
    Spent,
    TaskFinished,
    WorkerEvent,
)
from atomic_agent.core.messages import Usage
from atomic_agent.core.model import Price

Charge = ModelReplied | Spent


def charge_in(event: Event) -> Charge | None:
    """The request that an event books, if it books one."""
    inner = event.event if isinstance(event, WorkerEvent) else event
    return inner if isinstance(inner, Charge) else None


def bill(events: Sequence[Event]) -> tuple[Accounts, float | None]:
    """The tokens of each side, and their cost: None if any price is unknown."""
    main = workers = Usage()
    costs = []
    for event in events:
        if charge := charge_in(event):
            costs.append(charge.cost_usd)
            if charge is not event or (isinstance(charge, Spent) and charge.worker):
                workers += charge.usage
            else:
                main += charge.usage
    return Accounts(main, workers), None if None in costs else round(sum(filter(None, costs)), 6)


def solo_estimate(events: Sequence[Event], price: Price | None) -> float | None:
    """The planner's own requests, plus the attempts that passed at the planner's prices."""
    own = bill([it for it in events if not isinstance(it, WorkerEvent)])[1]
    if price is None or own is None:
        return None
    return round(own + sum(map(price.of, _passing(events))), 6)


def _passing(events: Sequence[Event]) -> Iterator[Usage]:
    attempts: dict[str, list[Usage]] = {}  # each task's latest
    read: dict[str, int] = {}
    for event in events:
        match event:
            case AttemptStarted(task):
                attempts[task] = []
            case WorkerEvent(task, ModelReplied(usage=usage)):
                # The planner's provider would have cached the history, whether or not this one did.
                cached = max(usage.cached, min(read.get(task, 0), usage.input))
                attempts.setdefault(task, []).append(replace(usage, cached=cached, cache_write=0))
                read[task] = usage.input
            case TaskFinished(result):
                read.pop(result.id, None)
                made = attempts.pop(result.id, [])
                yield from made if result.status in PASSED else ()
