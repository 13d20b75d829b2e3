"""The status line's figures, folded from a conversation's events."""

from msgspec import Struct

from atomic_agent.agent import Agent
from atomic_agent.core import events as on
from atomic_agent.loop import sizes
from atomic_agent.loop.accounts import charge_in


class Status(Struct, frozen=True):
    mode: on.Mode
    model: str
    workers: tuple[str, ...]  # none in solo
    context: int  # tokens in the main model's latest request and reply
    window: int | None  # None: not known yet
    cost_usd: float | None  # None: a price is unknown
    saved_usd: float  # an estimate, against the planner alone, over the finished turns


class Tally:
    """Give it every event of a conversation, old and new."""

    def __init__(self) -> None:
        self._context = 0
        self._cost: float | None = 0.0
        self._saved = 0.0

    def take(self, event: on.Event) -> None:
        if (charge := charge_in(event)) and self._cost is not None:
            self._cost = None if charge.cost_usd is None else self._cost + charge.cost_usd
        match event:
            case on.ModelReplied(usage=usage):
                self._context = usage.input + usage.output
            case on.HistoryRewritten(messages):
                self._context = sizes.of_messages(messages)
            case on.TurnFinished():
                self._saved += saved(event)

    def status(self, agent: Agent) -> Status:
        main, workers = agent.model.info, tuple(it.info.ref for it in agent.pool.models)
        return Status(
            agent.mode, main.ref, workers, self._context, main.context, self._cost, self._saved
        )


def saved(turn: on.TurnFinished) -> float:
    """What the turn cost less than the planner alone would have. It can be negative."""
    if turn.cost_usd is None or turn.solo_estimate_usd is None or not turn.usage.workers.requests:
        return 0.0
    return turn.solo_estimate_usd - turn.cost_usd


def lineup(agent: Agent) -> str:
    main, workers = agent.model.info.ref, [it.info.ref for it in agent.pool.models]
    if not workers:
        return f"{main} works solo"
    return f"{main} plans, and {', '.join(workers)} write{'s' if len(workers) == 1 else ''}"
