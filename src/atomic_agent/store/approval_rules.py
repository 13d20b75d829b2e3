"""Reading approval-rules.json: the user's, and a project's, which can only ask and deny."""

import json
import os

import msgspec

from atomic_agent.core.errors import UsageError
from atomic_agent.gate.rules import Rule, Rules
from atomic_agent.store.text import read_text

NAME = "approval-rules.json"


class RuleFiles:
    """The rules as they stand now: a file is read again whenever it has changed."""

    def __init__(self, state: str, root: str) -> None:
        self._root = root
        self._paths = (os.path.join(state, NAME), os.path.join(root, ".atomic-agent", NAME))
        self._stamps: list[object] = [None, None]
        self._rules = Rules()

    def current(self) -> Rules:
        stamps = [_stamp(path) for path in self._paths]
        if stamps != self._stamps:
            self._stamps = stamps
            try:
                own, project = (self._read(path) for path in self._paths)
                self._rules = Rules((*own, *(it for it in project if it.decision != "allow")))
            except UsageError as error:
                self._rules = Rules(self._rules.rules, f"Changes are stopped. {error}")
        return self._rules

    def _read(self, path: str) -> list[Rule]:
        try:
            document = json.loads(read_text(path) or "{}")
            rules = msgspec.convert(document.get("rules", []), list[Rule])
        except (ValueError, AttributeError) as error:
            raise UsageError(f"Correct {path}: {error}.") from None
        return [
            msgspec.structs.replace(it, path=self._real(it.path), project=self._real(it.project))
            for it in rules
        ]

    def _real(self, path: str | None) -> str | None:
        return path and os.path.realpath(os.path.join(self._root, os.path.expanduser(path)))


def _stamp(path: str) -> object:
    try:
        info = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return info.st_ino, info.st_size, info.st_ctime_ns
