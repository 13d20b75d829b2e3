"""The loop. It holds no tools: it asks the model, and hands each call to the gate."""

from collections.abc import Callable

from msgspec import Struct

from atomic_agent.core.events import MessageAdded, ModelReplied, ToolFinished
from atomic_agent.core.log import Log
from atomic_agent.core.model import Model, Request
from atomic_agent.gate.dispatch import Gate
from atomic_agent.loop.asking import RETRIES
from atomic_agent.loop.budget import Meter
from atomic_agent.loop.guards import Guards, Stuck
from atomic_agent.loop.transcript import Transcript
from atomic_agent.loop.window import Helper, Window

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
    helper: Helper | None = None  # lends a cheaper model, to write summaries

    async def run(self) -> str:
        """Go on from wherever the log ends until the model answers. Raises if it cannot."""
        transcript, guards, steps = Transcript(self.log).update(), Guards(), 0
        window = Window(self, transcript)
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
                advice = guards.after_reply(await window.ask())
            if advice:
                self.log.append(MessageAdded(advice))

    async def compact(self) -> bool:
        """Between turns, shorten the history now. Returns whether there was anything to gain."""
        settle(self.log)
        return await Window(self, Transcript(self.log).update()).compact()


def settle(log: Log) -> None:
    """Give every call that is left over from a stopped turn its one result."""
    # Only the latest reply can have any, and a long log is slow to read.
    places = range(len(log.events) - 1, -1, -1)
    start = next((at for at in places if isinstance(log.events[at], ModelReplied)), 0)
    latest = Transcript(Log(log.events[start:])).update()
    for number, call in enumerate(latest.pending):
        text = INTERRUPTED if latest.started and not number else NOT_RUN
        log.append(ToolFinished(call.id, call.name, text, "error"))
