"""Letting one person into a server on loopback."""

from starlette.requests import HTTPConnection

from atomic_agent.web.guards import matches, new_secret
from atomic_agent.web.server import Server


class Door:
    """The page has the secret in its query, and all that it loads has it in its path.

    There is no cookie: a browser would send that to every other port of this machine too.
    """

    def __init__(self, server: Server) -> None:
        self.server = server
        self.secret = new_secret()
        self.url = f"{server.url}/?token={self.secret}"
        self._ticket = ""

    def single_use_url(self) -> str:
        """For a browser's command line, which other programs can read."""
        self._ticket = new_secret()
        return f"{self.server.url}/?token={self._ticket}"

    def admit(self, request: HTTPConnection) -> bool:
        if request.scope["path"] != "/":
            return matches(request.scope["path"].lstrip("/").partition("/")[0], self.secret)
        token = request.query_params.get("token")
        if matches(token, self._ticket):
            self._ticket = ""
            return True
        return matches(token, self.secret)
