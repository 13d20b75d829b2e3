"""`atomic-agent serve`, driven by OpenAI's own client."""

import contextlib
import json
import threading
import urllib.error
import urllib.request
from http.client import HTTPConnection

import openai
import pytest
from support.machine import finish, until
from support.scripted import Say, delegate, shell, task, write

SESSION = "X-Atomic-Session-Id"


@contextlib.contextmanager
def serving(machine, *flags, key=None):
    env = machine.env | ({"ATOMIC_AGENT_API_KEY": key} if key else {})
    process = machine.start("serve", "--port", "0", *flags, env=env)
    try:
        url = process.stdout.readline().strip()
        key = key or process.stdout.readline().split()[-1]
        with openai.OpenAI(base_url=url, api_key=key) as client:
            yield client
    finally:
        process.terminate()
        ended = finish(process)
    assert ended.code == 0 and key not in ended.out + ended.err


def ask(client, *texts, **more):
    messages = [it if isinstance(it, dict) else {"role": "user", "content": it} for it in texts]
    return client.chat.completions.create(**{"model": "atomic-agent", "messages": messages} | more)


def test_a_request_runs_a_whole_fusion_turn(machine, server):
    checked = [task(it, [f"{it}.txt"], checks=[f"test -f {it}.txt"]) for it in "ab"]
    server.script("big", *(Say("On it.") + delegate(it, final=True) for it in checked))
    server.script("small", write("a.txt", "a"), "Done.", write("b.txt", "b"))
    with serving(machine, "--mode", "auto") as client:
        whole = ask(client, "Make a.")
        chunks = list(ask(client, "Make b.", stream=True, stream_options={"include_usage": True}))
    assert "a: verified" in whole.choices[0].message.content
    assert (whole.model, whole.usage.total_tokens, whole.turn["files"]) == (
        "lab/big",
        3300,
        ["a.txt"],
    )
    text = "".join(it.choices[0].delta.content or "" for it in chunks[:-1])
    assert text.startswith("On it.\n\n- b: verified")
    assert (chunks[-2].choices[0].finish_reason, chunks[-1].usage.total_tokens) == ("stop", 3300)
    assert machine.tree() == {"a.txt": "a", "b.txt": "b"}


def test_x4_a_failed_turn_is_an_error_and_the_next_request_works(machine, server):
    broken = Say("No credit.", status=400)
    server.script("big", Say("Looking.") + shell("true"), broken, broken, write("a.txt", "a"))
    with serving(machine, "--solo", "--mode", "plan") as client:
        finishes = []
        with pytest.raises(openai.APIError, match="No credit"):
            finishes.extend(it.choices[0].finish_reason for it in ask(client, "Go.", stream=True))
        assert finishes and not any(finishes)
        with pytest.raises(openai.APIStatusError, match="No credit") as failure:
            ask(client, "Go.")
        assert (failure.value.code, len(server.requests)) == ("failed", 3)  # and never retried
        assert ask(client, "Go.").choices[0].message.content == "Done."


def test_history_comes_from_the_messages_or_from_the_session(machine, server):
    server.script("big", "One.", "Two.", write("a.txt", "a"))
    earlier = [{"role": "system", "content": "Be terse."}, {"role": "assistant", "content": "Hi."}]
    with serving(machine, "--solo") as client:
        headers = {SESSION: ask(client, earlier[0], "Hello.", earlier[1], "First.").turn["session"]}
        ask(client, "Ignored.", "Second.", extra_headers=headers)
        with pytest.raises(openai.PermissionDeniedError, match="approval"):
            ask(client, "Write.")
    said = [it["content"].partition("\n")[0] for it in server.requests[1]["messages"][1:]]
    assert said == ["Be terse.", "Hello.", "Hi.", "First.", "One.", "Second."]
    assert machine.tree() == {}


def test_a_key_is_always_needed_and_bad_requests_say_why(machine, server):
    server.script("big", shell("env"), "Done.")
    link = {"type": "image_url", "image_url": {"url": f"{server.url}/a.png"}}
    with serving(machine, "--solo", "--mode", "bypass", key="sesame-1234") as client:
        with pytest.raises(openai.AuthenticationError):
            ask(client.with_options(api_key="wrong"), "Go.")
        root = str(client.base_url).removesuffix("v1/")
        assert json.load(urllib.request.urlopen(f"{root}health")) == {"status": "ok"}
        with pytest.raises(urllib.error.HTTPError, match="401"):
            urllib.request.urlopen(f"{root}v1/models")
        assert [it.id for it in client.models.list()] == ["atomic-agent"]
        for texts, more, words in [
            ([], {}, "last message"),
            ([" "], {}, "between 1 and"),
            ([{"role": "user", "content": [link]}], {}, "not fetched"),
            ([{"role": "tool", "content": "1"}, "Go."], {}, "role"),
            (["Go."], {"tools": [{"type": "function", "function": {"name": "f"}}]}, "own tools"),
            (["Go."], {"response_format": {"type": "json_object"}}, "response_format"),
            (["Go."], {"model": "nobody/model"}, "Unknown model"),
            (["Go."], {"extra_headers": {SESSION: "../x"}}, "session id"),
        ]:
            with pytest.raises(openai.BadRequestError, match=words):
                ask(client, *texts, **more)
        assert not server.requests
        ask(client, "Show the environment.")
    assert "HOME=" in server.results("big")[0] and "sesame" not in server.results("big")[0]


@pytest.mark.parametrize("stream", [True, False])
def test_a_client_that_leaves_stops_its_turn(machine, server, stream):
    server.script("big", shell("touch started; sleep 600"))
    with serving(machine, "--solo", "--mode", "bypass") as client:
        request = {"messages": [{"role": "user", "content": "Wait."}], "stream": stream}
        headers = {SESSION: "mine"}
        connection = HTTPConnection(client.base_url.host, client.base_url.port)
        keyed = headers | {"authorization": f"Bearer {client.api_key}"}
        connection.request("POST", "/v1/chat/completions", json.dumps(request), keyed)
        until((machine.project / "started").exists)
        with pytest.raises(openai.ConflictError):
            ask(client.with_options(max_retries=0), "Too.", extra_headers=headers)
        connection.close()
        until(lambda: len(machine.processes()) == 1)
        assert ask(client, "Again.", extra_headers=headers).choices[0].message.content == "Done."


def test_a_wrong_model_stops_the_start(machine):
    ended = machine.cli("serve", "--port", "0", "--model", "nobody/model")
    assert (ended.code, ended.out) == (2, "")


def test_a_conversation_in_a_turn_elsewhere_is_a_conflict(machine, server):
    release = threading.Event()
    server.script("big", lambda _: release.wait(60) and "Done.")
    with serving(machine, "--solo") as client:
        assert client.models.retrieve("atomic-agent").id == "atomic-agent"
        other = machine.start("run", "--solo", "Go.")
        until(lambda: server.requests)
        (found,) = json.loads(machine.cli("sessions", "list", "--json").out)
        with pytest.raises(openai.ConflictError):
            ask(client.with_options(max_retries=0), "Me too.", extra_headers={SESSION: found["id"]})
    release.set()
    assert finish(other).code == 0
