"""What a host sets up once, for any number of sessions."""

import asyncio
import os
from collections.abc import Iterable, Mapping
from typing import Self
from weakref import WeakSet

from atomic_agent.core.errors import UsageError
from atomic_agent.core.messages import Json
from atomic_agent.core.model import Model
from atomic_agent.harness.access import Access, Auth, Provider
from atomic_agent.harness.session import Session, Settings
from atomic_agent.harness.snapshot import VERSION, Snapshot
from atomic_agent.harness.tools import RESULT_TOOL, HostTool, Skill, with_skills
from atomic_agent.loop.asking import RETRIES
from atomic_agent.loop.steps import MAX_STEPS
from atomic_agent.store.config import ModelSettings

NEUTRAL_PROMPT = "You are a helpful assistant."


class Harness:
    """An agent with only the prompt, tools, skills and credentials that it is given.

    `models` declares models that their provider does not list, and sets prices and windows.
    `bind` is the address that the host listens on. `budget` caps each session, in US dollars.
    """

    def __init__(
        self,
        *,
        model: str | Model,
        providers: Mapping[str, Provider] | None = None,
        system_prompt: str | None = None,
        tools: Iterable[HostTool] = (),
        skills: Iterable[Skill] = (),
        models: Mapping[str, ModelSettings] | None = None,
        auth: Auth = "host",
        bind: str | None = None,
        budget: float | None = None,
        retries: int = RETRIES,
        max_steps: int = MAX_STEPS,
    ) -> None:
        if retries < 0 or max_steps < 1:
            raise UsageError("retries must be at least 0, and max_steps at least 1.")
        self.system_prompt = NEUTRAL_PROMPT if system_prompt is None else system_prompt
        self.tools, self.skills = tuple(tools), tuple(skills)
        with_skills(self.tools, self.skills)
        self._access = access = Access(auth, bind, providers or {}, models or {})
        ref = (model or "") if isinstance(model, str | None) else access.adopt(model)
        access.open(ref)
        self._settings = Settings(access, ref, retries, max_steps)
        self._auth = auth
        self._budget = _amount(budget)
        self._sessions = WeakSet[Session]()
        self._closed = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def check(self, model: str | None = None) -> None:
        """Find out now, and not in the first turn, whether the model can be used."""
        await self._settings.model_for(
            self._settings.model if model is None else model, self._budget
        )

    def describe(self) -> Json:
        """The diagnostic: all that a model can be offered."""
        return {
            "model": self._settings.model,
            "auth": self._auth,
            "tools": [it.name for it in with_skills(self.tools, self.skills)],
            "result_tool": RESULT_TOOL,
            "skills": [it.name for it in self.skills],
        }

    def session(
        self,
        resume: Json | None = None,
        *,
        system_prompt: str | None = None,
        tools: Iterable[HostTool] | None = None,
        skills: Iterable[Skill] | None = None,
        budget: float | None = None,
    ) -> Session:
        """A new conversation, or one from a snapshot. Each keyword replaces the harness's own."""
        if self._closed:
            raise UsageError("This harness is closed. Make a new one.")
        fresh = resume is None
        session = Session(
            self._settings,
            Snapshot(VERSION, os.urandom(8).hex(), []) if fresh else Snapshot.load(resume),
            self.system_prompt if system_prompt is None else system_prompt,
            list(self.tools if tools is None else tools),
            list(self.skills if skills is None else skills),
            self._budget if budget is None else _amount(budget),
        )
        self._sessions.add(session)
        return session

    async def close(self) -> None:
        """Close every session, and the connections."""
        self._closed = True
        await asyncio.gather(*(session.close() for session in self._sessions))
        await self._access.close()


def _amount(budget: float | None) -> float | None:
    if budget is not None and not budget >= 0:  # NaN would pass every comparison with a cost
        raise UsageError(f"A budget is a number of US dollars, not {budget}.")
    return budget
