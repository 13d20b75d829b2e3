"""The routes, and a turn's events as a completion."""

import asyncio
import os
import re
import sqlite3
import time
from collections.abc import AsyncIterator, Callable, Mapping
from typing import Any

import msgspec
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from atomic_agent.agent import Agent
from atomic_agent.bridges.api.asked import Asked
from atomic_agent.bridges.speech import Speech
from atomic_agent.core import events as on
from atomic_agent.core.errors import AgentError, Busy, UsageError
from atomic_agent.core.messages import Json
from atomic_agent.store.discreet import DiscreetLog
from atomic_agent.store.sessions import new_id
from atomic_agent.web.guards import problem

NAME = "atomic-agent"
SESSION = "x-atomic-session-id"
HEARTBEAT = 15.0  # seconds, since clients and proxies give up on a silent stream
# None of these is one that clients retry: a turn that failed may still have changed files.
HTTP_STATUS = {"denied": 403, "over_budget": 402}
FAILED = 424


def application(settings: Mapping[str, Any], key: str) -> Starlette:
    """`settings` are the keyword arguments of `Agent`. `key`, the server's, is kept from turns."""
    busy: set[str] = set()

    async def complete(request: Request) -> Response:
        session = request.headers.get(SESSION) or new_id()
        try:
            if not re.fullmatch(r"\w[\w.:-]{0,127}", session, re.ASCII):
                raise UsageError("A session id has up to 128 letters, digits or _.:- characters.")
            asked = Asked.parse(await request.body())
            if session in busy:
                return problem(409, f"Conversation {session} is in a turn. Wait for its end.")
            chosen = {"model": asked.model} if "/" in asked.model else {}
            agent = Agent(**{**settings, **chosen}, session=session)
        except (AgentError, OSError, sqlite3.Error) as error:
            return problem(400 if isinstance(error, UsageError) else 500, str(error))
        if isinstance(agent.log, DiscreetLog):
            agent.log.withhold(key)
        busy.add(session)
        return _Completion(agent, asked, lambda: busy.discard(session))

    def fixed(path: str, body: Json) -> Route:
        return Route(path, lambda request: JSONResponse(body))

    async def unknown(request: Request, error: Exception) -> Response:
        routes = "POST /v1/chat/completions, GET /v1/models and GET /health"
        return problem(getattr(error, "status_code", 404), f"This server has {routes}.")

    model = {"id": NAME, "object": "model", "created": 0, "owned_by": NAME}
    routes = [
        Route("/v1/chat/completions", complete, methods=["POST"]),
        fixed("/v1/models", {"object": "list", "data": [model]}),
        fixed(f"/v1/models/{NAME}", model),
        fixed("/health", {"status": "ok"}),
    ]
    return Starlette(routes=routes, exception_handlers={404: unknown, 405: unknown})


class _Completion(Response):
    """Runs the turn while it is sent, and stops it if the client leaves."""

    def __init__(self, agent: Agent, asked: Asked, release: Callable[[], None]) -> None:
        self._agent, self._asked, self._release = agent, asked, release
        self._failure = FAILED
        self._head = {
            "id": f"chatcmpl-{os.urandom(12).hex()}",
            "created": int(time.time()),
            "model": agent.model.info.ref,
        }
        self._extra = {SESSION: agent.session, "x-should-retry": "false"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        deltas = asyncio.Queue[Json | None]()
        if self._asked.stream:
            self._follow(deltas)
        turn = asyncio.create_task(self._run())
        turn.add_done_callback(lambda _: deltas.put_nowait(None))
        try:
            await asyncio.sleep(0)  # a turn can be stopped only once it has begun
            if self._asked.stream:
                events = self._events(deltas, turn)
                await StreamingResponse(events, 200, self._extra, "text/event-stream")(
                    scope, receive, send
                )
            else:
                left = asyncio.ensure_future(receive())  # the body is read, so this is the end
                await asyncio.wait([turn, left], return_when=asyncio.FIRST_COMPLETED)
                left.cancel()
                if turn.done():
                    await self._whole(turn.result())(scope, receive, send)
        finally:
            self._agent.abort()
            await asyncio.wait([turn])

    async def _run(self) -> on.TurnFinished:
        try:
            async with self._agent as agent:
                if not agent.log.events and (history := self._asked.history):
                    agent.log.append(
                        on.HistoryRewritten(history, "the client sent earlier messages")
                    )
                return await agent.run(self._asked.request.text, self._asked.request.images)
        except Exception as error:  # a stream that has begun must still end in an error
            self._failure = 409 if isinstance(error, Busy) else FAILED
            reason = str(error) if isinstance(error, AgentError) else f"It failed: {error!r}"
            return on.TurnFinished("failed", session=self._agent.session, reason=reason)
        finally:
            self._release()

    def _follow(self, deltas: asyncio.Queue[Json | None]) -> None:
        speech = Speech()

        def take(event: on.Event) -> None:
            if text := speech.take(event):
                deltas.put_nowait({"content": text})
            elif isinstance(event, on.Delta) and event.kind == "reasoning":
                deltas.put_nowait({"reasoning_content": event.text})

        deltas.put_nowait({"role": "assistant", "content": ""})
        self._agent.log.subscribe(take)

    def _whole(self, result: on.TurnFinished) -> Response:
        if result.status != "ok":
            body, status = _error(result), HTTP_STATUS.get(result.status, self._failure)
        else:
            message = {"role": "assistant", "content": result.text}
            choices = [{"index": 0, "message": message, "finish_reason": "stop"}]
            whole = {"object": "chat.completion", "choices": choices, "usage": _usage(result)}
            body, status = self._head | whole | {"turn": result}, 200
        return Response(msgspec.json.encode(body), status, self._extra, "application/json")

    async def _events(
        self, deltas: asyncio.Queue[Json | None], turn: asyncio.Task[on.TurnFinished]
    ) -> AsyncIterator[bytes]:
        while True:
            try:
                async with asyncio.timeout(HEARTBEAT):
                    delta = await deltas.get()
            except TimeoutError:
                yield b": working\n\n"
                continue
            if delta is None:
                break
            yield self._chunk([{"index": 0, "delta": delta, "finish_reason": None}])
        result = turn.result()
        if result.status != "ok":
            yield _event(_error(result))
            return
        yield self._chunk([{"index": 0, "delta": {}, "finish_reason": "stop"}], turn=result)
        if self._asked.with_usage:
            yield self._chunk([], usage=_usage(result))
        yield b"data: [DONE]\n\n"

    def _chunk(self, choices: list[Json], **more: object) -> bytes:
        return _event(self._head | {"object": "chat.completion.chunk", "choices": choices} | more)


def _event(data: Json) -> bytes:
    return b"data: " + msgspec.json.encode(data) + b"\n\n"


def _error(result: on.TurnFinished) -> Json:
    error = {"message": result.reason, "type": "turn_error", "code": result.status}
    return {"error": error | {"turn": result}}


def _usage(result: on.TurnFinished) -> Json:
    usage = result.usage.main + result.usage.workers
    return {
        "prompt_tokens": usage.input,
        "completion_tokens": usage.output,
        "total_tokens": usage.input + usage.output,
        "prompt_tokens_details": {"cached_tokens": usage.cached},
    }
