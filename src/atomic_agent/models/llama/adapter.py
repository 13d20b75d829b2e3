"""llama.cpp's server: Chat Completions, with constrained decoding and a window that it reports."""

from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

from msgspec.structs import replace

from atomic_agent.core.messages import Assistant, Json, ToolCall, new_call_id
from atomic_agent.core.model import CallChunk, Chunk, Reply, Request, Rival, TextChunk
from atomic_agent.core.tool import ToolSpec
from atomic_agent.models.adapter import WRONG_SHAPE
from atomic_agent.models.chat import ChatModel, function_tool

RIVALS = 6  # for each token


class LlamaModel(ChatModel):
    _inspected = False

    async def ready(self) -> None:
        if self._inspected:
            return
        props = await self.probe(f"{self.server.root}/props")
        try:
            loaded = int(props["default_generation_settings"]["n_ctx"])
            slots = int(props.get("total_slots") or self.info.slots)
        except WRONG_SHAPE:  # the request itself will say if the server is down
            return
        context = min(filter(None, (loaded, self.info.context)), default=None)
        self.info = replace(self.info, context=context, slots=slots)
        self._inspected = True

    def body(self, request: Request) -> Json:
        body = super().body(request)
        if request.opening:
            body["messages"].append({"role": "assistant", "content": request.opening})
            body["chat_template_kwargs"] = {"enable_thinking": False}  # or the server refuses it
        if request.rivals is not None:
            body |= {"logprobs": True, "top_logprobs": RIVALS}
        if request.temperature:
            # The server's own cut-offs come first, and leave a sure model nothing to vary.
            body |= {"top_p": 1, "min_p": 0.005}
        if tools := body.get("tools"):
            # The server makes its grammar from `tools`, in the model's own syntax for calls.
            # The template's variable of that name is set apart, so the prompt keeps them all.
            body["chat_template_kwargs"] = {"tools": tools}
            if request.allowed:
                body["tools"] = [*map(function_tool, request.allowed)]
        if spec := _forced(request):
            # tool_choice cannot do this: it lets prose run on, and ignores a name.
            schema = {"name": spec.wire_name, "schema": spec.parameters}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
            body.pop("tools", None)
            body.pop("tool_choice", None)
        elif request.must_call:
            body["tool_choice"] = "required"
        elif tools and request.allowed is not None and not request.allowed:
            body["tool_choice"] = "none"
        elif request.grammar and not tools:
            body["grammar"] = request.grammar
        return body

    async def events(self, request: Request) -> AsyncGenerator[Json | None]:
        at = 0
        async with aclosing(super().events(request)) as events:
            async for event in events:
                if event and (request.opening or request.rivals is not None):
                    with suppress(*WRONG_SHAPE):  # which is for the reader to judge
                        at = _follow(event["choices"][0], request, at)
                yield event

    async def stream(self, request: Request) -> AsyncGenerator[Chunk]:
        spec, key = _forced(request), new_call_id()
        async with aclosing(super().stream(request)) as chunks:
            async for chunk in chunks:
                match chunk:
                    case TextChunk(text, reasoning=False) if spec:
                        yield CallChunk(key, spec.wire_name, text)
                    case Reply(message, stop=stop) if spec:
                        call = ToolCall(key, spec.wire_name, message.text, stop != "end")
                        yield replace(chunk, message=Assistant("", (call,), message.reasoning))
                    case _:
                        yield chunk


def _follow(choice: Json, request: Request, at: int) -> int:
    """Puts the opening before the first text, and notes rivals. Returns the length so far."""
    text = choice["delta"]["content"]
    if text and not at and not text.startswith(request.opening):
        text = choice["delta"]["content"] = request.opening + text
    at += len(text)
    if request.rivals is not None:
        for it in (choice.get("logprobs") or {}).get("content", [])[-1:]:
            if (chosen := it["token"]) and text.endswith(chosen):
                request.rivals.extend(
                    Rival(at - len(chosen), chosen, other["token"], other["logprob"])
                    for other in it["top_logprobs"]
                    if other["token"] != chosen
                )
    return at


def _forced(request: Request) -> ToolSpec | None:
    """The one tool that must be called, so that the reply is its arguments and nothing else."""
    choices = request.tools if request.allowed is None else request.allowed
    return choices[0] if request.must_call and len(choices) == 1 else None
