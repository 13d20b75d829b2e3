"""Anthropic's Messages protocol."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

import msgspec

from atomic_agent.core.errors import ModelError
from atomic_agent.core.messages import (
    Assistant,
    Json,
    ReasoningState,
    ToolCall,
    ToolResult,
    Usage,
    finished_call,
)
from atomic_agent.core.model import CallChunk, Chunk, Reply, Request, TextChunk
from atomic_agent.models.adapter import Adapter, Said, as_text, base64, present, withheld

CACHED = {"type": "ephemeral"}
BINDING_BETA = "thinking-binding-controls-2026-08-01"
WIDE = 8  # calls in one step, whose blocks come near the 20 that the cache looks back over
SHORT = ("max_tokens", "model_context_window_exceeded", "pause_turn")


class AnthropicModel(Adapter):
    path = "/messages"
    usual_limit = 32_000
    optional: ClassVar = {
        "binding": ("bound to a different",),
        "state": ("invalid `signature`", "invalid signature"),
        "thinking": ("adaptive",),
        "effort": ("effort", "output_config"),
        "eager": ("eager_input_streaming",),
        "temperature": ("temperature",),
        "following": ("cache_control",),
    }

    def body(self, request: Request) -> Json:
        thinking: Json = {"type": "adaptive", "display": "summarized"}
        if "binding" in self.refused:  # the prefix has changed under some earlier thinking
            thinking["block_binding"] = {"prefix_mismatch_behavior": "drop_block"}
            self.server.headers["anthropic-beta"] = BINDING_BETA
        # Without this, arguments are held back, and a planner's overlong goal could not be cut.
        eager = self.unless("eager", {"eager_input_streaming": True}) or {}
        tools = [
            {"name": it.wire_name, "description": it.description, "input_schema": it.parameters}
            | eager
            for it in request.tools
        ]
        system = [{"type": "text", "text": request.system, "cache_control": CACHED}]
        return present(
            {
                "model": self.name,
                "max_tokens": self.limit(request),
                "system": system if request.system else None,
                "tools": tools or None,
                "messages": self._messages(request),
                "stream": True,
                # Writing to the cache costs extra, and a lone question is never read again.
                "cache_control": self.unless("following", None if request.memo is None else CACHED),
                "thinking": self.unless("thinking", thinking),
                "output_config": self.unless(
                    "effort", request.effort and {"effort": request.effort}
                ),
                "temperature": self.unless("temperature", request.temperature),
            }
        )

    def _messages(self, request: Request) -> list[msgspec.Raw]:
        items = self.history(request)
        if len(items) < 3 or any(isinstance(it, Assistant) for it in request.messages[-WIDE:]):
            return items
        # Where the last request ended has to be marked, or the whole history is paid for again.
        ended = msgspec.json.decode(items[-3])
        for block in ended["content"][-1:]:
            block["cache_control"] = CACHED
        return [*items[:-3], msgspec.Raw(msgspec.json.encode(ended)), *items[-2:]]

    def reader(self) -> "_Reader":
        return _Reader(self.info.ref)

    def assistant(self, message: Assistant) -> Iterator[Json]:
        calls = map(_tool_use, message.calls)
        own = self.own_state(message) or ()
        blocks = [next(calls, it) if it["type"] == "tool_use" else it for it in own]
        yield {"role": "assistant", "content": blocks or [*_text(message.text), *calls]}

    def said(self, messages: Sequence[Said]) -> Iterator[Json]:
        blocks: list[Json] = []
        for message in messages:
            content = _text(message.text)
            for image in message.images:
                source = {"type": "base64", "media_type": image.media_type, "data": base64(image)}
                content.append({"type": "image", "source": source})
            if isinstance(message, ToolResult):
                result = {"type": "tool_result", "tool_use_id": message.call.id}
                content = content or _text("Failed." * message.error)  # an error may not be empty
                content = [result | {"content": content, "is_error": message.error}]
            blocks += content
        yield {"role": "user", "content": blocks}

    async def listed(self) -> list[str]:
        return [it["id"] for it in (await self.server.json("/models?limit=1000"))["data"]]

    async def loaded_window(self) -> int | None:
        return int(await self.probe(f"/models/{self.name}", "max_input_tokens") or 0) or None


def _text(text: str) -> list[Json]:
    return [{"type": "text", "text": text}] if text.strip() else []  # a blank block is refused


def _tool_use(call: ToolCall) -> Json:
    arguments = msgspec.json.decode(call.arguments)
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments}


class _Reader:
    def __init__(self, ref: str) -> None:
        self._ref = ref
        self._blocks: dict[int, tuple[Json, list[str]]] = {}  # each opening, and its pieces
        self._counts: Json = {}
        self._stop: str | None = None
        self._reply: Reply | None = None

    def take(self, event: Json) -> Iterator[Chunk]:
        match event["type"]:
            case "message_start" | "message_delta":
                self._counts |= present(event.get("message", event).get("usage") or {})
                self._stop = event.get("delta", {}).get("stop_reason") or self._stop
                if usage := self._usage():
                    yield usage
            case "content_block_start":
                block = event["content_block"]
                self._blocks[event["index"]] = (block, [])
                if block["type"] == "tool_use":
                    yield CallChunk(block["id"], block["name"], "")
            case "content_block_delta":
                yield from self._delta(*self._blocks[event["index"]], event["delta"])
            case "message_stop":
                self._reply = self._finish()

    def reply(self) -> Reply | None:
        return self._reply

    def _delta(self, block: Json, pieces: list[str], delta: Json) -> Iterator[Chunk]:
        match delta["type"]:
            case "text_delta" | "thinking_delta":
                pieces.append(delta[block["type"]])
                yield TextChunk(pieces[-1], reasoning=block["type"] == "thinking")
            case "signature_delta":
                block["signature"] = (block.get("signature") or "") + delta["signature"]
            case "input_json_delta" if block["type"] == "tool_use":
                pieces.append(delta["partial_json"])
                yield CallChunk(block["id"], block["name"], pieces[-1])

    def _usage(self) -> Usage | None:
        names = ("input", "cache_read_input", "cache_creation_input", "output")
        fresh, cached, written, made = (self._counts.get(f"{it}_tokens", 0) for it in names)
        read = fresh + cached + written
        return Usage(1, read, cached, made, written) if read else None

    def _finish(self) -> Reply:
        if self._stop == "refusal":
            raise withheld(self._ref, self._stop)
        if self._stop == "schema_enforcement_failed":
            raise ModelError(f"{self._ref} broke off ({self._stop}).", retry=True)
        short = self._stop in SHORT
        blocks, calls, said = [], [], {"text": "", "thinking": ""}
        for block, pieces in self._blocks.values():
            kind, text = block["type"], "".join(pieces)
            if kind == "tool_use":
                arguments = text or as_text(block.get("input") or {})
                calls.append(finished_call(block["id"], block["name"], arguments, short))
                blocks += [] if calls[-1].cut else [_tool_use(calls[-1])]
            elif kind in said:
                text = (block.get(kind) or "") + text
                said[kind] += text
                blocks += _text(text) if kind == "text" else [block | {kind: text}]
            else:
                blocks.append(block)
        signed = not short and any("thinking" in block["type"] for block in blocks)
        state = ReasoningState(self._ref, blocks) if signed else None
        message = Assistant(said["text"], tuple(calls), said["thinking"], state)
        return Reply(message, self._usage(), "length" if short else "end")
