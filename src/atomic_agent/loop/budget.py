"""What requests cost, and whether the next one may be sent."""

import msgspec

from atomic_agent.core.errors import OverBudget, UsageError
from atomic_agent.core.messages import Assistant, Usage
from atomic_agent.core.model import FREE, ModelInfo, Request

CHARACTERS_PER_TOKEN = 4


def estimate(request: Request, reply: Assistant | None = None) -> Usage:
    """Usage by size, for a provider that reported none."""
    sent = len(msgspec.json.encode((request.system, request.tools, request.messages)))
    made = len(msgspec.json.encode(reply)) if reply else 0
    return Usage(1, sent // CHARACTERS_PER_TOKEN, 0, made // CHARACTERS_PER_TOKEN, estimated=True)


class Meter:
    """One turn's spending, shared by the planner and its workers."""

    def __init__(self, budget: float | None = None) -> None:
        self._budget = budget
        self._spent = 0.0

    def admit(self, model: ModelInfo, request: Request) -> None:
        if self._budget is None or model.price == FREE:
            return
        if model.price is None:
            raise UsageError(
                f"A budget needs the price of {model.ref}. "
                f'Set input_price and output_price under [models."{model.ref}"].'
            )
        if self._spent + model.price.of(estimate(request)) > self._budget:
            raise OverBudget(
                f"Stopped at ${self._spent:.4f}: the next request would pass the budget of "
                f"${self._budget:g}. Raise --budget and use --continue."
            )

    def charge(self, model: ModelInfo, usage: Usage) -> float | None:
        if model.price is None:
            return None
        cost = model.price.of(usage)
        self._spent += cost
        return cost
