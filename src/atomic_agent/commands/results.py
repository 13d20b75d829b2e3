"""What a slash command gives back, in no front end's format. All of its text is plain."""

from msgspec import Struct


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

    def plain(self) -> str:
        """All of it as text, for a front end with no panels."""
        rows = [
            ("* " if it.current else "") + " · ".join(filter(None, it.cells)) for it in self.rows
        ]
        actions = [f"{it.label}: {it.command}" for it in self.actions]
        return "\n".join(filter(None, [self.title, self.text, *rows, self.diff, *actions]))
