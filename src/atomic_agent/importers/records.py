"""What every source yields."""

from collections.abc import Callable, Iterable
from typing import Any, Literal

from msgspec import Struct

from atomic_agent.store.schedule import Schedule

Kind = Literal["skill", "memory", "server", "task", "key", "conversation", "file"]


class Skill(Struct):
    path: str  # a SKILL.md, with the files around it
    alone: str = ""  # its name, if it is one file with no folder of its own
    manual: bool = False


class Note(Struct):
    name: str
    text: str
    pinned: bool = False  # every conversation is told it


class Server(Struct):
    name: str
    fields: dict[str, Any]  # as .mcp.json spells them
    remark: str = ""
    commands: bool = False  # its values may be `!command` or `$NAME`


class Job(Struct):
    id: str
    name: str
    prompt: str
    schedule: Schedule
    workspace: str
    remark: str = ""


class Secret(Struct):
    """A `key` can be moved, and a `setting` if a server needs it. A `login` and a `command` are
    only reported. All are kept out of imported text, and that is all that a `stray` is for."""

    name: str
    value: str
    kind: Literal["key", "setting", "login", "command", "stray"] = "key"


class Asked(Struct):
    time: float
    text: str
    typed: bool = True  # false: the program wrote it, as for a slash command


class Said(Struct):
    time: float
    text: str
    model: str = ""


class Called(Struct):
    time: float
    id: str
    name: str
    arguments: Any


class Returned(Struct):
    time: float
    id: str
    text: str
    error: bool = False


Step = Asked | Said | Called | Returned


class Chat(Struct):
    id: str
    workspace: str
    title: str
    steps: list[Step]


class Skipped(Struct):
    kind: Kind
    name: str
    reason: str
    error: bool = False


class Part(Struct):
    """Something to read that can fail by itself. Conversations are read last, one at a time."""

    kind: Kind
    name: str
    read: Callable[[], Iterable["Record"]]
    stamp: str = ""  # changes whenever its content does


Record = Skill | Note | Server | Job | Secret | Chat | Skipped | Part
