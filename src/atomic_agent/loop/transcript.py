"""What the model sees, and what it is still owed, derived from the log."""

from atomic_agent.core.events import (
    Event,
    HistoryRewritten,
    MessageAdded,
    ModelReplied,
    ToolFinished,
    ToolStarted,
    TurnStarted,
)
from atomic_agent.core.log import Log
from atomic_agent.core.messages import Message, ToolCall, ToolResult, User


class Transcript:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._read = 0
        self._held: list[Message] = []  # results must directly follow their calls
        self.messages: list[Message] = []
        self.pending: list[ToolCall] = []  # calls without a result
        self.started = False  # the first of them may already have had its effect
        self.final: str | None = None  # the turn's answer, once it has one

    def update(self) -> "Transcript":
        events = self._log.events
        for index in range(self._read, len(events)):
            self._take(events[index])
        self._read = len(events)
        return self

    def _take(self, event: Event) -> None:
        match event:
            case TurnStarted(text, context, images):
                self._say(User(f"{text}\n\n{context}" if context else text, images))
            case MessageAdded(text):
                self._say(User(text))
            case ModelReplied(message, stop=stop):
                if message.text.strip() or message.calls:
                    self.messages.append(message)
                self.pending = list(message.calls)
                answered = message.text.strip() and not message.calls and stop == "end"
                self.final = message.text if answered else None
            case ToolStarted():
                self.started = True
            case ToolFinished() if self.pending:
                failed = event.outcome != "ok"
                call = self.pending.pop(0)
                self.messages.append(ToolResult(call, event.text, failed, event.images))
                self.started = False
                # A later call that failed has to reach the model after all.
                if event.final is not None or failed:
                    self.final = event.final
                if not self.pending and self._held:
                    self.messages += self._held
                    self._held, self.final = [], None
            case HistoryRewritten(messages):
                self.messages = list(messages)

    def _say(self, message: User) -> None:
        (self._held if self.pending else self.messages).append(message)
        self.final = None
