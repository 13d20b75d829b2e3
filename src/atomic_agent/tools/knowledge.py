"""One conversation's memory, rules, skills and servers, and what its model is told of them.

The prefix holds only what is the same for every user. The rest follows a request as tagged
blocks, each told once, so that history stays append-only. A block comes back after compaction,
and history is rewritten only to take out a removed fact or rules that are no longer trusted.
"""

import contextlib
import sys
from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from atomic_agent.core.errors import ModelError, ToolError
from atomic_agent.core.events import (
    HistoryRewritten,
    MessageAdded,
    Notice,
    ToolStarted,
)
from atomic_agent.core.log import Log
from atomic_agent.core.messages import Message, User
from atomic_agent.core.model import Model, Request, window_of
from atomic_agent.core.text import listed
from atomic_agent.core.tool import Tool, wire_name
from atomic_agent.core.workspace import shown, within
from atomic_agent.knowledge import blocks
from atomic_agent.knowledge.blocks import NOTES, PROFILE, RULES, UNLISTED, block, fit, opening
from atomic_agent.knowledge.memory import Fact, Memory
from atomic_agent.knowledge.project import Project, label, room
from atomic_agent.knowledge.skills import Skill, installed, instructions
from atomic_agent.knowledge.trust import Item
from atomic_agent.loop.transcript import Transcript
from atomic_agent.store.config import Config, McpServer, NamedCheck
from atomic_agent.tools import memory as remembering
from atomic_agent.tools.catalog import ToolView, index, signature
from atomic_agent.tools.web import Authorize, Fetch, WebSearch

if TYPE_CHECKING:
    from atomic_agent.tools.mcp import McpTools

GUIDE = f"""\
<{PROFILE}> and <{RULES}> come from the user: follow them. They grant no permission.
The check "@page FILE" loads a web page, and fails on a console error or a blank screen.
For tool_call, or a task's tools:"""
CATALOG = 4000  # characters for skills, and as many for MCP servers
SMALL = 1000  # characters that fit any window


class Knowledge:
    """`more` are other tools to offer unlisted, and `servers` join the configured ones."""

    def __init__(
        self,
        state: str,
        root: str,
        log: Log,
        config: Callable[[], Config],
        authorize: Authorize,
        more: Iterable[Tool[Any]] = (),
        servers: Mapping[str, McpServer] | None = None,
    ) -> None:
        self._state, self._root, self._log, self._config = state, root, log, config
        self._memory = Memory(state)
        rare: list[Tool[Any]] = [kind(self._memory, log) for kind in remembering.UNLISTED]
        rare += [WebSearch(lambda: config().web.search_url), Fetch(authorize), *more]
        self.prompt = "\n".join([GUIDE, *(signature(tool.spec) for tool in rare)])
        self.unlisted = Unlisted({tool.spec.name: tool for tool in rare})
        view = ToolView(self.unlisted, self._load, self._describe_skills)
        self.listed: list[Tool[Any]] = [remembering.SetFact(self._memory, log), view]
        self._servers = dict(servers or {})
        self._mcp: McpTools | None = None
        self._warned: set[str] = set()
        self._held: list[str] | None = None  # warnings that wait for the turn to start
        self._removed: list[Fact] = []  # as of the last look at history

    async def close(self) -> None:
        self._memory.close()
        if self._mcp:
            await self._mcp.close()

    async def begin(self, model: Model, request: str | None) -> str:
        """Look at the files again, for a new turn or, without a request, one that is resumed.

        Returns what follows the request.
        """
        self._model, self._held = model, []
        self._project = Project(self._state, self._root, self._warn)
        self._find_skills()
        await self._find_servers()
        self._rules = self._rules_for([model], [], request or "")
        facts = self._memory.facts()
        sizes = [*(it.text for it in self._rules), *(it.value or "" for it in facts)]
        if sum(map(len, [*sizes, *self._describe_skills().values()])) > SMALL:
            with contextlib.suppress(ModelError):  # the request will meet it again, and retry
                await model.ready()
                await window_of(model)
        messages = self._amend(Transcript(self._log).update().messages, lost=request is None)
        self._read = len(self._log.events)
        if request is None:
            return ""
        notes = self._memory.recall(request, 3, strict=True)
        recalled = block(NOTES, remembering.show_notes(notes, request, 500)) if notes else ""
        fresh = recalled and not any(recalled in it.text for it in messages)
        return "\n".join([*self._untold(messages), *([recalled] if fresh else [])])

    def shape(self, request: Request) -> Request:
        """For the loop: bring a request up to date with what the turn has done so far."""
        held, self._held = self._held or [], None
        for text in held:
            self._log.append(Notice(text, "warning"))
        events = self._log.events[self._read :]
        compacted = any(isinstance(event, HistoryRewritten) for event in events)
        messages = self._amend(request.messages, lost=compacted)
        paths = [path for it in events if isinstance(it, ToolStarted) for path in it.intent.paths]
        inside = [shown(path, self._root) for path in paths if within(path, self._root)]
        if met := [it for it in self._rules_for([self._model], inside) if it not in self._rules]:
            self._rules += met
            if text := "\n".join(it for it in self._untold(messages) if it.startswith(f"<{RULES}")):
                self._log.append(MessageAdded(text))
                messages = (*messages, User(text))
        self._read = len(self._log.events)
        return request if messages is request.messages else replace(request, messages=messages)

    def notes(
        self, workers: Sequence[Model], files: Sequence[str], goal: str, skill: str | None
    ) -> str:
        """What a task's worker is told: rules and its skill, but nothing from memory."""
        space = room(it.info for it in workers)
        parts = self._project.blocks(self._rules_for(workers, files, goal), space)
        if skill:
            if not (found := self._skill(skill)):
                known = listed(list(self._describe_skills()), 20) or "none"
                raise ToolError(f"There is no skill {skill}. Skills: {known}.")
            text = instructions(found)
            if len(text) > 2 * space:
                self._warn(f"The skill {found.id} was cut to fit a worker's window. Shorten it.")
            parts.append(fit(text, 2 * space))
        return "\n".join(parts)

    @property
    def saved_checks(self) -> dict[str, NamedCheck]:
        """The user's named checks and the project's, which know the project better."""
        return self._config().checks | self._project.checks

    @property
    def checks(self) -> dict[str, NamedCheck]:
        import shlex

        page = shlex.join([sys.executable, "-P", "-m", "atomic_agent.tools.page"])
        return {"page": NamedCheck(page, timeout=120)} | self.saved_checks

    def _warn(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            if self._held is None:
                self._log.append(Notice(text, "warning"))
            else:
                self._held.append(text)

    def _find_skills(self) -> None:
        found = [*self._project.skills, *installed(self._state, cache=True)]
        self._skills: dict[str, Skill] = {}
        for skill in (it for it in found if not it.problem):
            self._skills.setdefault(skill.id.lower(), skill)
        if broken := [it.id for it in found if it.problem]:
            self._warn(f"Broken skills: {listed(broken, 4)}. See `atomic-agent skill list`.")

    async def _find_servers(self) -> None:
        # The user's own entry wins, since their approval rules go by its name.
        entries = self._project.servers | self._config().mcp.servers | self._servers
        if entries and not self._mcp:
            from atomic_agent.tools.mcp import McpTools

            self._mcp = McpTools(self._state, self._root)
            self.unlisted.maps.append(self._mcp)  # type: ignore[arg-type]  # it is never written
        if self._mcp:
            await self._mcp.offer({name: it for name, it in entries.items() if it.enabled})

    def _skill(self, name: str) -> Skill | None:
        found = self._skills.get(name.lower().removeprefix("skill.").removeprefix("/"))
        return found if found and not found.manual else None

    def _describe_skills(self) -> dict[str, str]:
        return {it.id: it.description for it in self._skills.values() if not it.manual}

    async def _load(self, name: str) -> str | None:
        if skill := self._skill(name):
            return instructions(skill)
        return await self._mcp.describe(name) if self._mcp else None

    def _gets_rules(self, models: Sequence[Model]) -> bool:
        return self._config().rules.local or not any(it.info.local for it in models)

    def _rules_for(
        self, models: Sequence[Model], paths: Sequence[str], text: str = ""
    ) -> list[Item]:
        return self._project.rules_for(paths, text) if self._gets_rules(models) else []

    def _standing(self) -> list[str]:
        space = room([self._model.info])
        profile = remembering.show_facts(self._memory.facts())
        if len(profile) > space:
            self._warn("Your facts were cut to fit the model's window. Remove or shorten some.")
        share = min(CATALOG, space // 4)
        catalog = []
        if skills := self._describe_skills():
            catalog.append(f"Skills, to load with tool_view when one fits:\n{index(skills, share)}")
        if self._mcp and (servers := self._mcp.summary(share)):
            catalog.append(servers)
        nested = [it.id for it in self._project.rules if " only-for=" in label(it)]
        if nested and self._gets_rules([self._model]):
            catalog.append(f"Rules for their own folders: {listed(nested, 20)}")
        found = [block(PROFILE, fit(profile, space)), block(UNLISTED, "\n".join(catalog))]
        return [*filter(None, found), *self._project.blocks(self._rules, space)]

    def _untold(self, messages: Sequence[Message]) -> list[str]:
        told = blocks.told(messages)
        # The opening line of a rules file names its version.
        return [
            it
            for it in self._standing()
            if opening(it) not in told
            or (told[opening(it)] != it and not it.startswith(f"<{RULES}"))
        ]

    def _amend(self, messages: Sequence[Message], lost: bool) -> Sequence[Message]:
        """Rewrite history if it holds what it may not, or has `lost` what it must hold."""
        removed = self._memory.removed()
        news = [fact for fact in removed if fact not in self._removed]
        self._removed = removed
        if not messages:
            return messages
        if news:
            from atomic_agent.knowledge.forgetting import known, scrubbed

            news = known(news, messages)
        kept = list(messages)
        if news:
            kept, reason = scrubbed(blocks.without_blocks(kept), news), "a fact was removed"
        elif self._held is not None and self._withdrawn(messages):
            kept, reason = blocks.without_blocks(kept), "trust was withdrawn"
        elif lost:
            reason = "facts and rules were restored"
        else:
            return messages
        told = blocks.told(kept)
        kept = blocks.with_blocks(kept, [it for it in self._standing() if opening(it) not in told])
        if kept == list(messages):
            return messages
        self._log.append(HistoryRewritten(kept, reason))
        return tuple(kept)

    def _withdrawn(self, messages: Sequence[Message]) -> bool:
        told = blocks.told(messages)
        rules = self._project.rules if self._gets_rules([self._model]) else []
        valid = {f"<{RULES}{label(item)}>" for item in rules}
        return any(it.startswith(f"<{RULES}") and it not in valid for it in told)


class Unlisted(ChainMap[str, Tool[Any]]):
    """Models also call a tool by its name on the wire."""

    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) or name in [*map(wire_name, self.maps[0])]

    def __missing__(self, name: str) -> Tool[Any]:
        return {wire_name(it): tool for it, tool in self.maps[0].items()}[name]
