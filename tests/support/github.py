"""GitHub's OAuth, REST and MCP endpoints, on loopback."""

import base64
import contextlib
import hashlib
import json
import secrets
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

CLIENT_ID, CLIENT_SECRET = "client-1", "client-secret-1"
FILES = {
    "README.md": b"# Shop\r\n\r\nA small shop.\r\n",
    "shop/cart.py": b"def total(prices):\n    return 0\n",
    "logo.png": b"\x89PNG\0\0",
    "big.txt": b"x" * 300_000,
    ".env": b"TOTAL=hunter2\n",
}
REPOSITORIES = {"acme/shop": 101, "acme/vault": 102}
ACCOUNTS = {"ada": 1, "grace": 2, "reader": 3, "outsider": 4}


class GitHub:
    def __init__(self):
        self.reset()
        self.tokens, self.codes, self.refresh_tokens = {}, {}, {}
        self._http = _Server(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()

    def reset(self):
        self.visitor = "ada"  # who is signed in to it, in the browser that comes next
        self.rights = {
            "acme/shop": {"ada": "push", "grace": "push", "reader": "pull"},
            "acme/vault": {"ada": "push"},
        }
        self.members = {"acme": {"ada", "grace"}}
        self.lifetime = 8 * 3600
        self.down = False
        self.mcp_tools = ["list_pull_requests", "pull_request_read", "merge_pull_request"]
        self.mcp_calls = []  # (headers, params)

    def close(self):
        self._http.shutdown()
        self._http.server_close()

    def authorize(self, query):
        assert (query["client_id"], query["code_challenge_method"]) == (CLIENT_ID, "S256")
        self.codes[code := secrets.token_hex()] = self.visitor, query["code_challenge"]
        return f"{query['redirect_uri']}?{urlencode({'code': code, 'state': query['state']})}"

    def exchange(self, form):
        login = self.refresh_tokens.pop(form.get("refresh_token"), None)
        if form.get("code") in self.codes:
            asker, challenge = self.codes.pop(form["code"])
            digest = hashlib.sha256(form["code_verifier"].encode()).digest()
            login = base64.urlsafe_b64encode(digest).rstrip(b"=").decode() == challenge and asker
        if not login or form["client_secret"] != CLIENT_SECRET:
            return {"error": "bad_verification_code"}
        access, refresh = f"ghu_{secrets.token_hex()}", f"ghr_{secrets.token_hex()}"
        self.tokens[access] = self.refresh_tokens[refresh] = login
        token = {"access_token": access, "refresh_token": refresh, "token_type": "bearer"}
        return token | {"expires_in": self.lifetime}

    def rest(self, login, path, query):
        match path.strip("/").split("/"):
            case ["user"]:
                return {"id": ACCOUNTS[login], "login": login}
            case ["user", "memberships", "orgs", name] if login in self.members.get(name, ()):
                return {"state": "active"}
            case ["search", "code"]:
                found = [("shop/cart.py", 101), (".env", 101), ("keys.txt", 102)]
                return {"items": [{"path": it, "repository": {"id": id}} for it, id in found]}
            case ["repositories", id]:
                name = next((it for it, own in REPOSITORIES.items() if str(own) == id), "a/b")
                return self.rest(login, f"repos/{name}", query)
            case ["repos", owner, repo, *rest] if login in self.rights.get(f"{owner}/{repo}", ()):
                return self._inside(login, f"{owner}/{repo}", rest)
        return None

    def _inside(self, login, name, rest):
        match rest:
            case []:
                rights = {"pull": True, "push": self.rights[name][login] == "push"}
                about = {"id": REPOSITORIES[name], "full_name": name, "default_branch": "main"}
                return about | {"permissions": rights}
            case ["contents", *path] if data := FILES.get("/".join(path)):
                content = base64.encodebytes(data).decode()
                return {"type": "file", "size": len(data), "content": content}
            case ["git", "trees", "main"]:
                tree = [{"path": it, "type": "blob"} for it in FILES]
                return {"tree": [*tree, {"path": "shop", "type": "tree"}], "truncated": False}
            case ["commits"]:
                author = {"name": "Ada", "date": "2026-12-01T10:00:00Z"}
                return [{"sha": "a" * 40, "commit": {"author": author, "message": "Add a cart"}}]
        return None

    def mcp(self, headers, message):
        match message["method"]:
            case "initialize":
                about = {"serverInfo": {"name": "github", "version": "1"}}
                return about | {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
            case "tools/list":
                schema = {"type": "object"}
                return {"tools": [{"name": it, "inputSchema": schema} for it in self.mcp_tools]}
        self.mcp_calls.append(({key.lower(): it for key, it in headers.items()}, message["params"]))
        return {"content": [{"type": "text", "text": '[{"number": 7, "title": "Add coupons"}]'}]}


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        github, parts = self.server.owner, urlsplit(self.path)
        query = dict(parse_qsl(parts.query))
        if parts.path == "/login/oauth/authorize":
            return self._send(302, {}, location=github.authorize(query))
        if parts.path == "/mcp":
            return self._send(405, {})
        if github.down:
            return self._send(503, {"message": "Unavailable"})
        if not (login := self._login()):
            return self._send(401, {"message": "Bad credentials"})
        found = github.rest(login, unquote(parts.path.removeprefix("/api/v3")), query)
        return (
            self._send(404, {"message": "Not Found"}) if found is None else self._send(200, found)
        )

    def do_POST(self):
        github = self.server.owner
        body = self.rfile.read(int(self.headers["content-length"])).decode()
        if self.path == "/login/oauth/access_token":
            return self._send(200, github.exchange(dict(parse_qsl(body))))
        if not self._login():
            return self._send(401, {})
        if "id" not in (message := json.loads(body)):
            return self._send(202, {})
        result = github.mcp(self.headers, message)
        return self._send(200, {"jsonrpc": "2.0", "id": message["id"], "result": result})

    def _login(self):
        return self.server.owner.tokens.get(self.headers["authorization"].removeprefix("Bearer "))

    def _send(self, status, body, **headers):
        with contextlib.suppress(OSError):
            self.send_response(status)
            for name, value in {"content-type": "application/json", **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())
