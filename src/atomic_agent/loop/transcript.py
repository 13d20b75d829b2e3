"""What the model sees, and what it is still owed, derived from the log."""

from msgspec.structs import replace

from atomic_agent.core.events import (
    DelegationStarted,
    Event,
    HistoryRewritten,
    MessageAdded,
    ModelReplied,
    TaskFinished,
    ToolFinished,
    ToolStarted,
    TurnStarted,
)
from atomic_agent.core.log import Log
from atomic_agent.core.messages import Assistant, Message, ToolCall, ToolResult, User
from atomic_agent.core.model import Effort
from atomic_agent.loop import sizes

DELEGATE = "fusion.delegate"
EFFORTS: tuple[Effort, ...] = ("low", "medium", "high")


def opening(turn: TurnStarted) -> User:
    return User(f"{turn.text}\n\n{turn.context}" if turn.context else turn.text, turn.images)


class Transcript:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._read = 0
        self._held: list[Message] = []  # results must directly follow their calls
        self.messages: list[Message] = []
        self.pending: list[ToolCall] = []  # calls without a result
        self.started = False  # the first of them may already have had its effect
        self.final: str | None = None  # the turn's answer, once it has one
        self.asked: list[User] = []  # the turn's request, and what the user has added to it
        self.size = 0  # of the messages, in estimated tokens
        self.counted: sizes.Count | None = None
        self._planner = False
        self._unread = False  # a delegation of the latest reply has a report for the model
        self._rounds: list[bool] = []  # whether each of the turn's delegations had a failure

    @property
    def effort(self) -> Effort | None:
        """Planning is mostly easy, and a plan that failed shows when it is not."""
        return EFFORTS[min(sum(self._rounds), 2)] if self._planner else None

    def used(self, prefix: int) -> int:
        """The next request's tokens, given an estimate of its system prompt and tools."""
        if count := self.counted:
            return self.size + max(prefix, count.usage.input - count.size)
        return self.size + prefix

    def update(self) -> "Transcript":
        events = self._log.events
        for index in range(self._read, len(events)):
            self._take(events[index])
        self._read = len(events)
        return self

    def _take(self, event: Event) -> None:
        match event:
            case TurnStarted(role=role):
                self.asked, self._planner, self._rounds = [opening(event)], role == "planner", []
                self._say(self.asked[0])
            case MessageAdded(text, source):
                self.asked += [User(text)] if source == "user" else []
                self._say(User(text))
            case ModelReplied(message, model, usage, stop=stop):
                size = self.size
                if message.text.strip() or message.calls:
                    self._add(message)
                if not usage.estimated:
                    self.counted = sizes.Count(model, usage, len(self.messages), size)
                self.pending, self._unread = list(message.calls), False
                answered = message.text.strip() and not message.calls and stop == "end"
                self.final = message.text if answered else None
            case ToolStarted():
                self.started = True
            case ToolFinished() if self.pending:
                failed = event.outcome != "ok"
                call = self.pending.pop(0)
                self._add(ToolResult(call, event.text, failed, event.images))
                self.started = False
                # Another delegation's report, or a later call that failed, has to reach the model.
                self._unread |= event.tool == DELEGATE and event.final is None
                if event.final is not None and not self._unread:
                    self.final = "\n".join(filter(None, [self.final, event.final]))
                elif failed or self._unread:
                    self.final = None
                if not self.pending and self._held:
                    self._add(*self._held)
                    self._held, self.final = [], None
            case DelegationStarted():
                self._rounds.append(False)
            case TaskFinished(result) if self._rounds and result.status == "failed":
                self._rounds[-1] = True
            case HistoryRewritten(messages):
                self.messages, self.size, self.counted = [], 0, None
                self._add(*map(unsigned, messages))

    def _add(self, *messages: Message) -> None:
        self.messages += messages
        self.size += sizes.of_messages(messages)

    def _say(self, message: User) -> None:
        if self.pending:
            self._held.append(message)
        else:
            self._add(message)
        self.final = None


def unsigned(message: Message) -> Message:
    """Signed reasoning is bound to the history that it was made for."""
    return replace(message, state=None) if isinstance(message, Assistant) else message
