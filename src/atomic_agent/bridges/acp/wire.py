"""What the full and the sealed agent share: answering requests, and the shapes of updates."""

import asyncio
import sqlite3
from collections.abc import Awaitable, Callable, Mapping
from importlib.metadata import version
from typing import Any, Generic, Protocol, TypeVar

import msgspec

from atomic_agent.bridges.acp.pipes import Connection, Pipes, RequestError
from atomic_agent.bridges.acp.requests import InSession, Params
from atomic_agent.core.errors import AgentError, UsageError
from atomic_agent.core.messages import Json

PROTOCOL_VERSION = 1
INVALID_PARAMS, INTERNAL_ERROR = -32602, -32603
BUSY = "A turn is running. Wait for it, or cancel it first."


class Open(Protocol):
    def cancel(self) -> None: ...

    async def close(self) -> None: ...


S = TypeVar("S", bound=Open)


class Bridge(Generic[S]):
    """An agent with sessions of type `S`. Each method gets `asked` as the type that it names."""

    capabilities: Json

    def __init__(self) -> None:
        self.sessions: dict[str, S] = {}
        self.methods: dict[str, Callable[[Any], Awaitable[Json]]] = {
            "initialize": self._initialize,
            "session/cancel": self._cancel,
            "session/close": self.close_session,
        }

    async def serve(self) -> None:
        """Until the client closes our input."""
        self._pipes = Pipes()
        try:
            async with Connection(self._handle, self._pipes) as self.client:
                await self.client.main_loop()
        finally:
            await asyncio.gather(*(it.close() for it in self.sessions.values()))

    async def close_session(self, asked: InSession) -> Json:
        if session := self.sessions.pop(asked.session_id, None):
            await session.close()
        return {}

    def find(self, asked: InSession) -> S:
        if asked.session_id not in self.sessions:
            raise UsageError(f"Session {asked.session_id} is not open. Start it, or load it.")
        return self.sessions[asked.session_id]

    def send(self, session_id: str, update: Json) -> None:
        params = {"sessionId": session_id, "update": update}
        self._pipes.post({"jsonrpc": "2.0", "method": "session/update", "params": params})

    async def _handle(self, name: str, params: object, notification: bool) -> Json:
        if name not in self.methods:
            if notification:
                return {}
            raise RequestError.method_not_found(name)
        method = self.methods[name]
        try:
            return await method(msgspec.convert(params or {}, method.__annotations__["asked"]))
        except msgspec.ValidationError as error:
            raise RequestError(INVALID_PARAMS, f"Bad parameters for {name}: {error}") from None
        except UnicodeEncodeError as error:
            text = f"{error.object[-200:]!r} cannot be written in {error.encoding}."
            raise RequestError(INVALID_PARAMS, f"{text} Start in a UTF-8 locale.") from None
        except (AgentError, OSError, sqlite3.Error) as error:
            code = INVALID_PARAMS if isinstance(error, UsageError) else INTERNAL_ERROR
            raise RequestError(code, str(error)) from None

    async def _initialize(self, asked: Params) -> Json:
        about = {"name": "atomic-agent", "title": "Atomic Agent"}
        return {
            "protocolVersion": PROTOCOL_VERSION,
            "agentInfo": about | {"version": version("atomic-agent")},
            "authMethods": [],
            "agentCapabilities": {
                "promptCapabilities": {"image": True, "embeddedContext": True},
                "mcpCapabilities": {"http": True, "sse": True},
            }
            | self.capabilities,
        }

    async def _cancel(self, asked: InSession) -> Json:
        if session := self.sessions.get(asked.session_id):
            session.cancel()
        return {}


def chunk(kind: str, text: str) -> Json:
    """`kind` is agent_message, agent_thought or user_message."""
    return {"sessionUpdate": f"{kind}_chunk", "content": {"type": "text", "text": text}}


def text_content(text: str) -> Json:
    return {"type": "content", "content": {"type": "text", "text": text}}


def select(key: str, current: str, choices: Mapping[str, str]) -> Json:
    """A configuration option. `choices` maps each value to its description."""
    options = [{"value": it, "name": it, "description": says} for it, says in choices.items()]
    about = {"id": key, "name": key.capitalize(), "category": key, "type": "select"}
    return about | {"currentValue": current, "options": options}


def ending(status: str, reason: str, details: object) -> Json:
    """The answer to a prompt. A turn that failed must not look like one that ended."""
    if status in ("failed", "over_budget"):
        raise RequestError(INTERNAL_ERROR, reason, details)
    return {"stopReason": "cancelled" if status == "aborted" else "end_turn", "_meta": details}
