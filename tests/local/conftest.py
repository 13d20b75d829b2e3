import hashlib
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from support import fake_llama


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_HEAD(self):
        self.begin(0)

    def do_GET(self):
        site = self.server
        start = int((self.headers["range"] or "=0-").split("=")[1].rstrip("-"))
        site.starts.append(start)
        if data := self.begin(start):
            self.wfile.write(site.spoil(data)[start : site.cut])

    def begin(self, start):
        data = self.server.files.get(self.path.rpartition("/")[2], b"")
        self.send_response(403 if not data else 206 if start else 200)
        self.send_header("content-length", len(data) - start)
        self.send_header("etag", f'"{hashlib.sha256(data).hexdigest()}"')
        self.send_header("x-repo-commit", "0" * 40)
        self.end_headers()
        return data


@pytest.fixture
def site(machine):
    """Stands for Hugging Face and for llama.cpp's releases. `files` are served by name."""
    site = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    site.files, site.starts, site.cut, site.spoil = {}, [], None, bytes
    threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
    url = f"http://127.0.0.1:{site.server_port}"
    machine.env |= {"HF_ENDPOINT": url, "ATOMIC_AGENT_LLAMA_RELEASES": url}
    machine.env["ATOMIC_AGENT_LLAMA_SOURCE"] = f"{url}/source.tar.gz"
    yield site
    machine.cli("models", "stop")
    site.shutdown()
    site.server_close()


@pytest.fixture
def program():
    return f"#!{sys.executable}\n{Path(fake_llama.__file__).read_text()}".encode()


@pytest.fixture
def own(machine, site, program):
    """A machine with a llama-server on its PATH, and the user's own file as local/mine."""
    for path, data in [("bin/llama-server", program), (".atomic-agent/models/mine.gguf", b"GGUF")]:
        (machine.home / path).parent.mkdir()
        (machine.home / path).write_bytes(data)
        (machine.home / path).chmod(0o700)
    machine.env["PATH"] = f"{machine.home}/bin:{machine.env['PATH']}"
    return machine
