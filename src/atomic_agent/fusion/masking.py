"""Checks that would pass although what they run fails, such as `pytest || true`.

They are refused, not rewritten: `grep old x || echo gone` is meant to pass when grep fails.
"""

import os
import re
from itertools import pairwise

from tree_sitter import Node

from atomic_agent.gate.shell import SHELLS, parse, syntax

# Their exit code says nothing of the work.
IDLE = frozenset({"true", ":", "echo", "printf", "exit", "kill", "pkill", "rm", "sleep", "cd"})
FILTERS = frozenset({"tail", "head", "cat", "tee", "sed", "cut", "sort", "uniq", "tr", "wc"})
ASSERTS = frozenset({"grep", "diff", "cmp"})
RUNNERS = re.compile(
    r"(py|unit|c|vi|--)?test|test_\w+\.\w+|tox|jest|mocha|rspec|make|build"
    r"|mypy|pyright|tsc|ruff|flake8|(es|py)?lint|clippy|vet|(type)?check"
)
# With one, the grammar takes `a && b 2>&1 | c` to pipe `a` as well.
REDIRECT = re.compile(r"[\d&]?>>?(&\d| *[\w./-]+)")
GROUPS = ("program", "subshell", "compound_statement")


def masks(check: str) -> bool:
    commands = parse(check).commands
    settings = " ".join(word for words in commands if words[:1] == ("set",) for word in words[1:])
    exits = any(words[:1] == ("exit",) and words[1:] != ("0",) for words in commands)
    root = syntax(REDIRECT.sub("", check))
    if exits or root.has_error:  # the author has seen to the exit code, or bash will object
        return False
    return _Reading(bool(re.search(r"-\w*e", settings)), "pipefail" in settings).masks(root)


class _Reading:
    def __init__(self, errexit: bool, pipefail: bool) -> None:
        self._errexit = errexit
        self._pipefail = pipefail

    def masks(self, node: Node, last: bool = True) -> bool:
        """`last`: nothing that matters follows, so `|| true` is not just for a preparation."""
        parts = [it for it in node.named_children if it.type != "comment"]
        if not parts:
            return False
        if node.type in GROUPS:
            steps = pairwise(parts) if not self._errexit else ()
            lost = any(_loses(it, following, following == parts[-1]) for it, following in steps)
            return lost or self.masks(parts[-1], last)
        if node.type == "list" and _before(parts[-1]) == "||":
            return last and _idle(parts[-1]) and not _idle(parts[0])
        if node.type == "list":
            return self.masks(parts[0], last and _idle(parts[-1])) or self.masks(parts[-1], last)
        if node.type == "pipeline" and not self._pipefail and parts[0].type != "negated_command":
            return any(map(_runs_checks, parts[:-1])) or (last and _program(parts[-1]) in FILTERS)
        if node.type == "redirected_statement":
            return self.masks(parts[0], last)
        if node.type == "if_statement":
            return last and all(map(_idle, parts[1:]))
        if node.type == "for_statement":
            return last and not self._errexit  # only its last round counts
        if _program(node) == "find":
            return last and {"-exec", ";"} <= set(_words(node))
        if _program(node) in SHELLS and (words := _words(node))[1:2] in (("-c",), ("-lc",)):
            return any(map(masks, words[2:3]))
        return False


def _loses(step: Node, following: Node, last: bool) -> bool:
    """Whether a step's exit code matters, and the one after it drops it."""
    read = b"$?" in (following.text or b"") and not _idle(following)
    if read or _before(following) == "&" or _idle(step):
        return False
    if last and _idle(following):
        return True
    if step.type == "list" and _before(step.named_children[-1]) == "||":
        return False  # it may fail
    asserts = step.type in ("test_command", "negated_command") or b"assert" in (step.text or b"")
    return asserts or _runs_checks(step) or _program(step) in ASSERTS


def _runs_checks(node: Node) -> bool:
    if node.type in ("list", "pipeline", "redirected_statement", *GROUPS):
        return any(map(_runs_checks, node.named_children))
    if _program(node) in IDLE | FILTERS | ASSERTS | {"mkdir", "ls", "find", "git"}:
        return False
    return any(RUNNERS.fullmatch(os.path.basename(word)) for word in _words(node)[:3])


def _idle(node: Node) -> bool:
    if node.type in ("list", "else_clause", *GROUPS):
        return all(map(_idle, node.named_children))
    return _program(node) in IDLE


def _before(node: Node) -> str:
    return node.prev_sibling.type if node.prev_sibling else ""


def _program(node: Node) -> str:
    return os.path.basename("".join(_words(node)[:1]))


def _words(node: Node) -> tuple[str, ...]:
    """Those of a simple command."""
    if node.type == "redirected_statement":
        node = node.named_children[0]
    commands = parse((node.text or b"").decode()).commands if node.type == "command" else ()
    return commands[0] if commands else ()
