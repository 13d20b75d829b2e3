"""What every request passes before an application sees it."""

import hashlib
import hmac
import secrets
from collections.abc import Callable, Collection

from starlette.datastructures import MutableHeaders
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from atomic_agent.core.errors import AgentError

BODY_LIMIT = 32 << 20

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self' data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)
HEADERS = {
    "content-security-policy": POLICY,
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",  # with no-referrer, a page's own forms have no Origin
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
}

Admit = Callable[[HTTPConnection], bool]


class Problem(AgentError):
    """An error that has an HTTP status of its own."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def new_secret() -> str:
    return secrets.token_urlsafe(32)


def hashed(secret: str) -> str:
    """What is stored in a secret's place."""
    return hashlib.sha256(secret.encode()).hexdigest()


def matches(given: str | None, secret: str) -> bool:
    """In constant time."""
    return bool(secret) and hmac.compare_digest((given or "").encode(), secret.encode())


def bearer(secret: str) -> Admit:
    """Admits requests with `Authorization: Bearer SECRET`."""

    def admit(request: HTTPConnection) -> bool:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        return scheme.lower() == "bearer" and matches(given.strip(), secret)

    return admit


def problem(status: int, message: str) -> Response:
    """An error, in the shape that pages and OpenAI's clients both read."""
    return JSONResponse({"error": {"message": message}}, status)


class Guard:
    """Checks Host, Origin, `admit` and the body's size, and gives each reply a strict policy.

    `hosts` are the names, without a port, that this server goes by; None allows any. `admit=None`
    leaves signing in to the application. `hint` tells a client that was not admitted what to do.
    """

    def __init__(
        self,
        app: ASGIApp,
        *,
        hosts: Collection[str] | None,
        admit: Admit | None,
        hint: str = "This needs the server's key.",
        body_limit: int = BODY_LIMIT,
    ) -> None:
        self._app = RequestBodyLimitMiddleware(app, body_limit)  # also counts a chunked body
        self._hosts = hosts
        self._admit = admit
        self._hint = hint
        self._body_limit = body_limit

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        app = self._refusal(HTTPConnection(scope)) or self._app
        return await app(scope, receive, send_with_headers)

    def _refusal(self, request: HTTPConnection) -> Response | None:
        host = request.headers.get("host", "").lower()
        name = host if host.endswith("]") else host.rsplit(":", 1)[0]
        if self._hosts is not None and name not in self._hosts:
            return problem(403, "This server does not go by that host name.")
        if _from_elsewhere(request, host):
            return problem(403, "Requests from other sites are refused.")
        if self._admit and not self._admit(request):
            return problem(401, self._hint)
        if int(request.headers.get("content-length", 0)) > self._body_limit:
            return problem(413, f"A request can have {self._body_limit:,} bytes at most.")
        return None


def _from_elsewhere(request: HTTPConnection, host: str) -> bool:
    """Another site may link to a page, and do nothing else. Another port is another site."""
    headers = request.headers
    if "origin" in headers:
        return headers["origin"].lower() not in (f"http://{host}", f"https://{host}")
    link = request.scope.get("method") == "GET" and headers.get("sec-fetch-dest") == "document"
    return headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and not link
