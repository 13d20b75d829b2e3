"""GitHub's REST API and its MCP server, always with the user's own token."""

import base64
from typing import Any
from urllib.parse import quote, urlsplit

import httpx2

from atomic_agent.core.errors import ToolError
from atomic_agent.core.messages import Json
from atomic_agent.core.text import head, line
from atomic_agent.hosted.access import FILE_LIMIT, TOO_LARGE
from atomic_agent.hosted.settings import GitHubSettings
from atomic_agent.store.config import McpServer
from atomic_agent.tools.mcp_client import Connection
from atomic_agent.web.guards import Problem
from atomic_agent.web.server import is_loopback

TIMEOUT = 15
PULL_REQUEST_TOOLS = {"list_pull_requests", "pull_request_read"}
DOWN = "GitHub is not answering, or limits requests. Try again in a moment."
SIGN_IN = "Sign in with GitHub to go on."


def client_options(url: str) -> dict[str, Any]:
    return {"timeout": TIMEOUT, "trust_env": not is_loopback(urlsplit(url).hostname or "")}


class GitHub:
    def __init__(self, settings: GitHubSettings) -> None:
        self.settings = settings
        self._http = httpx2.AsyncClient(base_url=settings.api, **client_options(settings.api))

    async def get(self, token: str, path: str, /, **query: str | int) -> Any:
        """None if there is no such thing for this user. An outage never counts as a refusal."""
        headers = {
            "authorization": f"Bearer {token}",
            "accept": "application/vnd.github.text-match+json",
        }
        try:
            reply = await self._http.get(path, params=query, headers=headers)
            if reply.status_code == 200:
                return reply.json()
        except (httpx2.HTTPError, ValueError):
            raise Problem(502, DOWN) from None
        if reply.status_code == 401:
            raise Problem(401, SIGN_IN)
        limited = reply.status_code == 429 or "rate limit" in reply.text.lower()
        if limited or reply.status_code >= 500:
            raise Problem(502, DOWN)
        return None


class Remote:
    """A repository, as one user may see it."""

    def __init__(self, github: GitHub, token: str, about: Json) -> None:
        self._github, self._token = github, token
        self._branch: str = about["default_branch"]
        self.id = str(about["id"])
        self.name: str = about["full_name"]
        rights = about.get("permissions") or {}
        self.writable = bool(rights.get("push") or rights.get("admin"))

    async def file(self, path: str) -> bytes:
        found = await self._get(f"/repos/{self.name}/contents/{quote(path)}")
        if not isinstance(found, dict) or found.get("type") != "file":
            raise ToolError(f"{path} is not a file. Use list_repository_tree.")
        if found["size"] > FILE_LIMIT:
            raise ToolError(TOO_LARGE)
        return base64.b64decode(found["content"])

    async def tree(self) -> tuple[list[str], bool]:
        found = await self._get(f"/repos/{self.name}/git/trees/{quote(self._branch)}", recursive=1)
        return [it["path"] for it in found["tree"] if it["type"] == "blob"], found["truncated"]

    async def search(self, terms: list[str], limit: int) -> list[Json]:
        quoted = " ".join('"{}"'.format(it.replace('"', " ").replace("\\", " ")) for it in terms)
        found = await self._get("/search/code", q=f"{quoted} repo:{self.name}", per_page=limit)
        return [
            {
                "path": it["path"],
                "matches": [head(match["fragment"], 400) for match in it.get("text_matches", [])],
            }
            for it in found["items"]
            if str(it["repository"]["id"]) == self.id  # the token reaches other repositories too
        ]

    async def history(self, path: str, limit: int) -> list[Json]:
        query = {"path": path} if path else {}
        return [
            {
                "sha": it["sha"],
                "author": (it["commit"]["author"] or {}).get("name"),
                "date": (it["commit"]["author"] or {}).get("date"),
                "message": line(it["commit"]["message"], 300),
            }
            for it in await self._get(f"/repos/{self.name}/commits", per_page=limit, **query)
        ]

    async def pull_requests(self, tool: str, arguments: Json) -> object:
        if not (url := self._github.settings.mcp):
            raise ToolError("This service has no GITHUB_MCP_URL, so it cannot read pull requests.")
        headers = {
            "Authorization": f"Bearer {self._token}",
            "X-MCP-Readonly": "true",
            "X-MCP-Toolsets": "pull_requests",
        }
        owner, _, repo = self.name.partition("/")
        connection = Connection("github", McpServer(url=url, headers=headers), "")
        try:
            if missing := PULL_REQUEST_TOOLS - {it.name for it in await connection.start()}:
                raise ToolError(f"GitHub's MCP server does not offer {min(missing)}.")
            return await connection.call(tool, arguments | {"owner": owner, "repo": repo})
        finally:
            await connection.close()

    async def _get(self, path: str, /, **query: str | int) -> Any:
        if (found := await self._github.get(self._token, path, **query)) is None:
            raise ToolError(f"GitHub has no such thing in {self.name}.")
        return found
