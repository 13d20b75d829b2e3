"""`fusion.delegate`. The machinery behind it is loaded on first use."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from atomic_agent.core.messages import Json
from atomic_agent.core.text import listed
from atomic_agent.core.tool import Context, Intent, Output, Tool, ToolSpec, schema
from atomic_agent.core.workspace import Workspace
from atomic_agent.fusion.plan import Plan

if TYPE_CHECKING:
    from atomic_agent.fusion.delegation import Delegation
    from atomic_agent.fusion.job import Shop

STRINGS = {"type": "array", "items": {"type": "string"}}
TASK = schema(
    {"id": "string", "goal": "string", "files": STRINGS},
    {"checks": STRINGS, "after": STRINGS, "tools": STRINGS, "resume": "string", "skill": "string"},
)


class Delegate(Tool[Plan]):
    spec = ToolSpec(
        "fusion.delegate",
        "Give tasks to workers, who see the user's request and their files. "
        "goal: what to do, briefly, never the code. files: paths or globs that it may change. "
        "checks: commands that fail now and will exit 0 when it is done; chain with &&. "
        "files [] asks a question; with tools (such as shell.run) it is an action, run last on "
        "the real workspace. resume: go on from a task that did not land. "
        "Top-level checks run on all tasks combined. final: end the turn if all are verified.",
        schema(
            {"tasks": {"type": "array", "items": TASK}}, {"checks": STRINGS, "final": "boolean"}
        ),
    )
    effect = "delegate"

    def __init__(self, shop: Callable[[], "Shop"]) -> None:
        self._shop = shop
        self._running: Delegation | None = None

    def parse(self, arguments: Json) -> Plan:
        return Plan.of(arguments)

    def intent(self, arguments: Plan, workspace: Workspace) -> Intent:
        changes = any(task.kind != "question" for task in arguments.tasks)
        return Intent("delegate" if changes else "read", listed([it.id for it in arguments.tasks]))

    async def run(self, arguments: Plan, context: Context) -> Output:
        from atomic_agent.fusion.delegation import Delegation

        self._running = Delegation(arguments, self._shop())
        try:
            return await self._running.run()
        finally:
            self._running = None

    def stop(self, task: str) -> None:
        if self._running:
            self._running.stop(task)
