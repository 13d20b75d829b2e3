"""One model request: streamed, cut short if it must be, retried if it can be, and logged."""

import asyncio
import os
import time
from collections.abc import Callable
from contextlib import aclosing

from atomic_agent.core.errors import ModelError
from atomic_agent.core.events import Delta, ModelReplied, ModelRequested, Notice
from atomic_agent.core.log import Log
from atomic_agent.core.messages import Assistant, ToolCall
from atomic_agent.core.model import CallChunk, Model, Reply, Request, TextChunk
from atomic_agent.loop.budget import Meter, estimate

Screen = Callable[[str], Callable[[str], str | None]]

RETRIES = 2


async def ask(
    model: Model,
    request: Request,
    log: Log,
    meter: Meter,
    screen: Screen | None = None,
    retries: int = RETRIES,
) -> ModelReplied:
    await model.ready()
    failures = 0
    while True:
        meter.admit(model.info, request)
        log.append(ModelRequested(model.info.ref))
        began = time.monotonic()
        try:
            reply = await _receive(model, request, log, screen)
            break
        except ModelError as error:
            if not error.retry or failures == retries:
                raise
            log.append(Notice(f"Trying again: {error}", "warning"))
            jitter = 1 + os.urandom(1)[0] / 1024
            await asyncio.sleep(error.wait or 0.5 * 2**failures * jitter)
            failures += 1
    usage = reply.usage or estimate(request, reply.message)
    cost = meter.charge(model.info, usage)
    seconds = round(time.monotonic() - began, 3)
    replied = ModelReplied(reply.message, model.info.ref, usage, cost, reply.stop, seconds)
    log.append(replied)
    return replied


async def _receive(model: Model, request: Request, log: Log, screen: Screen | None) -> Reply:
    text: list[str] = []
    calls: dict[str, tuple[str, list[str]]] = {}
    screens: dict[str, Callable[[str], str | None]] = {}
    async with aclosing(model.stream(request)) as stream:
        async for chunk in stream:
            match chunk:
                case Reply():
                    return chunk
                case TextChunk(piece, reasoning):
                    log.append(Delta(piece, "reasoning" if reasoning else "text"))
                    if not reasoning:
                        text.append(piece)
                case CallChunk(key, name, piece):
                    if key not in calls:
                        calls[key] = (name, [])
                        screens[key] = screen(name) if screen else lambda _: None
                    calls[key][1].append(piece)
                    if screens[key](piece):
                        made = [ToolCall(k, n, "".join(p), k == key) for k, (n, p) in calls.items()]
                        return Reply(Assistant("".join(text), tuple(made)), stop="cut")
                    log.append(Delta(piece, "call"))
    raise ModelError(f"{model.info.ref} stopped in the middle of its reply.", retry=True)
