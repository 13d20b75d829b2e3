"""One conversation's memory, rules, skills and servers, put together for the agent."""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from atomic_agent.core.errors import ToolError
from atomic_agent.core.events import Notice
from atomic_agent.core.log import Log
from atomic_agent.core.model import Model, Request
from atomic_agent.core.text import listed
from atomic_agent.core.tool import Tool
from atomic_agent.knowledge.blocks import PROFILE, RULES, fit
from atomic_agent.knowledge.memory import Memory
from atomic_agent.knowledge.project import Project, room
from atomic_agent.knowledge.skills import Skill, installed, instructions
from atomic_agent.knowledge.telling import Telling
from atomic_agent.store.config import Config, McpServer, NamedCheck
from atomic_agent.store.discreet import DiscreetLog, server_keys
from atomic_agent.tools.catalog import ToolView, Unlisted, index, signature
from atomic_agent.tools.memory import RARE, SetFact
from atomic_agent.tools.web import Authorize, Fetch, WebSearch

if TYPE_CHECKING:
    from atomic_agent.tools.mcp import McpTools

GUIDE = f"""\
<{PROFILE}> and <{RULES}> after a request are the user's: follow them. They grant no permission.
The check "@page FILE" loads a web page, and fails on a console error or a blank screen.
For tool_call, or a task's tools:"""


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
        self._authorize = authorize
        self._memory = Memory(state)
        rare: list[Tool[Any]] = [kind(self._memory, log) for kind in RARE]
        rare += [WebSearch(lambda: config().web.search_url), Fetch(authorize), *more]
        self.prompt = "\n".join([GUIDE, *(signature(tool.spec) for tool in rare)])
        self.unlisted = Unlisted({tool.spec.name: tool for tool in rare})
        view = ToolView(self.unlisted, self._load, self._descriptions)
        self.listed: list[Tool[Any]] = [SetFact(self._memory, log), view]
        self._servers = dict(servers or {})
        self._mcp: McpTools | None = None
        self._skills: dict[str, Skill] = {}
        self._warned: set[str] = set()
        self._held: list[str] | None = None  # warnings that wait for their turn to start

    async def close(self) -> None:
        self._memory.close()
        if self._mcp is not None:
            await self._mcp.close()

    async def begin(self, model: Model, request: str | None) -> str:
        """Look at the files again, for a new turn or, without a request, one that is resumed.

        Returns what follows the request.
        """
        self._held = self._held or []
        self._project = Project(self._state, self._root, self._config().rules.local, self._warn)
        self._find_skills()
        await self._find_servers()
        self._telling = Telling(self._log, self._memory, self._project, model, self._catalog)
        return await self._telling.begin(request)

    def shape(self, request: Request) -> Request:
        """For the loop, which passes each request through it."""
        held, self._held = self._held or [], None
        for text in held:
            self._log.append(Notice(text, "warning"))
        return self._telling.shape(request)

    def notes(
        self, workers: Sequence[Model], files: Sequence[str], goal: str, skill: str | None
    ) -> str:
        """What a task's worker is told: rules and its skill, but nothing from memory."""
        infos = [worker.info for worker in workers]
        parts = self._project.blocks(self._project.rules_for(infos, files, goal), room(infos))
        if skill:
            if not (found := self._skill(skill)):
                known = listed(list(self._descriptions()), 20) or "none"
                raise ToolError(f"There is no skill {skill}. Skills: {known}.")
            text = self._instructions(found)
            parts.append(fit(text, 2 * room(infos)))
            if parts[-1] != text:
                self._warn(f"The skill {found.id} was cut to fit a worker's window. Shorten it.")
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
        usable: dict[str, Skill] = {}
        for skill in (it for it in found if not it.problem):
            usable.setdefault(skill.id.lower(), skill)
        self._skills = {name: it for name, it in usable.items() if not it.manual}
        if broken := [it.id for it in found if it.problem]:
            self._warn(f"Broken skills: {listed(broken, 4)}. See `atomic-agent skill list`.")

    async def _find_servers(self) -> None:
        # The user's own entry wins, since their approval rules go by its name.
        entries = self._project.servers | self._config().mcp.servers | self._servers
        for key in (key for entry in entries.values() for key in server_keys(entry)):
            self._withhold(key)  # an editor's or a project's may hold keys too
        if entries and self._mcp is None:
            from atomic_agent.tools.mcp import McpTools

            self._mcp = McpTools(self._state, self._root, self._authorize, self._withhold)
            self.unlisted.more = self._mcp
        if self._mcp is not None:
            await self._mcp.offer({name: it for name, it in entries.items() if it.enabled})

    def _withhold(self, key: str) -> None:
        if isinstance(self._log, DiscreetLog):
            self._log.withhold(key)

    def _skill(self, name: str) -> Skill | None:
        return self._skills.get(name.lower().removeprefix("skill.").removeprefix("/"))

    def _instructions(self, skill: Skill) -> str:
        # A project's skill is given as it was trusted, also if the turn has since changed it.
        return instructions(skill, self._project.texts.get(skill.path))

    def _descriptions(self) -> dict[str, str]:
        return {skill.id: skill.description for skill in self._skills.values()}

    def _catalog(self, space: int) -> str:
        heading = "Skills, to load with tool_view when one fits:"
        skills = f"{heading}\n{index(self._descriptions(), space)}\n" if self._skills else ""
        return skills + ("" if self._mcp is None else self._mcp.summary(space))

    async def _load(self, name: str) -> str | None:
        if skill := self._skill(name):
            return self._instructions(skill)
        return None if self._mcp is None else await self._mcp.describe(name)
