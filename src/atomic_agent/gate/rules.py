"""The user's approval rules, and which calls each one covers."""

import os
import sys
from collections.abc import Iterator
from typing import Literal

import msgspec
from msgspec import Struct

from atomic_agent.core.tool import Intent
from atomic_agent.core.workspace import within

Verdict = Literal["allow", "ask", "deny"]
STRICTEST_FIRST: tuple[Verdict, ...] = ("deny", "ask", "allow")

# The original program's tool names.
ALIASES = {
    **dict.fromkeys(("fs.list", "fs.glob", "fs.grep"), "fs.search"),
    "fs.read_document": "fs.read",
    "fs.patch": "fs.edit",
    "http.request": "web.fetch",
}
# A rule about a path that names one of these tools binds every way of doing the same.
EFFECTS = {"fs.read": "read", "fs.search": "read", "fs.write": "write", "fs.edit": "write"}
PATH_CATEGORIES = {
    "read": ("fs_read_outside", "state_secret"),
    "write": ("fs_write_workspace", "fs_write_home"),
}
WORDS = {
    "fs_write_workspace": "changes to files in the workspace",
    "fs_write_home": "changes to files in the home folder",
    "fs_read_outside": "reading outside the workspace",
    "state_secret": "secret files",
    "http": "web requests",
    "shell": "commands",
    "network": "confined commands with the network",
}
QUALIFIERS = {"shell": "unconfined", "network": "confined, with the network"}
SYSTEM_FOLDERS = ("", "/bin", "/usr/bin", "/usr/local/bin", "/opt/homebrew/bin")


class Rule(Struct, frozen=True, rename="camel", omit_defaults=True):
    decision: Verdict
    tool: str | None = None
    category: str | None = None
    command_prefix: tuple[str, ...] | None = None
    command: str | None = None  # one whole line, exactly
    path: str | None = None
    project: str | None = None
    note: str | None = None

    @property
    def id(self) -> str:
        import hashlib

        return hashlib.sha256(msgspec.json.encode(self)).hexdigest()[:8]

    @property
    def subject(self) -> str:
        """What it covers, in words."""
        prefix = self.command_prefix and f"{' '.join(self.command_prefix)} …"
        command = self.command or prefix
        parts = [f"`{command}`" if command else self.tool, self.path and f"in {self.path}"]
        kind = self.category and WORDS.get(self.category, self.category)
        if any(parts):
            kind = QUALIFIERS.get(self.category or "") if self.decision == "allow" else None
        return " ".join(filter(None, [*parts, kind])) or "everything"

    @property
    def about_commands(self) -> bool:
        return bool(self.command_prefix or self.command)

    def concerns(self, tool: str, category: str | None, intent: Intent, root: str) -> bool:
        """Whether everything but the command matches."""
        # An allow has to cover every path; an ask or a deny needs only one.
        enough = all if self.decision == "allow" else any
        return (
            self._names(tool, intent)
            and self._is_for(category, intent)
            and (self.project is None or within(root, self.project))
            and (
                self.path is None or (bool(intent.paths) and enough(map(self.holds, intent.paths)))
            )
        )

    def holds(self, path: str) -> bool:
        if self.decision != "allow" and sys.platform in ("darwin", "win32"):
            return within(path.casefold(), (self.path or "").casefold())
        return within(path, self.path or "")

    def starts(self, words: tuple[str, ...]) -> bool:
        """Whether one simple command has the rule's prefix."""
        prefix = self.command_prefix or ()
        if not (prefix and words and program(words[0]) == program(prefix[0])):
            return False
        if self.decision != "allow":
            rests = _past_options(words[1:])
            return any(rest[: len(prefix) - 1] == prefix[1:] for rest in rests)
        # A model can write a program of its own and call it ./git.
        genuine = words[0] == prefix[0] or os.path.dirname(words[0]) in SYSTEM_FOLDERS
        return genuine and words[1 : len(prefix)] == prefix[1:]

    def _names(self, tool: str, intent: Intent) -> bool:
        if self.tool is None:
            return True
        named = self.tool.removeprefix("os.")
        named, tool = ALIASES.get(named, named), tool.removeprefix("os.")
        if named.endswith(".*"):
            return tool.startswith(named[:-1])
        if self.path and named in EFFECTS:
            # An edit tells what a file holds, so what may not be read may not be edited.
            unreadable = EFFECTS[named] == "read" and self.decision != "allow"
            return intent.effect == EFFECTS[named] or (unreadable and intent.effect == "write")
        return named == tool

    def _is_for(self, category: str | None, intent: Intent) -> bool:
        if self.category == "shell" and intent.effect == "command":
            return self.decision != "allow" or category in ("shell", "network", "proc_kill")
        return self.category in (None, category)


def program(word: str) -> str:
    return os.path.basename(word).casefold()


def _past_options(words: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """The arguments from each place where a subcommand could stand, as in `git -C x push`."""
    for index in range(len(words) + 1):
        yield words[index : index + 64]
        if not any(word.startswith("-") for word in words[max(index - 1, 0) : index + 1]):
            return


class Rules(Struct, frozen=True):
    rules: tuple[Rule, ...] = ()
    broken: str | None = None  # why a file could not be read, which stops all changes
    warnings: tuple[str, ...] = ()  # about entries that were skipped

    def match(self, tool: str, category: str | None, intent: Intent, root: str) -> Rule | None:
        """The strictest rule that covers the call."""
        rules = [rule for rule in self.rules if rule.concerns(tool, category, intent, root)]
        if category == "state_secret":  # allowing a folder does not give away the keys in it
            rules = [
                it
                for it in rules
                if it.decision != "allow" or it.category or it.path in intent.paths
            ]
        covering = [rule for rule in rules if not rule.about_commands]
        if intent.command is not None:
            covering += [rule for rule in rules if rule.command == intent.command.strip()]
            covering += _by_prefix([it for it in rules if it.command_prefix], intent.command)
        return min(covering, key=lambda rule: STRICTEST_FIRST.index(rule.decision), default=None)

    def paths(self, effect: Literal["read", "write"], root: str, *verdicts: Verdict) -> list[str]:
        """The paths on which a rule passes one of these verdicts."""
        return [
            rule.path or root
            for rule in self.rules
            if rule.decision in verdicts and not rule.about_commands
            if rule.path or rule.category == "fs_write_workspace"
            if rule.category is None or rule.category in PATH_CATEGORIES[effect]
            if any(
                rule.concerns(tool, rule.category, Intent(effect, paths=(rule.path or root,)), root)
                for tool in (f"fs.{effect}", "shell.run")
            )
        ]


def _by_prefix(rules: list[Rule], command: str) -> list[Rule]:
    if not rules:
        return []
    from atomic_agent.gate.shell import parse

    line = parse(command)
    allows = [rule for rule in rules if rule.decision == "allow"]
    found = [it for it in rules if it.decision != "allow" and any(map(it.starts, line.reached))]
    if line.plain and all(any(it.starts(words) for it in allows) for words in line.commands):
        found.append(allows[0])
    return found
