"""Sign in with ChatGPT: OpenAI's flow for open-source apps, which then draw on the user's plan."""

import asyncio
import base64
import hashlib
import os
import secrets
import threading
import time
import uuid
from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import parse_qsl, urlencode

import msgspec
from msgspec import Struct

from atomic_agent.core.errors import AgentError, ModelError, UsageError
from atomic_agent.core.messages import Json
from atomic_agent.core.text import line
from atomic_agent.models.http import Server
from atomic_agent.store.files import exclusive
from atomic_agent.store.keys import save_key, saved_key

LOGIN, HOST, CLIENT = "chatgpt", "chatgpt.host", "chatgpt.client"  # names of saved keys
RESOURCE = "https://api.openai.com/v1"
PLAN_SCOPE = "chatgpt.tokens.use.direct"
SCOPES = f"openid profile email offline_access resource.invoke {PLAN_SCOPE}"
CALLBACK = "/auth/callback"
PATIENCE = 600
AGAIN = "Run: atomic-agent login"


class Login(Struct):
    client: str
    access: str
    refresh: str
    expires: float


def issuer() -> str:
    return os.environ.get("ATOMIC_AGENT_CHATGPT_ISSUER") or "https://auth.openai.com"


async def sign_in(state: str, visit: Callable[[str], object]) -> str:
    """Have `visit` send the user to a page, and wait for them. Returns the account's address."""
    host, known = saved_key(state, HOST), saved_key(state, CLIENT)
    host_id = host.value if host else uuid.uuid4().urn
    save_key(state, HOST, host_id)
    verifier, nonce, mark = (secrets.token_urlsafe(32) for _ in range(3))
    digest = hashlib.sha256(verifier.encode()).digest()
    query = {
        "response_type": "code",
        "client_id": known.value if known else "dynamic_agent_client",
        "ext_agent_host_id": host_id,
        "scope": SCOPES,
        "resource": RESOURCE,
        "state": mark,
        "nonce": nonce,
        "code_challenge": base64.urlsafe_b64encode(digest).rstrip(b"=").decode(),
        "code_challenge_method": "S256",
    } | ({} if known else {"agent_name_hint": "Atomic Agent"})
    redirect, answer = await _authorize(query, visit)
    client = answer.get("client_id") or (known and known.value)
    if "code" not in answer or not client:
        raise AgentError(f"The sign-in was refused ({line(answer.get('error', 'no code'))}).")
    save_key(state, CLIENT, client)  # the registration stands, however the rest goes
    grant = {"code": answer["code"], "code_verifier": verifier, "redirect_uri": redirect}
    tokens = await _exchange(client, grant | {"grant_type": "authorization_code"})
    claims = await _identity(tokens.get("id_token", ""), client, nonce)
    if PLAN_SCOPE not in tokens.get("scope", "").split():
        raise AgentError(f"Use of the ChatGPT plan was not granted; it needs Plus or Pro. {AGAIN}")
    _keep(state, client, tokens, "")
    return str(claims.get("email") or claims["sub"])


def token_source(state: str) -> Callable[[], Awaitable[str]]:
    """A function that gives a token which is still good."""
    login = _saved(state)

    async def token() -> str:
        nonlocal login
        if login.expires < time.time():
            # In a thread, which ends its work even if the turn is stopped: the old token is spent.
            login = await asyncio.to_thread(_refresh, state)
        return login.access

    return token


def _saved(state: str) -> Login:
    try:
        if key := saved_key(state, LOGIN):
            return msgspec.json.decode(key.value, type=Login)
    except msgspec.MsgspecError:
        pass
    raise UsageError(f"You are not signed in with ChatGPT. {AGAIN}")


def _refresh(state: str) -> Login:
    with exclusive(state, LOGIN):  # a refresh token works once, so one process at a time uses it
        login = _saved(state)
        if login.expires >= time.time():
            return login
        grant = {"grant_type": "refresh_token", "refresh_token": login.refresh}
        return _keep(
            state, login.client, asyncio.run(_exchange(login.client, grant)), login.refresh
        )


def _keep(state: str, client: str, tokens: Json, refresh: str) -> Login:
    expires = time.time() + float(tokens.get("expires_in", 3600)) - 60
    login = Login(client, tokens["access_token"], tokens.get("refresh_token") or refresh, expires)
    save_key(state, LOGIN, msgspec.json.encode(login).decode())
    return login


async def _authorize(
    query: dict[str, str], visit: Callable[[str], object]
) -> tuple[str, dict[str, str]]:
    from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

    loop, answers = asyncio.get_running_loop(), asyncio.Queue[dict[str, str]]()

    class Callback(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            path, _, fields = self.path.partition("?")
            answer = dict(parse_qsl(fields))
            if path != CALLBACK or answer.get("state") != query["state"]:
                return self.send_error(404)
            self.send_response(200)
            self.send_header("content-type", "text/plain")
            self.end_headers()
            self.wfile.write(b"Go back to Atomic Agent.")
            loop.call_soon_threadsafe(answers.put_nowait, answer)
            return None

        def log_message(self, *_: object) -> None:
            """The address holds the sign-in's code."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Callback) as listener:
        threading.Thread(target=listener.serve_forever, args=[0.05], daemon=True).start()
        try:
            redirect = f"http://127.0.0.1:{listener.server_port}{CALLBACK}"
            fields = urlencode(query | {"redirect_uri": redirect})
            visit(f"{issuer()}/api/accounts/authorize?{fields}")
            return redirect, await asyncio.wait_for(answers.get(), PATIENCE)
        except TimeoutError:
            raise AgentError(f"Nobody signed in within {PATIENCE // 60} minutes. {AGAIN}") from None
        finally:
            listener.shutdown()


async def _fetch(path: str, form: dict[str, str] | None = None) -> Any:
    headers = {"content-type": "application/x-www-form-urlencoded"}
    server = Server("ChatGPT's sign-in", issuer(), headers, silence=30)
    try:
        return await server.json(path, urlencode(form).encode() if form else None)
    finally:
        await server.close()


async def _exchange(client: str, grant: dict[str, str]) -> Json:
    try:
        form = grant | {"client_id": client, "resource": RESOURCE}
        tokens = await _fetch("/api/accounts/oauth/token", form)
    except AgentError as error:
        if isinstance(error, ModelError) and error.retry:
            raise ModelError("ChatGPT's sign-in cannot be reached.", retry=True) from None
        tokens = None  # its words are left out, since they may quote a token
    if not isinstance(tokens, dict) or "access_token" not in tokens:
        raise UsageError(f"ChatGPT did not accept the sign-in, which may have expired. {AGAIN}")
    return tokens


async def _identity(token: str, client: str, nonce: str) -> Json:
    import jwt

    try:
        keys = await _fetch((await _fetch("/.well-known/openid-configuration"))["jwks_uri"])
        key = jwt.PyJWKSet.from_dict(keys)[jwt.get_unverified_header(token)["kid"]]
        claims = jwt.decode(
            token,
            key,
            ["RS256", "ES256"],
            {"require": ["exp", "sub"]},
            audience=client,
            issuer=issuer(),
            leeway=60,
        )
    except (jwt.PyJWTError, LookupError, TypeError):
        claims = {}
    if claims.get("nonce") != nonce:
        raise AgentError(f"The identity that came back could not be verified. {AGAIN}")
    return claims
