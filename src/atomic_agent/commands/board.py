"""The Fusion board: a row for each task, folded from a conversation's events."""

from typing import Literal, get_args

from msgspec import Struct

from atomic_agent.core import events as on
from atomic_agent.core.text import gist
from atomic_agent.loop.sizes import CHARACTERS_PER_TOKEN

# ready: its work is finished, and waits to be combined with the others and approved.
Phase = Literal["waiting", "working", "checking", "ready"]
OPEN = frozenset(get_args(Phase))
SAMPLE = 0.5  # seconds of a stream that give a speed


class Check(Struct):
    command: str
    before: bool | None = None  # whether it passed before the work. None: not run
    after: bool | None = None  # and on the latest attempt
    output: str = ""  # the end of its latest failure


class TaskRow(Struct):
    card: on.TaskCard
    checks: list[Check]
    status: Phase | on.TaskStatus = "waiting"
    activity: str = ""  # one line: what it is doing now or, at the end, why it has its status
    worker: str = ""
    attempt: int = 0
    tokens: int = 0  # that its workers wrote, in finished replies
    speed: float | None = None  # tokens a second: estimated while streaming, then as reported
    result: on.TaskResult | None = None

    @property
    def open(self) -> bool:
        return self.status in OPEN

    @property
    def stoppable(self) -> bool:
        return self.open and self.status != "ready"


class Board:
    """One delegation. `rows` and `combined` can be encoded with msgspec."""

    def __init__(self, started: on.DelegationStarted) -> None:
        self.rows = {
            card.id: TaskRow(card, [Check(it) for it in card.checks], activity=_waits(card))
            for card in started.tasks
        }
        self.combined: dict[str, Check] = {}  # checks on the combined tree, by command
        self.transcripts: dict[str, list[on.Event]] = {name: [] for name in self.rows}
        self._seconds = dict.fromkeys(self.rows, 0.0)
        self._streams: dict[str, tuple[float, int]] = {}  # when each began, and its size since

    @property
    def open(self) -> bool:
        return any(row.open for row in self.rows.values())

    def take(self, event: on.Event, now: float = 0.0) -> bool:
        """Whether the event belongs to this board. `now` is any clock's, in seconds."""
        if isinstance(event, on.CheckFinished) and event.task is None:
            command = event.result.command
            _record(self.combined.setdefault(command, Check(command)), event)
            return True
        if isinstance(event, on.TurnStarted | on.TurnFinished) and self.open:
            for it in (it for it in self.rows.values() if it.open):
                it.status, it.activity = "failed", "It was interrupted."
            return True
        row = self.rows.get(task_of(event) or "")
        if row is None or not row.open:
            return False
        if on.durable(event):
            self.transcripts[row.card.id].append(unwrapped(event))
        match event:
            case on.AttemptStarted(_, attempt, worker):
                row.status, row.attempt, row.worker, row.activity = "working", attempt, worker, ""
                for check in row.checks:
                    check.after = False if check.after is False else None  # till it is run again
            case on.WorkerEvent(_, inner):
                self._work(row, inner, now)
            case on.CheckFinished():
                for check in row.checks:
                    if check.command == event.result.command:
                        _record(check, event)
                if event.stage == "after":
                    row.status = "ready" if all(it.after for it in row.checks) else "checking"
                    row.activity = ""
            case on.TaskFinished(result):
                row.status, row.activity, row.result = result.status, gist(result.detail), result
        return True

    def _work(self, row: TaskRow, event: on.Event, now: float) -> None:
        name = row.card.id
        match event:
            case on.ModelRequested():
                row.status, row.activity = "working", "reading"
                self._streams.pop(name, None)
            case on.Delta(text, kind):
                row.activity = "thinking" if kind == "reasoning" else "writing"
                began, size = self._streams.get(name, (now, -len(text)))
                self._streams[name] = began, size + len(text)
                if now - began >= SAMPLE:
                    row.speed = (size + len(text)) / CHARACTERS_PER_TOKEN / (now - began)
            case on.ModelReplied(message, usage=usage, seconds=seconds):
                row.tokens += usage.output
                self._seconds[name] += seconds
                row.speed = row.tokens / self._seconds[name] if self._seconds[name] else None
                if not message.calls:
                    row.status, row.activity = "checking" if row.checks else "ready", ""
            case on.ToolStarted(_, tool, intent):
                row.activity = f"{tool} {intent.summary}".strip()
            case on.Notice(text):
                row.activity = gist(text)


class Boards(list[Board]):
    """Every delegation of a conversation, oldest first."""

    def take(self, event: on.Event, now: float = 0.0) -> Board | None:
        """The board that the event started or changed, if any."""
        if isinstance(event, on.DelegationStarted):
            self.append(Board(event))
            return self[-1]
        return self[-1] if self and self[-1].take(event, now) else None


def task_of(event: on.Event) -> str | None:
    if isinstance(event, on.AttemptStarted | on.WorkerEvent | on.CheckFinished):
        return event.task
    return event.result.id if isinstance(event, on.TaskFinished) else None


def unwrapped(event: on.Event) -> on.Event:
    """An event as it stands in its task's transcript."""
    return event.event if isinstance(event, on.WorkerEvent) else event


def _waits(card: on.TaskCard) -> str:
    if card.after:
        return f"after {', '.join(card.after)}"
    return "after the changes" if card.kind == "action" else ""


def _record(check: Check, event: on.CheckFinished) -> None:
    check.output = event.result.output
    if event.stage == "before":
        check.before = event.result.passed
    else:
        check.after = event.result.passed
