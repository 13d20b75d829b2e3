"""The sealed harness, for hosts: its only tools are those of the session's MCP servers."""

import asyncio
import contextlib
import re
from collections.abc import Container, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import msgspec

from atomic_agent.bridges.acp import requests, wire
from atomic_agent.bridges.acp.wire import BUSY, Bridge, chunk
from atomic_agent.bridges.speech import BROKE_OFF
from atomic_agent.core.errors import AgentError, UsageError
from atomic_agent.core.messages import Json, User
from atomic_agent.core.tool import wire_name
from atomic_agent.harness import Harness, HostTool, Part, Result, Session, TurnError
from atomic_agent.store.config import McpServer
from atomic_agent.store.discreet import server_keys

if TYPE_CHECKING:
    from atomic_agent.tools.mcp_client import Connection


class Conversation:
    def __init__(self, session: Session, model: str) -> None:
        self.session = session
        self.model = model
        self._servers: dict[str, Connection] = {}
        self._origins: dict[str, str] = {}
        self._listings: set[asyncio.Task[None]] = set()
        self._calls = 0
        self.prompting = self.cancelled = False

    async def connect(self, name: str, entry: McpServer, cwd: str) -> None:
        from atomic_agent.tools.mcp_client import Connection

        async def relist() -> None:
            with contextlib.suppress(AgentError):  # the next prompt reports it
                await self._servers[name].tools()

        def changed() -> None:
            # Hosts wait for this request as a sign that the agent has noticed.
            self._listings.add(listing := asyncio.create_task(relist()))
            listing.add_done_callback(self._listings.discard)

        for key in server_keys(entry):
            self.session.log.withhold(key)
        self._servers[name] = Connection(name, entry, cwd, changed=changed)
        await self._servers[name].start()

    async def list_tools(self) -> None:
        """Only between turns: a turn keeps the tools that it began with."""
        tools: dict[str, HostTool] = {}
        for origin, server in self._servers.items():
            for spec in await server.tools():
                name, run = _free_name(spec.name, tools), partial(server.call, spec.name)
                tools[wire_name(name)] = HostTool(name, spec.description, spec.parameters, run)
                self._origins[name] = f"mcp__{origin}__{spec.name}"
        self.session.tools = [*tools.values()]

    def updates(self, part: Part) -> Iterator[Json]:
        if part.type in ("text-delta", "reasoning-delta"):
            yield chunk(
                "agent_message" if part.type == "text-delta" else "agent_thought", part.text
            )
        elif part.call and part.type == "tool-call":
            self._calls += 1
            # Vercel's bridge knows its own tools' calls by this _meta and these arguments.
            about: Json = {"title": part.call.name, "rawInput": part.call.arguments}
            about["_meta"] = {"tool": self._origins[part.call.name]}
            yield self._call("tool_call", "in_progress") | about
        elif part.call:
            update = self._call("tool_call_update", "failed" if part.error else "completed")
            yield update | {"content": [wire.text_content(part.text)]}

    def cancel(self) -> None:
        self.cancelled = True
        self.session.abort()

    async def close(self) -> None:
        await self.session.close()
        await asyncio.gather(*(server.close() for server in self._servers.values()))

    def _call(self, kind: str, status: str) -> Json:
        return {"sessionUpdate": kind, "toolCallId": f"call-{self._calls}", "status": status}


class Sealed(Bridge[Conversation]):
    """`settings` are the keyword arguments of `Harness`."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        super().__init__()
        self.harness = Harness(**settings)
        self._model: str = settings["model"]
        self.capabilities = {"sessionCapabilities": {"systemPrompt": {}, "close": {}}}
        self.methods |= {
            "session/new": self._new,
            "session/set_config_option": self._set_option,
            "session/prompt": self._prompt,
        }

    async def serve(self) -> None:
        async with self.harness:
            await super().serve()

    async def _new(self, asked: requests.Opening) -> Json:
        await self.harness.check()
        text = (asked.meta or {}).get("systemPrompt")
        if given := asked.system_prompt:  # we have none of our own, so the two modes are one
            if given.mode not in ("append", "override"):
                raise UsageError("A system prompt's mode is append or override.")
            text = requests.read_blocks(given.content).text
        if not isinstance(text, str | None):
            raise UsageError("_meta.systemPrompt must be a string.")
        conversation = Conversation(self.harness.session(system_prompt=text), self._model)
        try:
            for name, entry in asked.servers().items():
                await conversation.connect(name, entry, asked.cwd)
        except BaseException:
            await conversation.close()
            raise
        self.sessions[conversation.session.id] = conversation
        return {"sessionId": conversation.session.id} | _options(conversation)

    async def _set_option(self, asked: requests.SetOption) -> Json:
        conversation = self.find(asked)
        if asked.config_id != "model":
            raise UsageError(f"There is no option {asked.config_id}. There is model.")
        await self.harness.check(asked.value)
        conversation.model = asked.value
        return _options(conversation)

    async def _prompt(self, asked: requests.Prompt) -> Json:
        conversation, wanted = self.find(asked), (asked.meta or {}).get("outputSchema")
        if not isinstance(wanted, dict | None):
            raise UsageError("_meta.outputSchema must be a JSON Schema object.")
        if conversation.prompting:
            raise UsageError(BUSY)
        conversation.prompting, conversation.cancelled = True, False
        try:
            result = await self._turn(conversation, requests.read_blocks(asked.prompt), wanted)
        finally:
            conversation.session.abort()  # the request itself may have been cancelled
            conversation.prompting = False
        return wire.ending(result.status, result.reason, {"turn": msgspec.to_builtins(result)})

    async def _turn(self, conversation: Conversation, prompt: User, wanted: Json | None) -> Result:
        session, result, said = conversation.session, Result("aborted"), False
        await conversation.list_tools()
        if conversation.cancelled:
            return result
        try:
            async for part in session.stream(
                prompt.text, output_schema=wanted, model=conversation.model, images=prompt.images
            ):
                if part.type == "retry" and said:
                    self.send(session.id, chunk("agent_message", BROKE_OFF))
                said = part.type == "text-delta" or (said and part.type == "text-end")
                for update in conversation.updates(part):
                    self.send(session.id, update)
                result = part.result or result
        except TurnError as error:
            return error.result
        return result


def _free_name(name: str, taken: Container[str]) -> str:
    """MCP allows names that providers do not, and two servers may use the same one."""
    name = stem = re.sub(r"[^A-Za-z0-9_.-]", "_", name)[:64]
    number = 1
    while wire_name(name) in taken:
        name = f"{stem[:58]}_{(number := number + 1)}"
    return name


def _options(conversation: Conversation) -> Json:
    return {"configOptions": [wire.select("model", conversation.model, {conversation.model: ""})]}
