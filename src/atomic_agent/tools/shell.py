"""Running a shell command."""

from msgspec import Struct

from atomic_agent.core.errors import ToolError
from atomic_agent.core.text import line, listed
from atomic_agent.core.tool import Context, Intent, Output, Reach, Tool, ToolSpec, schema
from atomic_agent.core.workspace import Workspace

TIMEOUT = 120.0
MAX_TIMEOUT = 3600.0


class ShellArguments(Struct):
    command: str
    timeout: float | None = None
    reach: Reach | None = None


class Shell(Tool[ShellArguments]):
    spec = ToolSpec(
        "shell.run",
        "Run a bash command in the workspace. timeout is in seconds. "
        "If confinement stops it, ask for reach.",
        schema(
            {"command": "string"},
            {"timeout": "number", "reach": {"type": "string", "enum": ["network", "host"]}},
        ),
    )
    effect = "command"
    arguments = ShellArguments

    def intent(self, arguments: ShellArguments, workspace: Workspace) -> Intent:
        if "\0" in arguments.command:
            raise ToolError("A command cannot hold a NUL character.")
        return Intent("command", line(arguments.command), (), arguments.command, arguments.reach)

    async def preview(self, arguments: ShellArguments, context: Context) -> str:
        return arguments.command

    async def run(self, arguments: ShellArguments, context: Context) -> Output:
        timeout = min(arguments.timeout or TIMEOUT, MAX_TIMEOUT)
        ran = await context.workspace.run(arguments.command, timeout)
        parts = [ran.output.rstrip("\n")]
        if ran.code is None:
            parts.append(f"[Timed out after {timeout:g} s, and was stopped.]")
        elif ran.code:
            parts.append(f"[Exit code {ran.code}]")
        if ran.discarded:
            parts.append(
                f"[Your commands cannot change files. Discarded: {listed(ran.discarded)}.]"
            )
        text = "\n".join(filter(None, parts)) or "[No output]"
        return Output(text, "refused" if ran.tampered else "ok" if ran.code == 0 else "error")
