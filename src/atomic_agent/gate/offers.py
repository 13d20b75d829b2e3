"""What "allow for this conversation" and "save as a rule" allow: this call and its like."""

import os
import re

from atomic_agent.core.tool import Intent
from atomic_agent.core.workspace import within
from atomic_agent.gate.policy import Policy
from atomic_agent.gate.rules import Rule

# The first words of a command that say what it does, whatever arguments follow.
SHAPE = re.compile(
    r"(?:(?:uv|poetry|pdm) run |npx |bundle exec )?"
    r"(?:(?:npm|pnpm|yarn|bun) run \w[\w:-]*"
    r"|(?:gh [a-z]+|uv pip|python[\d.]* -m pip) [a-z]+"
    r"|(?:git|npm|pnpm|yarn|bun|cargo|go|make|just|pip3?|uv|dotnet|mvn|gradle)"
    r" (?!run\b|exec\b|dlx\b|x\b|config\b)[a-z][\w:-]*"
    r"|python[\d.]* -m [\w.]+|node --test"
    r"|pytest|ruff|mypy|tsc|eslint|jest|vitest|rspec|ls|head|tail|wc|echo|pwd|cd|grep)(?= |$)"
)


def offer(policy: Policy, tool: str, category: str, intent: Intent) -> list[Rule]:
    """Rules for this workspace alone."""

    def allow(tool: str | None = None, path: str | None = None) -> Rule:
        return Rule("allow", tool, category, path=path, project=policy.root or None)

    if intent.command is not None:
        return _for_command(intent.command.strip(), category, policy)
    if category == "local_network":  # one address must not open all the others
        return []
    if category == "fs_write_workspace":
        return [allow()]
    if not intent.paths:
        return [allow(tool)]
    if category == "fs_read_outside" and tool == "fs.read":
        folder = os.path.dirname(intent.paths[0])
        if not within(policy.home, folder):
            return [allow(tool, folder)]
    return [allow(tool, intent.paths[0])] if len(intent.paths) == 1 else []


def _for_command(command: str, category: str, policy: Policy) -> list[Rule]:
    from atomic_agent.gate.shell import parse

    line, root = parse(command), policy.root or None
    shapes = [SHAPE.match(" ".join(words)) for words in line.commands]
    if not (line.plain and all(shapes)) or category == "shell_dangerous":
        return [Rule("allow", category=category, command=command, project=root)]
    prefixes = dict.fromkeys(tuple(shape[0].split()) for shape in shapes if shape)
    return [Rule("allow", "shell.run", category, prefix, project=root) for prefix in prefixes]
