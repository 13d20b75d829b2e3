"""What keeps a turn to the host's prompt and tools."""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import msgspec

from atomic_agent.core.errors import Halt, Refusal
from atomic_agent.core.events import ToolFinished
from atomic_agent.core.log import Log
from atomic_agent.core.messages import ToolCall
from atomic_agent.core.model import Request
from atomic_agent.core.tool import Tool, ToolSpec
from atomic_agent.gate.approvals import Approvals
from atomic_agent.gate.dispatch import Gate, Toolbox
from atomic_agent.gate.policy import Policy

Prefix = tuple[str, Sequence[ToolSpec]]

# The host has allowed its tools by handing them in, and there is nothing else to allow.
POLICY = Policy("bypass")


class Submitted(Halt):
    """The result tool accepted an answer: no later call or request may follow."""


class Seal:
    """Holds each request, and the host's own settings, to what they were when the turn began."""

    def __init__(self, prefix: Callable[[], Prefix]) -> None:
        self._prefix = prefix
        self._digests = _digests(*prefix())

    def check(self, request: Request) -> None:
        for found in (_digests(request.system, request.tools), _digests(*self._prefix())):
            for what, digest in found.items():
                if digest != self._digests[what]:
                    raise Halt(f"The {what} changed during the turn. Change it between turns.")


class SealedGate(Gate):
    def __init__(self, tools: Sequence[Tool[Any]], log: Log) -> None:
        super().__init__(
            "solo", Toolbox(tools), _Nowhere(), lambda: POLICY, Approvals(log, None), log
        )

    async def dispatch(self, call: ToolCall) -> ToolFinished:
        finished = await super().dispatch(call)
        if finished.final is not None:
            raise Submitted
        return finished


class _Nowhere:
    """A workspace with no folder behind it."""

    root = ""

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise Refusal("A sealed session has no files and runs no commands.")

    resolve = read = write = search = run = _refuse


def _digests(system: str, tools: Sequence[ToolSpec]) -> dict[str, int]:
    return {"system prompt": hash(system), "tool set": hash(msgspec.json.encode(tools))}
