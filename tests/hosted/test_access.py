from concurrent.futures import ThreadPoolExecutor

import pytest
from support.hosted import SHOP, append, environment
from support.scripted import call

WRITES = {
    "say": {"text": "@planner go"},
    "write": {"block": "b", "text": "x"},
    "rename": {"title": "x"},
    "delete": {},
    "stop": {"job": "j"},
    "answer": {"question": "q", "answers": []},
    "approve": {"revisions": [1, 0]},
    "run_link": {},
}


@pytest.mark.parametrize(("login", "status"), [(None, 401), ("outsider", 404), ("reader", 403)])
def test_rights_on_the_repository_decide(team, login, status):
    ada = team.sign_in().create("Secret.")
    other = team.sign_in(login) if login else team.stranger()
    other.document = ada.document
    for name, body in WRITES.items():
        assert other.post(name, document=ada.document, **body).status_code == status, name
    assert other.post("create", repository=SHOP, title="x").status_code == status
    seen = other.state(), other.source(), other.post("history", document=ada.document).text
    assert ["Secret." in str(it) for it in seen] == [login == "reader"] * 3
    assert (ada.source(), team.model.requests) == ("Secret.\n", [])


@pytest.mark.parametrize("loss", ["push", "access", "sign-out", "token"])
def test_rights_are_checked_again_before_each_call(team, loss):
    ada, grace = team.sign_in().create("One."), team.sign_in("grace")
    rights, grace.document = team.github.rights["acme/shop"], ada.document
    lose = {
        "push": lambda: rights.update(ada="pull"),
        "access": lambda: rights.pop("ada"),
        "sign-out": lambda: ada.http.post("/auth/sign-out"),
        "token": lambda: team.github.tokens.pop(token),
    }[loss]
    token = [it for it, login in team.github.tokens.items() if login == "ada"][-1]
    team.model.script("big", call("read_plan"), lambda _: (lose(), append(1, "Two."))[1])
    ada.act("say", text="@planner go")
    assert "may no longer push" in grace.settled()["reason"]
    assert (grace.source(), len(team.model.requests)) == ("One.\n", 2)


def test_an_outage_refuses_the_call_and_signs_nobody_out(team):
    def while_down(down, reply):
        return lambda _: (setattr(team.github, "down", down), reply)[1]

    ada = team.sign_in().create("One.")
    team.model.script("big", while_down(True, append(1, "Two.")), while_down(False, "Later."))
    ada.act("say", text="@planner go")
    assert ada.settled()["status"] == "ok"
    assert "GitHub is not answering" in team.model.results("big")[0]
    assert ada.source() == "One.\n"


def test_an_expired_token_is_renewed_once(team):
    team.github.lifetime = 30
    ada = team.sign_in()
    team.github.lifetime, issued = 3600, len(team.github.tokens)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: ada.call("add_repository", name="acme/shop"), "abcd"))
    assert len(team.github.tokens) == issued + 1


def test_a_callback_needs_the_browser_that_began_it(team):
    first, second = team.stranger(), team.stranger()
    second.http.get("/auth/github")
    callback = first.http.get(first.http.get("/auth/github").headers["location"])
    for person in (second, team.stranger()):
        assert person.http.get(callback.headers["location"]).status_code == 400
        assert person.post("home").status_code == 401
    assert first.http.get(callback.headers["location"]).status_code == 303


def test_the_operator_is_told_why_github_refused_a_sign_in(team, monkeypatch):
    monkeypatch.setattr(
        team.github, "exchange", lambda _: {"error": "incorrect_client_credentials"}
    )
    assert team.sign_in().arrival.status_code == 400
    assert "incorrect_client_credentials" in team.log


def test_other_sites_and_host_names_are_refused(team):
    ada = team.sign_in()
    for headers in ({"origin": team.github.url}, {"host": "plan.example"}):
        assert ada.http.post("/api/home", json={}, headers=headers).status_code == 403
    assert ada.http.get("/health", headers={"host": "probe"}).json() == {"status": "ok"}


def test_allow_lists_and_the_gateway(launch, machine, github):
    hosted = launch(
        GITHUB_ALLOWED_USERS="Someone, @Reader",
        GITHUB_ALLOWED_ORGANIZATIONS="ACME",
        HARNESS_AUTH="ai-gateway",
        MODEL="vercel-ai-gateway/big",
        AI_GATEWAY_API_KEY="gateway-key-1",
        AI_GATEWAY_BASE_URL=machine.server.url,
        MODEL_INPUT_PRICE="2",
        MODEL_OUTPUT_PRICE="10",
        DOCUMENT_BUDGET_USD="0.02",
    )
    arrivals = [hosted.sign_in(it).arrival.status_code for it in ("reader", "grace", "outsider")]
    assert arrivals == [200, 200, 403]
    ada = hosted.sign_in().create("One.")
    endings = [ada.ask()["status"] for _ in range(8)]
    assert (endings[0], endings[-1]) == ("ok", "over_budget")
    assert 0.003 * len(machine.server.requests) <= 0.02
    assert ada.create().ask()["status"] == "ok"  # each document has its own cap
    github.members["acme"].remove("ada")
    assert ada.post("say", document=ada.document, text="@planner").status_code == 403
    files = [it for it in machine.home.rglob("*") if it.is_file()]
    assert not any(b"gateway-key-1" in it.read_bytes() for it in files)


def test_behind_a_proxy_the_callback_and_cookies_follow_the_configured_origin(launch):
    hosted = launch(APP_ORIGIN="https://Plan.example/", GITHUB_ALLOWED_USERS="ada")
    proxy = hosted.stranger().http
    assert proxy.get("/auth/github").status_code == 403
    reply = proxy.get("/auth/github", headers={"host": "plan.example"})
    assert "https%3A%2F%2Fplan.example%2Fauth%2Fgithub%2Fcallback" in reply.headers["location"]
    cookie = reply.headers["set-cookie"]
    assert cookie.startswith("__Host-") and "Secure" in cookie


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"HARNESS_AUTH": ""}, "Set HARNESS_AUTH"),
        ({"HARNESS_AUTH": "host"}, "not 'host'"),
        ({"SERVER_HOST": "0.0.0.0"}, "refused on 0.0.0.0"),
        ({"MODEL": "lab/ghost"}, "Unknown model lab/ghost"),
        ({"SESSION_ENCRYPTION_KEY": "short"}, "32 characters"),
        ({"APP_ORIGIN": "https://plan.example"}, "Anyone on GitHub"),
    ],
)
def test_an_unsafe_or_wrong_set_up_does_not_start(machine, github, variables, words):
    machine.server.script("big")
    ended = machine.cli("hosted", "--port", 0, env=machine.env | environment(github) | variables)
    assert (ended.code, words in ended.err) == (2, True), ended.err
