"""OpenAI's Chat Completions protocol, which most servers speak."""

import binascii
import os
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing

import msgspec

from atomic_agent.core.errors import ModelError
from atomic_agent.core.messages import Assistant, Json, Message, ToolCall, ToolResult, Usage, User
from atomic_agent.core.model import CallChunk, Chunk, ModelInfo, Reply, Request, TextChunk
from atomic_agent.core.tool import ToolSpec
from atomic_agent.models.http import Server


class ChatModel:
    path = "/chat/completions"

    def __init__(self, name: str, info: ModelInfo, server: Server) -> None:
        self.name = name
        self.info = info
        self.server = server

    async def ready(self) -> None:
        pass

    async def close(self) -> None:
        await self.server.close()

    def body(self, request: Request) -> Json:
        system = [{"role": "system", "content": request.system}] if request.system else []
        optional = {
            "tools": [_tool(spec) for spec in request.tools] or None,
            "max_tokens": request.max_output,
            "temperature": request.temperature,
        }
        return {
            "model": self.name,
            "messages": system + [_message(message) for message in request.messages],
            "stream": True,
            "stream_options": {"include_usage": True},
        } | {key: value for key, value in optional.items() if value is not None}

    async def stream(self, request: Request) -> AsyncGenerator[Chunk]:
        reader = _Reader()
        async with aclosing(self.server.events(self.path, self.body(request))) as events:
            async for event in events:
                if event is None:
                    continue
                try:
                    if event.get("error"):
                        raise self.server.failure(500, msgspec.json.encode(event).decode())
                    chunks = list(reader.take(event))
                except (AttributeError, TypeError, LookupError):
                    message = f"{self.info.ref} sent an event of the wrong shape."
                    raise ModelError(message, retry=True) from None
                for chunk in chunks:
                    yield chunk
        if reader.finish:
            yield reader.reply()


def _tool(spec: ToolSpec) -> Json:
    function = {"name": spec.wire_name, "description": spec.description}
    return {"type": "function", "function": function | {"parameters": spec.parameters}}


def _message(message: Message) -> Json:
    match message:
        case ToolResult(call, text):
            return {"role": "tool", "tool_call_id": call.id, "content": text}
        case Assistant(text, calls) if calls:
            return {"role": "assistant", "content": text, "tool_calls": [*map(_call, calls)]}
        case Assistant(text):
            return {"role": "assistant", "content": text}
        case User(text, images):
            parts: list[Json] = [{"type": "text", "text": text}]
            for image in images:
                data = binascii.b2a_base64(image.data, newline=False).decode()
                url = f"data:{image.media_type};base64,{data}"
                parts.append({"type": "image_url", "image_url": {"url": url}})
            return {"role": "user", "content": parts if images else text}


def _call(call: ToolCall) -> Json:
    # Servers parse replayed arguments, and reject the whole request over broken ones.
    function = {"name": call.name, "arguments": "{}" if call.cut else call.arguments}
    return {"id": call.id, "type": "function", "function": function}


class _Reader:
    """Builds a reply from stream events."""

    def __init__(self) -> None:
        self.finish: str | None = None
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._calls: dict[str, tuple[str, list[str]]] = {}
        self._open: dict[int | None, str] = {}  # the call that each index stands for
        self._usage: Usage | None = None

    def take(self, event: Json) -> Iterator[Chunk]:
        if (usage := event.get("usage")) and usage.get("prompt_tokens"):
            cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
            self._usage = Usage(1, usage["prompt_tokens"], cached, usage["completion_tokens"])
        for choice in (event.get("choices") or [])[:1]:
            self.finish = choice.get("finish_reason") or self.finish
            delta = choice.get("delta") or {}
            if thought := delta.get("reasoning_content") or delta.get("reasoning"):
                self._reasoning.append(thought)
                yield TextChunk(thought, reasoning=True)
            if text := delta.get("content"):
                self._text.append(text)
                yield TextChunk(text)
            yield from map(self._call, delta.get("tool_calls") or [])

    def _call(self, delta: Json) -> CallChunk:
        function, index = delta.get("function") or {}, delta.get("index")
        # An id wins over the index, which some servers repeat or leave out.
        key = delta.get("id") or self._open.get(index) or f"call_{os.urandom(6).hex()}"
        self._open[index] = key
        name, pieces = self._calls.setdefault(key, (function.get("name") or "", []))
        pieces.append(function.get("arguments") or "")
        return CallChunk(key, name, pieces[-1])

    def reply(self) -> Reply:
        short = self.finish == "length"
        calls = tuple(
            ToolCall(key, name, text, short or not _complete(text))
            for key, (name, pieces) in self._calls.items()
            for text in ["".join(pieces) or "{}"]
        )
        message = Assistant("".join(self._text), calls, "".join(self._reasoning))
        return Reply(message, self._usage, "length" if short else "end")


def _complete(arguments: str) -> bool:
    try:
        return isinstance(msgspec.json.decode(arguments), dict)
    except msgspec.DecodeError:
        return False
