"""One turn of the full agent: its role, what the model is told, and who works for it."""

import asyncio
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from atomic_agent.core.events import TurnStarted
from atomic_agent.gate.dispatch import Gate
from atomic_agent.loop.accounts import bill
from atomic_agent.loop.budget import Meter
from atomic_agent.loop.steps import Loop, settle
from atomic_agent.loop.turn import open_tasks
from atomic_agent.models.pool import Pool

if TYPE_CHECKING:
    from atomic_agent.agent.conversation import Agent
    from atomic_agent.fusion.job import Shop

SOLO = "[You are not the planner in this turn: do the work yourself.]"
PLAN_MODE = "[Plan mode: change nothing. Look, and then describe what you would do.]"
PLAN_OVER = "[Plan mode is over.]"


class Turn:
    """The role is fixed here, and nothing changes it afterwards."""

    def __init__(self, agent: "Agent", asked: TurnStarted) -> None:
        self._agent = agent
        self._asked = asked
        self._role = role = asked.role
        self._log = agent.log
        self._knowledge = agent.knowledge
        self.gate = Gate(role, agent.tools, agent.folder, agent.policy, agent.approvals, agent.log)
        meter = Meter(agent.budget, daily=agent.sessions.daily_cap(agent.config.daily_budget))
        self.loop = Loop(agent.model, self.gate, agent.log, agent.system, meter, agent.max_steps)
        self.loop.shape = agent.knowledge.shape
        self.loop.steering = agent.steering
        self.loop.helper = agent.pool.tiers()[0].lease if agent.pool.models else None

    async def run(self, resumed: bool) -> str:
        agent, log = self._agent, self._log
        warming = asyncio.create_task(agent.pool.warm())  # while the planner thinks
        try:
            await (self._knowledge.begin(agent.model, None) if resumed else self._start())
            self._name_turn()
            await self.loop.meter.check([agent.model, *agent.pool.models])
            if resumed:
                from atomic_agent.fusion.recovery import recover

                self.loop.meter.spent = bill(log.turn())[1] or 0.0
                await recover(self.shop())
            return await self._answer()
        finally:
            warming.cancel()
            await asyncio.wait([warming])

    def shop(self) -> "Shop":
        from atomic_agent.fusion.executors import hire
        from atomic_agent.fusion.functions import crew
        from atomic_agent.fusion.job import Shop

        agent, known = self._agent, self._knowledge
        pool = agent.pool if agent.pool.models else Pool([agent.model])
        settings = agent.config.fusion
        tiers = [partial(hire, it, settings.max_steps) for it in pool.tiers()]
        return Shop(
            self._asked.text,
            agent.folder,
            self.gate,
            self._log,
            self.loop.meter,
            crew(agent.executor, tiers, agent.pool),
            agent.worker_tools,
            settings,
            known.checks | agent.checks,
            lambda task: known.notes(pool.models, task.files or (), task.goal, task.skill),
        )

    def _name_turn(self) -> None:
        """Have changes belong to the log's latest turn."""
        start = len(self._log.events) - len(self._log.turn())
        self._agent.folder.turn = f"{self._agent.session}-{start}"

    async def _answer(self) -> str:
        agent = self._agent
        if agent.model.info.style == "direct":
            from atomic_agent.fusion.direct.planner import guided

            saved = self._knowledge.saved_checks | agent.checks
            return await guided(agent.model, self.shop(), saved, agent.mode != "plan")
        answer = await self.loop.run()
        if self._role == "solo" and open_tasks(self._log.turn()):
            from atomic_agent.fusion.amends import review

            await review(self._log, self.shop().checker(), {})
        return answer

    async def _start(self) -> None:
        agent, asked = self._agent, self._asked
        if agent.unfinished:
            from atomic_agent.fusion.recovery import wind_up

            self._name_turn()
            wind_up(self._log, agent.folder)
        settle(self._log)
        context = []
        try:
            context.append(await self._knowledge.begin(agent.model, asked.text))
            context += await self._situation()
        finally:  # a turn that is stopped here is still a turn
            told, ref = "\n".join(filter(None, context)), agent.model.info.ref
            self._log.append(replace(asked, context=told, mode=agent.mode, model=ref))
        while agent.notices:
            self._log.append(agent.notices.pop(0))

    async def _situation(self) -> list[str]:
        agent, parts = self._agent, []
        earlier = [event for event in self._log.events if isinstance(event, TurnStarted)]
        if self._role == "planner":
            from atomic_agent.fusion.briefing import briefing

            checks = self._knowledge.saved_checks | agent.checks
            told = (event.context for event in earlier)
            parts.append(await briefing(self._asked.text, agent.root, self.gate, checks, told))
        elif earlier and earlier[-1].role == "planner":
            parts.append(SOLO)
        if agent.mode == "plan":
            parts.append(PLAN_MODE)
        elif any(getattr(event, "mode", None) == "plan" for event in self._log.turn()):
            parts.append(PLAN_OVER)
        return parts
