"""A stand-in for the llama-server program: its flags and routes, and one fixed answer."""

import json
import os
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


def flag(name):
    return sys.argv[sys.argv.index(name) + 1]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        slots = int(flag("--parallel"))
        settings = {"n_ctx": int(flag("--ctx-size")) // slots}
        self.answer(json.dumps({"default_generation_settings": settings, "total_slots": slots}))

    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        choice = {"delta": {"content": "Hello."}, "finish_reason": "stop"}
        self.answer(f"data: {json.dumps({'choices': [choice]})}\n\n")

    def answer(self, text):
        known = self.headers["authorization"] == f"Bearer {os.environ['LLAMA_API_KEY']}"
        self.send_response(200 if known else 401)
        self.end_headers()
        self.wfile.write(text.encode())


if __name__ == "__main__" and "--model" in sys.argv:
    print("system_info: CPU :", os.environ.get("FEATURES", "AVX2 = 1"), flush=True)
    if not Path(flag("--model")).read_bytes().startswith(b"GGUF"):
        sys.exit("error loading model: not a GGUF file")
    ThreadingHTTPServer((flag("--host"), int(flag("--port"))), Handler).serve_forever()
