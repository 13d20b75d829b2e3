"""The full agent, for editors."""

import asyncio
import os
from collections.abc import Mapping
from contextlib import closing
from datetime import UTC, datetime
from typing import Any

import acp
import msgspec

from atomic_agent.agent import Agent
from atomic_agent.bridges.acp import wire
from atomic_agent.bridges.acp.updates import Updates, fenced
from atomic_agent.bridges.acp.wire import Bridge, chunk, handler
from atomic_agent.commands import registry
from atomic_agent.commands.conversation import MODES
from atomic_agent.core import events as on
from atomic_agent.core.errors import UsageError
from atomic_agent.core.messages import Json, User
from atomic_agent.knowledge.trust import Trust
from atomic_agent.store.sessions import Sessions
from atomic_agent.store.state import state_folder

EDITORS_OWN = ("new", "sessions", "abort", "quit")  # the editor has buttons for these
PAGE = 100


class Conversation:
    def __init__(self, bridge: "Editor", settings: Mapping[str, Any]) -> None:
        self.agent = Agent(**settings, approve=self._approve)
        self._bridge = bridge
        self._updates = Updates(self.agent.folder)
        self._job: asyncio.Task[Json] | None = None
        self._trust_asked = False
        self.agent.log.subscribe(self._show)

    def send(self, update: Json) -> None:
        self._bridge.send(self.agent.session, update)

    def replay(self, shown: bool) -> None:
        for event in self.agent.log.events:
            updates = [*self._updates.take(event)]
            if isinstance(event, on.TurnStarted):
                updates.append(chunk("user_message", event.text))
            for update in updates if shown else ():
                self.send(update)

    def state(self) -> Json:
        modes = [{"id": it, "name": it.capitalize(), "description": MODES[it]} for it in MODES]
        current = {"currentModeId": self.agent.mode, "availableModes": modes}
        return {"modes": current, "configOptions": self.options()}

    def options(self) -> list[Json]:
        agent = self.agent
        refs = filter(None, [agent.model.info.ref, agent.config.model, *agent.config.models])
        return [
            wire.select("mode", agent.mode, {str(it): says for it, says in MODES.items()}),
            wire.select("model", agent.model.info.ref, dict.fromkeys(refs, "")),
        ]

    async def prompt(self, prompt: User) -> Json:
        if self._job:
            raise UsageError("A turn is running. Wait for it, or cancel it first.")
        job = self._job = asyncio.create_task(self._answer(prompt))
        try:
            await asyncio.wait([job])
        finally:
            self.cancel()
            await asyncio.wait([job])
            self._job = None
        await self._bridge.flush()
        return {"stopReason": "cancelled"} if job.cancelled() else job.result()

    def cancel(self) -> None:
        if self._job and not self._job.cancelling():
            self._job.cancel()

    async def close(self) -> None:
        self.cancel()
        await self.agent.close()

    async def _answer(self, prompt: User) -> Json:
        text, command = prompt.text, registry.parse(prompt.text)
        if command and command[0] in EDITORS_OWN:
            raise UsageError(f"In an editor, use its own buttons for /{command[0]}.")
        await self._ask_trust()
        if command:
            result = await registry.execute(self.agent, text)
            self.send({"sessionUpdate": "config_option_update", "configOptions": self.options()})
            if plain := result.plain():
                self.send(chunk("agent_message", fenced(plain) if result.title else plain))
            if not result.prompt:
                return {"stopReason": "end_turn"}
            text = result.prompt
        ended = await self.agent.run(text, prompt.images)
        return wire.ending(ended.status, ended.reason, {"turn": msgspec.to_builtins(ended)})

    def _show(self, event: on.Event) -> None:
        for update in self._updates.take(event):
            self.send(update)
        if isinstance(event, on.ModeChanged):
            self.send({"sessionUpdate": "current_mode_update", "currentModeId": event.mode})

    async def _approve(self, card: on.ApprovalRequested) -> on.Answer:
        choices: dict[on.Choice, tuple[str, str]] = {"once": ("allow_once", "Allow")}
        if card.scope:
            choices["conversation"] = ("allow_always", f"Allow {card.scope} in this conversation")
            choices["rule"] = ("allow_always", f"Always allow {card.scope}")
        choices["reject"] = ("reject_once", "Reject")
        return on.Answer(await self._choose(self._updates.card(card), choices))

    async def _ask_trust(self) -> None:
        asked, self._trust_asked = self._trust_asked, True
        trust = Trust(self.agent.state, self.agent.root)
        if asked or not (items := await asyncio.to_thread(trust.to_ask)):
            return
        call = {
            "toolCallId": f"trust-{os.urandom(4).hex()}",
            "title": "Trust this project's rules, skills and settings?",
            "content": [wire.text_content(fenced(f"{it.id}\n\n{it.text}")) for it in items],
        }
        self.send(call | {"sessionUpdate": "tool_call", "status": "pending"})
        choices: dict[on.Choice, tuple[str, str]] = {
            "rule": ("allow_always", "Trust them"),
            "reject": ("reject_once", "Not now"),
        }
        choice = await self._choose(call, choices)
        status = "completed" if choice == "rule" else "failed"
        self.send(call | {"sessionUpdate": "tool_call_update", "status": status})
        if choice == "rule":
            trust.grant(items)
        elif choice == "abort":
            raise asyncio.CancelledError

    async def _choose(self, call: Json, choices: Mapping[on.Choice, tuple[str, str]]) -> on.Choice:
        """Anything but one of the choices, a client's error included, is no approval."""
        options = [{"optionId": key, "kind": it[0], "name": it[1]} for key, it in choices.items()]
        await self._bridge.flush()
        try:
            answer = await self._bridge.client.request_permission(self.agent.session, call, options)
        except (acp.RequestError, ValueError):
            return "reject"
        except ConnectionError:
            return "abort"
        if answer.outcome.outcome == "cancelled":
            return "abort"
        return next((it for it in choices if it == answer.outcome.option_id), "reject")


class Editor(Bridge[Conversation]):
    """`settings` are the keyword arguments of `Agent`. The editor names the workspace."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        super().__init__()
        self._settings = settings
        self.capabilities = {
            "loadSession": True,
            "sessionCapabilities": {"list": {}, "resume": {}, "close": {}},
        }

    @handler
    async def new_session(self, cwd: str, mcp_servers: Any = None, **_: object) -> Json:
        conversation = self._open(cwd, None, mcp_servers)
        return {"sessionId": conversation.agent.session} | conversation.state()

    @handler
    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: Any = None, **_: object
    ) -> Json:
        return await self._reopen(cwd, session_id, mcp_servers, shown=True)

    @handler
    async def resume_session(
        self, cwd: str, session_id: str, mcp_servers: Any = None, **_: object
    ) -> Json:
        return await self._reopen(cwd, session_id, mcp_servers, shown=False)

    @handler
    async def list_sessions(
        self, cwd: str | None = None, cursor: str | None = None, **_: object
    ) -> Json:
        if not (cursor or "0").isdecimal():
            raise UsageError("That cursor is not from this agent. List from the start.")
        start = int(cursor or 0)
        with closing(Sessions(state_folder())) as store:
            found = store.list(cwd and os.path.realpath(cwd), start + PAGE + 1)[start:]
        sessions = [
            {"sessionId": it.id, "cwd": it.workspace, "title": it.title}
            | {"updatedAt": datetime.fromtimestamp(it.updated, UTC).isoformat()}
            for it in found[:PAGE]
        ]
        return {"sessions": sessions} | ({"nextCursor": str(start + PAGE)} if found[PAGE:] else {})

    @handler
    async def set_session_mode(self, session_id: str, mode_id: str, **_: object) -> Json:
        mode = next((it for it in MODES if it == mode_id), None)
        if mode is None:
            raise UsageError(f"There is no mode {mode_id}. Choose from {', '.join(MODES)}.")
        self.find(session_id).agent.mode = mode
        return {}

    @handler
    async def set_config_option(
        self, config_id: str, session_id: str, value: object, **_: object
    ) -> Json:
        conversation = self.find(session_id)
        if config_id == "mode":
            await self.set_session_mode(session_id, str(value))
        elif config_id == "model":
            await conversation.agent.use(str(value))
        else:
            raise UsageError(f"There is no option {config_id}. There are mode and model.")
        return {"configOptions": conversation.options()}

    @handler
    async def prompt(self, session_id: str, prompt: list[object], **_: object) -> Json:
        conversation = self.find(session_id)
        return await conversation.prompt(wire.read_prompt(prompt, conversation.agent.root))

    async def cancel(self, session_id: str, **_: object) -> None:
        if conversation := self.sessions.get(session_id):
            conversation.cancel()

    async def _reopen(self, cwd: str, session_id: str, servers: Any, shown: bool) -> Json:
        if session_id not in self.sessions:
            with closing(Sessions(state_folder())) as store:
                store.get(session_id)
        await self.close_session(session_id)
        conversation = self._open(cwd, session_id, servers)
        conversation.replay(shown)
        await self.flush()
        return conversation.state()

    def _open(self, cwd: str, session_id: str | None, servers: Any) -> Conversation:
        if not os.path.isabs(cwd):
            raise UsageError(f"cwd must be an absolute path, not {cwd}.")
        own = {"workspace": cwd, "session": session_id, "mcp_servers": wire.read_servers(servers)}
        conversation = Conversation(self, {**self._settings, **own})
        self.sessions[conversation.agent.session] = conversation
        commands = [
            {"name": it.name, "description": it.summary}
            | ({"input": {"hint": it.arguments}} if it.arguments else {})
            for it in registry.COMMANDS.values()
            if it.name not in EDITORS_OWN
        ]
        update = {"sessionUpdate": "available_commands_update", "availableCommands": commands}
        # Clients drop updates for a session whose id they have not been told yet.
        asyncio.get_running_loop().call_later(0.05, conversation.send, update)
        return conversation
