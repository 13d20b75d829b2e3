"""The loop. It holds no tools: it asks the model, and hands each call to the gate."""

from collections.abc import Callable

from msgspec import Struct

from atomic_agent.core.events import MessageAdded, ToolFinished
from atomic_agent.core.log import Log
from atomic_agent.core.model import Model, Request
from atomic_agent.gate.dispatch import Gate
from atomic_agent.loop.asking import RETRIES, ask
from atomic_agent.loop.budget import Meter
from atomic_agent.loop.guards import Guards, Stuck
from atomic_agent.loop.transcript import Transcript

MAX_STEPS = 1000
INTERRUPTED = "Interrupted: this call may have run in part. Check before you repeat it."
NOT_RUN = "Not run: the turn ended first."


class Loop(Struct):
    model: Model
    gate: Gate
    log: Log
    system: str
    meter: Meter
    max_steps: int = MAX_STEPS
    retries: int = RETRIES
    shape: Callable[[Request], Request] | None = None  # sees each request before it is sent
    steering: list[str] = []  # what the user has typed since the last request

    async def run(self) -> str:
        """Go on from wherever the log ends until the model answers. Raises if it cannot."""
        transcript, guards, steps = Transcript(self.log).update(), Guards(), 0
        if transcript.started:
            call = transcript.pending[0]
            self.log.append(ToolFinished(call.id, call.name, INTERRUPTED, "error"))
        while True:
            if transcript.update().pending:
                call = transcript.pending[0]
                advice = guards.after_call(call, await self.gate.dispatch(call))
            elif self.steering:
                self.log.append(MessageAdded(self.steering.pop(0), "user"))
                continue
            elif transcript.final is not None:
                return transcript.final
            elif (steps := steps + 1) > self.max_steps:
                raise Stuck(f"The model used all {self.max_steps} steps without finishing.")
            else:
                request = self._request(transcript)
                reply = await ask(
                    self.model, request, self.log, self.meter, self.gate.screen, self.retries
                )
                advice = guards.after_reply(reply)
            if advice:
                self.log.append(MessageAdded(advice))

    def _request(self, transcript: Transcript) -> Request:
        specs, allowed = self.gate.tools.specs, self.gate.allowed()
        narrowed = allowed if len(allowed) < len(specs) else None
        request = Request(self.system, tuple(transcript.messages), specs, narrowed)
        return self.shape(request) if self.shape else request


def settle(log: Log) -> None:
    """Give every call that is left over from a stopped turn its one result."""
    transcript = Transcript(log)
    while transcript.update().pending:
        call = transcript.pending[0]
        text = INTERRUPTED if transcript.started else NOT_RUN
        log.append(ToolFinished(call.id, call.name, text, "error"))
