"""Ollama's own protocol, the only one on which it can be kept from truncating in silence."""

from collections.abc import AsyncGenerator, Iterator, Sequence
from typing import Any, ClassVar

from msgspec.json import decode
from msgspec.structs import replace

from atomic_agent.core.errors import UsageError
from atomic_agent.core.messages import (
    Assistant,
    Json,
    ToolResult,
    Usage,
    finished_call,
    new_call_id,
)
from atomic_agent.core.model import CallChunk, Chunk, Reply, Request, TextChunk
from atomic_agent.models.adapter import (
    Adapter,
    Said,
    as_text,
    base64,
    present,
)
from atomic_agent.models.chat import function_tool, ollama_window
from atomic_agent.models.replay import has_images

WINDOW = 32_768  # Ollama's own default on most machines, 4,096, is too small for an agent


class OllamaModel(Adapter):
    path = "/api/chat"
    optional: ClassVar = {"effort": ("think",)}
    _abilities: list[str] | None = None

    async def ready(self) -> None:
        if self._abilities is not None:
            return
        shown = await self.probe("/api/show", body={"model": self.name})
        facts = shown.get("model_info") or {} if isinstance(shown, dict) else {}
        sizes = [size for key, size in facts.items() if key.endswith(".context_length")]
        # A window that is loaded and large enough is kept, since another would reload the model.
        wanted = self.info.context or max(await ollama_window(self, "") or 0, WINDOW)
        self.info = replace(self.info, context=min([wanted, *sizes[:1]]))
        if isinstance(shown, dict):
            self._abilities = shown.get("capabilities") or ["tools", "vision"]
            if "tools" not in self._abilities:
                self.info = replace(self.info, style="direct")

    def replays_cut_calls(self) -> bool:
        return True

    def events(self, request: Request) -> AsyncGenerator[Any]:
        abilities = self._abilities or ["tools", "vision"]
        if request.tools and "tools" not in abilities:
            raise UsageError(
                f"{self.info.ref} cannot call tools. Use it as a worker, or choose another model."
            )
        if "vision" not in abilities and "images" not in self.refused and has_images(request):
            raise self.go_blind()
        return self.server.records(self.path, self.body(request))

    def body(self, request: Request) -> Json:
        system = [{"role": "system", "content": request.system}] if request.system else []
        options = {
            "num_ctx": self.info.context,
            "num_predict": self.limit(request),
            "temperature": request.temperature,
        }
        thinks = "thinking" in (self._abilities or ())
        return present(
            {
                "model": self.name,
                "messages": [*system, *self.history(request)],
                "tools": [*map(function_tool, request.tools)] or None,
                "stream": True,
                "think": self.unless("effort", request.effort if thinks else None),
                "options": present(options),
                "keep_alive": "30m",  # the cache has to outlast a slow check
                "truncate": False,
                "shift": False,
            }
        )

    def reader(self) -> "_Reader":
        return _Reader()

    def assistant(self, message: Assistant) -> Iterator[Json]:
        calls = [
            {"id": call.id, "function": {"name": call.name, "arguments": decode(call.arguments)}}
            for call in message.calls
        ]
        more = {"thinking": message.reasoning or None, "tool_calls": calls or None}
        yield {"role": "assistant", "content": message.text} | present(more)

    def said(self, messages: Sequence[Said]) -> Iterator[Json]:
        for message in messages:
            item: Json = {"role": "user", "content": message.text}
            if isinstance(message, ToolResult):
                call = message.call
                item |= {"role": "tool", "tool_name": call.name, "tool_call_id": call.id}
            yield present(item | {"images": [*map(base64, message.images)] or None})

    async def listed(self) -> list[str]:
        names = [it["name"] for it in (await self.server.json("/api/tags"))["models"]]
        return [name.removesuffix(":latest") for name in names]

    async def loaded_window(self) -> int | None:
        await self.ready()
        return self.info.context


class _Reader:
    def __init__(self) -> None:
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._calls: list[CallChunk] = []
        self._last: Json | None = None

    def take(self, event: Json) -> Iterator[Chunk]:
        message = event.get("message") or {}
        if thought := message.get("thinking"):
            self._reasoning.append(thought)
            yield TextChunk(thought, reasoning=True)
        if text := message.get("content"):
            self._text.append(text)
            yield TextChunk(text)
        for call in message.get("tool_calls") or ():
            key, function = call.get("id") or new_call_id(), call["function"]
            arguments = as_text(function.get("arguments") or {})
            self._calls.append(CallChunk(key, function["name"], arguments))
            yield self._calls[-1]
        if event.get("done"):
            self._last = event

    def reply(self) -> Reply | None:
        if self._last is None:
            return None
        names = ("prompt_eval_count", "prompt_eval_cached_count", "eval_count")
        read, cached, made = (self._last.get(name) or 0 for name in names)
        short = self._last.get("done_reason") == "length"
        calls = tuple(finished_call(it.id, it.name, it.arguments, short) for it in self._calls)
        message = Assistant("".join(self._text), calls, "".join(self._reasoning))
        usage = Usage(1, max(read, cached), cached, made) if read else None
        return Reply(message, usage, "length" if short else "end")
