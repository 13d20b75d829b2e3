"""The editor, with the completions above it."""

import asyncio
from collections.abc import Callable, Iterator

from textual.app import ComposeResult
from textual.containers import Vertical

from atomic_agent.commands import completion
from atomic_agent.commands.live import Live
from atomic_agent.commands.results import Row
from atomic_agent.tui.editor import Editor
from atomic_agent.tui.menu import Menu

ROOM = 8


class Composer(Vertical):
    def __init__(self, live: Callable[[], Live]) -> None:
        super().__init__()
        self.editor = Editor(lambda: live().requests(), self._take)
        self._menu = Menu(lambda: ROOM, self._accept)
        self._live = live
        self._skills: list[Row] = []
        self._files = completion.Files([])
        self._listing: asyncio.Task[None] | None = None  # made anew for each word
        self._search: Iterator[str | None] = iter(())
        self._searching: asyncio.Task[None] | None = None
        self._found: list[Row] = []
        self._offered: tuple[str, str | None] = "", None  # the text and word that the rows are for

    def compose(self) -> ComposeResult:
        yield self._menu
        yield self.editor

    def on_text_area_changed(self) -> None:
        self.editor.set_class(self.editor.text.startswith("!"), "shell")
        self._offer()

    def on_text_area_selection_changed(self) -> None:
        self._offer()

    def _close(self) -> None:
        self._found, self._search = [], iter(())
        self._show()

    def _mention(self) -> str | None:
        row, column = self.editor.cursor_location
        return completion.mention(self.editor.document[row][:column])

    def _offer(self, anew: bool = False) -> None:
        text, word, earlier = self.editor.text, self._mention(), self._offered
        if (text, word) == earlier and not anew:
            return
        self._offered = text, word
        if self.editor.recalled or (text == earlier[0] and word != earlier[1]):  # the cursor moved
            self._close()
        elif word is not None:
            self._listing = self._listing or asyncio.create_task(self._list_files())
            self._found, self._search = [], self._files.matching(word)
            self._searching = asyncio.create_task(self._search_files(self._search))
        elif completion.COMMAND.fullmatch(text):
            self._listing = self._listing or asyncio.create_task(self._list_skills())
            self._found, self._search = completion.commands(text, self._skills), iter(())
            self._show()
        else:
            self._listing = None
            self._close()

    def _show(self) -> None:
        """Once the search has ended, which this does at once if it has not."""
        self._found += [Row((path,), f"@{path}") for path in self._search if path]
        if self._found != self._menu.rows:
            self._menu.show(self._found.copy())

    async def _search_files(self, search: Iterator[str | None]) -> None:
        while search is self._search:
            if (path := next(search, "")) is None:
                await asyncio.sleep(0)
            elif path:
                self._found.append(Row((path,), f"@{path}"))
            else:
                return self._show()
        return None

    async def _list_files(self) -> None:
        self._files = await self._live().files()
        self._offer(anew=True)

    async def _list_skills(self) -> None:
        if (skills := await self._live().skills()) != self._skills:
            self._skills = skills
            self._offer(anew=True)

    def _take(self, key: str) -> bool:
        if key not in ("up", "down", "tab", "enter", "escape"):
            return False
        self._offer()  # a fast typist is ahead of the messages
        self._show()
        if not (row := self._menu.row):
            return False
        if key in ("up", "down"):
            self._menu.move(1 if key == "down" else -1)
        elif key == "escape":
            self._close()
        elif key == "enter" and row.command == f"@{self._mention()}":
            return False  # it is typed out already
        else:
            # Enter also runs a command, unless that needs an argument.
            runs = self._mention() is None and not row.cells[0].partition(" ")[2][:1].isalpha()
            self._accept()
            return not (key == "enter" and runs)
        return True

    def _accept(self) -> None:
        if row := self._menu.row:
            line, column = self.editor.cursor_location
            word = self._mention()
            start = (0, 0) if word is None else (line, column - len(word) - 1)
            end = self.editor.document.end if word is None else (line, column)
            self.editor.replace(f"{row.command} ", start, end, maintain_selection_offset=False)
