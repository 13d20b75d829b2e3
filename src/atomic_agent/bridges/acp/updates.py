"""A conversation's events as session updates, and its approval cards as tool calls."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress

from atomic_agent.agent import Agent
from atomic_agent.bridges.acp.wire import chunk, text_content
from atomic_agent.bridges.speech import Speech
from atomic_agent.commands.board import Board, Boards
from atomic_agent.commands.diffs import FileDiff, file_diffs, is_diff
from atomic_agent.core import events as on
from atomic_agent.core.errors import AgentError
from atomic_agent.core.messages import Json
from atomic_agent.core.text import head
from atomic_agent.core.tool import Intent
from atomic_agent.workspace.diff import SIZE_LIMIT

KINDS = {"read": "read", "write": "edit", "command": "execute", "delegate": "edit"}
OUTPUT = 20_000  # characters of a result that the editor is shown
DIFFS = 8 << 20  # bytes of one change set's files that it is shown


class Updates:
    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._speech = Speech()
        self._boards = Boards()
        self._plan: list[Json] = []
        self._call = _new_id()  # of the current call. Providers repeat their own ids.
        self._announced = False
        self._diffs: list[Json] = []

    def take(self, event: on.Event) -> Iterator[Json]:
        if text := self._speech.take(event):
            yield chunk("agent_message", text)
        if (board := self._boards.take(event)) and (plan := _entries(board)) != self._plan:
            self._plan = plan
            yield {"sessionUpdate": "plan", "entries": plan}
        match event:
            case on.TurnStarted():  # a slash command may have applied changes since the last call
                self._next_call()
            case on.Delta(text, "reasoning"):
                yield chunk("agent_thought", text)
            case on.Notice(text):
                yield chunk("agent_thought", f"\n{text}\n")
            case on.ApprovalRequested(tool=tool, intent=intent) if not self._announced:
                yield self._update(_about(tool, intent) | {"status": "pending"})
            case on.ToolStarted(tool=tool, intent=intent):
                yield self._update(_about(tool, intent) | {"status": "in_progress"})
            case on.ChangesApplied(name):
                with suppress(AgentError, OSError):  # an old change set may have been pruned
                    self._diffs += self._applied(name)
            case on.ToolFinished(tool=tool, text=text, outcome=outcome):
                content = [*self._diffs, text_content(fenced(head(text, OUTPUT)))]
                fields = {"status": "completed" if outcome == "ok" else "failed"}
                named = {} if self._announced else {"title": tool}
                yield self._update(named | fields | {"content": content})
                self._next_call()
            case on.TurnFinished("denied" | "partial" as status, reason=reason):
                yield chunk("agent_message", f"\n\n[{status.capitalize()}] {reason}")

    def card(self, card: on.ApprovalRequested) -> Json:
        """The tool call that a request for permission shows."""
        if card.intent.effect == "write" and is_diff(card.preview):
            content = [it for file in file_diffs(card.preview) for it in self._proposed(file)]
        else:
            content = [text_content(fenced(card.preview))]
        if checks := [f"{'passed' if it.passed else 'FAILED'}: {it.command}" for it in card.checks]:
            content.append(text_content(fenced("\n".join(checks))))
        return {"toolCallId": self._call, "content": content} | _about(card.tool, card.intent)

    def _next_call(self) -> None:
        self._call, self._announced, self._diffs = _new_id(), False, []

    def _update(self, fields: Json) -> Json:
        kind, self._announced = "tool_call_update" if self._announced else "tool_call", True
        return {"sessionUpdate": kind, "toolCallId": self._call} | fields

    def _proposed(self, file: FileDiff) -> Iterator[Json]:
        """A diff for each hunk. Whatever else the preview says of the file is kept as text."""
        hunks: list[tuple[list[str], list[str]]] = []
        for row in file.rows:
            if row.kind == "hunk":
                hunks.append(([], []))
            elif row.kind == "note":
                yield text_content(fenced(f"{file.path}: {row.text}"))
            else:
                for side, number in zip(hunks[-1], (row.old, row.new), strict=True):
                    side += [] if number is None else [f"{row.text}\n"]
        if file.change == "deleted" or not file.rows:
            yield text_content(fenced(f"{file.path}: {file.change}"))
        for old, new in hunks:
            yield self._diff(
                file.path, None if file.change == "new" else "".join(old), "".join(new)
            )

    def _applied(self, name: str) -> Iterator[Json]:
        history = self._agent.folder.history
        blobs, room = history.blobs, DIFFS
        for change in (it for it in history.get(name).changes if it.is_file and not it.package):
            sides = [it if it and it.kind != "folder" else None for it in (change.old, change.new)]
            sizes = [*map(blobs.size, sides)]
            if max(sizes) <= SIZE_LIMIT and sum(sizes) <= room:
                room -= sum(sizes)
                old, new = (blobs.read(it).decode(errors="replace") if it else None for it in sides)
                if "\0" not in f"{old}{new}":
                    yield self._diff(change.path, old, new or "")

    def _diff(self, path: str, old: str | None, new: str) -> Json:
        withheld = self._agent.log.withheld
        texts = {"oldText": old and withheld(old), "newText": withheld(new)}
        return {"type": "diff", "path": os.path.join(self._agent.root, path)} | texts


def _new_id() -> str:
    return os.urandom(6).hex()


def _about(tool: str, intent: Intent) -> Json:
    return {
        "title": f"{tool} {intent.summary}".strip(),
        "kind": "search" if tool == "fs.search" else KINDS.get(intent.effect, "other"),
        "locations": [{"path": path} for path in intent.paths],
    }


def _entries(board: Board) -> list[Json]:
    """The protocol's plans have no failed state, so the verdict is in the words."""
    entries = []
    for row in board.rows.values():
        working = row.open and row.status != "waiting"
        status = "completed" if row.status in on.PASSED else "in_progress" if working else "pending"
        content = row.card.title if row.open else f"{row.card.title} ({row.status})"
        entries.append({"content": content, "priority": "medium", "status": status})
    return entries


def fenced(text: str) -> str:
    """Editors render Markdown, which must not hide or restyle a command or its output."""
    longest = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(3, longest + 1)
    return f"{fence}\n{text}\n{fence}"
