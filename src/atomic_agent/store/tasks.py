"""Background tasks and their runs, as front ends see them. `background/` runs them."""

import os
import shlex
import time
from typing import Any, Literal, Self

import msgspec
from msgspec import Struct

from atomic_agent.core.errors import UsageError
from atomic_agent.core.events import Mode, Status
from atomic_agent.core.extras import needs
from atomic_agent.core.text import line, listed
from atomic_agent.store.presence import roll_call
from atomic_agent.store.schedule import Schedule
from atomic_agent.store.sql import Sql, shared_url

MESSAGE_LIMIT = 100_000  # characters
NO_WORKER = "No worker is running. Start one with `atomic-agent task worker`."

MIGRATIONS = [
    [
        # `ticket` names the one queued workflow that may start the next run; raising it voids that.
        # `holder` is set while a run is open, and names the only execution that may add to it.
        """CREATE TABLE tasks (
            id TEXT PRIMARY KEY, state TEXT NOT NULL, workspace TEXT NOT NULL, spec TEXT NOT NULL,
            created DOUBLE PRECISION NOT NULL, due DOUBLE PRECISION,
            runs INTEGER NOT NULL DEFAULT 0, ticket INTEGER NOT NULL DEFAULT 0, holder TEXT)""",
        "CREATE INDEX tasks_open ON tasks (due) WHERE state = 'active' OR holder IS NOT NULL",
        """CREATE TABLE task_runs (
            task TEXT NOT NULL, number INTEGER NOT NULL, result TEXT NOT NULL,
            untold INTEGER NOT NULL, PRIMARY KEY (task, number))""",
        "CREATE INDEX task_runs_untold ON task_runs (untold) WHERE untold = 1",
        """CREATE TABLE task_events (
            task TEXT NOT NULL, number INTEGER NOT NULL, body TEXT NOT NULL,
            PRIMARY KEY (task, number))""",
    ]
]


class Spec(Struct, frozen=True):
    """What to do, where, when and with what. A setting that is None is the configured one."""

    message: str
    workspace: str
    schedule: Schedule = Schedule()
    name: str = ""
    model: str | None = None
    workers: tuple[str, ...] | None = None
    mode: Mode = "default"
    budget: float | None = None  # for each run
    max_steps: int | None = None
    notify: Literal["telegram"] | None = None

    @property
    def title(self) -> str:
        return line(self.name or self.message, 60)


class Run(Struct, frozen=True):
    """One that has ended."""

    status: Status
    session: str
    ended: float
    text: str = ""
    reason: str = ""
    files: list[str] = []
    kept: list[str] = []  # change sets for `changes apply`
    cost_usd: float | None = 0.0
    machine: str = ""  # which has the conversation and the change sets


class Task(Spec, frozen=True, kw_only=True):
    id: str
    status: Literal["pending", "running", "paused", "cancelled"] | Status
    created: float
    next_run: float | None
    runs: int
    last: Run | None

    def outcome(self, run: Run) -> str:
        """How one of its runs ended, in words."""
        lines = [run.text, run.reason, f"Changed {listed(run.files)}." if run.files else ""]
        folder = shlex.quote(self.workspace)
        lines += [
            f"To apply: atomic-agent changes apply {it} --workspace {folder}" for it in run.kept
        ]
        return "\n".join(filter(None, lines))


class Tasks:
    def __init__(self, state: str) -> None:
        self._state = state
        address = shared_url() or os.path.join(state, "tasks.sqlite")
        with needs("server"):
            # DATABASE_URL may be some project's own, so only looking must add nothing to it.
            self.sql = Sql(address, "tasks", MIGRATIONS, make=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.sql.close()

    @property
    def unattended(self) -> bool:
        """Whether it is certain that no worker is running."""
        return not (self.sql.shared or any(roll_call(workers_folder(self._state)).values()))

    def create(self, spec: Spec, *, paused: bool = False, id: str | None = None) -> Task:
        """A `paused` one's folder need not exist yet. An `id` in use is left as it is."""
        if not spec.message.strip() or len(spec.message) > MESSAGE_LIMIT:
            raise UsageError(f"A task's message needs between 1 and {MESSAGE_LIMIT:,} characters.")
        now, due, id = time.time(), None, id or os.urandom(4).hex()
        if not paused:
            spec, due = _ready(spec, now, must_exist=True)
        self.sql.ready(make=True)
        self.sql(
            "INSERT INTO tasks (id, state, workspace, spec, created, due) VALUES (?, ?, ?, ?, ?, ?)"
            " ON CONFLICT DO NOTHING",
            *(id, "paused" if paused else "active", spec.workspace, _text(spec), now, due),
        )
        return self.get(id)

    def find(self, id: str) -> Task | None:
        return next(iter(self._select("WHERE id = ?", id)), None)

    def get(self, id: str) -> Task:
        if task := self.find(id.strip().lower()):
            return task
        raise UsageError(f"There is no task {id}. See `atomic-agent task list`.")

    def runs(self, id: str, limit: int = 20) -> list[Run]:
        """The latest first."""
        query = "SELECT result FROM task_runs WHERE task = ? ORDER BY number DESC LIMIT ?"
        return [msgspec.json.decode(text, type=Run) for (text,) in self.sql(query, id, limit)]

    def cancel(self, id: str) -> Task:
        """For good. A run in progress is stopped."""
        return self._move(self.get(id), "cancelled", "'active', 'paused', 'cancelled'")

    def pause(self, id: str) -> Task:
        """No further run starts. One in progress goes on to its end."""
        return self._move(self.get(id), "paused", "'active', 'paused'")

    def resume(self, id: str, workspace: str | None = None) -> Task:
        """Let a paused task run again, perhaps in another folder. Missed runs are not made up."""
        task = self.get(id)
        if task.status != "paused":
            if workspace:
                raise UsageError(
                    f"Task {task.id} is {task.status}. Only a paused one can be moved."
                )
            return self._move(task, "active", "'active', 'paused'")
        spec = msgspec.convert(task, Spec, from_attributes=True)
        spec = msgspec.structs.replace(spec, workspace=workspace or task.workspace)
        spec, due = _ready(spec, time.time(), must_exist=bool(workspace) or not self.sql.shared)
        self.sql(
            "UPDATE tasks SET state = 'active', workspace = ?, spec = ?, due = ?,"
            " ticket = ticket + 1 WHERE id = ? AND state = 'paused' AND holder IS NULL",
            *(spec.workspace, _text(spec), due, task.id),
        )
        return self.get(task.id)

    def _move(self, task: Task, state: str, sources: str) -> Task:
        query = f"UPDATE tasks SET state = ? WHERE id = ? AND state IN ({sources}) RETURNING id"
        if not self.sql(query, state, task.id):
            raise UsageError(f"Task {task.id} has ended ({self.get(task.id).status}).")
        return self.get(task.id)

    def _select(self, rest: str, *values: object) -> list[Task]:
        query = (
            "SELECT id, state, spec, created, due, runs, holder, (SELECT result FROM task_runs"
            f" WHERE task = id ORDER BY number DESC LIMIT 1) FROM tasks {rest}"
        )
        return (
            [_task(*row) for row in self.sql(query, *values)] if self.sql.ready(make=False) else []
        )

    def list(self) -> list[Task]:
        """The latest first."""
        return self._select("ORDER BY created DESC")


def workers_folder(state: str) -> str:
    return os.path.join(state, "task-workers")


def _ready(spec: Spec, now: float, must_exist: bool) -> tuple[Spec, float]:
    """The spec as any worker can run it, and when it is due."""
    workspace = spec.workspace
    if must_exist:
        workspace = os.path.realpath(os.path.expanduser(workspace))
        if not os.path.isdir(workspace):
            raise UsageError(f"There is no folder {spec.workspace}. Name one with --workspace.")
    schedule = spec.schedule.anchored(now)
    if (due := schedule.first(now)) is None:
        raise UsageError(f"{schedule} has no runs left. Create a task with another schedule.")
    return msgspec.structs.replace(spec, workspace=workspace, schedule=schedule), due


def _task(
    id: str,
    state: str,
    spec: str,
    created: float,
    due: float | None,
    runs: int,
    holder: str | None,
    result: str | None,
) -> Task:
    last = msgspec.json.decode(result, type=Run) if result else None
    status: Any = {"active": "pending", "finished": last and last.status}.get(state, state)
    return Task(
        *msgspec.structs.astuple(msgspec.json.decode(spec, type=Spec)),
        id=id,
        status="running" if holder and state != "cancelled" else status,
        created=created,
        next_run=due if state == "active" and not holder else None,
        runs=runs,
        last=last,
    )


def _text(spec: Spec) -> str:
    return msgspec.json.encode(spec).decode()
