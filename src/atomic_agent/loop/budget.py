"""What requests cost, and whether the next one may be sent."""

import asyncio
from collections.abc import Iterable
from typing import Protocol

from msgspec import Struct

from atomic_agent.core.errors import OverBudget, UsageError
from atomic_agent.core.messages import Usage
from atomic_agent.core.model import FREE, Model, ModelInfo, Price, Request, price_of
from atomic_agent.loop.sizes import Count

LONGEST_REPLY = 16_384  # tokens, under a limit, unless the model's max_output says otherwise
SHORTEST_REPLY = 64
PATIENCE = 0.02


class Purse(Protocol):
    """A limit. What a request may cost is set aside while it runs, so that none can overshoot."""

    def take(self, least: float, most: float) -> float | None:
        """Set aside `most`, or failing that what is left. None: wait for the running requests.

        Raises `OverBudget` if less than `least` is left.
        """

    def release(self, amount: float) -> None: ...


def share(left: float, held: float, least: float, most: float, refusal: str) -> float | None:
    """The rule that every purse follows."""
    if least > left:
        raise OverBudget(refusal)
    if most <= left - held:
        return most
    return None if held else left


class Allowance(Struct):
    max_output: int | None
    input: int | None = None  # the tokens that were set aside for
    held: list[tuple[Purse, float]] = []

    def release(self) -> None:
        while self.held:
            purse, amount = self.held.pop()
            purse.release(amount)


class Meter:
    """The spending of a planner and its workers: in one turn, or for as long as it is kept."""

    def __init__(
        self, budget: float | None = None, spent: float = 0.0, daily: Purse | None = None
    ) -> None:
        self.spent = spent
        self._budget = budget
        self._held: list[float] = []
        self._purses = [it for it in (None if budget is None else self, daily) if it]

    async def check(self, models: Iterable[Model]) -> None:
        """Refuse, before anything is spent, a limit that could not be kept."""
        for model in models if self._purses else ():
            await self._price(model)

    async def admit(self, model: Model, request: Request, counted: Count | None) -> Allowance:
        """Wait until a request can be paid for, and say how long it may run."""
        if not self._purses or (price := await self._price(model)) == FREE:
            return Allowance(request.max_output)
        from atomic_agent.loop.ceiling import most_tokens

        info = model.info
        tokens = most_tokens(request, counted if counted and counted.model == info.ref else None)
        longest = request.max_output or info.max_output or LONGEST_REPLY
        if info.context:
            longest = min(longest, max(info.context - tokens, info.context // 8))
        rates = price.at(tokens)
        # Nothing promises that the cache will hit.
        reading = tokens * max(rates.input, rates.cache_write) / 1e6
        each = rates.output / 1e6
        least, most = (reading + each * it for it in (min(SHORTEST_REPLY, longest), longest))
        while not (held := self._set_aside(least, most)):
            await asyncio.sleep(PATIENCE)
        if (granted := held[-1][1]) < most:
            longest = int((granted - reading) / each)
        return Allowance(longest, tokens, held)

    def charge(self, model: ModelInfo, usage: Usage, billed: float | None = None) -> float | None:
        """The cost of a request; None if its price is unknown."""
        cost = model.price.of(usage) if billed is None and model.price else billed
        self.spent += cost or 0
        return cost

    def take(self, least: float, most: float) -> float | None:
        assert self._budget is not None
        if self._held and least > self._budget - self.spent:
            return None  # a refusal would stop them too, and waste what they have cost
        refusal = (
            f"Stopped at ${self.spent:.4f}: the next request could pass the budget of "
            f"${self._budget:g}. Raise the budget to go on."
        )
        amount = share(self._budget - self.spent, sum(self._held), least, most, refusal)
        self._held += [] if amount is None else [amount]
        return amount

    def release(self, amount: float) -> None:
        self._held.remove(amount)

    def _set_aside(self, least: float, most: float) -> list[tuple[Purse, float]]:
        """From every purse, or from none."""
        taken = Allowance(None)
        try:
            for purse in self._purses:
                if (amount := purse.take(least, most)) is None:
                    return []
                taken.held.append((purse, most := amount))
            held, taken.held = taken.held, []
            return held
        finally:
            taken.release()

    async def _price(self, model: Model) -> Price:
        if price := await price_of(model):
            return price
        raise UsageError(
            f"A spending limit needs the price of {model.info.ref}. "
            f'Set input_price and output_price under [models."{model.info.ref}"].'
        )
