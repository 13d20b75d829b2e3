"""One model request: paid for, streamed, cut short if it must be, retried if it can be, logged."""

import os
import time
from asyncio import CancelledError, sleep
from collections.abc import Callable
from contextlib import aclosing

from msgspec.structs import replace

from atomic_agent.core.errors import ModelError
from atomic_agent.core.events import (
    Delta,
    MessageAdded,
    ModelReplied,
    ModelRequested,
    Notice,
    Spent,
)
from atomic_agent.core.log import Log
from atomic_agent.core.messages import Assistant, ToolCall, Usage, finished_call, new_call_id
from atomic_agent.core.model import (
    FREE,
    CallChunk,
    Model,
    Reply,
    Request,
    Resend,
    TextChunk,
    price_of,
)
from atomic_agent.loop import sizes
from atomic_agent.loop.budget import Meter

Screen = Callable[[str], Callable[[str], str | None]]

RETRIES = 2
SEARCH_LIMIT = 10_000_000  # characters. Past it a written call is not cut early, only refused.
STOPPED = "[Your reply was stopped here.]"
TAG = "<tool_call>"
SIGNS = (TAG, "<function=", "[TOOL_CALLS]", "<|python_tag|>")


async def ask(
    model: Model,
    request: Request,
    log: Log,
    meter: Meter,
    screen: Screen | None = None,
    retries: int = RETRIES,
    tokens: int | None = None,
    counted: sizes.Count | None = None,
) -> ModelReplied:
    """A caller that has kept count gives the request's estimated size, and its provider's count."""
    if request.memo is None:  # it was not built from the log, which withholds keys
        said = [replace(it, text=log.withheld(it.text)) for it in request.messages]
        request = replace(request, messages=said)
    tokens = tokens or sizes.of_request(request)
    failures = 0
    while True:
        try:
            await model.ready()
            allowance = await meter.admit(model, request, counted)
            try:
                limited = replace(request, max_output=allowance.max_output)
                return await _attempt(model, limited, log, meter, screen, allowance.input or tokens)
            finally:
                allowance.release()
        except Resend as change:
            if str(change):
                log.append(Notice(str(change), "warning"))
        except ModelError as error:
            if not error.retry or failures == retries:
                raise
            log.append(Notice(f"Trying again: {error}", "warning"))
            backoff = 0.5 * 2**failures * (1 + os.urandom(1)[0] / 1024)
            await sleep(backoff if error.wait is None else error.wait)
            failures += 1


async def _attempt(
    model: Model, request: Request, log: Log, meter: Meter, screen: Screen | None, tokens: int
) -> ModelReplied:
    info, began, draft = model.info, time.monotonic(), _Draft(request, log, screen)
    log.append(ModelRequested(info.ref))
    try:
        reply = await draft.receive(model, request)
        await price_of(model)
    except BaseException as error:
        # A reply that broke off is billed all the same, and so is one that the user stopped.
        stopped = isinstance(error, CancelledError)
        if draft.made or draft.counted or (stopped and info.price != FREE):
            used = draft.estimate(tokens)
            if info.price is None and model.info.ref == info.ref:
                info = replace(info, price=await price_of(model))
            cost = meter.charge(info, used)
            if stopped and request.memo is not None and (said := draft.said()):
                # The user has read it, and will answer as if the model knew it too.
                log.append(ModelReplied(Assistant(said), info.ref, used, cost, "cut"))
                log.append(MessageAdded(STOPPED))
            else:
                log.append(Spent(info.ref, used, cost, "broken"))
        raise
    usage = reply.usage
    if not usage or (usage.requests and not usage.output):  # a function makes no request
        usage = draft.estimate(tokens, reply)
    cost = meter.charge(model.info, usage, reply.cost)
    seconds = round(time.monotonic() - began, 3)
    replied = ModelReplied(_message(reply, request), info.ref, usage, cost, reply.stop, seconds)
    log.append(replied)
    return replied


def _message(reply: Reply, request: Request) -> Assistant:
    text = reply.message.text.lstrip()
    if not text.startswith(("<think>", "{", "[", "```")) and not any(it in text for it in SIGNS):
        return reply.message
    from atomic_agent.loop.salvage import salvage

    return salvage(reply.message, request.tools, reply.stop != "end")


class _Draft:
    """A reply while it streams."""

    def __init__(self, request: Request, log: Log, screen: Screen | None) -> None:
        self.made = 0  # characters
        self.counted: Usage | None = None
        self._log = log
        self._screen = screen if request.tools else None
        self._text: list[str] = []
        self._recent = ""
        self._searched = 0
        self._calls: dict[str, tuple[str, list[str], Callable[[str], str | None] | None]] = {}

    async def receive(self, model: Model, request: Request) -> Reply:
        ref = model.info.ref
        async with aclosing(model.stream(request)) as stream:
            async for chunk in stream:
                match chunk:
                    case Reply():
                        return chunk
                    case Usage():
                        self.counted = chunk if chunk.input else self.counted or chunk
                    case TextChunk(piece, reasoning):
                        self.made += len(piece)
                        self._log.append(Delta(piece, "reasoning" if reasoning else "text"))
                        if not reasoning and (cut := self._take_text(piece)):
                            return cut
                    case CallChunk():
                        if cut := self._take_call(chunk):
                            return cut
                        self._log.append(Delta(chunk.arguments, "call"))
        raise ModelError(f"{ref} stopped in the middle of its reply.", retry=True)

    def said(self) -> str:
        """The text so far, unless it is a thought or a call."""
        text = "".join(self._text).strip()
        return "" if text.startswith("<think>") or any(it in text for it in SIGNS) else text

    def estimate(self, tokens: int, reply: Reply | None = None) -> Usage:
        """What the provider has counted, and by size what it has not."""
        known = (reply and reply.usage) or self.counted or Usage()
        made = sizes.of_message(reply.message) if reply else 1
        output = max(known.output, made, self.made // sizes.CHARACTERS_PER_TOKEN)
        return replace(
            known, requests=1, input=known.input or tokens or 1, output=output, estimated=True
        )

    def _take_call(self, chunk: CallChunk) -> Reply | None:
        if chunk.id not in self._calls:
            watch = self._screen(chunk.name) if self._screen else None
            self._calls[chunk.id] = (chunk.name, [], watch)
            self.made += len(chunk.name)
        _, pieces, watch = self._calls[chunk.id]
        pieces.append(chunk.arguments)
        self.made += len(chunk.arguments)
        if not (watch and watch(chunk.arguments)):
            return None
        calls = tuple(
            finished_call(key, name, "".join(parts), key == chunk.id)
            for key, (name, parts, _) in self._calls.items()
        )
        return Reply(Assistant("".join(self._text), calls), stop="cut")

    def _take_text(self, piece: str) -> Reply | None:
        """A forbidden call is cut just as early when it is written as text."""
        self._text.append(piece)
        self._recent = self._recent[-100:] + piece
        if not (self._screen and TAG in self._recent) or self._searched > SEARCH_LIMIT:
            return None
        from atomic_agent.loop.salvage import opening_call

        text = "".join(self._text)
        self._searched += len(text)
        if not (name := opening_call(text)):
            return None
        self._recent = ""
        if not self._screen(name)(""):
            return None
        prose, _, arguments = text.rpartition(TAG)
        call = ToolCall(new_call_id(), name, arguments, cut=True)
        return Reply(Assistant(prose.partition(TAG)[0].strip(), (call,)), stop="cut")
