"""What a slash command gives back, in no front end's format. All of its text is plain."""

from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace


class Row(Struct, frozen=True):
    cells: tuple[str, ...]
    command: str | None = None  # to execute if the user picks this row
    current: bool = False  # it is the one in use


class Action(Struct, frozen=True):
    """A button."""

    label: str
    command: str


class Result(Struct, frozen=True):
    """With a title it is a panel; without, a line or two in the chat."""

    text: str = ""
    title: str = ""
    rows: tuple[Row, ...] = ()
    diff: str = ""
    actions: tuple[Action, ...] = ()
    session: str | None = None  # close this conversation and open that one, which may be new
    prompt: str | None = None  # run this as a turn
    search: str | None = None  # there are more rows: this command, with words after it, finds them

    def without(self, keys: Callable[[str], str]) -> "Result":
        """With the keys taken out of all that is shown."""
        rows = tuple(replace(it, cells=tuple(map(keys, it.cells))) for it in self.rows)
        text, title, diff = map(keys, (self.text, self.title, self.diff))
        return replace(self, text=text, title=title, rows=rows, diff=diff)

    def plain(self) -> str:
        """All of it as text, for a front end with no panels."""
        rows = [
            ("* " if it.current else "") + " · ".join(filter(None, it.cells)) for it in self.rows
        ]
        actions = [f"{it.label}: {it.command}" for it in self.actions]
        return "\n".join(filter(None, [self.title, self.text, *rows, self.diff, *actions]))
