"""A Chat Completions server on loopback that says what a test tells it to."""

import contextlib
import itertools
import json
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_ids = itertools.count()


@dataclass
class Say:
    text: str = ""
    calls: tuple = ()  # (name, arguments as JSON text)
    finish: str | None = "stop"  # None: the connection just closes
    status: int = 200
    delay: float = 0  # before the reply
    pace: float = 0  # between its chunks
    usage: tuple = (1000, 0, 100)  # tokens in, of which cached, and out

    def __add__(self, other):
        return Say(self.text + other.text, self.calls + other.calls)

    def events(self):
        def chunk(delta, finish=None):
            return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

        if self.text:
            yield chunk({"content": self.text})
        for index, (name, arguments) in enumerate(self.calls):
            opening = {"index": index, "id": f"call_{next(_ids)}", "type": "function"}
            yield chunk({"tool_calls": [opening | {"function": {"name": name, "arguments": ""}}]})
            for at in range(0, len(arguments), 200):
                piece = {"index": index, "function": {"arguments": arguments[at : at + 200]}}
                yield chunk({"tool_calls": [piece]})
        if self.finish:
            yield chunk({}, "tool_calls" if self.calls and self.finish == "stop" else self.finish)
            sent, cached, made = self.usage
            usage = {"prompt_tokens": sent, "completion_tokens": made, "total_tokens": sent + made}
            usage["prompt_tokens_details"] = {"cached_tokens": cached}
            yield {"choices": [], "usage": usage}


def call(name, /, **arguments):
    return Say(calls=((name, json.dumps(arguments)),))


def write(path, content):
    return call("fs_write", path=path, content=content)


def shell(command, **more):
    return call("shell_run", command=command, **more)


def task(id, files, **more):
    """A task whose goal names it, so that `by_task` can tell its worker's requests apart."""
    return {"id": id, "goal": f"Do <{id}>.", "files": files} | more


def delegate(*tasks, **more):
    return call("fusion_delegate", tasks=tasks, **more)


def in_turn(*replies):
    """A script that gives these replies in order, and then "Done." for ever."""
    left = list(replies)

    def script(request):
        reply = left.pop(0) if left else "Done."
        return reply(request) if callable(reply) else reply

    return script


def by_task(**replies):
    """A script for workers: each task has its own list of replies."""
    scripts = {name: in_turn(*its) for name, its in replies.items()}

    def script(request):
        first = request["messages"][1]["content"]
        return next(it for name, it in scripts.items() if f"<{name}>" in first)(request)

    return script


class Scripted:
    """`scripts` maps a model's name to a function from a request to a `Say` or plain text."""

    def __init__(self):
        self.scripts = {}
        self.requests = []
        self.hung_up = threading.Event()  # the client closed a stream before its end
        self._http = _Server(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._http.shutdown()
        self._http.server_close()

    def script(self, model, *replies):
        self.scripts[model] = in_turn(*replies)

    def sent(self, model):
        return [request for request in self.requests if request["model"] == model]

    def results(self, model):
        """The tool results in that model's latest request."""
        return [it["content"] for it in self.sent(model)[-1]["messages"] if it["role"] == "tool"]


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        if not self.path.endswith("/v1/models"):
            return self._json(404, {"error": {"message": "not found"}})
        return self._json(200, {"data": [{"id": name} for name in self.server.owner.scripts]})

    def do_POST(self):
        owner = self.server.owner
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if not self.path.endswith("/chat/completions") or request["model"] not in owner.scripts:
            return self._json(404, {"error": {"message": "no such model"}})
        owner.requests.append(request)
        reply = owner.scripts[request["model"]](request)
        reply = Say(reply) if isinstance(reply, str) else reply
        time.sleep(reply.delay)
        if reply.status != 200:
            return self._json(reply.status, {"error": {"message": reply.text or "it broke"}})
        try:
            self.send_response(200)
            self.send_header("content-type", "text/event-stream")
            self.end_headers()
            for event in reply.events():
                self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())
                time.sleep(reply.pace)
            if reply.finish:
                self.wfile.write(b"data: [DONE]\n\n")
        except OSError:
            owner.hung_up.set()

    def _json(self, status, body):
        with contextlib.suppress(OSError):
            self.send_response(status)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())
