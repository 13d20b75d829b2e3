"""Asking the user, one card at a time, and remembering the answers that are meant to last."""

import asyncio
import inspect
import os
from collections.abc import Awaitable, Callable
from typing import get_args

from msgspec.structs import replace

from atomic_agent.core.errors import Aborted, AgentError, Denied, Halt
from atomic_agent.core.events import (
    Answer,
    ApprovalAnswered,
    ApprovalRequested,
    CheckResult,
    Choice,
    Notice,
)
from atomic_agent.core.log import Log
from atomic_agent.core.tool import Intent
from atomic_agent.gate.policy import Decision, Policy
from atomic_agent.gate.policy import decide as judge
from atomic_agent.gate.rules import Rule, Rules

Approver = Callable[[ApprovalRequested], Awaitable[Answer] | Answer]

NOBODY = (
    "This needs the user's approval, and there is nobody to ask. "
    "They can run on a terminal{} or add an allow rule."
)


class Approvals:
    """Shared by every gate of a conversation. `save` stores the rules that the user asks for."""

    def __init__(
        self, log: Log, approver: Approver | None, save: Callable[..., object] | None = None
    ) -> None:
        self._log = log
        self._approver = approver
        self._save = save
        self._one_card = asyncio.Lock()
        self._policy = Policy()  # the latest that was amended
        self._remembered: list[Rule] | None = None

    def amend(self, policy: Policy) -> Policy:
        """The policy with what the user has allowed for this conversation."""
        self._warn(policy.rules, self._policy.rules)
        self._policy = policy
        if self._remembered is None:
            self._remembered = self._recall()
        if not self._remembered:
            return policy
        rules = (*policy.rules.rules, *self._remembered)
        return replace(policy, rules=replace(policy.rules, rules=rules))

    async def obtain(
        self,
        decide: Callable[[], Decision],
        tool: str,
        intent: Intent,
        preview: Callable[[], Awaitable[str]],
        checks: tuple[CheckResult, ...] = (),
    ) -> Decision:
        """The decision once the user has approved. Raises if they do not."""
        async with self._one_card:
            # The answer to an earlier card may cover this one.
            if (decision := decide()).verdict != "ask":
                return decision
            category = decision.category or "other"
            lasting = decision.lasting and self._approver
            offered = self._offer(tool, category, intent) if lasting else []
            scope = _scope(offered)
            shown = await preview() if self._approver else ""
            name = os.urandom(6).hex()
            card = ApprovalRequested(name, tool, category, intent, shown, checks, scope)
            self._log.append(card)
            answer = await _ask(self._approver, card) if self._approver else None
            self._log.append(ApprovalAnswered(card.id, answer))
            if answer and offered and answer.choice in ("conversation", "rule"):
                self._keep(offered, forever=answer.choice == "rule")
        if answer is None:
            in_auto = judge("solo", replace(self._policy, mode="auto"), tool, intent)
            raise Denied(NOBODY.format(", pass --mode auto," * (in_auto.verdict == "allow")))
        if answer.choice == "abort":
            raise Aborted("Stopped at an approval.")
        if answer.choice == "reject":
            raise Denied(f"The user rejected this. {answer.message}".strip())
        # The user may have switched to plan mode, or added a rule, while the card waited.
        again = decide()
        return again if again.verdict == "deny" or self._policy.mode == "plan" else decision

    def _offer(self, tool: str, category: str, intent: Intent) -> list[Rule]:
        from atomic_agent.gate.offers import offer

        return offer(self._policy, tool, category, intent)

    def _keep(self, rules: list[Rule], forever: bool) -> None:
        if forever and self._save:
            try:
                self._save(*rules, source="prompt")
                return
            except (AgentError, OSError) as error:
                self._log.append(Notice(f"The rule was not saved. {error}", "warning"))
        self._remembered = [*(self._remembered or ()), *rules]

    def _recall(self) -> list[Rule]:
        events, rules = self._log.events, []
        answers = {it.id: it.answer for it in events if isinstance(it, ApprovalAnswered)}
        for card in (it for it in events if isinstance(it, ApprovalRequested) and it.scope):
            if (answer := answers.get(card.id)) and answer.choice == "conversation":
                offered = self._offer(card.tool, card.category, card.intent)
                # Only what the card showed, should a later release offer more.
                rules += offered if _scope(offered) == card.scope else []
        return rules

    def _warn(self, rules: Rules, earlier: Rules) -> None:
        if rules is not earlier:
            for text in (rules.broken, *rules.warnings):
                if text and text not in (earlier.broken, *earlier.warnings):
                    self._log.append(Notice(text, "warning"))


async def _ask(approver: Approver, card: ApprovalRequested) -> Answer:
    """A host's callback that fails, or gives no answer, has approved nothing."""
    try:
        given = approver(card)
        answer = await given if inspect.isawaitable(given) else given
    except Halt:
        raise
    except Exception as error:
        return Answer("reject", f"The approval callback failed: {error!r}")
    if isinstance(answer, Answer) and answer.choice in get_args(Choice):
        return answer
    return Answer("reject", f'The approval callback gave {answer!r}, and not Answer("once").')


def _scope(rules: list[Rule]) -> str:
    return ", ".join(rule.subject for rule in rules)
