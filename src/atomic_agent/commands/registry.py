"""The slash commands. Each is loaded when it is first used."""

import re
import sqlite3
from importlib import import_module

from msgspec import Struct

from atomic_agent.agent import Agent
from atomic_agent.commands.results import Result, Row
from atomic_agent.core.errors import AgentError
from atomic_agent.core.extras import needs


class Command(Struct, frozen=True):
    name: str
    arguments: str  # as help shows them
    summary: str
    handler: str  # MODULE.FUNCTION in this package: async (agent, argument) -> Result


COMMANDS = {
    command.name: command
    for command in (
        Command("help", "", "List the commands", "registry.overview"),
        Command("new", "", "Start a new conversation", "conversation.new"),
        Command(
            "sessions", "[ID|WORDS]", "Go back to an earlier conversation", "conversation.sessions"
        ),
        Command("mode", "[MODE]", "Choose what may run unasked", "conversation.mode"),
        Command("model", "[REF]", "Choose the planner, or the only model", "models.model"),
        Command("runmode", "[fusion|solo]", "Choose the workers, or none", "models.runmode"),
        Command("context", "", "See what fills the model's window", "conversation.context"),
        Command("compact", "", "Shorten the history now", "conversation.compact"),
        Command("status", "", "See the models, the mode and the cost", "conversation.status"),
        Command("undo", "[TURNS]", "Take back the latest turn's changes", "changes.undo"),
        Command("changes", "[ID]", "See change sets, and apply kept ones", "changes.changes"),
        Command("ps", "[NUMBER]", "See and stop background commands", "changes.ps"),
        Command("memory", "[WORDS]", "See what the agent remembers", "knowledge.memory"),
        Command("remember", "FACT", "Pin a fact for every conversation", "knowledge.remember"),
        Command("skills", "", "List the skills, and this folder's trust", "knowledge.skills"),
        Command("skill", "NAME [TEXT]", "Use a skill; so does /NAME", "knowledge.skill"),
        Command("trust", "[off]", "Review this folder's rules and skills", "knowledge.trust"),
        Command("mcp", "", "List the MCP servers", "knowledge.mcp"),
        Command("tasks", "[ID]", "See and manage background tasks", "tasks.tasks"),
        Command("import", "[SOURCE]", "Move in from another agent", "imports.imports"),
        Command("abort", "[TASK]", "Stop the turn, or one task", "conversation.abort"),
    )
}
ALIASES = {"clear": "new", "switch": "sessions", "resume": "sessions", "cancel": "abort"}
SLOW = frozenset({"compact"})  # they need the conversation to themselves for a while
# These can replace the conversation, its models or its files, so they wait for any job.
ALTERING = frozenset({"new", "sessions", "model", "runmode", "undo", "changes"})

# A path such as /etc/hosts starts a message, not a command.
_LINE = re.compile(r"/([\w-]+)(?:\s+(.*))?", re.DOTALL)


def parse(text: str) -> tuple[str, str] | None:
    """A command's name and its argument, or None if the text is a message for the model."""
    if found := _LINE.fullmatch(text.strip()):
        name = found[1].casefold()
        return ALIASES.get(name, name), found[2] or ""
    return None


async def execute(agent: Agent, text: str) -> Result:
    """Run a line such as `/mode plan`, also in mid-turn. Raises `AgentError` with the cure."""
    name, argument = parse(text) or ("", "")
    if name not in COMMANDS:
        name, argument = "skill", f"{name} {argument}"
    module, _, function = COMMANDS[name].handler.partition(".")
    try:
        with needs("all"):
            handler = getattr(import_module(f"{__package__}.{module}"), function)
            result: Result = await handler(agent, argument)
    except (OSError, sqlite3.Error) as error:
        raise AgentError(f"/{name} failed: {error}") from None
    return result.without(agent.log.withheld)


async def overview(agent: Agent, argument: str) -> Result:
    rows = [Row((f"/{it.name} {it.arguments}".strip(), it.summary)) for it in COMMANDS.values()]
    return Result(title="Commands", rows=tuple(rows))
