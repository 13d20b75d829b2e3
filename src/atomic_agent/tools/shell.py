"""Running a shell command, and minding those that stay in the background."""

from typing import Any

from msgspec import Struct

from atomic_agent.core.errors import ToolError
from atomic_agent.core.text import line
from atomic_agent.core.tool import Context, Intent, Output, Reach, Tool, ToolSpec, schema
from atomic_agent.core.workspace import Workspace
from atomic_agent.workspace.background import Background
from atomic_agent.workspace.folder import Folder

TIMEOUT = 120.0
MAX_TIMEOUT = 3600.0
COMMAND_LIMIT = 120_000  # Linux takes 128 KiB in one argument
GIT_IS_READ_ONLY = (
    '[A confined command can only read .git. Use plain mv and rm; a commit needs reach "host".]'
)


class ShellArguments(Struct):
    command: str
    timeout: float | None = None
    reach: Reach | None = None
    background: bool | None = None


class Shell(Tool[ShellArguments]):
    spec = ToolSpec(
        "shell.run",
        "Run a bash command in the workspace. timeout is in seconds. "
        "If confinement stops it, ask for reach. background keeps a server running.",
        schema(
            {"command": "string"},
            {
                "timeout": "number",
                "reach": {"type": "string", "enum": ["network", "host"]},
                "background": "boolean",
            },
        ),
    )
    effect = "command"
    arguments = ShellArguments

    def intent(self, arguments: ShellArguments, workspace: Workspace) -> Intent:
        if "\0" in arguments.command:
            raise ToolError("A command cannot hold a NUL character.")
        if len(arguments.command.encode(errors="replace")) > COMMAND_LIMIT:
            raise ToolError(f"A command takes at most {COMMAND_LIMIT:,} bytes. Use fs_write.")
        # A server is of use only where the user, and later commands, can reach it.
        reach = "host" if arguments.background else arguments.reach
        return Intent("command", line(arguments.command), (), arguments.command, reach)

    async def preview(self, arguments: ShellArguments, context: Context) -> str:
        lasting = "# In the background, until the conversation ends:\n"
        return (lasting if arguments.background else "") + arguments.command

    async def run(self, arguments: ShellArguments, context: Context) -> Output:
        timeout = min(max(arguments.timeout or 0, 0) or TIMEOUT, MAX_TIMEOUT)
        ran = await context.workspace.run(arguments.command, timeout, bool(arguments.background))
        parts = [ran.output.rstrip("\n")]
        if ran.code is None:
            parts.append(f"[Timed out after {timeout:g} s, and was stopped.]")
        elif ran.code:
            parts.append(f"[Exit code {ran.code}]")
        if ran.code and ".lock': Read-only file system" in ran.output:
            parts.append(GIT_IS_READ_ONLY)
        if ran.discarded:
            from atomic_agent.workspace.naming import briefly

            parts.append(
                f"[This command may not change these. Discarded: {briefly(ran.discarded)}.]"
            )
        text = "\n".join(filter(None, parts)) or "[No output]"
        return Output(text, "refused" if ran.tampered else "ok" if ran.code == 0 else "error")


class ProcessArguments(Struct):
    id: int | None = None


class _ProcessTool(Tool[ProcessArguments]):
    arguments = ProcessArguments

    def __init__(self, background: Background) -> None:
        self._background = background


class ProcessLog(_ProcessTool):
    spec = ToolSpec(
        "proc.log",
        "Read a background command's output, or without id list them.",
        schema({}, {"id": "integer"}),
    )
    effect = "read"

    async def run(self, arguments: ProcessArguments, context: Context) -> Output:
        if arguments.id is not None:
            return Output(self._background.log(arguments.id))
        rows = [f"{it.id}: {it.status}: {line(it.command)}" for it in self._background.list()]
        return Output("\n".join(rows) or "There are none.")


class ProcessKill(_ProcessTool):
    spec = ToolSpec("proc.kill", "Stop a background command.", schema({"id": "integer"}))

    def intent(self, arguments: ProcessArguments, workspace: Workspace) -> Intent:
        return Intent(
            "change", line(self._background.get(arguments.id or 0).command), category="proc_kill"
        )

    async def run(self, arguments: ProcessArguments, context: Context) -> Output:
        await self._background.stop(arguments.id or 0)
        return Output("Stopped.")


def process_tools(folder: Folder) -> dict[str, Tool[Any]]:
    tools = (ProcessLog(folder.background), ProcessKill(folder.background))
    return {tool.spec.name: tool for tool in tools}
