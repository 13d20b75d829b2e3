"""The full agent, for editors."""

import asyncio
import os
import re
from collections.abc import Mapping
from contextlib import closing
from datetime import UTC, datetime
from typing import Any, Literal, TypeVar

import msgspec

from atomic_agent.agent import Agent
from atomic_agent.bridges.acp import requests, wire
from atomic_agent.bridges.acp.pipes import RequestError
from atomic_agent.bridges.acp.updates import Updates, fenced
from atomic_agent.bridges.acp.wire import BUSY, Bridge, chunk
from atomic_agent.commands import registry
from atomic_agent.commands.conversation import MODES
from atomic_agent.core import events as on
from atomic_agent.core.errors import UsageError
from atomic_agent.core.messages import Json, User
from atomic_agent.knowledge.trust import Trust
from atomic_agent.store.sessions import Sessions
from atomic_agent.store.state import state_folder

EDITORS_OWN = ("new", "sessions", "abort", "quit")  # the editor has buttons for these
PAGE = 500

C = TypeVar("C", bound=str)


class Conversation:
    def __init__(self, bridge: "Editor", settings: Mapping[str, Any]) -> None:
        self.agent = Agent(**settings, approve=self._approve)
        self._bridge = bridge
        self._updates = Updates(self.agent)
        self._job: asyncio.Task[Json] | None = None
        self._trust_asked = False
        self.agent.log.subscribe(self._show)

    def send(self, update: Json) -> None:
        self._bridge.send(self.agent.session, update)

    def replay(self) -> None:
        for event in self.agent.log.events:
            match event:
                case on.TurnStarted(text) | on.MessageAdded(text, "user"):
                    self.send(chunk("user_message", text))
            for update in self._updates.take(event):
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
            raise UsageError(BUSY)
        job = self._job = asyncio.create_task(self._answer(prompt))
        try:
            await asyncio.wait([job])
        finally:
            self.cancel()
            await asyncio.wait([job])
            self._job = None
        return {"stopReason": "cancelled"} if job.cancelled() else job.result()

    def cancel(self) -> None:
        if self._job and not self._job.cancelling():
            self._job.cancel()

    async def close(self) -> None:
        if job := self._job:
            self.cancel()
            await asyncio.wait([job])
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
        texts = (self.agent.log.withheld(f"{it.id}\n\n{it.text}") for it in items)
        call = {
            "toolCallId": f"trust-{os.urandom(4).hex()}",
            "title": "Trust this project's rules, skills and settings?",
            "content": [wire.text_content(fenced(it)) for it in texts],
        }
        self.send(call | {"sessionUpdate": "tool_call", "status": "pending"})
        choices = {
            "rule": ("allow_always", "Trust them"),
            "reject": ("reject_once", "Not now"),
            "never": ("reject_always", "No, and do not ask again"),
        }
        choice = await self._choose(call, choices)
        status = "completed" if choice == "rule" else "failed"
        self.send(call | {"sessionUpdate": "tool_call_update", "status": status})
        if choice == "rule":
            trust.grant(items)
        elif choice == "never":
            trust.decline()
        elif choice == "abort":
            raise asyncio.CancelledError

    async def _choose(
        self, call: Json, choices: Mapping[C, tuple[str, str]]
    ) -> C | Literal["reject", "abort"]:
        """Anything but one of the choices, a client's error included, is no approval."""
        options = [{"optionId": key, "kind": it[0], "name": it[1]} for key, it in choices.items()]
        params = {"sessionId": self.agent.session, "toolCall": call, "options": options}
        try:
            answer = await self._bridge.client.send_request("session/request_permission", params)
        except RequestError:
            return "reject"
        except ConnectionError:
            return "abort"
        match answer:
            case {"outcome": {"outcome": "selected", "optionId": chosen}}:
                for choice in (it for it in choices if it == chosen):
                    return choice
            case {"outcome": {"outcome": "cancelled"}}:
                return "abort"
        return "reject"


class Editor(Bridge[Conversation]):
    """`settings` are the keyword arguments of `Agent`. The editor names the workspace."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        super().__init__()
        self._settings = settings
        self.capabilities = {
            "loadSession": True,
            "sessionCapabilities": {"list": {}, "resume": {}, "close": {}},
        }
        self.methods |= {
            "session/new": self._new,
            "session/load": self._load,
            "session/resume": self._resume,
            "session/list": self._list,
            "session/set_mode": self._set_mode,
            "session/set_config_option": self._set_option,
            "session/prompt": self._prompt,
        }

    async def _new(self, asked: requests.Opening) -> Json:
        conversation = self._open(asked, None)
        return {"sessionId": conversation.agent.session} | conversation.state()

    async def _load(self, asked: requests.Reopening) -> Json:
        state = await self._resume(asked)
        self.sessions[asked.session_id].replay()
        return state

    async def _resume(self, asked: requests.Reopening) -> Json:
        name = asked.session_id
        if name in self.sessions:
            await self.sessions.pop(name).close()
        else:
            with closing(Sessions(state_folder())) as store:
                if not store.find(name):
                    raise UsageError(f"There is no conversation {name}. Start a new one.")
        return self._open(asked, name).state()

    async def _list(self, asked: requests.Listing) -> Json:
        if not re.fullmatch("[0-9]{1,9}", cursor := asked.cursor or "0"):
            raise UsageError("That cursor is not from this agent. List from the start.")
        start, folder = int(cursor), asked.cwd and os.path.realpath(asked.cwd)
        with closing(Sessions(state_folder())) as store:
            found = store.list(folder, start + PAGE + 1)[start:]
        sessions = [
            {"sessionId": it.id, "cwd": it.workspace, "title": it.title}
            | {"updatedAt": datetime.fromtimestamp(it.updated, UTC).isoformat()}
            for it in found[:PAGE]
        ]
        return {"sessions": sessions} | ({"nextCursor": str(start + PAGE)} if found[PAGE:] else {})

    async def _set_mode(self, asked: requests.SetMode) -> Json:
        self.find(asked).agent.mode = _mode(asked.mode_id)
        return {}

    async def _set_option(self, asked: requests.SetOption) -> Json:
        conversation = self.find(asked)
        if asked.config_id == "mode":
            conversation.agent.mode = _mode(asked.value)
        elif asked.config_id == "model":
            await conversation.agent.use(asked.value)
        else:
            raise UsageError(f"There is no option {asked.config_id}. There are mode and model.")
        return {"configOptions": conversation.options()}

    async def _prompt(self, asked: requests.Prompt) -> Json:
        conversation = self.find(asked)
        return await conversation.prompt(
            requests.read_blocks(asked.prompt, conversation.agent.root)
        )

    def _open(self, asked: requests.Opening, session: str | None) -> Conversation:
        if not os.path.isabs(asked.cwd):
            raise UsageError(f"cwd must be an absolute path, not {asked.cwd}.")
        own = {"workspace": asked.cwd, "session": session, "mcp_servers": asked.servers()}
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


def _mode(name: str) -> on.Mode:
    if mode := next((it for it in MODES if it == name), None):
        return mode
    raise UsageError(f"There is no mode {name}. Choose from {', '.join(MODES)}.")
