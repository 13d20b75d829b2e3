"""OpenAI's Chat Completions protocol, which most servers speak."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

from atomic_agent.core.errors import ModelError
from atomic_agent.core.messages import (
    Assistant,
    Json,
    ReasoningState,
    ToolResult,
    Usage,
    User,
    finished_call,
    new_call_id,
)
from atomic_agent.core.model import CallChunk, Chunk, Reply, Request, TextChunk
from atomic_agent.core.tool import ToolSpec
from atomic_agent.models.adapter import (
    DETAIL,
    WRONG_SHAPE,
    Adapter,
    Said,
    as_text,
    data_url,
    present,
    withheld,
)
from atomic_agent.models.replay import portable

GATEWAYS = ("openrouter", "vercel-ai-gateway")
CACHED = {"type": "ephemeral"}
FOREIGN_SIGNATURE = "skip_thought_signature_validator"


class ChatModel(Adapter):
    path = "/chat/completions"
    optional: ClassVar = {
        "max_tokens": ("max_completion_tokens",),
        "state": ("signature", "bound to a different", "encrypted content"),
        "unreasoned": ("reasoning_content is missing", "must be passed back"),
        "echo": ("reasoning_content",),
        "adjacent": ("roles must alternate", "role 'user' after role 'tool'"),
        "effort": ("reasoning_effort", "reasoningeffort", "'reasoning'", "support thinking"),
        "usage": ("stream_options",),
        "temperature": ("temperature",),
        "must_call": ("tool_choice",),
    }

    def replays_cut_calls(self) -> bool:
        return self.vendor not in GATEWAYS  # the models behind them want every call signed

    def body(self, request: Request) -> Json:
        system = [{"role": "system", "content": request.system}] if request.system else []
        limit = "max_completion_tokens" if "max_tokens" in self.refused else "max_tokens"
        effort = self.unless("effort", None if self.info.local else request.effort)
        body: Json = {
            "model": self.name,
            "messages": [*system, *self.history(request)],
            "stream": True,
            "stream_options": self.unless("usage", {"include_usage": True}),
            "tools": [*map(function_tool, request.tools)] or None,
            "tool_choice": self.unless("must_call", "required" if request.must_call else None),
            limit: self.limit(request),
            "temperature": self.unless("temperature", request.temperature),
        }
        if self.vendor in GATEWAYS:
            body["reasoning"] = effort and {"effort": effort}
        else:
            body["reasoning_effort"] = effort
        if self.vendor == "vercel-ai-gateway":
            body["providerOptions"] = {"gateway": {"caching": "auto"}}
        elif self.vendor == "openrouter" and "claude" in self.name and request.memo is not None:
            body["cache_control"] = CACHED
        return present(body)

    def reader(self) -> "_Reader":
        return _Reader(self.info.ref)

    def assistant(self, message: Assistant) -> Iterator[Json]:
        (state,) = self.own_state(message) or [{}]
        calls, extras = [], state.get("calls", {})
        for call in message.calls:
            function = {"name": call.name, "arguments": call.arguments}
            extra = extras.get(call.id)
            if self.vendor == "gemini" and message.calls[0].id not in extras:
                extra = {"google": {"thought_signature": FOREIGN_SIGNATURE}}
            item = {"id": call.id, "type": "function", "function": function}
            calls.append(present(item | {"extra_content": extra}))
        thought = self.unless("echo", message.reasoning if state.get("echo") else None)
        if "deepseek" in self.vendor or (
            "unreasoned" in self.refused and "echo" not in self.refused
        ):
            thought = thought or " "  # some count an empty one as missing
        yield present(
            {
                "role": "assistant",
                "content": message.text,
                "tool_calls": calls or None,
                "reasoning_content": thought or None,
                "reasoning_details": state.get("details"),
            }
        )

    def said(self, messages: Sequence[Said]) -> Iterator[Json]:
        results = [it for it in messages if isinstance(it, ToolResult)]
        for result in results:
            yield {"role": "tool", "tool_call_id": result.call.id, "content": result.text}
        # Only a user's message can carry images.
        shown = [User(f"[From {it.call.name}]", it.images) for it in results if it.images]
        for before, message in enumerate((*shown, *messages[len(results) :]), len(results)):
            if before and "adjacent" in self.refused:
                yield {"role": "assistant", "content": "Go on."}
            parts: list[Json] = [{"type": "text", "text": message.text}]
            for image in message.images:
                source = {"url": data_url(image), "detail": DETAIL if "gpt-" in self.name else None}
                parts.append({"type": "image_url", "image_url": present(source)})
            yield {"role": "user", "content": parts if message.images else message.text}

    async def listed(self) -> list[str]:
        return [it["id"] for it in (await self.server.json("/models"))["data"]]

    async def loaded_window(self) -> int | None:
        """Each kind of server tells it elsewhere. A trained maximum is of no use here."""
        root = self.server.root
        try:
            for it in await self.probe("/models", "data") or ():
                size = it.get("max_model_len") or it.get("context_length")
                if it["id"] == self.name and (size := size or it.get("context_window")):
                    return int(size)
            if not self.info.local:
                return None
            if size := await self.probe(f"{root}/props", "default_generation_settings", "n_ctx"):
                return int(size)  # llama.cpp
            for it in await self.probe(f"{root}/api/v1/models", "models") or ():  # LM Studio
                for loaded in it["loaded_instances"]:
                    if self.name in (it["key"], loaded["id"]):
                        return int(loaded["config"]["context_length"])
            return await ollama_window(self, root)
        except WRONG_SHAPE:
            return None


async def ollama_window(model: Adapter, root: str) -> int | None:
    for it in await model.probe(f"{root}/api/ps", "models") or ():
        if it.get("name") in (model.name, f"{model.name}:latest"):
            return int(it.get("context_length") or 0) or None
    return None


def function_tool(spec: ToolSpec) -> Json:
    function = {"name": spec.wire_name, "description": spec.description}
    return {"type": "function", "function": function | {"parameters": spec.parameters}}


class _Reader:
    def __init__(self, ref: str) -> None:
        self._ref = ref
        self._finish: str | None = None
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._calls: dict[str, tuple[str, list[str]]] = {}
        self._open: dict[tuple[int | None, str | None], str] = {}  # calls, by index and given id
        self._state: Json = {}
        self._usage: Usage | None = None
        self._cost: float | None = None

    def take(self, event: Json) -> Iterator[Chunk]:
        if (usage := event.get("usage")) and usage.get("prompt_tokens"):
            self._count(usage)
        for choice in (event.get("choices") or [])[:1]:
            self._finish = choice.get("finish_reason") or self._finish
            delta = choice.get("delta") or {}
            if thought := delta.get("reasoning_content") or delta.get("reasoning"):
                self._reasoning.append(thought)
                if delta.get("reasoning_content"):
                    self._state["echo"] = True
                yield TextChunk(thought, reasoning=True)
            for detail in delta.get("reasoning_details") or ():
                self._detail(detail)
            if content := delta.get("content") or delta.get("refusal"):
                yield from self._content(content)
            yield from filter(None, map(self._call, delta.get("tool_calls") or []))

    def _content(self, content: str | list[Json], reasoning: bool = False) -> Iterator[TextChunk]:
        if isinstance(content, str):
            (self._reasoning if reasoning else self._text).append(content)
            yield TextChunk(content, reasoning)
            return
        for part in content:  # Mistral's, when it reasons
            if part["type"] in ("text", "thinking"):
                yield from self._content(part[part["type"]], reasoning or part["type"] != "text")

    def _count(self, usage: Json) -> None:
        details = usage.get("prompt_tokens_details") or {}
        cached = details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or 0
        read, written = int(usage["prompt_tokens"]), details.get("cache_write_tokens") or 0
        # Some servers count reasoning in the total alone.
        made = max(usage.get("completion_tokens") or 0, (usage.get("total_tokens") or 0) - read)
        self._usage = Usage(1, read, int(cached), int(made), int(written))
        if isinstance(cost := usage.get("cost"), int | float):
            upstream = (usage.get("cost_details") or {}).get("upstream_inference_cost") or 0
            self._cost = float(cost + (upstream if usage.get("is_byok") else 0))

    def _detail(self, detail: Json) -> None:
        """A gateway streams one block of reasoning in pieces, and wants it back whole."""
        details = self._state.setdefault("details", [])
        field = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(detail["type"])
        last = details[-1] if details else {}
        if field and all(last.get(key) == detail.get(key) for key in ("type", "index")):
            text = last.pop(field, None) or ""
            text += detail.get(field) or ""  # with no other owner, it grows in place
            last |= {key: value for key, value in detail.items() if value} | {field: text}
        else:
            details.append(detail)

    def _call(self, delta: Json) -> CallChunk | None:
        function = delta.get("function") or {}
        name, piece = function.get("name") or "", function.get("arguments") or ""
        piece = as_text(piece) if isinstance(piece, dict) else piece + ""
        key = self._key(delta.get("index"), delta.get("id") or None, name, piece)
        known, pieces = self._calls.get(key, ("", []))
        self._calls[key] = (name := known or name, pieces)
        pieces.append(piece)
        if extra := delta.get("extra_content"):
            self._state.setdefault("calls", {})[portable(key)] = extra
        return CallChunk(key, name, piece) if name else None

    def _key(self, index: int | None, given: str | None, name: str, piece: str) -> str:
        """The call that a piece belongs to. Servers repeat or leave out the index, and the id."""
        key = self._open.get((index, given)) or (None if name else given)
        if key and name and piece.startswith("{"):
            known, pieces = self._calls[key]
            text = "".join(pieces)
            # The same call over again is no second one, since it would be run twice.
            if text and (known, text) != (name, piece) and not finished_call(key, name, text).cut:
                key = None
        key = key or (given if given and given not in self._calls else new_call_id())
        self._open[index, given] = self._open[index, None] = key
        return key

    def reply(self) -> Reply | None:
        if not self._finish:
            return None
        if self._finish in ("error", "insufficient_system_resource"):
            raise ModelError(f"{self._ref} broke off ({self._finish}).", retry=True)
        if self._finish == "content_filter":
            raise withheld(self._ref, self._finish)
        short = self._finish == "length"
        calls = tuple(
            finished_call(key, name, "".join(pieces), short)
            for key, (name, pieces) in self._calls.items()
        )
        state = ReasoningState(self._ref, [self._state]) if self._state else None
        message = Assistant("".join(self._text), calls, "".join(self._reasoning), state)
        return Reply(message, self._usage, "length" if short else "end", self._cost)
