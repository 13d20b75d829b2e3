"""The chat: a list of entries, folded from a conversation's events.

Entries are only added, and change in place, so an index names one for good.
"""

import re
from typing import Literal

import msgspec
from msgspec import Struct

from atomic_agent.commands.board import Boards
from atomic_agent.commands.status import saved
from atomic_agent.commands.wording import counted, duration, tokens
from atomic_agent.core import events as on
from atomic_agent.core.messages import ToolCall
from atomic_agent.core.text import dollars, line
from atomic_agent.core.tool import Outcome
from atomic_agent.loop.sizes import CHARACTERS_PER_TOKEN
from atomic_agent.loop.steps import INTERRUPTED

OWN_COMMAND = "[The user ran a command.]\n"  # then the command, a blank line, and its output
_FAILED = re.compile(r"\[(Stopped|Timed out|Exit code -?\d+)\]")  # that output's last line
_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")
_OVERWRITTEN = re.compile(r"^.*\r(?=[^\r\n])", re.MULTILINE)
_VERBS = {
    "fs_read": "Read",
    "fs_search": "Search",
    "fs_write": "Write",
    "fs_edit": "Edit",
    "shell_run": "Run",
    "fusion_delegate": "Delegate",
    "!": "You ran",
    "check before": "Check, before the work:",
    "check after": "Check:",
    "check applied": "Check, on the applied files:",
}


class Base(Struct, tag_field="kind"):
    pass


class Said(Base, tag="user"):
    text: str
    images: int = 0


class Reply(Base, tag="reply"):
    text: str = ""  # Markdown
    reasoning: str = ""
    done: bool = False


class Call(Base, tag="call"):
    tool: str  # "!" for a command of the user's own
    summary: str = ""
    outcome: Outcome | None = None  # None: it is running
    output: str = ""

    @property
    def verb(self) -> str:
        return _VERBS.get(self.tool.replace(".", "_"), self.tool)


class Delegation(Base, tag="board"):
    board: int  # its place in `Chat.boards`


class Change(Base, tag="change"):
    id: str
    files: list[str]
    kept: bool  # not applied


class Note(Base, tag="note"):
    text: str
    level: Literal["info", "warning", "error"] = "info"


class Ended(Base, tag="end"):
    status: on.Status
    reason: str
    totals: str


Entry = Said | Reply | Call | Delegation | Change | Note | Ended


class Chat:
    """Give it every event of a conversation, or of one task's transcript."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.boards = Boards()
        self.activity = ""  # what the turn is doing now, in a word or two
        self._reply: int | None = None  # the entry that is streaming
        self._calls: dict[str, int] = {}
        self._board = 0
        self._planned = self._delegating = ""  # the latest call to delegate, and to get a board
        self._asked: dict[str, str] = {}  # by tool, what its latest card was about
        self._made: tuple[ToolCall, ...] = ()  # by the latest reply
        self._answer = ""
        self._drafted = 0  # characters of calls in the reply that is streaming

    @property
    def running(self) -> int | None:
        """The index of the call that is running."""
        return next(iter(self._calls.values()), None)

    def add(self, entry: Entry) -> int:
        self.entries.append(entry)
        return len(self.entries) - 1

    def take(self, event: on.Event, now: float = 0.0) -> list[int]:
        """The indexes of the entries that the event added or changed."""
        size, changed = len(self.entries), []
        if self.boards.take(event, now):
            if isinstance(event, on.DelegationStarted):
                self._board, self.activity = self.add(Delegation(len(self.boards) - 1)), "Working"
                self._delegating = self._planned
            changed.append(self._board)
            if not isinstance(event, on.TurnStarted | on.TurnFinished):
                return changed
        changed += self._fold(event)
        return [*dict.fromkeys([*changed, *range(size, len(self.entries))])]

    def _fold(self, event: on.Event) -> list[int]:
        match event:
            case on.TurnStarted(text, _, images):
                changed = self._settle()
                self.add(Said(text, len(images)))
                self._answer = ""
                return changed
            case on.MessageAdded(text, "user"):
                self.add(Said(text))
            case on.MessageAdded(text) if text.startswith(OWN_COMMAND):
                command, _, output = text.removeprefix(OWN_COMMAND).partition("\n\n")
                failed = _FAILED.fullmatch(output.rpartition("\n")[2])
                self.add(Call("!", command, "error" if failed else "ok", output))
            case on.ModelRequested():
                self.activity, self._drafted = "Thinking", 0
                if self._reply is not None:  # what it has streamed was a failed try
                    self.entries[self._reply] = Reply()
                    return [self._reply]
            case on.Delta(text, "call"):
                self._drafted += len(text)
                size = tokens(self._drafted // CHARACTERS_PER_TOKEN)
                self.activity = f"Writing a call, {size} tokens"
            case on.Delta(text, kind):
                index, reply = self._streaming()
                if kind == "text":
                    reply.text += text
                    self.activity = "Writing"
                else:
                    reply.reasoning += text
                return [index]
            case on.ModelReplied(message):
                self._answer, self._made = message.text, message.calls
                if message.text.strip() or message.reasoning or self._reply is not None:
                    index, self._reply = self._streaming()[0], None
                    self.entries[index] = Reply(message.text, message.reasoning, True)
                    return [index]
            case on.ApprovalRequested(_, tool, _, intent):
                self._asked[tool] = intent.summary
            case on.ToolStarted(call, "fusion.delegate"):
                self._planned = call
            case on.ToolStarted(call, tool, intent):
                self._calls[call], self.activity = self.add(Call(tool, intent.summary)), "Running"
            case on.ToolFinished():
                return self._finish(event)
            case on.ChangesApplied(name, files) | on.ChangesKept(name, files):
                self.add(Change(name, files, isinstance(event, on.ChangesKept)))
            case on.Notice(text, level):
                self.add(Note(text, level))
            case on.TurnFinished():
                changed = self._settle()
                if event.text.strip() and event.text != self._answer:  # the host's own summary
                    self.add(Reply(event.text, done=True))
                obvious = event.status == "aborted" and event.reason.startswith("Stopped ")
                self.add(Ended(event.status, "" if obvious else event.reason, totals(event)))
                return changed
            # These two reach this far only where no open row of a board has taken them.
            case on.AttemptStarted(_, attempt, worker):
                self.add(Note(f"Attempt {attempt}, on {worker}"))
            case on.CheckFinished(task, stage, result) if task:
                outcome: Outcome = "ok" if result.passed else "error"
                self.add(Call(f"check {stage}", result.command, outcome, result.output))
        return []

    def _streaming(self) -> tuple[int, Reply]:
        if self._reply is None:
            self._reply = self.add(Reply())
        reply = self.entries[self._reply]
        assert isinstance(reply, Reply)
        return self._reply, reply

    def _finish(self, event: on.ToolFinished) -> list[int]:
        asked = self._asked.pop(event.tool, "")
        index = self._calls.pop(event.call, None)
        if index is not None and isinstance(call := self.entries[index], Call):
            so_far = call.output if event.text == INTERRUPTED else ""
            text = printed(event.text) if call.tool == "shell.run" else event.text
            call.outcome, call.output = event.outcome, f"{so_far}\n{text}" if so_far else text
            return [index]
        if event.call != self._delegating:  # a delegation that started has its board
            about = asked or next((_subject(it) for it in self._made if it.id == event.call), "")
            self.add(Call(event.tool, about, event.outcome, event.text))
        return []

    def _settle(self) -> list[int]:
        """Close whatever a turn left open."""
        changed = [*self._calls.values(), *([] if self._reply is None else [self._reply])]
        for entry in (self.entries[index] for index in changed):
            if isinstance(entry, Call):
                entry.outcome = "error"
            elif isinstance(entry, Reply):
                entry.done = True
        self._calls, self._reply, self.activity = {}, None, ""
        return changed


def printed(output: str) -> str:
    """A command's output without colour codes, and with only the last state of a progress bar."""
    return _OVERWRITTEN.sub("", _COLOUR.sub("", output)).rstrip()


def _subject(call: ToolCall) -> str:
    """What a call that never started was about."""
    try:
        given = msgspec.json.decode(call.arguments, type=dict)
    except (msgspec.MsgspecError, RecursionError):
        return ""
    return line(str(next(filter(None, map(given.get, ("command", "pattern", "path", "url"))), "")))


def totals(turn: on.TurnFinished) -> str:
    gain = saved(turn)
    parts = [
        duration(turn.seconds),
        f"{counted(len(turn.files), 'file')} changed" if turn.files else "",
        dollars(turn.cost_usd),
        f"planner alone ~{dollars(turn.solo_estimate_usd)}" if gain else "",
    ]
    return " · ".join(filter(None, parts))
