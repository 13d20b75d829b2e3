"""approval-rules.json: the user's, and a project's, which can only ask and deny."""

import contextlib
import os
import re
import time
from collections.abc import Iterator
from typing import Any, Literal

import msgspec
from msgspec import Struct

from atomic_agent.core.errors import UsageError
from atomic_agent.core.text import line
from atomic_agent.gate.policy import LEVELS
from atomic_agent.gate.rules import Rule, Rules
from atomic_agent.store.files import locked, publish
from atomic_agent.store.state import make_private
from atomic_agent.store.text import read_text

NAME = "approval-rules.json"
VERSION = 1
MATCHERS = ("tool", "category", "commandPrefix", "command", "path", "project")
KEYS = {it.casefold(): it for it in (*MATCHERS, "decision", "note", "id", "createdAt", "source")}


class Listed(Struct, frozen=True):
    id: str
    origin: Literal["user", "project"]  # only the user's can be removed from here
    text: str
    rule: Rule


class RuleFiles:
    """The rules as they stand now: a file is read again whenever it has changed."""

    def __init__(self, state: str, root: str) -> None:
        self.path = os.path.join(state, NAME)
        self._root = root
        # In the home folder, the project's file would be the user's own.
        self._paths = list(dict.fromkeys([self.path, os.path.join(root, ".atomic-agent", NAME)]))
        self._stamps: list[object] = [None] * len(self._paths)
        self._files = dict.fromkeys(self._paths, Rules())
        self._rules = Rules()

    def current(self) -> Rules:
        stamps = [_stamp(path) for path in self._paths]
        if stamps != self._stamps:
            self._stamps = stamps
            self._files = {path: self._load(path) for path in self._paths}
            files = self._files.values()
            self._rules = Rules(
                tuple(rule for file in files for rule in file.rules),
                next((file.broken for file in files if file.broken), None),
                tuple(text for file in files for text in file.warnings),
            )
        return self._rules

    def listed(self) -> list[Listed]:
        self.current()
        return [
            Listed(it.id, "user" if path == self.path else "project", _described(it), it)
            for path, file in self._files.items()
            for it in file.rules
        ]

    def add(self, *rules: Rule, source: str = "user") -> None:
        with self._editing() as entries:
            known = [self._valid(entry) for entry in entries]
            now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
            for rule in rules:
                entry = msgspec.json.decode(msgspec.json.encode(rule))
                try:
                    checked, problem = self._rule(entry)
                except ValueError as error:
                    problem = str(error)
                if problem:
                    raise UsageError(f"That rule cannot be used: {problem}.")
                if checked not in known:
                    known.append(checked)
                    entries.append(entry | {"createdAt": now, "source": source})

    def remove(self, id: str) -> None:
        with self._editing() as entries:
            rest = [it for it in entries if not ((rule := self._valid(it)) and rule.id == id)]
            if len(rest) == len(entries):
                raise UsageError(f"{self.path} has no rule {id}.")
            entries[:] = rest

    @contextlib.contextmanager
    def _editing(self) -> Iterator[list[object]]:
        """The entries of the user's file, to change. One that cannot be read is left alone."""
        import json

        make_private(os.path.dirname(self.path))
        with locked(os.path.dirname(self.path)):
            document: dict[str, Any] = {"version": VERSION} | _document(self.path)
            yield document["rules"]
            text = json.dumps(document, indent=2, ensure_ascii=False) + "\n"
            publish(os.path.realpath(self.path), text.encode(errors="backslashreplace"))

    def _load(self, path: str) -> Rules:
        try:
            entries = _document(path)["rules"]
        except UsageError as error:
            # Reading goes on, so whatever limits can still be made out have to hold.
            found = [*self._files[path].rules, *filter(None, map(self._valid, _salvage(path)))]
            limits = dict.fromkeys(rule for rule in found if rule.decision != "allow")
            return Rules(tuple(limits), f"Changes are stopped. {error}")
        rules, warnings = [], []
        for number, entry in enumerate(entries, 1):
            try:
                rule, problem = self._rule(entry)
                if rule.decision == "allow" and path != self.path:
                    raise ValueError("a project's rules can only ask and deny")
            except ValueError as error:
                warnings.append(f"Rule {number} of {path} is skipped: {error}.")
                continue
            rules.append(rule)
            warnings += [f"Rule {number} of {path}: {problem}."] if problem else []
        return Rules(tuple(rules), None, tuple(warnings))

    def _valid(self, entry: object) -> Rule | None:
        try:
            return self._rule(entry)[0]
        except ValueError:
            return None

    def _rule(self, entry: object) -> tuple[Rule, str | None]:
        """An entry's rule and any doubt about it. Raises `ValueError` if it cannot be used."""
        if not isinstance(entry, dict):
            raise ValueError("it is not an object")
        fields = {KEYS.get(re.sub(r"[\W_]", "", key).casefold(), key): entry[key] for key in entry}
        for key in ("decision", "category"):
            if isinstance(fields.get(key), str):
                fields[key] = fields[key].strip().casefold()
        if isinstance(fields.get("tool"), str):
            fields["tool"] = _tool(fields["tool"])
        prefix = fields.get("commandPrefix")
        if isinstance(prefix, list) and len(prefix) == 1:
            prefix = prefix[0]
        if isinstance(prefix, str):
            fields["commandPrefix"] = prefix.split()
        try:
            rule = msgspec.json.decode(msgspec.json.encode(fields), type=Rule)
        except (ValueError, RecursionError) as error:
            raise ValueError(str(error).replace("$.", "")) from None
        if empty := [key for key in MATCHERS if fields.get(key) in ("", [])]:
            raise ValueError(f"{empty[0]} is empty")
        if rule.decision == "allow" and not (rule.tool or rule.category or rule.about_commands):
            raise ValueError("an allow needs a tool, a category or a commandPrefix")
        problem = None
        if unknown := [key for key in fields if key not in KEYS.values()]:
            problem = f"{line(str(unknown[0]), 40)} is not one of {', '.join(MATCHERS)}"
            # Without its misspelt matcher it would allow too much, or deny everything.
            if rule.decision == "allow" or not any(map(fields.get, MATCHERS)):
                raise ValueError(problem)
        if rule.category and rule.category not in LEVELS:
            problem = f"{line(rule.category, 40)} is not one of {', '.join(LEVELS)}"
        if rule.tool and ("." not in rule.tool or rule.tool.startswith("mcp_")):
            problem = (
                f"{line(rule.tool, 40)} is no tool's name, such as shell.run or mcp.SERVER.TOOL"
            )
        paths = {key: self._real(getattr(rule, key)) for key in ("path", "project")}
        return msgspec.structs.replace(rule, **paths), problem

    def _real(self, path: str | None) -> str | None:
        if path is None:
            return None
        folder = re.sub(r"/\*{1,2}$", "", path.strip())
        if "*" in folder:
            raise ValueError("a path is a file or a folder, not a pattern")
        return os.path.realpath(os.path.join(self._root, os.path.expanduser(folder)))


def _tool(typed: str) -> str:
    """Our own tools also go by their names on the wire, in any letter case. A server's do not."""
    name = typed.strip()
    if name.casefold().startswith("mcp"):
        return "mcp" + name[3:]
    return name.casefold() if "." in name else name.casefold().replace("_", ".")


def _described(rule: Rule) -> str:
    where = f", for {rule.project}" if rule.project else ""
    return f"{rule.decision} {rule.subject}{where}" + (f": {rule.note}" if rule.note else "")


def _document(path: str) -> dict[str, Any]:
    if not (text := (read_text(path) or "").rstrip()):
        return {"rules": []}
    import json

    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        raise UsageError(f"Correct line {error.lineno} of {path}: {error.msg}.") from None
    except (ValueError, RecursionError):
        document = None
    if document in ({}, {"version": VERSION}):
        return {"rules": []}
    if isinstance(document, dict) and str(document.get("version", VERSION)) not in ("1", "1.0"):
        raise UsageError(f"{path} is not version {VERSION}. Upgrade atomic-agent to open it.")
    if not isinstance(document, dict) or not isinstance(document.get("rules"), list):
        raise UsageError(f'Correct line 1 of {path}: it has to be {{"rules": [...]}}.')
    return document


def _salvage(path: str) -> list[object]:
    """The entries that can be made out in a broken file."""
    import json5

    entries = []
    with contextlib.suppress(UsageError):
        for text in re.findall(r"\{[^{}]*\}", read_text(path) or ""):
            with contextlib.suppress(ValueError, RecursionError):
                try:
                    entries.append(msgspec.json.decode(text))
                except ValueError:  # only then, since json5 is a thousand times slower
                    entries.append(json5.loads(text))
    return entries


def _stamp(path: str) -> object:
    try:
        info = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:  # reading it will say why
        return error.errno
    return info.st_ino, info.st_size, info.st_ctime_ns
