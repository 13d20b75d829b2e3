"""A web site on loopback whose pages a test supplies."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


def page(body, kind="text/html; charset=utf-8", status=200):
    return status, {"content-type": kind}, body if isinstance(body, bytes) else body.encode()


def data(value, status=200):
    return page(json.dumps(value), "application/json", status)


def redirect(url):
    return 302, {"location": url}, b""


class Site:
    """`pages` maps a path to a response, or to a function from a request to one."""

    def __init__(self, host="127.0.0.1"):
        self.pages, self.hits = {}, []
        self._http = ThreadingHTTPServer((host, 0), _Handler)
        self._http.site = self
        self.port = self._http.server_port
        self.url = f"http://{host}:{self.port}"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._http.shutdown()
        self._http.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def respond(self):
        parts = urlsplit(self.path)
        self.query = dict(parse_qsl(parts.query))
        self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.site.hits.append(parts.path)
        found = self.server.site.pages.get(parts.path, page("Missing", status=404))
        status, headers, body = found(self) if callable(found) else found
        with contextlib.suppress(OSError):
            self.send_response(status)
            for name, value in (headers | {"content-length": len(body)}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    do_GET = do_POST = do_DELETE = respond
