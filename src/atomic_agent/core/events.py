"""The events of a conversation. Front ends show them, the store keeps them, the loop reads them.

Stored logs must open in every later release: add fields with defaults, and rename nothing.
"""

from typing import Literal, Union

from msgspec import Struct

from atomic_agent.core.messages import Assistant, Image, Message, Usage
from atomic_agent.core.model import Stop
from atomic_agent.core.tool import Intent, Outcome

Role = Literal["planner", "solo", "worker", "action"]
Mode = Literal["default", "plan", "auto", "bypass"]
Status = Literal["ok", "partial", "failed", "denied", "over_budget", "aborted"]
TaskKind = Literal["change", "question", "action"]
TaskStatus = Literal[
    "verified", "unverified", "answered", "done", "failed", "conflict", "denied", "skipped"
]
Choice = Literal["once", "conversation", "rule", "reject", "abort"]

PASSED = frozenset({"verified", "unverified", "answered", "done"})


class Base(Struct, frozen=True, tag_field="type"):
    pass


class TurnStarted(Base, frozen=True, tag="turn.started"):
    text: str  # the user's request, word for word
    context: str = ""  # what the host adds after it
    images: tuple[Image, ...] = ()
    role: Role = "solo"
    mode: Mode = "default"
    model: str = ""
    expect: tuple[str, ...] = ()  # ids of tasks without which the turn is not ok


class MessageAdded(Base, frozen=True, tag="message.added"):
    """Words for the model in mid-turn: the user steering, or the host."""

    text: str
    source: Literal["user", "host"] = "host"


class ModelRequested(Base, frozen=True, tag="model.requested"):
    """A request is about to be sent. Deltas since the last reply belong to a failed try."""

    model: str


class Delta(Base, frozen=True, tag="model.delta"):
    """Streamed text. It is never stored, since the reply repeats it."""

    text: str
    kind: Literal["text", "reasoning", "call"] = "text"


class ModelReplied(Base, frozen=True, tag="model.replied"):
    message: Assistant
    model: str = ""
    usage: Usage = Usage()
    cost_usd: float | None = 0.0  # None: the price is unknown
    stop: Stop = "end"
    seconds: float = 0.0


class Spent(Base, frozen=True, tag="model.spent"):
    """A request that is paid for but adds no reply to the conversation."""

    model: str
    usage: Usage
    cost_usd: float | None
    reason: Literal["broken", "summary"]
    worker: bool = False  # a worker did this for the main model


class HistoryRewritten(Base, frozen=True, tag="history.rewritten"):
    """From here on, the model sees these messages in place of all the earlier ones."""

    messages: list[Message]
    reason: str


class ToolStarted(Base, frozen=True, tag="tool.started"):
    """The gate allowed a call, and it is about to run."""

    call: str
    tool: str
    intent: Intent
    reason: str = ""


class ToolFinished(Base, frozen=True, tag="tool.finished"):
    call: str
    tool: str
    text: str
    outcome: Outcome = "ok"
    change: bool = False  # it was, or would have been, a change
    images: tuple[Image, ...] = ()
    final: str | None = None
    seen: dict[str, str] = {}


class CheckResult(Struct, frozen=True):
    command: str
    passed: bool
    output: str = ""  # its end, if it failed
    seconds: float = 0.0


class ApprovalRequested(Base, frozen=True, tag="approval.requested"):
    id: str
    tool: str
    category: str
    intent: Intent
    preview: str = ""  # a unified diff for a write, else the command or the arguments
    checks: tuple[CheckResult, ...] = ()
    scope: str = ""  # what "conversation" and "rule" would allow; empty if they count as "once"


class Answer(Struct, frozen=True):
    choice: Choice
    message: str = ""  # for the model, with a rejection


class ApprovalAnswered(Base, frozen=True, tag="approval.answered"):
    id: str
    answer: Answer | None  # None: there was nobody to ask


class TaskCard(Struct, frozen=True):
    id: str
    title: str
    kind: TaskKind
    files: tuple[str, ...] = ()
    checks: tuple[str, ...] = ()
    after: tuple[str, ...] = ()


class DelegationStarted(Base, frozen=True, tag="delegation.started"):
    tasks: tuple[TaskCard, ...]


class AttemptStarted(Base, frozen=True, tag="task.attempt"):
    task: str
    attempt: int
    worker: str


class WorkerEvent(Base, frozen=True, tag="task.event"):
    """An event of a task's own conversation."""

    task: str
    event: "Event"


class CheckFinished(Base, frozen=True, tag="check.finished"):
    task: str | None  # None: on the combined tree
    stage: Literal["before", "after", "combined", "applied"]
    result: CheckResult


class TaskResult(Struct, frozen=True, omit_defaults=True):
    id: str
    status: TaskStatus
    files: list[str]  # those that it changed
    detail: str = ""  # the answer, or why the status is what it is
    kind: TaskKind = "change"
    scope: tuple[str, ...] = ()  # the files or, for an action, the tools that it was given
    checks: tuple[str, ...] = ()
    failed_before: bool = False
    dropped: tuple[str, ...] = ()
    kept: str | None = None  # the change set that holds work which did not land


class TaskFinished(Base, frozen=True, tag="task.finished"):
    result: TaskResult


class TaskResolved(Base, frozen=True, tag="task.resolved"):
    """Later work made up for a task that did not pass."""

    index: int  # among the turn's finished tasks, since ids may be used again
    detail: str


class ChangesLanding(Base, frozen=True, tag="changes.landing"):
    """A change set is about to be applied. After a crash, this helps to tell whether it was."""

    id: str
    entries: dict[str, str]  # what each path will hold, as JSON
    results: list[TaskResult]  # those that hold if it lands


class ChangesApplied(Base, frozen=True, tag="changes.applied"):
    id: str
    files: list[str]


class ChangesKept(Base, frozen=True, tag="changes.kept"):
    id: str
    files: list[str]


class ModeChanged(Base, frozen=True, tag="mode.changed"):
    mode: Mode


class Notice(Base, frozen=True, tag="notice"):
    """A line for the user. The model does not see it."""

    text: str
    level: Literal["info", "warning"] = "info"


class Progress(Base, frozen=True, tag="progress"):
    """How far a long job, such as a download, has come. It is never stored."""

    label: str
    done: int
    total: int


class Accounts(Struct, frozen=True):
    main: Usage = Usage()
    workers: Usage = Usage()


class TurnFinished(Base, frozen=True, tag="turn.finished"):
    status: Status
    text: str = ""
    session: str = ""
    tasks: list[TaskResult] = []
    usage: Accounts = Accounts()
    cost_usd: float | None = 0.0
    solo_estimate_usd: float | None = 0.0
    reason: str = ""  # the host's own words on a status that is not ok
    files: list[str] = []  # changed through the journal
    seconds: float = 0.0
    misconfigured: bool = False  # the reason lies in the flags or the configuration


Event = Union[  # noqa: UP007 - one member a line
    TurnStarted,
    MessageAdded,
    ModelRequested,
    Delta,
    ModelReplied,
    Spent,
    HistoryRewritten,
    ToolStarted,
    ToolFinished,
    ApprovalRequested,
    ApprovalAnswered,
    DelegationStarted,
    AttemptStarted,
    WorkerEvent,
    CheckFinished,
    TaskFinished,
    TaskResolved,
    ChangesLanding,
    ChangesApplied,
    ChangesKept,
    ModeChanged,
    Notice,
    Progress,
    TurnFinished,
]


def durable(event: Event) -> bool:
    if isinstance(event, WorkerEvent):
        return durable(event.event)
    return not isinstance(event, Delta | Progress)
