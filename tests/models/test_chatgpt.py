import base64
import hashlib
import json
import time
import urllib.error
import urllib.request
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from support.machine import finish
from support.wire import Refusal

RSA = jwt.algorithms.RSAAlgorithm
SIGNER = rsa.generate_private_key(65537, 2048)


class Issuer:
    """OpenAI's side of the sign-in, as its documentation gives it."""

    def __init__(self, machine, wire):
        self.machine, self.root = machine, wire.root
        self.claims, self.grant, self.issued = {}, {}, 0
        public = RSA.to_jwk(SIGNER.public_key(), as_dict=True)
        wire.documents = {
            "/.well-known/openid-configuration": {"jwks_uri": f"{wire.root}/keys"},
            "/keys": {"keys": [public | {"kid": "one"}]},
            "/api/accounts/oauth/token": self.token,
        }
        machine.env["ATOMIC_AGENT_CHATGPT_ISSUER"] = wire.root
        table = f'[providers.chatgpt]\nbase_url = "{wire.root}/v1"'
        (machine.state / "config.toml").write_text(table)

    def sign_in(self):
        process = self.machine.start("login", "--no-browser")
        process.stderr.readline()
        self.asked = dict(parse_qsl(urlsplit(process.stderr.readline().strip()).query))
        browser = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        answer = {"code": "granted", "client_id": "app_1", "state": "someone else's"}
        with pytest.raises(urllib.error.HTTPError):
            browser.open(f"{self.asked['redirect_uri']}?{urlencode(answer)}")
        answer["state"] = self.asked["state"]
        browser.open(f"{self.asked['redirect_uri']}?{urlencode(answer)}").close()
        return finish(process)

    def token(self, seen):
        form = dict(parse_qsl(seen.raw.decode()))
        digest = hashlib.sha256(form.get("code_verifier", "").encode()).digest()
        proven = base64.urlsafe_b64encode(digest).decode()[:-1] == self.asked["code_challenge"]
        renewed = form.get("refresh_token") == f"refresh-{self.issued}"
        if form["client_id"] != "app_1" or not (proven or renewed):
            return Refusal(400, {"error": "invalid_grant"})
        self.issued += 1
        claims = {"iss": self.root, "aud": "app_1", "sub": "u", "email": "ada@example.com"}
        claims |= {"exp": time.time() + 600, "nonce": self.asked["nonce"]} | self.claims
        return {
            "id_token": jwt.encode(
                claims, jwt.PyJWK(RSA.to_jwk(SIGNER, as_dict=True)), "RS256", {"kid": "one"}
            ),
            "access_token": f"access-{self.issued}",
            "refresh_token": f"refresh-{self.issued}",
            "expires_in": 3600,
            "scope": self.asked["scope"],
        } | self.grant


@pytest.fixture
def issuer(machine, wire):
    return Issuer(machine, wire)


def test_signing_in_makes_the_plan_the_default_and_registers_once(machine, wire, issuer):
    assert "ada@example.com" in issuer.sign_in().out
    first, ended = issuer.asked, machine.turn("--solo", "--budget", "0")
    assert (ended.code, ended.last["cost_usd"]) == (0, 0)
    assert wire.seen[0].headers["authorization"] == "Bearer access-1"
    assert not {"max_output_tokens", "temperature", "tools"} & set(wire.seen[0].body)
    assert wire.seen[0].history[0]["type"] == "additional_tools"
    machine.cli("key", "remove", "chatgpt")
    assert "atomic-agent login" in machine.cli("run", "-m", "chatgpt/m", "Go.").err
    issuer.sign_in()
    assert (first["client_id"], issuer.asked["client_id"]) == ("dynamic_agent_client", "app_1")
    assert first["ext_agent_host_id"] == issuer.asked["ext_agent_host_id"]


def test_an_expired_token_is_renewed_once_however_many_need_it(machine, wire, issuer):
    issuer.grant = {"expires_in": 0}
    issuer.sign_in()
    issuer.grant = {}
    runs = [machine.start("run", "--solo", "Go.") for _ in range(3)]
    assert [finish(it).code for it in runs] == [0, 0, 0]
    assert {it.headers["authorization"] for it in wire.seen} == {"Bearer access-2"}


@pytest.mark.parametrize(
    ("claims", "grant"),
    [({"nonce": "old"}, {}), ({"aud": "other"}, {}), ({}, {"scope": "openid email"})],
)
def test_a_wrong_identity_or_a_missing_grant_saves_no_login(machine, issuer, claims, grant):
    issuer.claims, issuer.grant = claims, grant
    assert issuer.sign_in().code == 1
    assert not any(it["source"] for it in json.loads(machine.cli("key", "list", "--json").out))
