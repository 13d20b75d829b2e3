"""`tasks.schedule`: leaving work for a background worker."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, get_args

from msgspec import Struct

from atomic_agent.core.events import Mode
from atomic_agent.core.text import line
from atomic_agent.core.tool import Context, Intent, Output, Tool, ToolSpec, schema
from atomic_agent.core.workspace import Workspace

if TYPE_CHECKING:
    from atomic_agent.store.tasks import Spec

FREEDOM = ("plan", "default", "auto", "bypass")


class Order(Struct, forbid_unknown_fields=True):
    message: str
    at: str | int = ""
    every: str | int = ""
    cron: str = ""
    tz: str = ""
    mode: Mode | None = None


class ScheduleTask(Tool[Order]):
    spec = ToolSpec(
        "tasks.schedule",
        "Run a request later or repeatedly. It starts a new conversation, so message must be "
        'complete. at: "18:30", "2030-01-31 09:00" or "+2h". every: "30m", "1d". '
        "cron: five fields, in tz. With none of them, it runs at once in the background.",
        schema(
            {"message": "string"},
            dict.fromkeys(("at", "every", "cron", "tz"), "string")
            | {"mode": {"enum": list(get_args(Mode))}},
        ),
    )
    arguments = Order

    def __init__(self, state: str, creator: Callable[[], dict[str, Any]]) -> None:
        """`creator` gives the folder, models, mode and limits that a task inherits."""
        self._state = state
        self._creator = creator

    def intent(self, arguments: Order, workspace: Workspace) -> Intent:
        return Intent("change", line(arguments.message))

    async def preview(self, arguments: Order, context: Context) -> str:
        spec = self._spec(arguments)
        budget = "no budget" if spec.budget is None else f"${spec.budget:g} a run"
        return f"{spec.schedule}, in {spec.mode} mode, on {spec.model}, {budget}:\n{spec.message}"

    async def run(self, arguments: Order, context: Context) -> Output:
        from atomic_agent.store.schedule import local_time
        from atomic_agent.store.tasks import NO_WORKER, Tasks

        with Tasks(self._state) as tasks:
            task = tasks.create(self._spec(arguments))
            when = f", first at {local_time(task.next_run)}" if task.next_run else ""
            warning = NO_WORKER if tasks.unattended else ""
        return Output(f"Task {task.id} will run in {task.mode} mode{when}. {warning}".rstrip())

    def _spec(self, order: Order) -> "Spec":
        from atomic_agent.store.schedule import Schedule
        from atomic_agent.store.tasks import Spec

        settings = self._creator()
        settings["mode"] = min(settings["mode"], order.mode or "bypass", key=FREEDOM.index)
        schedule = Schedule.parse(str(order.at), str(order.every), order.cron, order.tz)
        return Spec(order.message, schedule=schedule, **settings)
