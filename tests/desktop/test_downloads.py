import hashlib
import threading
import tomllib
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect
from support.desktop import button, link

WEIGHTS = bytes(range(256)) * 4
HALF = len(WEIGHTS) // 2


@pytest.fixture
def hub(machine, launch):
    """It knows one model, and stalls halfway until it is asked for the rest."""

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self, start=0):
            self.send_response(404 if "4B" not in self.path else 206 if start else 200)
            self.send_header("etag", hashlib.sha256(WEIGHTS).hexdigest())
            self.send_header("x-repo-commit", "0" * 40)
            self.send_header("content-length", len(WEIGHTS) - start)
            self.send_header("content-range", f"bytes {start}-{len(WEIGHTS) - 1}/{len(WEIGHTS)}")
            self.end_headers()

        def do_GET(self):
            start = int(self.headers.get("range", "bytes=0-")[6:-1])
            self.do_HEAD(start)
            self.wfile.write(WEIGHTS[start:] if start else WEIGHTS[:HALF])
            with suppress(OSError):
                self.rfile.read(1)  # until the client hangs up

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    machine.env["HF_ENDPOINT"] = f"http://127.0.0.1:{server.server_port}"
    yield
    server.shutdown()
    server.server_close()


def test_a_download_shows_progress_across_a_reload_and_can_be_paused(machine, hub, app, page):
    page.goto(app.url)
    link(page, "Settings").click()
    link(page, "Local").click()
    button(page, "Download qwen3.5-9b").click()
    expect(page.get_by_role("alert")).to_contain_text("HTTP 404")

    button(page, "Download qwen3.5-4b").click()
    expect(page.locator(".meter")).to_contain_text("50%")
    page.reload()
    expect(page.locator(".meter")).to_contain_text("50%")
    button(page, "Pause the download of qwen3.5-4b").click()
    button(page, "Download qwen3.5-4b").click()
    button(page, "Use qwen3.5-4b").click()
    expect(page.get_by_text("in use")).to_be_visible()
    assert (machine.state / "models/qwen3.5-4b.gguf").read_bytes() == WEIGHTS
    config = tomllib.loads((machine.state / "config.toml").read_text())
    assert (config["model"], config["workers"]) == ("lab/big", ["local/qwen3.5-4b"])
