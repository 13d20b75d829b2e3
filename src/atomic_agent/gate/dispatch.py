"""The gate: it holds the tools, judges each call, and runs those that may run."""

from collections import ChainMap
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

import msgspec

from atomic_agent.core.errors import AgentError, Denied, Halt, Refusal, ToolError
from atomic_agent.core.events import CheckResult, Mode, Role, ToolFinished, ToolStarted
from atomic_agent.core.log import Log
from atomic_agent.core.messages import Json, ToolCall
from atomic_agent.core.tool import Context, Intent, Output, Tool, ToolSpec, schema, wire_name
from atomic_agent.core.workspace import Grant, Handle, Walled, Workspace
from atomic_agent.gate import policy
from atomic_agent.gate.approvals import Approvals
from atomic_agent.gate.policy import Decision, Policy
from atomic_agent.gate.screen import TOO_LONG, StringWatch

CALL = ToolSpec(
    "tool.call",
    "Call a tool that is not listed here; read it with tool_view first.",
    schema({"name": "string", "arguments": "object"}),
)
CUT_OFF = "The call was cut off, so it did not run. Send it again in smaller pieces."


class Toolbox:
    """Tools by name. Those that are not `listed` are reached through `tool.call`."""

    def __init__(
        self, listed: Sequence[Tool[Any]], unlisted: Mapping[str, Tool[Any]] | None = None
    ) -> None:
        self.listed = {tool.spec.wire_name: tool for tool in listed}
        self.unlisted = unlisted
        self.specs = [tool.spec for tool in listed] + ([] if unlisted is None else [CALL])

    def find(self, name: str) -> Tool[Any] | None:
        return self.listed.get(wire_name(name)) or (self.unlisted or {}).get(name)


class Gate:
    def __init__(
        self,
        role: Role,
        tools: Toolbox,
        workspace: Workspace,
        policy: Callable[[], Policy],
        approvals: Approvals,
        log: Log,
    ) -> None:
        self._role = role
        self._workspace = workspace
        self._policy = policy  # read for each call, since mode and rules can change in mid-turn
        self._approvals = approvals
        self._log = log
        self.tools = tools
        self.seen: dict[str, str] = {}
        for event in log.events:
            if isinstance(event, ToolFinished):
                self.seen |= event.seen

    def spawn(self, role: Role, tools: Toolbox, workspace: Workspace, log: Log) -> "Gate":
        """A gate for a task, under the same rules and with the same user to ask."""
        return Gate(role, tools, workspace, self._policy, self._approvals, log)

    def allowed(self) -> list[ToolSpec]:
        """The listed tools that this role can use at all."""
        mode = self._policy().mode
        return [spec for spec in self.tools.specs if not self._forbidden(spec.name, mode)]

    def screen(self, name: str) -> Callable[[str], str | None]:
        """A function to feed a call's arguments as they stream; it returns a reason to cut."""
        reason = self._forbidden(name)
        watch = StringWatch() if self._role == "planner" else None
        return lambda piece: reason or (TOO_LONG if watch and watch.too_long(piece) else None)

    def decide(self, tool: str, intent: Intent, unconfinable: str | None = None) -> Decision:
        try:
            now = self._approvals.amend(self._policy())
            if unconfinable:
                now = msgspec.structs.replace(now, unconfinable=unconfinable)
            return policy.decide(self._role, now, tool, intent)
        except Exception as error:
            return Decision("deny", f"The call could not be judged, so it was refused: {error}")

    async def authorize(
        self,
        tool: str,
        intent: Intent,
        preview: Callable[[], Awaitable[str]],
        checks: tuple[CheckResult, ...] = (),
        saved: bool = False,
    ) -> Decision:
        """Decide, asking if need be. Raises unless the call may run.

        A command that the user has `saved` is asked about only if one of their rules says so.
        """
        decision, lack = self.decide(tool, intent), None
        confined = decision.grant.commands in ("confined", "throwaway")
        if confined and isinstance(self._workspace, Walled):
            lack = await self._workspace.unconfinable()
            decision = self.decide(tool, intent, lack)
        if decision.verdict == "ask" and not (saved and decision.lasting):
            decision = await self._approvals.obtain(
                lambda: self.decide(tool, intent, lack), tool, intent, preview, checks
            )
        if decision.verdict == "deny":
            raise Refusal(decision.reason)
        return decision

    async def dispatch(self, call: ToolCall) -> ToolFinished:
        """Answer one call, and log the answer."""
        name, change = call.name, False
        seen = ChainMap[str, str]({}, self.seen)
        try:
            if listed := self.tools.listed.get(wire_name(name)):
                name, change = listed.spec.name, listed.effect != "read"
            if reason := self.screen(call.name)(call.arguments):
                raise Refusal(reason)
            tool, raw = self._find(call)
            name, change = tool.spec.name, tool.effect != "read"
            if reason := self._forbidden(name):
                raise Refusal(reason)
            output = await self._run(call.id, tool, tool.parse(raw), seen)
        except Halt:
            raise
        except Refusal as error:
            output = Output(str(error), "denied" if isinstance(error, Denied) else "refused")
        except (AgentError, OSError) as error:
            output = Output(str(error), "error")
        except Exception as error:
            output = Output(f"{name} failed: {error!r}", "error")
        news = dict(seen.maps[0])
        self.seen |= news
        finished = ToolFinished(
            call.id, name, output.text, output.outcome, change, output.images, output.final, news
        )
        self._log.append(finished)
        return finished

    async def _run(
        self, call: str, tool: Tool[Any], arguments: Any, seen: ChainMap[str, str]
    ) -> Output:
        def context(grant: Grant) -> Context:
            return Context(call, Handle(self._workspace, grant), seen)

        name, intent = tool.spec.name, tool.intent(arguments, self._workspace)
        decision = await self.authorize(
            name, intent, lambda: tool.preview(arguments, context(Grant(read=intent.paths)))
        )
        self._log.append(ToolStarted(call, name, intent, decision.reason))
        return await tool.run(arguments, context(decision.grant))

    def _forbidden(self, name: str, mode: Mode | None = None) -> str | None:
        tool = self.tools.find(name)
        # Whether a delegation changes anything shows only in its tasks.
        if tool is None or tool.effect in ("delegate", "read", "command"):
            return None
        return policy.forbidden(self._role, mode or self._policy().mode, tool.effect)

    def _find(self, call: ToolCall) -> tuple[Tool[Any], Json]:
        if call.cut:
            raise ToolError(CUT_OFF)
        name, arguments = call.name, _object(call.arguments)
        if wire_name(name) == CALL.wire_name and self.tools.unlisted is not None:
            name, inner = str(arguments.get("name")), arguments.get("arguments") or {}
            arguments = inner if isinstance(inner, dict) else _object(str(inner))
        if tool := self.tools.find(name):
            return tool, arguments
        offered = ", ".join(spec.wire_name for spec in self.tools.specs) or "none"
        raise Refusal(f"You have no tool named {name}. Your tools: {offered}.")


def _object(text: str) -> Json:
    try:
        return msgspec.json.decode(text or "{}", type=Json)
    except msgspec.MsgspecError as error:
        raise ToolError(f"The arguments are not a JSON object ({error}).") from None
