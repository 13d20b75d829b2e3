"""Asking the user, one card at a time."""

import asyncio
import os
from collections.abc import Awaitable, Callable

from atomic_agent.core.errors import Aborted, Denied
from atomic_agent.core.events import Answer, ApprovalAnswered, ApprovalRequested, CheckResult
from atomic_agent.core.log import Log
from atomic_agent.core.tool import Intent

Approver = Callable[[ApprovalRequested], Awaitable[Answer]]

NOBODY = (
    "This needs the user's approval, and there is nobody to ask. "
    "They can run on a terminal, pass --mode auto, or add an allow rule."
)


class Approvals:
    """Shared by every gate of a conversation."""

    def __init__(self, log: Log, approver: Approver | None) -> None:
        self._log = log
        self._approver = approver
        self._one_card = asyncio.Lock()

    async def obtain(
        self,
        tool: str,
        category: str,
        intent: Intent,
        preview: Callable[[], Awaitable[str]],
        checks: tuple[CheckResult, ...] = (),
    ) -> None:
        """Return if the user approves; else raise."""
        async with self._one_card:
            shown = await preview() if self._approver else ""
            card = ApprovalRequested(os.urandom(6).hex(), tool, category, intent, shown, checks)
            self._log.append(card)
            answer = await self._approver(card) if self._approver else None
            self._log.append(ApprovalAnswered(card.id, answer))
        if answer is None:
            raise Denied(NOBODY)
        if answer.choice == "abort":
            raise Aborted("Stopped at an approval.")
        if answer.choice not in ("once", "conversation", "rule"):
            raise Denied(f"The user rejected this. {answer.message}".strip())
