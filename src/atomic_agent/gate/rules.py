"""The user's approval rules, and which calls each one covers."""

import os
from typing import Literal

from msgspec import Struct

from atomic_agent.core.tool import Intent
from atomic_agent.core.workspace import within

Verdict = Literal["allow", "ask", "deny"]

# The original program's tool names.
ALIASES = {"fs.list": "fs.search", "fs.glob": "fs.search", "fs.grep": "fs.search"}


class Rule(Struct, frozen=True, rename="camel", omit_defaults=True):
    decision: Verdict
    tool: str | None = None
    category: str | None = None
    command_prefix: tuple[str, ...] | None = None
    path: str | None = None
    project: str | None = None
    note: str | None = None

    def concerns(self, tool: str, category: str | None, intent: Intent, root: str) -> bool:
        """Whether everything but the command matches."""
        named = (self.tool or tool).removeprefix("os.")
        # An allow has to cover every path; an ask or a deny needs only one.
        enough = all if self.decision == "allow" else any
        return (
            ALIASES.get(named, named) == tool.removeprefix("os.")
            and self.category in (None, category)
            and (self.project is None or within(root, self.project))
            and (
                self.path is None
                or (bool(intent.paths) and enough(within(it, self.path) for it in intent.paths))
            )
        )

    def starts(self, words: tuple[str, ...]) -> bool:
        prefix = self.command_prefix or ()
        return (
            bool(prefix and words)
            and os.path.basename(words[0]).casefold() == os.path.basename(prefix[0]).casefold()
            and words[1 : len(prefix)] == prefix[1:]
        )


class Rules(Struct, frozen=True):
    rules: tuple[Rule, ...] = ()
    broken: str | None = None  # why a file could not be read, which stops all changes

    def match(self, tool: str, category: str | None, intent: Intent, root: str) -> Rule | None:
        """The strictest rule that covers the call."""
        rules = [rule for rule in self.rules if rule.concerns(tool, category, intent, root)]
        covering = [rule for rule in rules if not rule.command_prefix]
        if intent.command is not None and len(covering) < len(rules):
            from atomic_agent.gate.shell import parse

            line = parse(intent.command)
            allows = [rule for rule in rules if rule.decision == "allow" and rule.command_prefix]
            covering += [
                rule
                for rule in rules
                if rule.decision != "allow" and any(map(rule.starts, line.commands))
            ]
            if line.plain and all(any(it.starts(c) for it in allows) for c in line.commands):
                covering += allows[:1]
        order = ("deny", "ask", "allow")
        return min(covering, key=lambda rule: order.index(rule.decision), default=None)

    def hidden(self, root: str) -> tuple[str, ...]:
        """The paths that a rule keeps from being read."""
        return tuple(
            rule.path
            for rule in self.rules
            if rule.decision == "deny"
            and rule.path
            and not rule.command_prefix
            and rule.concerns("fs.read", None, Intent("read", paths=(rule.path,)), root)
        )
