"""The routes, and who may use them."""

from collections.abc import Callable
from html import escape
from importlib import resources
from urllib.parse import urlsplit

import msgspec
from starlette.applications import Starlette
from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.routing import BaseRoute, Mount, Route, Router
from starlette.types import ASGIApp

from atomic_agent.hosted import actions, runs
from atomic_agent.hosted.handoff import Progress
from atomic_agent.hosted.service import Service, Visitor
from atomic_agent.hosted.sign_in import ATTEMPT, CALLBACK, LIFETIME, SignIns
from atomic_agent.hosted.view import View
from atomic_agent.store.sql import Unreachable
from atomic_agent.web.assets import assets
from atomic_agent.web.calls import calls
from atomic_agent.web.door import Door
from atomic_agent.web.guards import Guard, Problem, hashed, problem
from atomic_agent.web.live import Changes, live

BODY_LIMIT = 2 << 20
REFRESH = 5  # seconds between looks at a quiet page's rights
HINT = "Open the address that `atomic-agent hosted` printed when it started."


def team_application(service: Service, sign_ins: SignIns) -> ASGIApp:
    secure = service.origin.startswith("https:")
    # With this prefix, no other host of the domain can set them.
    session, attempt = (f"{'__Host-' * secure}planner-{it}" for it in ("session", "attempt"))

    def visitor(request: Request) -> Visitor:
        return Visitor(service, hashed(request.cookies.get(session, "")))

    def with_cookie(response: Response, name: str, value: str, seconds: int) -> Response:
        response.set_cookie(name, value, seconds, secure=secure, httponly=True, samesite="lax")
        return response

    async def index(request: Request) -> Response:
        try:
            visitor(request).user  # noqa: B018 - it raises for a stranger
        except Problem:
            return _page("", "stranger")
        return _page("", "member")

    async def begin(request: Request) -> Response:
        url, sealed = await sign_ins.begin()
        return with_cookie(RedirectResponse(url, 302), attempt, sealed, ATTEMPT)

    async def finish(request: Request) -> Response:
        state, code = (request.query_params.get(it, "") for it in ("state", "code"))
        try:
            secret = await sign_ins.finish(request.cookies.get(attempt, ""), state, code)
            response = with_cookie(RedirectResponse("/", 303), session, secret, LIFETIME)
        except Problem as error:
            response = _page("", "stranger", error)
        return with_cookie(response, attempt, "", 0)

    async def sign_out(request: Request) -> Response:
        sign_ins.end(visitor(request).sign_in)
        return with_cookie(JSONResponse(None), session, "", 0)

    routes = [
        Route("/", index),
        Route("/auth/github", begin),
        Route(CALLBACK, finish),
        Route("/auth/sign-out", sign_out, methods=["POST"]),
        *_inside(service, visitor),
    ]
    name = urlsplit(service.origin).hostname or ""
    return _guarded(service, routes, {f"[{name}]" if ":" in name else name}, None)


def local_application(service: Service, door: Door) -> ASGIApp:
    async def index(request: Request) -> Response:
        return _page(f"/{door.secret}", "owner")

    def admit(request: HTTPConnection) -> bool:
        return request.scope["path"].startswith(runs.PREFIX) or door.admit(request)

    inside = _inside(service, lambda _: Visitor(service, "local"))
    routes = [Route("/", index), Mount(f"/{door.secret}", routes=inside)]
    return _guarded(service, routes, door.server.hosts, admit)


def _inside(service: Service, visitor: Callable[[Request], Visitor]) -> list[BaseRoute]:
    async def state(request: Request) -> Response:
        id, who = request.path_params["id"], visitor(request)
        try:
            who.repository_of(id)
            changes = service.store.changes(id)
        except Problem:  # the stream says so, since a page cannot read a stream's status
            changes = Changes()
        return live(View(who, id, request.query_params.get("first", "")).state, changes, REFRESH)

    async def source(request: Request) -> Response:
        await visitor(request).may_read(id := request.path_params["id"])
        return Response(service.store.document(id).source, media_type="text/markdown")

    return [
        assets("web"),
        assets("hosted"),
        Route("/documents/{id}/state", state),
        Route("/documents/{id}/plan.md", source),
        *calls("/api", actions, visitor, censor=service.withheld),
    ]


def _guarded(
    service: Service,
    routes: list[BaseRoute],
    hosts: set[str] | None,
    admit: Callable[[HTTPConnection], bool] | None,
) -> ASGIApp:
    async def plan(request: Request) -> Response:
        secret = request.path_params["secret"]
        if request.method != "POST":
            body = msgspec.json.encode(await runs.hand_out(service, secret))
            return Response(msgspec.json.format(body), media_type="application/json")
        try:
            progress = msgspec.json.decode(await request.body(), type=Progress)
        except (msgspec.MsgspecError, UnicodeError) as error:
            return problem(400, f"The report is not valid: {error}.")
        await runs.record(service, secret, progress)
        return JSONResponse(None)

    async def health(request: Request) -> Response:
        try:
            service.store.sql("SELECT 1")
        except Unreachable:
            return JSONResponse({"status": "no database"}, 503)
        return JSONResponse({"status": "ok"})

    async def refuse(request: Request, error: Exception) -> Response:
        if isinstance(error, Problem):
            return problem(error.status, str(error))
        return problem(503, "The database is not answering.")

    app = Starlette(
        routes=[Route(runs.PREFIX + "{secret}", plan, methods=["GET", "POST"]), *routes],
        exception_handlers={Problem: refuse, Unreachable: refuse},
    )
    guard = Guard(app, hosts=hosts, admit=admit, hint=HINT, body_limit=BODY_LIMIT)
    # Outside the guard, since a load balancer asks by address and not by name.
    return Router([Route("/health", health)], redirect_slashes=False, default=guard)


def _page(root: str, who: str, error: Problem | None = None) -> Response:
    page = resources.files(__package__).joinpath("static/index.html").read_text("utf-8")
    html = page.format(root=root, who=who, problem=escape(str(error or "")))
    return HTMLResponse(html, error.status if error else 200)
