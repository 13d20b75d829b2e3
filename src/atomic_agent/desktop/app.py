"""The routes, and who may use them."""

import pkgutil
from importlib import import_module, resources

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.types import ASGIApp

from atomic_agent.desktop import screens
from atomic_agent.desktop.desk import REFRESH, Desk
from atomic_agent.desktop.view import View
from atomic_agent.web.assets import assets
from atomic_agent.web.calls import calls
from atomic_agent.web.door import Door
from atomic_agent.web.guards import Guard, matches
from atomic_agent.web.live import live

HINT = "Only Atomic Agent's own window gets in. Open the address that it printed when it started."


def application(desk: Desk, door: Door) -> ASGIApp:
    page = resources.files(__package__).joinpath("static/index.html").read_text("utf-8")

    async def index(request: Request) -> Response:
        if not matches(request.query_params["token"], door.secret):
            return RedirectResponse(f"/?token={door.secret}")
        return HTMLResponse(page.replace("{secret}", door.secret))

    async def state(request: Request) -> Response:
        query = request.query_params
        view = View(desk, query.get("conversation"), query.get("first", ""))
        return live(view.state, desk.changes, REFRESH)

    inside: list[BaseRoute] = [assets("web"), assets("desktop"), Route("/state", state)]
    for module in pkgutil.iter_modules(screens.__path__):
        screen = import_module(f"{screens.__name__}.{module.name}")
        inside += calls(f"/{module.name}", screen, lambda _: desk, after=desk.relist)
    routes = [Route("/", index), Mount(f"/{door.secret}", routes=inside)]
    return Guard(Starlette(routes=routes), hosts=door.server.hosts, admit=door.admit, hint=HINT)
