"""Async functions as routes that `post` in live.js can call, with their arguments checked."""

import inspect
import sqlite3
from collections.abc import Awaitable, Callable
from types import ModuleType

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from atomic_agent.core.errors import AgentError
from atomic_agent.core.extras import needs
from atomic_agent.web.guards import Problem, problem


def calls(
    prefix: str,
    module: ModuleType,
    subject: Callable[[Request], object],
    *,
    censor: Callable[[str], str] = str,
    after: Callable[[], None] = lambda: None,
) -> list[Route]:
    """A route for each public async function that the module defines.

    Its first argument is `subject(request)`, and the JSON body, after `censor`, names the others.
    """
    return [
        Route(f"{prefix}/{name}", _endpoint(function, subject, censor, after), methods=["POST"])
        for name, function in inspect.getmembers(module, inspect.iscoroutinefunction)
        if function.__module__ == module.__name__ and not name.startswith("_")
    ]


def _endpoint(
    function: Callable[..., Awaitable[object]],
    subject: Callable[[Request], object],
    censor: Callable[[str], str],
    after: Callable[[], None],
) -> Callable[[Request], Awaitable[Response]]:
    _, *parameters = inspect.signature(function).parameters.values()
    fields = [
        (it.name, it.annotation) if it.default is it.empty else (it.name, it.annotation, it.default)
        for it in parameters
    ]
    body = msgspec.defstruct("Arguments", fields, forbid_unknown_fields=True)

    async def endpoint(request: Request) -> Response:
        try:
            arguments = msgspec.json.decode(censor((await request.body()).decode()), type=body)
        except (msgspec.MsgspecError, UnicodeError) as error:
            return problem(400, f"The request is not valid: {error}.")
        try:
            with needs("all"):
                result = await function(subject(request), **msgspec.structs.asdict(arguments))
        except (AgentError, OSError, ValueError, sqlite3.Error) as error:
            return problem(error.status if isinstance(error, Problem) else 400, str(error))
        finally:
            after()
        return Response(msgspec.json.encode(result), media_type="application/json")

    return endpoint
