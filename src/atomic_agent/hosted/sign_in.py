"""Signing in with GitHub, and what a user's own rights there let them do here."""

import asyncio
import base64
import hashlib
import logging
import re
import time
from typing import Any
from urllib.parse import quote

import httpx2
import msgspec
from authlib.integrations.base_client import OAuthError
from authlib.integrations.httpx_client import AsyncOAuth2Client
from cryptography.fernet import Fernet, InvalidToken

from atomic_agent.core.messages import Json
from atomic_agent.core.text import inert, line
from atomic_agent.hosted.access import Repository, User
from atomic_agent.hosted.github import DOWN, SIGN_IN, TIMEOUT, GitHub, Remote, client_options
from atomic_agent.hosted.settings import GitHubSettings
from atomic_agent.hosted.store import MISSING
from atomic_agent.store.sql import Sql
from atomic_agent.web.guards import Problem, hashed, matches, new_secret

CALLBACK = "/auth/github/callback"
LIFETIME = 30 * 86400
ATTEMPT = 600  # seconds to come back from GitHub
RECENT = 15  # seconds for which an open page keeps its rights
FAILED = "GitHub did not confirm the sign-in. Try again."

_NAME = re.compile(r"(?:.*?[^/][/:])??([\w-]+/(?!\.\.?$)[\w.-]+?)(?:\.git)?/?", re.ASCII)

logger = logging.getLogger(__name__)


class SignIns:
    def __init__(self, sql: Sql, settings: GitHubSettings, origin: str) -> None:
        self._sql, self._settings, self._origin = sql, settings, origin
        self._github = GitHub(settings)
        self._exchange = f"{settings.site}/login/oauth/access_token"
        self._box = Fernet(base64.urlsafe_b64encode(hashlib.sha256(settings.key.encode()).digest()))
        self._recent: dict[tuple[str, str], tuple[float, Repository]] = {}

    async def begin(self) -> tuple[str, str]:
        """Where the browser goes, and what it has to bring back in a cookie."""
        verifier = new_secret()
        async with self._client() as client:
            url, state = client.create_authorization_url(
                f"{self._settings.site}/login/oauth/authorize", code_verifier=verifier
            )
        return url, self._seal([state, verifier])

    async def finish(self, attempt: str, state: str, code: str) -> str:
        """The secret of a new sign-in."""
        expected, verifier = self._unseal(attempt, ATTEMPT) or ("", "")
        if not (code and matches(state, expected)):
            raise Problem(400, FAILED)
        token = await self._fetch(code=code, code_verifier=verifier)
        about = token and await self._github.get(token["access_token"], "/user")
        if not (token and about):
            raise Problem(400, FAILED)
        await self._admit(about["login"], token["access_token"])
        secret = new_secret()
        self._sql("DELETE FROM sign_ins WHERE expires < ?", time.time())
        self._sql(
            "INSERT INTO sign_ins (id, account, login, token, expires) VALUES (?, ?, ?, ?, ?)",
            *(hashed(secret), str(about["id"]), about["login"]),
            *(self._seal(token), time.time() + LIFETIME),
        )
        return secret

    def end(self, sign_in: str) -> None:
        self._sql("DELETE FROM sign_ins WHERE id = ?", sign_in)

    def user(self, sign_in: str) -> User:
        return self._stored(sign_in)[0]

    async def find(self, sign_in: str, name: str) -> Repository:
        if not (found := _NAME.fullmatch(name.strip())):
            raise Problem(400, "Name a repository as OWNER/NAME, or paste its address.")
        missing = (
            f"GitHub shows you no repository {found[1]}. "
            "Check the name, and that the GitHub App is installed on it."
        )
        return await self._ask(sign_in, f"/repos/{found[1]}", missing)

    async def open(self, sign_in: str, id: str, *, fresh: bool = True) -> Repository:
        key, now = (sign_in, id), time.monotonic()
        if not fresh and key in self._recent and now < self._recent[key][0]:
            self.user(sign_in)
            return self._recent[key][1]
        try:
            # By id, since a name can pass to another repository.
            repository = await self._ask(sign_in, f"/repositories/{id}", MISSING)
        except Problem:
            self._recent.pop(key, None)
            raise
        self._recent = {name: it for name, it in self._recent.items() if now < it[0]}
        self._recent[key] = now + RECENT, repository
        return repository

    async def _ask(self, sign_in: str, path: str, missing: str) -> Repository:
        user, token = await self._token(sign_in)
        try:
            await self._admit(user.login, token)
            about = await self._github.get(token, path)
        except Problem as error:
            if error.status == 401 and self._stored(sign_in)[1]["access_token"] == token:
                self.end(sign_in)  # it was revoked, and not just renewed meanwhile
            raise
        if not about:
            raise Problem(404, missing)
        return Remote(self._github, token, about)

    async def _admit(self, login: str, token: str) -> None:
        users, organizations = self._settings.users, self._settings.organizations
        if not (users or organizations) or users & {"*", login.lower()}:
            return
        for name in organizations:
            membership = await self._github.get(token, f"/user/memberships/orgs/{quote(name)}")
            if membership and membership["state"] == "active":
                return
        raise Problem(403, "Your GitHub account is not on this service's allow-list.")

    async def _token(self, sign_in: str) -> tuple[User, str]:
        """A refresh token works once, so one process renews it while the others wait."""
        while True:
            user, token, sealed = self._stored(sign_in)
            now = time.time()
            if not token.get("refresh_token") or now < token.get("expires_at", now + 61) - 60:
                return user, token["access_token"]
            if self._sql(
                "UPDATE sign_ins SET renewing = ? WHERE id = ? AND token = ? AND renewing < ?"
                " RETURNING id",
                *(now, sign_in, sealed, now - 2 * TIMEOUT),
            ):
                # A page that closes must not cut this short, or the new token would be lost.
                return user, await asyncio.shield(self._renew(sign_in, token["refresh_token"]))
            await asyncio.sleep(0.1)

    async def _renew(self, sign_in: str, refresh: str) -> str:
        try:
            token = await self._fetch(grant_type="refresh_token", refresh_token=refresh)
            if not token:
                self.end(sign_in)
                raise Problem(401, SIGN_IN)
            self._sql("UPDATE sign_ins SET token = ? WHERE id = ?", self._seal(token), sign_in)
            return str(token["access_token"])
        finally:
            self._sql("UPDATE sign_ins SET renewing = 0 WHERE id = ?", sign_in)

    async def _fetch(self, **grant: Any) -> Json | None:
        """None if GitHub says no."""
        try:
            async with self._client() as client:
                token = dict(await client.fetch_token(self._exchange, **grant))
        except OAuthError as error:  # such as incorrect_client_credentials, which is the operator's
            logger.warning("GitHub refused a sign-in: %s", line(inert(str(error.error))))
            return None
        except (httpx2.HTTPError, ValueError):
            raise Problem(502, DOWN) from None
        if "access_token" not in token:
            raise Problem(502, DOWN)
        return token

    def _stored(self, sign_in: str) -> tuple[User, Json, str]:
        query = "SELECT account, login, token FROM sign_ins WHERE id = ? AND expires > ?"
        for account, login, sealed in self._sql(query, sign_in, time.time()):
            if token := self._unseal(sealed):
                return User(account, login), token, sealed
        raise Problem(401, SIGN_IN)

    def _client(self) -> AsyncOAuth2Client:
        return AsyncOAuth2Client(
            self._settings.client_id,
            self._settings.client_secret,
            token_endpoint_auth_method="client_secret_post",
            redirect_uri=self._origin + CALLBACK,
            code_challenge_method="S256",
            **client_options(self._settings.site),
        )

    def _seal(self, value: object) -> str:
        return self._box.encrypt(msgspec.json.encode(value)).decode()

    def _unseal(self, sealed: str, ttl: int | None = None) -> Any:
        """None if it is too old, or was sealed with another key."""
        try:
            return msgspec.json.decode(self._box.decrypt(sealed.encode(), ttl))
        except InvalidToken:
            return None
