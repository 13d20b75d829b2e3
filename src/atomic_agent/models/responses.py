"""OpenAI's Responses protocol, with a key or on a ChatGPT plan."""

import binascii
from collections.abc import Iterator, Sequence
from typing import ClassVar

from atomic_agent.core.messages import (
    Assistant,
    Json,
    ReasoningState,
    ToolResult,
    Usage,
    finished_call,
)
from atomic_agent.core.model import CallChunk, Chunk, Reply, Request, TextChunk
from atomic_agent.core.tool import ToolSpec
from atomic_agent.models.adapter import (
    DETAIL,
    Adapter,
    Said,
    as_text,
    data_url,
    present,
    withheld,
)


class ResponsesModel(Adapter):
    path = "/responses"
    optional: ClassVar = {
        "state": ("encrypted_content", "encrypted content", "provided without its required"),
        "summary": ("reasoning.summary", "reasoning summaries"),
        "effort": ("reasoning.effort", "'reasoning'"),
        "temperature": ("temperature",),
        "cache": ("prompt_cache_key",),
        "allowed": ("tool_choice", "allowed_tools"),
    }

    def body(self, request: Request) -> Json:
        tools = [*map(_tool, request.tools)]
        summary = self.unless("summary", "auto")
        body: Json = {
            "model": self.name,
            "instructions": request.system or None,
            "input": self.history(request),
            "stream": True,
            "store": False,
            "include": self.unless("state", ["reasoning.encrypted_content"]),
            "reasoning": self.unless(
                "effort", present({"effort": request.effort, "summary": summary}) or None
            ),
            # Requests with one key go to one cache.
            "prompt_cache_key": self.unless(
                "cache", f"atomic-agent-{binascii.crc32(request.system.encode()):08x}"
            ),
        }
        if self.vendor == "chatgpt":  # a plan takes no limits, and its tools only as an item
            offer = {"type": "additional_tools", "role": "developer", "tools": tools}
            return present(body | {"input": [offer] * bool(tools) + body["input"]})
        if request.allowed:
            names = [{"type": "function", "name": it.wire_name} for it in request.allowed]
            choice = {"type": "allowed_tools", "mode": "auto", "tools": names}
            body["tool_choice"] = self.unless("allowed", choice)
        elif request.must_call:
            body["tool_choice"] = self.unless("allowed", "required")
        body["tools"] = tools or None
        body["max_output_tokens"] = self.limit(request)
        body["temperature"] = self.unless("temperature", request.temperature)
        return present(body)

    def reader(self) -> "_Reader":
        return _Reader(self)

    def assistant(self, message: Assistant) -> Iterator[Json]:
        if items := self.own_state(message):
            names = ({"call_id": call.id, "name": call.name} for call in message.calls)
            for item in items:
                yield item | next(names, {}) if item["type"] == "function_call" else item
            return
        if message.text:
            yield {"type": "message", "role": "assistant", "content": message.text}
        for call in message.calls:
            named = {"call_id": call.id, "name": call.name}
            yield {"type": "function_call", **named, "arguments": call.arguments}

    def said(self, messages: Sequence[Said]) -> Iterator[Json]:
        for message in messages:
            parts: list[Json] = [{"type": "input_text", "text": message.text}]
            for image in message.images:
                parts.append(
                    {"type": "input_image", "image_url": data_url(image), "detail": DETAIL}
                )
            content = parts if message.images else message.text
            if isinstance(message, ToolResult):
                yield {
                    "type": "function_call_output",
                    "call_id": message.call.id,
                    "output": content,
                }
            else:
                yield {"type": "message", "role": "user", "content": content}

    async def listed(self) -> list[str]:
        found = await self.server.json("/models")
        return [it.get("id") or it["slug"] for it in found.get("data") or found["models"]]


def _tool(spec: ToolSpec) -> Json:
    # Left out, `strict` would make every optional argument a required one.
    described = {"description": spec.description, "parameters": spec.parameters}
    return {"type": "function", "name": spec.wire_name, **described, "strict": False}


class _Reader:
    def __init__(self, model: ResponsesModel) -> None:
        self._model = model
        self._items: list[Json] = []
        self._open: dict[int, Json] = {}  # calls that are not done, by their place in the output
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._reply: Reply | None = None

    def take(self, event: Json) -> Iterator[Chunk]:
        match event["type"].removeprefix("response."):
            case "output_text.delta" | "refusal.delta":
                self._text.append(event["delta"])
                yield TextChunk(event["delta"])
            case "reasoning_summary_text.delta" | "reasoning_text.delta":
                self._reasoning.append(event["delta"])
                yield TextChunk(event["delta"], reasoning=True)
            case "output_item.added" if event["item"]["type"] == "function_call":
                call = self._open[event.get("output_index", 0)] = event["item"]
                yield CallChunk(call["call_id"], call["name"], "")
            case "function_call_arguments.delta":
                call = self._open[event.get("output_index", 0)]
                yield CallChunk(call["call_id"], call["name"], event["delta"])
            case "output_item.done":
                self._open.pop(event.get("output_index", 0), None)
                self._items.append(event["item"])
            case "failed":
                raise self._model.server.failure(None, as_text(event["response"]))
            case "completed" | "incomplete":
                response = event["response"]
                reason = (response.get("incomplete_details") or {}).get("reason")
                if usage := _usage(response.get("usage")):
                    yield usage
                if reason not in (None, "max_output_tokens"):
                    raise withheld(self._model.info.ref, reason)
                self._reply = self._finish(usage, event["type"] == "response.incomplete")

    def reply(self) -> Reply | None:
        return self._reply

    def _finish(self, usage: Usage | None, short: bool) -> Reply:
        calls = tuple(
            finished_call(it["call_id"], it["name"], it.get("arguments") or "", short or unfinished)
            for it in (*self._items, *self._open.values())
            if it["type"] == "function_call"
            for unfinished in [it.get("status") in ("incomplete", "in_progress")]
        )
        # Reasoning is refused unless the item that it led to follows it.
        whole = self._items and not short and self._items[-1]["type"] != "reasoning"
        state = ReasoningState(self._model.info.ref, self._items) if whole else None
        message = Assistant("".join(self._text), calls, "".join(self._reasoning), state)
        return Reply(message, usage, "length" if short else "end")


def _usage(usage: Json | None) -> Usage | None:
    if not usage or not usage.get("input_tokens"):
        return None
    details = usage.get("input_tokens_details") or {}
    cached, written = (details.get(key) or 0 for key in ("cached_tokens", "cache_write_tokens"))
    return Usage(1, usage["input_tokens"], cached, usage.get("output_tokens") or 0, written)
