"""The host's tools and skills, and the result tool, in the form that the gate takes."""

import asyncio
import inspect
import re
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from typing import Any, get_type_hints

import msgspec
from msgspec import Struct

from atomic_agent.core.errors import Halt, ToolError, UsageError
from atomic_agent.core.messages import Image, Json
from atomic_agent.core.tool import Context, Output, Tool, ToolSpec, schema, wire_name
from atomic_agent.harness.schemas import as_json, convert, require_schema, schema_of, validate

RESULT_TOOL = "submit_result"
SKILL_TOOL = "load_skill"

# Made as they are needed. asyncio's own are so few that a few slow calls would stall all others.
_THREADS = ThreadPoolExecutor(4096, "host-tool")


class Suspend(Halt):
    """Raise this in a tool to pause the turn, until `Session.answer` brings the call's result."""


class HostTool(Struct, frozen=True):
    """`run` gets the validated arguments. Without it, each call suspends the turn.

    A plain function runs in a thread, so that it holds up no other session.
    """

    name: str
    description: str
    parameters: Json
    run: Callable[[Json], object] | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[\w.-]{1,64}", self.name, re.ASCII):
            raise UsageError(f"Name a tool with 1 to 64 letters, digits or _.- not {self.name!r}.")
        if wire_name(self.name) == RESULT_TOOL:
            raise UsageError(f"{RESULT_TOOL} is the result tool's name. Choose another.")
        require_schema(self.parameters, self.name)
        if self.parameters.get("type", "object") != "object":
            raise UsageError(f'The parameters of {self.name} need "type": "object".')


class Skill(Struct, frozen=True):
    """Instructions that cost one line until the model asks for them."""

    name: str
    description: str
    body: str


def tool(function: Callable[..., object]) -> HostTool:
    """A tool from a typed function: its name, its docstring and its parameters."""
    name, hints = function.__name__, get_type_hints(function, include_extras=True)
    fields: list[Any] = []
    for it in inspect.signature(function).parameters.values():
        if it.name not in hints or it.kind not in (it.POSITIONAL_OR_KEYWORD, it.KEYWORD_ONLY):
            raise UsageError(f"Make {it.name} of {name} a named parameter with a type.")
        default = msgspec.NODEFAULT if it.default is it.empty else it.default
        if isinstance(default, list | dict | set):
            default = msgspec.field(default_factory=default.copy)
        fields.append((it.name, hints[it.name], default))
    kind = msgspec.defstruct(f"{name}_arguments", fields, kw_only=True, forbid_unknown_fields=True)

    async def run(arguments: Json) -> object:
        typed = msgspec.structs.asdict(convert(arguments, kind, name))
        return await call(partial(function, **typed))

    return HostTool(name, inspect.getdoc(function) or "", schema_of(kind), run)


def with_skills(tools: Iterable[HostTool], skills: Sequence[Skill]) -> list[HostTool]:
    """All the tools of a turn. Skills come as one more, so the prompt stays the host's own."""
    offered = list(tools)
    if strays := [it for it in offered if not isinstance(it, HostTool)]:
        raise UsageError(f"{strays[0]!r} is no HostTool. Wrap a function with @tool.")
    if skills:
        bodies = {it.name: it.body for it in skills}
        _require_distinct([it.name for it in skills], "skills")
        lines = "".join(f"\n- {it.name}: {it.description}" for it in skills)
        text = f"Load a skill's instructions before you do what it covers.{lines}"
        parameters = schema({"name": {"type": "string", "enum": list(bodies)}})
        offered.append(HostTool(SKILL_TOOL, text, parameters, lambda it: bodies[it["name"]]))
    _require_distinct([wire_name(it.name) for it in offered], "tools")
    return offered


async def call(function: Callable[[], object]) -> object:
    if inspect.iscoroutinefunction(function):
        value: object = function()
    else:
        loop = asyncio.get_running_loop()
        value = await loop.run_in_executor(_THREADS, copy_context().run, _plainly, function)
    return await value if inspect.isawaitable(value) else value


def _plainly(function: Callable[[], object]) -> object:
    try:
        return function()
    except StopIteration as error:  # as from `next`. No future can hold it, so ours would never end
        raise RuntimeError(f"function raised {error!r}") from error


def output(value: object) -> Output:
    """What a tool returned, as the model gets it."""
    if isinstance(value, Output):  # as from an MCP server; only the result tool ends a turn
        return Output(value.text, value.outcome, value.images)
    if isinstance(value, Image):
        return Output("", images=(value,))
    if isinstance(value, str):
        # JSON has no lone surrogates.
        return Output(value if value.isascii() else value.encode(errors="replace").decode())
    return Output(as_json(value))


class Hosted(Tool[Json]):
    def __init__(self, tool: HostTool, calls: set[asyncio.Task[object]]) -> None:
        self.spec = ToolSpec(tool.name, tool.description, {"type": "object"} | tool.parameters)
        self._run = tool.run
        self._calls = calls

    def parse(self, arguments: Json) -> Json:
        validate(arguments, self.spec.parameters, self.spec.wire_name)
        return arguments

    async def run(self, arguments: Json, context: Context) -> Output:
        if self._run is None:
            raise Suspend
        # In a task of its own, so that a tool which ignores cancellation cannot hold up an abort.
        running = asyncio.create_task(call(partial(self._run, arguments)))
        self._calls.add(running)
        running.add_done_callback(self._forget)
        try:
            await asyncio.wait([running])
        finally:
            running.cancel()
        if running.cancelled():
            raise ToolError("The call was cancelled.")
        try:
            return output(running.result())
        except OSError as error:  # the gate gives its message, and a timeout has none
            raise ToolError(f"{self.spec.name} failed: {error!r}") from error

    def _forget(self, running: asyncio.Task[object]) -> None:
        self._calls.discard(running)
        if not running.cancelled():
            running.exception()  # a late failure is ignored, like a late result


class Submit(Tool[Json]):
    """The result tool. `wanted` is a JSON Schema or a Python type."""

    def __init__(self, wanted: Json | type) -> None:
        self.schema = wanted if isinstance(wanted, dict) else schema_of(wanted)
        require_schema(self.schema, "the output")
        self._kind = Any if isinstance(wanted, dict) else wanted
        self._boxed = self.schema.get("type") != "object"  # arguments can only be an object
        parameters = self.schema
        if self._boxed:
            named = {key: it for key, it in parameters.items() if key in ("$defs", "definitions")}
            inner = {key: it for key, it in parameters.items() if key not in named}
            parameters = schema({"value": inner}) | named
        text = "End this turn by calling this with your final answer. An answer in text is lost."
        self.spec = ToolSpec(RESULT_TOOL, text, parameters)

    async def run(self, arguments: Json, context: Context) -> Output:
        if self._boxed and "value" not in arguments:
            raise ToolError(f"Bad arguments for {RESULT_TOOL}: value is required.")
        value = arguments["value"] if self._boxed else arguments
        validate(value, self.schema, RESULT_TOOL)
        convert(value, self._kind, RESULT_TOOL)
        return Output("Accepted.", final=msgspec.json.encode(value).decode())

    def value(self, text: str) -> Any:
        return convert(msgspec.json.decode(text), self._kind, RESULT_TOOL)


def _require_distinct(names: list[str], things: str) -> None:
    if len(set(names)) < len(names):
        raise UsageError(f"Two {things} are named {max(names, key=names.count)}. Rename one.")
