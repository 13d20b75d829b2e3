"""What every adapter has to do."""

import asyncio
import base64
import json
import re
from collections import Counter

import msgspec
import pytest
from support.bare import Talk
from support.wire import KINDS, SIGNATURE, Refusal, Turn

from atomic_agent.core.events import (
    Delta,
    HistoryRewritten,
    ModelReplied,
    Notice,
    Spent,
    ToolFinished,
)
from atomic_agent.core.messages import Assistant, Image, ToolCall, ToolResult, Usage, User
from atomic_agent.loop.budget import Meter
from atomic_agent.loop.transcript import Transcript

LOOK = ("look", {"path": "a.py"})
PICTURE = Image("image/png", b"\x89PNG and so on")
OVERFLOWS = {
    "openai-compatible": "This model's maximum context length is 3000 tokens.",
    "openai": "Your input exceeds the context window of this model.",
    "anthropic": "prompt is too long: 9000 tokens > 3000 maximum",
    "gemini": "The input token count (9000) exceeds the maximum number of tokens allowed (3000).",
    "ollama": json.dumps(
        {"error": {"message": "exceeds the available context size", "n_ctx": 3000}}
    ),
}
BREAKDOWNS = {
    "openai-compatible": {"error": {"code": 502, "message": "upstream"}},
    "openai": {"type": "response.failed", "response": {"error": {"code": "server_error"}}},
    "anthropic": {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}},
    "gemini": {"error": {"code": 503, "message": "overloaded"}},
    "ollama": {"error": "the runner stopped"},
}


def error(status, message, **headers):
    return Refusal(status, {"error": {"message": message}}, headers)


async def test_text_streams_however_its_bytes_are_split(model, wire):
    wire.script = [Turn("Un café, s'il vous plaît.", thought="Let me think.", drip=True)]
    talk, deltas = Talk(model), []
    talk.log.subscribe(lambda event: isinstance(event, Delta) and deltas.append(event))
    ended = await talk.say()
    assert (ended.status, ended.text) == ("ok", "Un café, s'il vous plaît.")
    assert [it.text for it in deltas if it.kind == "reasoning"] == ["Let me ", "think."]
    assert "".join(it.text for it in deltas if it.kind == "text") == ended.text
    assert ended.usage.main == Usage(1, 1000, 600, 100)
    assert ended.cost_usd == pytest.approx((400 * 2 + 600 * 0.1 + 100 * 10) / 1e6)


async def test_parallel_calls_are_answered_and_reasoning_is_replayed(model, wire, kind):
    wire.script = [Turn("First:", (LOOK, ("look", {"path": "b.py"})), "I should look.")]
    assert (await Talk(model).say()).text == "Done."
    sent = wire.seen[1].raw.decode()
    assert sent.index("Contents of a.py") < sent.index("Contents of b.py")
    assert sent.count("I should look." if kind == "ollama" else SIGNATURE) == 1


async def test_c2_each_request_starts_with_the_last_one(model, wire, build, kind):
    wire.script = [Turn("", (LOOK,), "Hm."), Turn("One."), Turn("", (LOOK,)), Turn("Two.")]
    talk = Talk(model)
    await talk.say()
    talk.loop.model = build(kind)  # as in a new process, which has encoded nothing yet
    await talk.say("More.")
    assert len(wire.seen) == 4
    for before, after in zip(wire.seen, wire.seen[1:], strict=False):
        assert json.dumps(after.history).startswith(json.dumps(before.history)[:-1])
        old, new = before.body, after.body
        assert {key for key in new if old[key] != new[key]} <= {"messages", "input", "contents"}


async def test_a_message_is_encoded_once(model, wire, monkeypatch):
    wire.script = [Turn(calls=(("look", {"path": str(n)}),)) for n in range(20)]
    encoded, encode = [], model.assistant
    monkeypatch.setattr(model, "assistant", lambda it: encoded.append(it) or encode(it))
    await Talk(model).say()
    assert len(encoded) == 20


@pytest.mark.parametrize("other", KINDS)
async def test_the_model_can_change_in_mid_conversation(model, wire, build, other):
    wire.script = [Turn("", (LOOK,), "Hm."), Turn("One.", thought="So.")]
    talk = Talk(model)
    await talk.say()
    talk.loop.model = build(other, "elsewhere/m")
    assert (await talk.say("More.")).status == "ok"
    sent = wire.seen[-1].raw.decode()
    assert "Contents of a.py" in sent
    assert SIGNATURE not in sent
    assert ("skip_thought_signature_validator" in sent) == (other == "gemini")


async def test_a_rewritten_history_carries_no_signed_reasoning(model, wire):
    wire.script = [Turn("One.", thought="So.")]
    talk = Talk(model)
    await talk.say()
    talk.log.append(HistoryRewritten(Transcript(talk.log).update().messages, "test"))
    await talk.say("More.")
    assert b"One." in wire.seen[1].raw
    assert SIGNATURE.encode() not in wire.seen[1].raw


async def test_a_forbidden_call_is_cut_and_its_cost_estimated(model, wire, kind):
    change = ("change", {"path": "a", "content": "x" * 20})
    wire.script = [Turn("I will.", (change, *[LOOK] * 300), "Hm.", pace=0.005)]
    talk = Talk(model, "planner")
    await talk.say()
    first = talk.of(ModelReplied)[0]
    assert await asyncio.to_thread(wire.hung_up.wait, 30)
    assert (first.stop, first.usage.estimated, talk.change.made) == ("cut", True, [])
    assert min(first.usage.input, first.usage.output, first.cost_usd) > 0
    assert first.usage.cached == (600 if kind == "anthropic" else 0)
    history = json.dumps(wire.seen[1].history)
    assert "workers write" in history
    assert SIGNATURE not in history
    assert ('"change"' in history) == (kind in ("openai-compatible", "ollama"))


async def test_m2_a_call_at_the_output_limit_does_not_run(model, wire):
    wire.script = [Turn(calls=(("change", {"path": "a", "content": "x"}),), short=True)]
    talk = Talk(model)
    assert (await talk.say()).text == "Done."
    assert talk.change.made == []
    assert b"smaller pieces" in wire.seen[1].raw


async def test_missing_usage_is_estimated(model, wire):
    wire.script = [Turn("word " * 80, counted=False)]
    ended = await Talk(model).say("word " * 800)
    assert ended.usage.main.estimated
    assert 1000 < ended.usage.main.input < 1300
    assert 100 <= ended.usage.main.output < 120


async def test_m4_a_stream_without_its_end_is_no_answer(model, wire, quick):
    wire.script = [Turn("The answer is that we should", keep=4)] * 9
    talk = Talk(model)
    ended = await talk.say()
    assert (ended.status, ended.text, len(wire.seen)) == ("failed", "", 3)
    assert "middle of its reply" in ended.reason
    assert ended.usage.main.requests == len(talk.of(Spent)) == 3
    assert ended.cost_usd > 0


async def test_m4_a_stream_that_goes_silent(build, wire, quick):
    wire.script = [Turn("The answer is", pace=1)] * 9
    ended = await Talk(build("openai-compatible", timeout=0.1), retries=1).say()
    assert (ended.status, ended.text) == ("failed", "")
    assert "went silent" in ended.reason


async def test_m5_reasoning_alone_is_no_answer(model, wire):
    wire.script = [Turn(thought="Hm."), Turn("[note] Here it is.")]
    assert (await Talk(model).say()).text == "[note] Here it is."
    wire.script = [Turn(thought="Hm.")] * 9
    assert (await Talk(model).say()).status == "failed"
    assert len(wire.seen) == 5


async def test_passing_errors_are_retried(model, wire, kind, quick):
    broken = Turn("Half a sen", keep=4, then=BREAKDOWNS[kind])
    wire.script = [error(429, "Slow down.", **{"retry-after": "7"}), broken]
    if kind in ("gemini", "ollama"):
        broken.keep = 1
    assert (await Talk(model).say()).text == "Done."
    assert (quick[0], len(wire.seen)) == (7, 3)
    assert b"Half" not in wire.seen[-1].raw


@pytest.mark.parametrize(
    ("refusal", "misconfigured"),
    [
        (error(401, "Incorrect key: sk-secret-0123456789"), True),
        (error(404, "No such model."), True),
        (error(400, "Malformed."), False),
        (error(402, "No credit."), False),
        (Refusal(429, {"error": {"message": "Pay.", "code": "insufficient_quota"}}), False),
        (error(429, "Tomorrow.", **{"retry-after": "86400"}), False),
        (error(500, "Never.", **{"x-should-retry": "false"}), False),
    ],
)
async def test_final_errors_are_not_retried(model, wire, refusal, misconfigured):
    wire.script = [refusal]
    talk = Talk(model)
    ended = await talk.say()
    assert (ended.status, ended.misconfigured, len(wire.seen)) == ("failed", misconfigured, 1)
    assert str(refusal.status) in ended.reason
    assert b"sk-secret" not in msgspec.json.encode(talk.log.events)


async def test_an_overflow_shrinks_the_history(model, wire, kind):
    reads = [Turn(calls=(("look", {"path": str(n), "size": 5000}),)) for n in range(4)]
    text = OVERFLOWS[kind]
    wire.script = [*reads, Refusal(400, {"error": text if kind == "ollama" else {"message": text}})]
    assert (await Talk(model).say()).text == "Done."
    assert len(wire.seen[-1].raw) < len(wire.seen[4].raw) * 0.6
    assert model.info.context == (None if kind == "openai" else 3000)


async def test_images_of_the_user_and_of_tools_are_sent(model, wire):
    wire.script = [Turn(calls=(LOOK, LOOK))]
    talk = Talk(model)
    talk.look.images = (PICTURE,)
    await talk.say(images=(PICTURE,))
    assert wire.seen[1].raw.count(base64.b64encode(PICTURE.data)) == 3


async def test_a_model_without_vision_is_told_of_the_image_and_so_is_the_user(model, wire):
    wire.script = [error(400, "This model does not support image input.")]
    talk = Talk(model)
    assert (await talk.say(images=(PICTURE,))).text == "Done."
    assert base64.b64encode(PICTURE.data) not in wire.seen[1].raw
    assert b"cannot see images" in wire.seen[1].raw
    assert "cannot see images" in talk.of(Notice)[0].text


async def test_a_budget_clamps_the_output(model, wire):
    await Talk(model, meter=Meter(0.01)).say()
    body = wire.seen[0].body
    body |= body.get("generationConfig", {}) | body.get("options", {})
    names = ("max_tokens", "max_output_tokens", "maxOutputTokens", "num_predict")
    (limit,) = (body[name] for name in names if name in body)
    assert 750 < limit < 1000


async def test_the_key_goes_in_its_header(model, wire, kind):
    await Talk(model).say()
    name = {"anthropic": "x-api-key", "gemini": "x-goog-api-key"}.get(kind, "authorization")
    assert [key for key, it in wire.seen[0].headers.items() if "sk-secret" in it] == [name]
    assert "sk-secret" not in wire.seen[0].path


async def test_stopping_a_turn_closes_the_stream_and_books_it(model, wire):
    wire.script = [Turn("word " * 5000, pace=0.005)]
    talk = Talk(model)
    turn = asyncio.create_task(talk.say())
    talk.log.subscribe(lambda event: isinstance(event, Delta) and turn.cancel())
    ended = await turn
    assert (ended.status, ended.usage.main.requests) == ("aborted", 1)
    assert await asyncio.to_thread(wire.hung_up.wait, 30)
    assert not talk.of(ToolFinished)


async def test_the_model_sees_what_it_had_said_when_it_was_stopped(model, wire):
    wire.script = [Turn("Perhaps" + " word" * 5000, pace=0.005)]
    talk = Talk(model)
    turn = asyncio.create_task(talk.say())
    talk.log.subscribe(lambda event: isinstance(event, Delta) and turn.cancel())
    assert (await turn).text == ""
    await talk.say("No.")
    assert re.search(rb"Perhaps.*was stopped here.*No\.", wire.seen[1].raw)


async def test_an_odd_call_in_the_history_does_not_spoil_later_requests(model, wire):
    odd = ToolCall("toolu|" * 20, "functions.apply patch", "*** Begin Patch")
    talk = Talk(model)
    history = [User("Patch it."), Assistant(calls=(odd,)), ToolResult(odd, "Patched.")]
    talk.log.append(HistoryRewritten(history, "imported"))
    assert (await talk.say()).status == "ok"
    sent = wire.seen[0].raw.decode()
    assert "functions_apply_patch" in sent
    assert "*** Begin Patch" in sent
    assert "toolu|" not in sent


async def test_a_name_that_the_model_made_up_is_not_replayed_with_its_reasoning(model, wire):
    wire.script = [Turn(calls=(("no such/tool", {}),), thought="Hm.")]
    await Talk(model).say()
    names = re.findall(r'name":"(no[^"]*)"', wire.seen[1].raw.decode())
    assert set(names) == {"no_such_tool"}


async def test_calls_that_repeat_an_id_are_told_apart(model, wire, build, kind):
    wire.script = [Turn(calls=(LOOK, ("look", {"path": "b"})), thought="Hm.") for _ in range(2)]
    for turn in wire.script:
        turn.ids = ["functions.look:0"] * 2
    talk = Talk(model)
    await talk.say()
    talk.loop.model = build(kind)
    await talk.say()
    assert [it.outcome for it in talk.of(ToolFinished)] == ["ok"] * 4
    before, after = (
        Counter(re.findall(r'id":"(call_[0-9a-f]{16}|functions[^"]*)"', it.raw.decode()))
        for it in wire.seen[2:]
    )
    assert (list(before.values()), after) == ([] if kind == "gemini" else [2] * 4, before)


async def test_an_image_that_the_server_refuses_does_not_spoil_the_conversation(model, wire):
    huge = Image("image/png", b"\x89PNG" + b"tall" * 50)
    wire.script = [error(400, "At least one of the image dimensions exceed max allowed size")]
    talk = Talk(model)
    assert (await talk.say(images=(PICTURE, huge))).status == "ok"
    await talk.say()
    for sent in wire.seen[1:]:
        assert [base64.b64encode(it.data) in sent.raw for it in (PICTURE, huge)] == [True, False]
        assert b"the server refused it" in sent.raw
    assert ["dimensions" in it.text for it in talk.of(Notice)] == [True]


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("openai-compatible", "Invalid `signature` in `thinking` block"),
        ("openai", "Item 'rs_1' of type 'reasoning' was provided without its required following"),
        ("anthropic", "Invalid `signature` in `thinking` block"),
        ("gemini", "Corrupted thought signature."),
    ],
)
async def test_a_signature_that_is_refused_is_left_out(model, wire, words):
    wire.script = [Turn(calls=(LOOK,), thought="Hm."), error(400, words)]
    assert (await Talk(model).say()).status == "ok"
    assert [SIGNATURE in it.raw.decode() for it in wire.seen] == [False, True, False]


async def test_nothing_empty_is_sent(model, wire):
    call = ToolCall("a", "look", "{}")
    history = [User("", (PICTURE,)), Assistant(), Assistant(calls=(call,))]
    talk = Talk(model)
    talk.log.append(HistoryRewritten([*history, ToolResult(call, "", True)], "imported"))
    await talk.say()
    assert not re.search(rb':\[\]|{"text":""}|"assistant","content":""}', wire.seen[0].raw)


async def test_the_client_names_itself(model, wire):
    await Talk(model).say()
    assert wire.seen[0].headers["user-agent"] == "atomic-agent"


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ({"error": "Unexpected endpoint or method."}, "Unexpected endpoint or method. Check"),
        ({"error": {"code": 402, "message": "No credit"}}, "No credit."),
    ],
)
async def test_an_error_under_http_200_is_shown(build, wire, body, said):
    wire.script = [Refusal(200, body)]
    assert said in (await Talk(build("openai-compatible")).say()).reason
