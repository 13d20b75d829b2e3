"""The conversation, under a few lines of welcome."""

import asyncio
import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import lru_cache

from atomic_agent.commands.chat import Call, Delegation
from atomic_agent.commands.live import Live
from atomic_agent.commands.status import lineup
from atomic_agent.core.workspace import within
from atomic_agent.tui import board
from atomic_agent.tui.diff import Diff
from atomic_agent.tui.entries import Entries
from atomic_agent.tui.lines import BLANK, Piece, fit, hang, keys, render, wrap
from atomic_agent.tui.pager import Pager

PATIENCE = 0.02  # seconds that a frame waits for a diff
HINTS = (
    ("/", "commands"),
    ("@", "files"),
    ("!", "shell"),
    ("ctrl+j", "new line"),
    ("/help", "keys"),
)


class ChatView(Pager):
    """`open_task` takes the number of a board and of its row."""

    def __init__(self, live: Live, open_task: Callable[[int, int], None]) -> None:
        super().__init__(lambda: len(self._live.chat.entries) + 1, self._item, True, self._click)
        self._open_task = open_task
        self._differ = ThreadPoolExecutor(1)
        self._diffs = lru_cache(64)(self._start_diff)
        self.attach(live)

    def attach(self, live: Live) -> None:
        self._live = live
        self._entries = Entries(live.chat, self._diff)
        self._moving: set[int] = set()  # entries with a spinner in them
        self.redraw()
        self.rewind()

    def paint(self, changed: Iterable[int], spinner: str) -> None:
        self._entries.spinner = spinner
        if stale := self._moving.union(changed):
            self._moving = set(filter(self._moves, stale))
            self.redraw(index + 1 for index in stale)

    def flip(self) -> None:
        self._entries.flip()
        self.redraw()

    def on_unmount(self) -> None:
        self._differ.shutdown(wait=False, cancel_futures=True)

    def _diff(self, change: str) -> Diff:
        """An empty one, until that of a large change set is ready."""
        job = self._diffs(change)
        return job.result() if job.done() and not job.cancelled() else Diff("")

    def _start_diff(self, change: str) -> Future[Diff]:
        job = self._differ.submit(lambda: Diff(self._live.diff(change)))
        if not wait([job], PATIENCE).done:
            asyncio.wrap_future(job).add_done_callback(lambda _: self.redraw())
        return job

    def _moves(self, index: int) -> bool:
        entry = self._live.chat.entries[index]
        if isinstance(entry, Delegation):
            return self._live.chat.boards[entry.board].open
        return isinstance(entry, Call) and entry.outcome is None

    def _click(self, index: int, line: int) -> None:
        entry = self._live.chat.entries[index - 1] if index else None
        if isinstance(entry, Delegation):
            self._open_task(
                entry.board, board.row_at(self._live.chat.boards[entry.board], line - 1)
            )
        elif entry:
            self._entries.flip(index - 1)
            self.redraw([index])

    def _item(self, index: int, width: int) -> Sequence[Piece]:
        if index:
            return self._entries.draw(index - 1, width)
        agent, home = self._live.agent, os.path.realpath(os.path.expanduser("~"))
        folder = "~" + agent.root.removeprefix(home) if within(agent.root, home) else agent.root
        lines = [
            fit(width - 2, ("Atomic Agent", "bold"), (f"  {folder}", "dim")),
            *wrap(width - 2, f"{lineup(agent)}."),
            *render(keys(*HINTS), width - 2),
        ]
        return [BLANK, *hang(("◉ ", "cyan"), lines)]
