"""Google's own protocol for Gemini."""

from collections.abc import AsyncGenerator, Iterator, Sequence
from typing import Any, ClassVar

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
    new_call_id,
)
from atomic_agent.core.model import CallChunk, Chunk, Reply, Request, TextChunk
from atomic_agent.models.adapter import Adapter, Said, as_text, base64, present, withheld
from atomic_agent.models.chat import FOREIGN_SIGNATURE

OURS = "own_"  # starts the id of a call that came with none
SHORT = ("MAX_TOKENS", "CONTINUATION")
RETRIED = ("MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "MALFORMED_RESPONSE", "OTHER")


class GeminiModel(Adapter):
    optional: ClassVar = {
        "state": ("signature",),
        "effort": ("thinking level", "thinking_level", "thinkinglevel"),
        "thinking": ("thinking",),
    }

    def events(self, request: Request) -> AsyncGenerator[Any]:
        path = f"/models/{self.name}:streamGenerateContent?alt=sse"
        return self.server.events(path, self.body(request))

    def body(self, request: Request) -> Json:
        functions = [
            {
                "name": it.wire_name,
                "description": it.description,
                "parametersJsonSchema": it.parameters,
            }
            for it in request.tools
        ]
        level = self.unless("effort", request.effort and request.effort.upper())
        thinking = present({"includeThoughts": True, "thinkingLevel": level})
        settings = {
            "maxOutputTokens": self.limit(request),
            "temperature": request.temperature,
            "thinkingConfig": self.unless("thinking", thinking),
        }
        system = {"parts": [{"text": request.system}]}
        return present(
            {
                "systemInstruction": system if request.system else None,
                "tools": [{"functionDeclarations": functions}] if functions else None,
                "contents": self.history(request),
                "generationConfig": present(settings),
            }
        )

    def reader(self) -> "_Reader":
        return _Reader(self.info.ref)

    def assistant(self, message: Assistant) -> Iterator[Json]:
        names = map(_named, message.calls)
        parts = [
            it | {"functionCall": call | next(names, {})}
            if (call := it.get("functionCall"))
            else it
            for it in self.own_state(message) or ()
        ]
        if not parts:
            parts = [{"text": message.text}] if message.text else []
            for index, call in enumerate(message.calls):
                function = _named(call) | {"args": msgspec.json.decode(call.arguments)}
                signature = None if index else FOREIGN_SIGNATURE
                parts.append(present({"functionCall": function, "thoughtSignature": signature}))
        yield {"role": "model", "parts": parts}

    def said(self, messages: Sequence[Said]) -> Iterator[Json]:
        answers: list[Json] = []
        parts: list[Json] = []
        for message in messages:
            if isinstance(message, ToolResult):
                response = {"error" if message.error else "output": message.text}
                answers.append({"functionResponse": _named(message.call) | {"response": response}})
            elif message.text:
                parts.append({"text": message.text})
            for image in message.images:
                parts.append({"inlineData": {"mimeType": image.media_type, "data": base64(image)}})
        # The answers to one turn's calls must be a turn of their own.
        return ({"role": "user", "parts": it} for it in (answers, parts) if it)

    async def listed(self) -> list[str]:
        found = await self.server.json("/models?pageSize=1000")
        return [it["name"].removeprefix("models/") for it in found["models"]]

    async def loaded_window(self) -> int | None:
        return int(await self.probe(f"/models/{self.name}", "inputTokenLimit") or 0) or None


def _named(call: ToolCall) -> Json:
    return {"name": call.name} | ({} if call.id.startswith(OURS) else {"id": call.id})


class _Reader:
    def __init__(self, ref: str) -> None:
        self._ref = ref
        self._parts: list[Json] = []
        self._calls: list[CallChunk] = []
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._usage: Usage | None = None
        self._finish: str | None = None

    def take(self, event: Json) -> Iterator[Chunk]:
        if reason := (event.get("promptFeedback") or {}).get("blockReason"):
            raise withheld(self._ref, reason)
        if (counts := event.get("usageMetadata")) and counts.get("promptTokenCount"):
            names = ("prompt", "cachedContent", "candidates", "thoughts")
            read, cached, made, thought = (counts.get(f"{it}TokenCount") or 0 for it in names)
            self._usage = Usage(1, read, cached, made + thought)
            yield self._usage
        for candidate in (event.get("candidates") or [])[:1]:
            self._finish = candidate.get("finishReason") or self._finish
            for part in (candidate.get("content") or {}).get("parts") or ():
                yield from self._part(part)

    def _part(self, part: Json) -> Iterator[Chunk]:
        if call := part.get("functionCall"):
            key = call.get("id") or OURS + new_call_id()
            self._calls.append(CallChunk(key, call["name"], as_text(call.get("args") or {})))
            yield self._calls[-1]
        elif text := part.get("text"):
            (self._reasoning if part.get("thought") else self._text).append(text)
            yield TextChunk(text, reasoning=bool(part.get("thought")))
        if call or part.get("thoughtSignature") or (part.get("text") and not part.get("thought")):
            self._parts.append(part)

    def reply(self) -> Reply | None:
        if not self._finish:
            return None
        if self._finish in RETRIED:
            raise ModelError(f"{self._ref} broke off ({self._finish}).", retry=True)
        if self._finish not in ("STOP", *SHORT):
            raise withheld(self._ref, self._finish)
        short = self._finish in SHORT
        calls = tuple(finished_call(it.id, it.name, it.arguments, short) for it in self._calls)
        signed = any("thoughtSignature" in part for part in self._parts)
        state = ReasoningState(self._ref, self._parts) if signed else None
        message = Assistant("".join(self._text), calls, "".join(self._reasoning), state)
        return Reply(message, self._usage, "length" if short else "end")
