"""A server on loopback that speaks each model protocol, and says what a test tells it to."""

import contextlib
import itertools
import json
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KINDS = ("openai-compatible", "openai", "anthropic", "gemini", "ollama")
SIGNATURE = "c2lnbmVkLXRob3VnaHQ="
READ, CACHED, MADE = 1000, 600, 100
_ids = itertools.count()


@dataclass
class Turn:
    text: str = ""
    calls: tuple = ()  # (name, arguments)
    thought: str = ""
    short: bool = False  # it stops at the output limit
    counted: bool = True
    keep: int | None = None  # send only so many events
    then: dict | None = None  # an event to end with
    pace: float = 0
    drip: bool = False  # a few bytes at a time
    ids: list = field(default_factory=list)

    def __post_init__(self):
        self.ids = [f"call_{next(_ids)}" for _ in self.calls]

    def each_call(self):
        return [(key, *call) for key, call in zip(self.ids, self.calls, strict=True)]


@dataclass
class Refusal:
    status: int
    body: object
    headers: dict = field(default_factory=dict)


@dataclass
class Seen:
    path: str
    headers: dict
    raw: bytes

    @property
    def body(self):
        return json.loads(self.raw)

    @property
    def history(self):
        body = self.body
        return body.get("messages") or body.get("input") or body["contents"]


def pieces(text, size=7):
    return [text[at : at + size] for at in range(0, len(text), size)]


def chat(turn):
    def chunk(delta, finish=None, **more):
        choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
        head = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m"}
        return head | {"choices": choices} | more

    yield chunk({"role": "assistant"})
    for piece in pieces(turn.thought):
        detail = {"type": "reasoning.text", "index": 0, "text": piece}
        yield chunk({"reasoning": piece, "reasoning_details": [detail]})
    if turn.thought:
        detail = {"type": "reasoning.text", "index": 0, "signature": SIGNATURE}
        yield chunk({"reasoning_details": [detail]})
    yield from (chunk({"content": piece}) for piece in pieces(turn.text))
    for index, (key, name, arguments) in enumerate(turn.each_call()):
        function = {"name": name, "arguments": ""}
        opening = {"index": index, "id": key, "type": "function", "function": function}
        yield chunk({"tool_calls": [opening]})
        for piece in pieces(json.dumps(arguments)):
            yield chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    yield chunk({}, "length" if turn.short else "tool_calls" if turn.calls else "stop")
    if turn.counted:
        usage = {"prompt_tokens": READ, "completion_tokens": MADE, "total_tokens": READ + MADE}
        yield chunk(
            {}, choices=[], usage=usage | {"prompt_tokens_details": {"cached_tokens": CACHED}}
        )
    yield "[DONE]"


def responses(turn):
    output, numbers = [], itertools.count()

    def event(kind, **more):
        return {"type": f"response.{kind}", "sequence_number": next(numbers)} | more

    def item(opening, whole, deltas):
        where = {"output_index": len(output)}
        yield event("output_item.added", item=opening, **where)
        for kind, more in deltas:
            yield event(kind, item_id=opening["id"], **where, **more)
        output.append(opening | whole)
        yield event("output_item.done", item=output[-1], **where)

    response = {"id": "r", "object": "response", "created_at": 1, "model": "m", "tools": []}
    response |= {"parallel_tool_calls": True, "tool_choice": "auto", "output": []}
    yield event("created", response=response)
    if turn.thought:
        summary = [{"type": "summary_text", "text": turn.thought}]
        yield from item(
            {"type": "reasoning", "id": "rs_1", "summary": []},
            {"summary": summary, "encrypted_content": SIGNATURE},
            [
                ("reasoning_summary_text.delta", {"summary_index": 0, "delta": piece})
                for piece in pieces(turn.thought)
            ],
        )
    if turn.text:
        part, first = {"type": "output_text", "text": "", "annotations": []}, {"content_index": 0}
        opening = {"type": "message", "id": "msg_1", "role": "assistant", "content": []}
        yield from item(
            opening | {"status": "in_progress"},
            {"status": "completed", "content": [part | {"text": turn.text}]},
            [("content_part.added", first | {"part": part})]
            + [
                ("output_text.delta", first | {"delta": piece, "logprobs": []})
                for piece in pieces(turn.text)
            ],
        )
    for key, name, arguments in turn.each_call():
        text = json.dumps(arguments)
        yield from item(
            {
                "type": "function_call",
                "id": f"fc_{key}",
                "call_id": key,
                "name": name,
                "arguments": "",
            },
            {"arguments": text, "status": "incomplete" if turn.short else "completed"},
            [("function_call_arguments.delta", {"delta": piece}) for piece in pieces(text)],
        )
    response = response | {"output": output}
    if turn.counted:
        response["usage"] = {
            "input_tokens": READ,
            "input_tokens_details": {"cached_tokens": CACHED, "cache_write_tokens": 0},
            "output_tokens": MADE,
            "output_tokens_details": {"reasoning_tokens": 10},
            "total_tokens": READ + MADE,
        }
    if turn.short:
        response["incomplete_details"] = {"reason": "max_output_tokens"}
    yield event("incomplete" if turn.short else "completed", response=response)


def anthropic(turn):
    indices = itertools.count()

    def block(opening, deltas):
        index = next(indices)
        yield {"type": "content_block_start", "index": index, "content_block": opening}
        yield from ({"type": "content_block_delta", "index": index, "delta": it} for it in deltas)
        yield {"type": "content_block_stop", "index": index}

    usage = {"input_tokens": READ - CACHED, "cache_read_input_tokens": CACHED, "output_tokens": 1}
    message = {"id": "m", "type": "message", "role": "assistant", "model": "m", "content": []}
    yield {"type": "message_start", "message": message | {"usage": usage if turn.counted else {}}}
    yield {"type": "ping"}
    if turn.thought:
        deltas = [{"type": "thinking_delta", "thinking": it} for it in pieces(turn.thought)]
        deltas.append({"type": "signature_delta", "signature": SIGNATURE})
        yield from block({"type": "thinking", "thinking": "", "signature": ""}, deltas)
    if turn.text:
        deltas = [{"type": "text_delta", "text": it} for it in pieces(turn.text)]
        yield from block({"type": "text", "text": ""}, deltas)
    for key, name, arguments in turn.each_call():
        text = json.dumps(arguments)
        deltas = [{"type": "input_json_delta", "partial_json": it} for it in pieces(text)]
        yield from block({"type": "tool_use", "id": key, "name": name, "input": {}}, deltas)
    stop = "max_tokens" if turn.short else "tool_use" if turn.calls else "end_turn"
    usage = {"output_tokens": MADE} if turn.counted else {}
    yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}
    yield {"type": "message_stop"}


def gemini(turn):
    parts = [{"text": it, "thought": True} for it in pieces(turn.thought)]
    first = len(parts)
    parts += [{"text": it} for it in pieces(turn.text)]
    if turn.calls:
        first = len(parts)
    parts += [{"functionCall": {"name": name, "args": it}} for name, it in turn.calls]
    parts.append({"text": ""})
    if turn.thought:
        parts[first]["thoughtSignature"] = SIGNATURE
    for part in parts[:-1]:
        yield {"candidates": [{"content": {"role": "model", "parts": [part]}}]}
    last = {"content": {"role": "model", "parts": parts[-1:]}}
    usage = {"promptTokenCount": READ, "cachedContentTokenCount": CACHED}
    usage |= {"candidatesTokenCount": MADE - 10, "thoughtsTokenCount": 10}
    yield {"candidates": [last | {"finishReason": "MAX_TOKENS" if turn.short else "STOP"}]} | (
        {"usageMetadata": usage} if turn.counted else {}
    )


def ollama(turn):
    def line(**message):
        return {
            "model": "m",
            "message": {"role": "assistant", "content": ""} | message,
            "done": False,
        }

    yield from (line(thinking=piece) for piece in pieces(turn.thought))
    yield from (line(content=piece) for piece in pieces(turn.text))
    for name, arguments in turn.calls:
        yield line(tool_calls=[{"function": {"name": name, "arguments": arguments}}])
    usage = {"prompt_eval_count": READ, "prompt_eval_cached_count": CACHED, "eval_count": MADE}
    ending = {"done": True, "done_reason": "length" if turn.short else "stop"}
    yield line() | ending | (usage if turn.counted else {})


ENDPOINTS = {
    "/v1/chat/completions": chat,
    "/v1/responses": responses,
    "/v1/messages": anthropic,
    ":streamGenerateContent?alt=sse": gemini,
    "/api/chat": ollama,
}


def frame(render, event):
    if render is ollama:
        return f"{json.dumps(event)}\n"
    name = f"event: {event['type']}\n" if "type" in event and event != "[DONE]" else ""
    name += "" if render is gemini else ": a comment\n"
    return f"{name}data: {event if event == '[DONE]' else json.dumps(event)}\r\n\r\n"


class Wire:
    """`script` holds replies, or functions of the request; `documents` answers other paths."""

    def __init__(self, context=None):
        self.script = []
        self.documents = {}
        self.seen = []
        self.fetched = []
        self.hung_up = threading.Event()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        if context:
            self._http.socket = context.wrap_socket(self._http.socket, server_side=True)
        self.root = f"http{'s' if context else ''}://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()

    def url(self, kind):
        return f"{self.root}/v1" if kind.startswith("openai") else self.root

    def close(self):
        self._http.shutdown()
        self._http.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        owner = self.server.owner
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        seen = Seen(self.path, {key.lower(): it for key, it in self.headers.items()}, raw)
        render = next((it for end, it in ENDPOINTS.items() if self.path.endswith(end)), None)
        if render:
            owner.seen.append(seen)
            reply = owner.script.pop(0) if owner.script else Turn("Done.")
        else:
            owner.fetched.append(seen)
            reply = owner.documents.get(self.path.partition("?")[0], Refusal(404, "not found"))
        reply = reply(seen) if callable(reply) else reply
        try:
            if isinstance(reply, Turn):
                self._stream(render, reply)
            else:
                self._whole(reply if isinstance(reply, Refusal) else Refusal(200, reply))
        except OSError:
            owner.hung_up.set()

    do_GET = do_POST

    def _stream(self, render, turn):
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        for event in [*list(render(turn))[: turn.keep], *filter(None, [turn.then])]:
            data = frame(render, event).replace("\\u00e9", "é").encode()
            for piece in pieces(data, 3) if turn.drip else [data]:
                self.wfile.write(piece)
            time.sleep(turn.pace)

    def _whole(self, reply):
        with contextlib.suppress(OSError):
            self.send_response(reply.status)
            for name, value in ({"content-type": "application/json"} | reply.headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(json.dumps(reply.body).encode())
