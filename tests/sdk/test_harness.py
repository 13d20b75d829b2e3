"""The harness over real HTTP: models and credentials, tools, snapshots and many sessions."""

import asyncio
import contextvars
import dataclasses
import json
import subprocess
import sys
import threading
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.scripted import Say, call

from atomic_agent import (
    Harness,
    HostTool,
    Image,
    ModelSettings,
    Provider,
    Suspend,
    TurnError,
    UsageError,
    testing,
    tool,
)
from atomic_agent.harness import session as session_module
from atomic_agent.store.keys import save_key
from atomic_agent.testing import ScriptedModel

EMPTY = {"type": "object", "properties": {}}


@pytest.fixture
def make(server):
    def make(*replies, **settings):
        server.script("big", *replies)
        providers = {"lab": Provider(base_url=server.url, api_key="sk-host")}
        return Harness(**{"model": "lab/big", "providers": providers} | settings)

    return make


@pytest.fixture
def key_of(server):
    """The Authorization header that a harness sends with a turn."""
    sent = []

    class Recording(server._http.RequestHandlerClass):
        def do_POST(self):
            sent.append(self.headers["authorization"])
            super().do_POST()

    async def key_of(harness):
        server.script(harness.describe()["model"].partition("/")[2], "Hello.")
        assert (await harness.session().run("Go.")).text == "Hello."
        return sent[-1]

    server._http.RequestHandlerClass = Recording
    return key_of


async def test_the_wire_holds_the_hosts_prompt_and_schema_and_nothing_else(make, server):
    parameters = {"type": "object", "properties": {"n": {"type": "integer", "minimum": 1}}}
    tools = [HostTool("plan.read", "Read it.", parameters, lambda arguments: arguments)]
    harness = make(call("plan_read", n=2), "Two.", system_prompt="Only this.", tools=tools)
    result = await harness.session().run("Go.")
    assert (result.text, result.usage.requests, result.usage.input) == ("Two.", 2, 2000)
    assert server.requests[0]["messages"] == [
        {"role": "system", "content": "Only this."},
        {"role": "user", "content": "Go."},
    ]
    assert [it["function"] for it in server.requests[0]["tools"]] == [
        {"name": "plan_read", "description": "Read it.", "parameters": parameters}
    ]
    assert server.results("big") == ['{"n":2}']


async def test_a_model_must_be_listed_or_declared(make, server):
    harness = make(model="lab/typo")
    for attempt in (harness.check(), harness.session().run("Go.")):
        with pytest.raises(UsageError, match="Unknown model lab/typo: its provider lists big"):
            await attempt
    assert not server.requests
    await make(model="lab/typo", models={"lab/typo": ModelSettings()}).check()


async def test_a_turn_may_use_another_model(make, server):
    session = make("From big.").session()
    server.script("small", "From small.")
    assert (await session.run("One.", model="lab/small")).text == "From small."
    assert (await session.run("Two.")).text == "From big."


@pytest.mark.parametrize(("retries", "requests"), [(0, 1), (1, 2)])
async def test_retries_can_be_set_or_turned_off(make, server, retries, requests):
    with pytest.raises(TurnError, match="503") as failure:
        await make(*[Say(status=503)] * 3, retries=retries).session().run("Go.")
    assert (len(server.requests), failure.value.result.status) == (requests, "failed")


async def test_a_reply_that_broke_off_is_marked_void(make):
    parts = [it async for it in make(Say("Half", finish=None), "Whole.").session().stream("Go.")]
    shown = [it.text or it.type for it in parts if it.type in ("text-delta", "retry")]
    assert shown == ["Half", "retry", "Whole."]


async def test_by_default_no_key_comes_from_the_environment(inside, monkeypatch, server, key_of):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "sk-operator")
    for model in ("deepseek/big", "lab/big"):
        with pytest.raises(UsageError, match="There is no provider"):
            Harness(model=model)
    for key, header in [(None, None), ("sk-host", "Bearer sk-host")]:
        providers = {"deepseek": Provider(base_url=server.url, api_key=key)}
        assert await key_of(Harness(model="deepseek/big", providers=providers)) == header
    with pytest.raises(UsageError, match="Unknown auth mode"):
        Harness(model="lab/big", auth="guess")
    assert "sk-host" not in repr(Provider(api_key="sk-host"))


async def test_auto_copies_the_operators_keys_and_writes_nothing(
    inside, monkeypatch, server, key_of
):
    monkeypatch.setitem(sys.modules, "keyring", None)
    save_key(str(inside.state), "lab", "sk-saved")
    monkeypatch.setenv("DEEPSEEK_API_KEY", "sk-variable")
    monkeypatch.setenv("DEEPSEEK_BASE_URL", server.url)
    before = {it: it.read_bytes() for it in inside.home.rglob("*") if it.is_file()}
    harness = Harness(model="lab/big", auth="auto", bind="127.0.0.1")
    assert await key_of(harness) == "Bearer sk-saved"
    assert await key_of(Harness(model="deepseek/big", auth="auto")) == "Bearer sk-variable"
    assert {it: it.read_bytes() for it in inside.home.rglob("*") if it.is_file()} == before
    with pytest.raises(UsageError, match="rotated"):
        Harness(model="chatgpt/big", auth="auto")


@pytest.mark.parametrize("bind", ["0.0.0.0", "::", "", "127.0.0.1.example"])
def test_auto_is_refused_on_a_public_address(bind):
    with pytest.raises(UsageError, match="ai-gateway"):
        Harness(model=ScriptedModel(), auth="auto", bind=bind)


async def test_ai_gateway_takes_one_variable_and_its_own_models(
    inside, monkeypatch, server, key_of
):
    providers = dict.fromkeys(("vercel-ai-gateway", "lab"), Provider(base_url=server.url))
    settings = {"auth": "ai-gateway", "bind": "0.0.0.0", "providers": providers}
    monkeypatch.setenv("VERCEL_OIDC_TOKEN", "other")
    with pytest.raises(UsageError, match="AI_GATEWAY_API_KEY"):
        Harness(model="vercel-ai-gateway/acme/big", **settings)
    monkeypatch.setenv("AI_GATEWAY_API_KEY", "vck-key")
    harness = Harness(model="vercel-ai-gateway/acme/big", **settings)
    assert await key_of(harness) == "Bearer vck-key"
    with pytest.raises(UsageError, match="only vercel-ai-gateway/"):
        await harness.session().run("Go.", model="lab/big")


async def test_a_budget_needs_a_price():
    with pytest.raises(UsageError, match="needs the price"):
        await Harness(model=ScriptedModel(price=None), budget=1).check()
    with pytest.raises(UsageError, match="not nan"):
        Harness(model=ScriptedModel(), budget=float("nan"))


@dataclasses.dataclass
class Point:
    x: int
    y: int = 0


async def test_a_typed_function_is_a_tool():
    @tool
    def move(
        to: Point,
        how: Literal["walk", "run"] = "walk",
        laps: Annotated[int, msgspec.Meta(ge=1, description="How often.")] = 1,
    ):
        """Move somewhere."""
        assert threading.current_thread() is not threading.main_thread()
        return {"at": [to.x, to.y], "how": how, "x": to.x * laps}

    wrong = [{"to": {"x": 1}, "how": "fly"}, {"to": {"x": 1}, "laps": 0}, {"to": {"x": 1}, "z": 1}]
    calls = [testing.call("move", **it) for it in [*wrong, {"to": {"x": 2}, "laps": 3}]]
    model = ScriptedModel(*calls, "Done.")
    await Harness(model=model, tools=[move]).session().run("Go.")
    assert (move.description, move.parameters["required"]) == ("Move somewhere.", ["to"])
    assert move.parameters["properties"]["laps"]["description"] == "How often."
    assert [it.error for it in model.results] == [True, True, True, False]
    assert json.loads(model.results[-1].text) == {"at": [2, 0], "how": "walk", "x": 6}


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (lambda: HostTool("two words", "", EMPTY), "Name a tool"),
        (lambda: HostTool("submit.result", "", EMPTY), "result tool"),
        (lambda: HostTool("a", "", {"type": "objekt"}), "not valid JSON Schema"),
        (lambda: HostTool("a", "", {"type": "array"}), "object"),
        (lambda: tool(lambda untyped: 1), "with a type"),
        (
            lambda: Harness(model=ScriptedModel()).session().stream("Go.", output_schema=Path),
            "JSON",
        ),
        (lambda: Harness(model=ScriptedModel(), tools=[print]), "@tool"),
        (
            lambda: Harness(
                model=ScriptedModel(), tools=[HostTool(it, "", EMPTY) for it in ("a.b", "a_b")]
            ),
            "Two tools",
        ),
    ],
)
def test_a_bad_tool_is_refused_at_once(build, words):
    with pytest.raises(UsageError, match=words):
        build()


async def test_a_schema_fetches_nothing(server):
    fetched = []
    server._http.verify_request = lambda *request: fetched.append(request)
    remote = {"type": "object", "properties": {"a": {"$ref": f"{server.url}/schema.json"}}}
    model = ScriptedModel(testing.call("t", a=1), "Done.")
    await Harness(model=model, tools=[HostTool("t", "", remote, print)]).session().run("Go.")
    assert model.results[0].error and not fetched


@pytest.mark.parametrize(
    ("wanted", "arguments", "value"),
    [
        (Point, {"x": 1}, Point(1)),
        (list[Point], {"value": [{"x": 1}]}, [Point(1)]),
        ({"type": "boolean"}, {"value": False}, False),
        ({}, {"value": None}, None),
    ],
)
async def test_output_can_be_a_type_or_no_object(wanted, arguments, value):
    model = ScriptedModel(testing.call("submit_result"), testing.call("submit_result", **arguments))
    result = await Harness(model=model).session().run("Go.", output_schema=wanted)
    assert (result.output, len(model.requests)) == (value, 2)


class Step(pydantic.BaseModel):
    title: str = pydantic.Field(min_length=2)
    then: list["Step"] = []


class Route(pydantic.BaseModel):
    first: Step


@pytest.mark.parametrize("wanted", [Step, Route])
async def test_pydantic_models_are_arguments_results_and_outputs(wanted):
    @tool
    def follow(route: Route):
        return route.first.then

    step = {"title": "Go", "then": [{"title": "Stop", "then": []}]}
    final = step if wanted is Step else {"first": step}
    model = ScriptedModel(
        testing.call("follow", route={"first": {"title": "x"}}),
        testing.call("follow", route={"first": step}),
        testing.call("submit_result", **final),
    )
    result = await Harness(model=model, tools=[follow]).session().run("Go.", output_schema=wanted)
    assert "$.route.first.title" in model.results[0].text
    assert json.loads(model.results[1].text) == step["then"]
    assert result.output == wanted(**final)


async def test_slow_plain_functions_hold_up_no_other_session():
    count, user = 40, contextvars.ContextVar("user")
    everyone = threading.Barrier(count, timeout=30)

    def reply(request):
        return request.messages[-1].text if request.messages[1:] else testing.call("wait")

    async def one(name):
        user.set(name)
        return (await harness.session().run("Go.")).text

    wait = HostTool("wait", "", {}, lambda _: (everyone.wait(), user.get())[1])
    harness = Harness(model=ScriptedModel(*[reply] * 2 * count), tools=[wait])
    names = [*map(str, range(count))]
    assert await asyncio.gather(*map(one, names)) == names


async def test_an_image_needs_no_words_and_survives_a_snapshot():
    model = ScriptedModel("A cat.", "Yes.")
    harness, image = Harness(model=model), Image("image/png", b"\x89PNG")
    await (session := harness.session()).run("", images=[image])
    await harness.session(json.loads(json.dumps(session.snapshot()))).run("Sure?")
    first = model.requests[1].messages[0]
    assert first.text and first.images == (image,)


SECOND_PROCESS = """
import asyncio, json, sys
from atomic_agent import Harness, HostTool, Provider

def forbid(event, arguments):
    wrote = event == "open" and arguments[2] & 3
    if wrote or event in ("os.mkdir", "subprocess.Popen", "sqlite3.connect"):
        print(event, arguments, file=sys.stderr)
    if event == "open" and str(arguments[0]).startswith(sys.argv[2]):
        print("read", arguments, file=sys.stderr)

async def main():
    providers = {"lab": Provider(base_url=sys.argv[1])}
    harness = Harness(model="lab/big", providers=providers, tools=[HostTool("ask", "", {})])
    async with harness.session(resume=json.load(sys.stdin)) as session:
        session.answer(session.pending.id, "Blue.")
        print((await session.resume()).text)

sys.addaudithook(forbid)
asyncio.run(main())
"""


async def test_a_suspended_turn_ends_in_another_process_that_touches_no_file(make, machine):
    def ask(arguments):
        raise Suspend

    session = make(call("ask"), "It is blue.", tools=[HostTool("ask", "", {}, ask)]).session()
    assert (await session.run("Which colour?")).status == "suspended"
    with pytest.raises(UsageError, match="suspended"):
        await session.run("Something else.")
    with pytest.raises(UsageError, match="No call other"):
        session.answer("other", "Red.")
    done = subprocess.run(
        [sys.executable, "-B", "-c", SECOND_PROCESS, machine.server.url, machine.home],
        input=json.dumps(session.snapshot()),
        env=machine.env,
        capture_output=True,
        text=True,
    )
    assert (done.stdout, done.stderr) == ("It is blue.\n", "")
    assert machine.server.results("big") == ["Blue."]
    session.abort()
    assert (await session.run("Something else.")).text == "Done."


async def test_a_call_that_was_running_at_the_snapshot_is_not_run_again():
    saved = []
    edit = HostTool("edit", "", {}, lambda _: saved.append(session.snapshot()))
    model = ScriptedModel(testing.call("edit"), "First.", "Second.")
    harness = Harness(model=model, tools=[edit])
    session = harness.session()
    await session.run("Go.")
    assert (await harness.session(saved[0]).resume()).text == "Second."
    assert len(saved) == 1 and "Interrupted" in model.results[0].text


async def test_version_1_opens_and_a_later_one_is_refused():
    saved = json.loads(Path(__file__).with_name("snapshot-v1.json").read_text())
    model = ScriptedModel(testing.call("submit_result", colour="blue"))
    harness = Harness(model=model, tools=[HostTool("ask", "", {})])
    session = harness.session(saved)
    session.answer(session.pending.id, "Blue.")
    assert (await session.resume()).output == {"colour": "blue"}
    assert [it.text for it in model.requests[0].messages[:2]] == ["Hello.", "Hello to you."]
    for bad, words in [(saved | {"version": 2}, "Upgrade"), ({}, "snapshot"), ("{}", "snapshot")]:
        with pytest.raises(UsageError, match=words):
            harness.session(bad)


@given(st.text(min_size=1).filter(str.strip), st.text())
def test_any_text_survives_a_snapshot(prompt, result):
    model = ScriptedModel(testing.call("t"), "One.", "Two.")
    harness = Harness(model=model, tools=[HostTool("t", "", {}, lambda _: result)])
    asyncio.run((session := harness.session()).run(prompt))
    asyncio.run(harness.session(json.loads(json.dumps(session.snapshot()))).run("Again."))
    assert [it.text for it in model.requests[-1].messages[:3]] == [prompt, "", result]


async def test_a_long_session_is_compacted_and_keeps_its_prompt():
    def reply(request):
        return "Notes." if not request.tools else "words " * 300

    model = ScriptedModel(*[reply] * 40, context=4000)
    harness = Harness(model=model, system_prompt="Only this.", tools=[HostTool("t", "", {})])
    session = harness.session()
    for number in range(12):
        await session.run(f"Request {number}.")
    last = model.requests[-1]
    assert (last.system, last.messages[-1].text) == ("Only this.", "Request 11.")
    assert "Notes." in last.messages[0].text and len(last.messages) < 23
    await session.compact()
    await session.run("Last.")
    assert len(model.requests[-1].messages) < len(last.messages)


async def test_a_tool_that_ignores_cancellation_holds_up_nothing(monkeypatch):
    monkeypatch.setattr(session_module, "GRACE", 0.01)
    entered, release = asyncio.Event(), asyncio.Event()

    async def stubborn(arguments):
        entered.set()
        try:
            await asyncio.Future()
        except asyncio.CancelledError:
            await release.wait()

    tools = [HostTool("t", "", {}, stubborn)]
    session = Harness(model=ScriptedModel(testing.call("t")), tools=tools).session()
    running = asyncio.create_task(session.run("Go."))
    await entered.wait()
    await session.close()
    with pytest.raises(TurnError) as stopped:
        await running
    assert stopped.value.result.status == "aborted"
    release.set()


async def test_a_thousand_sessions_at_once_have_no_crosstalk():
    count, waiting, everyone = 1000, [], asyncio.Event()

    def reply(request):
        first, last = request.messages[0], request.messages[-1]
        return testing.call("mine") if first is last else f"{first.text} {last.text}"

    async def one(number):
        async def mine(arguments):
            waiting.append(number)
            if len(waiting) == count:
                everyone.set()
            await everyone.wait()
            return f"secret-{number}"

        session = harness.session(tools=[HostTool("mine", "", EMPTY, mine)])
        return (await session.run(f"user-{number}")).text

    harness = Harness(model=ScriptedModel(*[reply] * 2 * count))
    texts = await asyncio.gather(*map(one, range(count)))
    assert texts == [f"user-{it} secret-{it}" for it in range(count)]


def test_importing_the_harness_loads_nothing_heavy():
    code = "import sys; from atomic_agent import Harness; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"jsonschema", "sqlite3", "pyqwest", "atomic_agent.agent", "genai_prices"}


@pytest.mark.parametrize("error", [StopIteration(), TimeoutError(), KeyError("k")], ids=repr)
async def test_any_exception_of_a_plain_tool_reaches_the_model(make, server, error):
    def fail(arguments):
        raise error

    async with make(call("f"), tools=[HostTool("f", "Fail.", EMPTY, fail)]).session() as session:
        await asyncio.wait_for(session.run("Go."), 20)
    assert repr(error) in server.results("big")[0]
