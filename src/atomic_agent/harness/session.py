"""One sealed conversation."""

import asyncio
from collections.abc import AsyncIterator, Coroutine, Sequence
from typing import Any, Self

from msgspec import Struct
from msgspec.structs import replace

from atomic_agent.core.errors import Halt, ModelError, UsageError
from atomic_agent.core.events import ToolFinished, TurnFinished, TurnStarted
from atomic_agent.core.log import Log
from atomic_agent.core.messages import Image, Json
from atomic_agent.core.model import Model, Request, price_of
from atomic_agent.core.text import request_text
from atomic_agent.core.tool import Outcome, Tool
from atomic_agent.harness.access import Access
from atomic_agent.harness.parts import Call, Part, Parts, Result, TurnError
from atomic_agent.harness.seal import Prefix, Seal, SealedGate, Submitted
from atomic_agent.harness.snapshot import VERSION, Snapshot
from atomic_agent.harness.tools import (
    RESULT_TOOL,
    Hosted,
    HostTool,
    Skill,
    Submit,
    Suspend,
    output,
    with_skills,
)
from atomic_agent.loop.accounts import bill, charge_in
from atomic_agent.loop.budget import Meter
from atomic_agent.loop.steps import Loop, settle
from atomic_agent.loop.transcript import Transcript
from atomic_agent.loop.turn import conclude
from atomic_agent.store.discreet import DiscreetLog

GRACE = 10.0  # seconds that closing waits for the turn, and again for its tools
STOPPED = "Stopped by the host."


class Settings(Struct, frozen=True):
    """What all the sessions of a harness share."""

    access: Access
    model: str
    retries: int
    max_steps: int

    async def model_for(self, ref: str, budget: float | None) -> Model:
        model = await self.access.verified(ref)
        if budget is not None and await price_of(model) is None:
            raise UsageError(
                f"A budget needs the price of {ref}. Declare it: "
                f'models={{"{ref}": ModelSettings(input_price=..., output_price=...)}}.'
            )
        return model


class _Paused(Exception):
    """Leaves a turn without concluding it."""


class Session:
    """Made by `Harness.session`. Its prompt, tools, skills and budget may change between turns."""

    def __init__(
        self,
        settings: Settings,
        saved: Snapshot,
        system_prompt: str,
        tools: list[HostTool],
        skills: list[Skill],
        budget: float | None,
    ) -> None:
        self.id = saved.id
        self.log = DiscreetLog(saved.events, None, settings.access.keys)
        self.system_prompt = system_prompt
        self.tools = tools
        self.skills = skills
        self.budget = budget
        self._settings = settings
        self._suspended = saved.suspended
        self._submit = None if saved.output_schema is None else Submit(saved.output_schema)
        self._turn: asyncio.Task[Result] | None = None
        self._parts: Parts | None = None
        self._calls: set[asyncio.Task[object]] = set()
        self._closed = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @property
    def busy(self) -> bool:
        return self._turn is not None

    @property
    def unfinished(self) -> bool:
        """Whether the latest turn has no end: it runs, is suspended, or was saved half-way."""
        return self.log.unfinished

    @property
    def pending(self) -> Call | None:
        """The call that is running, or that the turn waits for."""
        transcript = Transcript(Log(self.log.turn())).update()
        if not transcript.started:
            return None
        call = transcript.pending[0]
        names = (it.spec.name for it in self._toolset() if it.spec.wire_name == call.name)
        return Call.of(call, next(names, call.name))

    @property
    def spent_usd(self) -> float:
        return sum(it.cost_usd or 0 for it in map(charge_in, self.log.events) if it)

    async def run(
        self,
        prompt: str,
        *,
        output_schema: Json | type | None = None,
        model: str | None = None,
        images: Sequence[Image] = (),
    ) -> Result:
        """Run a turn to its end or its suspension. Raises `TurnError` if it has neither."""
        return await self._await(self._start(prompt, output_schema, model, images))

    def stream(
        self,
        prompt: str,
        *,
        output_schema: Json | type | None = None,
        model: str | None = None,
        images: Sequence[Image] = (),
    ) -> AsyncIterator[Part]:
        """Start a turn and yield its parts. It goes on if the listener leaves."""
        self._start(prompt, output_schema, model, images)
        return self.listen()

    def answer(self, call: str, result: object, *, error: bool = False) -> None:
        """Give the `pending` call, named by its id, its result. Then `resume`."""
        self._require_idle()
        pending = self.pending
        if pending is None or pending.id != call:
            raise UsageError(f"No call {call} is waiting for a result. See session.pending.")
        given = output(result)
        outcome: Outcome = "error" if error else "ok"
        self.log.append(ToolFinished(call, pending.name, given.text, outcome, True, given.images))
        self._suspended = False

    async def resume(self) -> Result:
        """Go on with an `unfinished` turn. No call that has started is run again."""
        return await self._await(self._reopen())

    def resume_stream(self) -> AsyncIterator[Part]:
        self._reopen()
        return self.listen()

    def listen(self) -> AsyncIterator[Part]:
        """Take over the running turn's parts from whoever listens to them now."""
        if self._turn is None:
            raise UsageError("No turn is running, so there is nothing to listen to.")
        if self._parts is None:
            names = {it.name for it in with_skills(self.tools, self.skills)}
            owed = Transcript(Log(self.log.turn())).update().pending
            self._parts = Parts(names, self._submit is not None, owed)
            self._unsubscribe = self.log.subscribe(self._parts.take)
        return self._parts.listen()

    def abort(self) -> None:
        """End the turn, running or suspended. Results that come later are ignored."""
        if self._suspended:
            self._suspended = False
            settle(self.log)
            self.log.append(TurnFinished("aborted", session=self.id, reason=STOPPED))
        elif self._turn and not self._turn.cancelling():
            self._turn.cancel()

    async def compact(self) -> None:
        """Shorten the history now. A turn does so by itself when the window fills up."""

        async def work(seal: Seal) -> Result:
            model = await self._settings.model_for(self._settings.model, self.budget)
            await self._loop(model, seal).compact()
            return Result("ok")

        self._require_answered()
        await self._await(self._launch(work(Seal(self._prefix))))

    def snapshot(self) -> Json:
        """Plain JSON data for `Harness.session(resume=...)`. It can be taken at any time."""
        schema = self._submit.schema if self._submit and self.unfinished else None
        return Snapshot(VERSION, self.id, self.log.events, self._suspended, schema).dump()

    async def close(self) -> None:
        """Stop a running turn. A suspended one stays so, for its snapshot."""
        self._closed = True
        if self._turn and not self._suspended:
            self.abort()
            await asyncio.wait([self._turn], timeout=GRACE)
        if others := self._calls - {asyncio.current_task()}:
            await asyncio.wait(others, timeout=GRACE)

    def _require_idle(self) -> None:
        if self._closed:
            raise UsageError("This session is closed. Open another, from its snapshot if need be.")
        if self._turn:
            raise UsageError("A turn is running. Wait for it, or abort it first.")

    def _require_answered(self) -> None:
        self._require_idle()
        if self._suspended:
            raise UsageError("The turn is suspended. Answer its pending call, or abort it.")

    def _start(
        self, prompt: str, wanted: Json | type | None, ref: str | None, images: Sequence[Image]
    ) -> asyncio.Task[Result]:
        self._require_answered()
        prompt = request_text(prompt, bool(images))
        ref = self._settings.model if ref is None else ref
        self._submit = None if wanted is None else Submit(wanted)
        settle(self.log)
        started = TurnStarted(output(prompt).text, "", tuple(images), model=ref)
        return self._launch(self._take_turn(ref, started, Seal(self._prefix)))

    def _reopen(self) -> asyncio.Task[Result]:
        self._require_answered()
        if not self.unfinished:
            raise UsageError("There is no unfinished turn to go on with.")
        started = self.log.turn()[0]
        assert isinstance(started, TurnStarted)
        return self._launch(self._take_turn(started.model, None, Seal(self._prefix)))

    def _launch(self, work: Coroutine[Any, Any, Result]) -> asyncio.Task[Result]:
        self._turn = asyncio.create_task(work)
        self._turn.add_done_callback(self._ended)
        return self._turn

    async def _await(self, turn: asyncio.Task[Result]) -> Result:
        try:
            await asyncio.wait([turn])
        except asyncio.CancelledError:
            self.abort()
            await asyncio.wait([turn])
            raise
        result = _outcome(turn)
        if isinstance(result, BaseException):
            raise result
        if result.status not in ("ok", "suspended"):
            raise TurnError(result)
        return result

    def _ended(self, turn: asyncio.Task[Result]) -> None:
        if self._parts:
            self._unsubscribe()
            self._parts.end(_outcome(turn))
        self._turn = self._parts = None

    async def _take_turn(self, ref: str, started: TurnStarted | None, seal: Seal) -> Result:
        try:
            model = await self._settings.model_for(ref, self.budget)
        except ModelError as error:
            return Result("failed", reason=str(error))
        for key in self._settings.access.keys:  # this model's may be new
            self.log.withhold(key)
        if started:
            self.log.append(started)
        try:
            ended = await conclude(self._work(self._loop(model, seal)), self.log, self.id, model)
        except _Paused:
            self._suspended = True
            usage, cost = bill(self.log.turn())
            return Result("suspended", usage=usage.main, cost_usd=cost, pending=self.pending)
        value = self._submit.value(ended.text) if self._submit and ended.text else None
        reason = STOPPED if ended.status == "aborted" else ended.reason
        return Result(ended.status, ended.text, value, ended.usage.main, ended.cost_usd, reason)

    def _loop(self, model: Model, seal: Seal) -> Loop:
        def shape(request: Request) -> Request:
            seal.check(request)
            return replace(request, must_call=True) if self._submit else request

        gate, meter = SealedGate(self._toolset(), self.log), Meter(self.budget, self.spent_usd)
        limits = self._settings.max_steps, self._settings.retries
        return Loop(model, gate, self.log, self.system_prompt, meter, *limits, shape=shape)

    async def _work(self, loop: Loop) -> str:
        text = ""
        try:
            if self._submitted() is None:
                text = await loop.run()
        except Suspend:
            raise _Paused from None
        except Submitted:
            pass
        if self._submit is None:
            return text
        if (submitted := self._submitted()) is None:
            raise Halt(f"The model ended its turn without calling {RESULT_TOOL}.")
        return submitted

    def _submitted(self) -> str | None:
        finals = (it.final for it in self.log.turn() if isinstance(it, ToolFinished))
        return next(filter(None, finals), None)

    def _toolset(self) -> list[Tool[Any]]:
        hosted = [Hosted(it, self._calls) for it in with_skills(self.tools, self.skills)]
        return [*hosted, self._submit] if self._submit else [*hosted]

    def _prefix(self) -> Prefix:
        return self.system_prompt, [it.spec for it in self._toolset()]


def _outcome(turn: asyncio.Task[Result]) -> Result | BaseException:
    if turn.cancelled():  # before it began
        return Result("aborted", reason=STOPPED)
    return turn.exception() or turn.result()
