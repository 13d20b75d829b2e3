"""A loop with two tools and no workspace, and a model that is a function."""

import json

from msgspec.structs import replace

from atomic_agent.core.events import TurnStarted
from atomic_agent.core.log import Log
from atomic_agent.core.messages import Assistant, ToolCall, new_call_id
from atomic_agent.core.model import FREE, ModelInfo, Reply
from atomic_agent.core.tool import Output, Tool, ToolSpec, schema
from atomic_agent.gate.approvals import Approvals
from atomic_agent.gate.dispatch import Gate, Toolbox
from atomic_agent.gate.policy import Decision
from atomic_agent.loop.budget import Meter
from atomic_agent.loop.steps import Loop
from atomic_agent.loop.turn import conclude


class Look(Tool):
    spec = ToolSpec("look", "Read a file.", schema({"path": "string"}, {"size": "integer"}))
    effect = "read"
    images = ()

    async def run(self, arguments, context):
        text = f"Contents of {arguments['path']}." + " word" * (arguments.get("size", 0) // 5)
        return Output(text, images=self.images)


class Change(Tool):
    spec = ToolSpec("change", "Write a file.", schema({"path": "string", "content": "string"}))
    effect = "write"

    def __init__(self):
        self.made = []

    async def run(self, arguments, context):
        self.made.append(arguments)
        return Output("Changed.")


class Nowhere:
    root = "/nowhere"
    resolve = str


class Permissive(Gate):
    """It allows all that the role may call at all."""

    def decide(self, tool, intent):
        return Decision("allow", "")


class Default:
    mode = "default"


class Talk:
    def __init__(self, model, role="solo", meter=None, **more):
        self.log, self.look, self.change, self.role = Log(), Look(), Change(), role
        tools = Toolbox([self.look, self.change])
        gate = Permissive(role, tools, Nowhere(), Default, Approvals(self.log, None), self.log)
        self.loop = Loop(model, gate, self.log, "Be brief.", meter or Meter(), **more)

    async def say(self, text="Go.", images=(), context=""):
        self.log.append(TurnStarted(text, context, images, self.role))
        return await conclude(self.loop.run(), self.log, "", self.loop.model)

    def of(self, kind):
        return [event for event in self.log.events if isinstance(event, kind)]


class Function:
    """`answer` takes a request, and returns text, a message or a whole reply, or raises."""

    def __init__(self, answer, ref="lab/m", **info):
        self.info = replace(ModelInfo(ref, True, FREE), **info)
        self.answer = answer
        self.requests = []

    async def ready(self):
        pass

    async def close(self):
        pass

    async def stream(self, request):
        self.requests.append(request)
        reply = self.answer(request)
        reply = await reply if hasattr(reply, "__await__") else reply
        reply = Assistant(reply) if isinstance(reply, str) else reply
        yield reply if isinstance(reply, Reply) else Reply(reply)


def calling(name, **arguments):
    return Assistant(calls=(ToolCall(new_call_id(), name, json.dumps(arguments)),))
