"""What is particular to one protocol or one server."""

import pytest
from support.bare import Talk
from support.wire import SIGNATURE, Refusal, Turn

from atomic_agent.core.events import Notice, ToolFinished
from atomic_agent.core.model import window_of
from atomic_agent.loop.budget import Meter

LOOK = ("look", {"path": "a.py"})


def delta(**fields):
    return {"choices": [{"delta": fields, "finish_reason": "tool_calls"}]}


def function(arguments, name="look"):
    return {"function": {"name": name, "arguments": arguments}}


@pytest.mark.parametrize("index", [{"index": 0}, {}])
async def test_m3_two_calls_with_one_index_or_none(build, wire, index):
    calls = [{"id": path} | index | function(f'{{"path": "{path}"}}') for path in "ab"]
    wire.script = [Turn(keep=1, then=delta(tool_calls=calls))]
    await Talk(build("openai-compatible")).say()
    results = [(it["tool_call_id"], it["content"]) for it in wire.seen[1].history[-2:]]
    assert results == [("a", "Contents of a."), ("b", "Contents of b.")]


async def test_m2_broken_arguments_under_an_ordinary_finish_do_not_run(build, wire):
    call = {"id": "a"} | function('{"path": "a", "content": "hal', "change")
    wire.script = [Turn(keep=1, then=delta(tool_calls=[call]))]
    talk = Talk(build("openai-compatible"))
    await talk.say()
    assert talk.change.made == []
    assert "smaller pieces" in talk.of(ToolFinished)[0].text


async def test_openrouter_caches_claude_and_its_own_charge_is_the_cost(build, wire):
    usage = {"prompt_tokens": 9, "completion_tokens": 1, "cost": 0.25}
    wire.script = [Turn("", (LOOK,), "I should look.", keep=-2, then={"usage": usage})]
    ended = await Talk(build("openai-compatible", "openrouter/anthropic/claude-x"), "planner").say()
    body = wire.seen[1].body
    assert (body["cache_control"], body["reasoning"]) == ({"type": "ephemeral"}, {"effort": "low"})
    assert body["messages"][2]["reasoning_details"] == [
        {"type": "reasoning.text", "index": 0, "text": "I should look.", "signature": SIGNATURE}
    ]
    assert ended.cost_usd == pytest.approx(0.25 + 0.00186)


async def test_deepseek_gets_its_reasoning_back_on_every_turn(build, wire):
    call = {"id": "a"} | function('{"path": "a"}')
    wire.script = [Turn(keep=1, then=delta(reasoning_content="Hm.", tool_calls=[call]))]
    wire.script.append(Turn(calls=(LOOK,)))
    await Talk(build("openai-compatible", "deepseek/m")).say()
    replies = [it for it in wire.seen[2].history if it["role"] == "assistant"]
    assert [it["reasoning_content"] for it in replies] == ["Hm.", ""]


async def test_anthropic_caches_the_prefix_and_follows_the_conversation(build, wire):
    await Talk(build("anthropic")).say()
    body = wire.seen[0].body
    assert body["system"][0]["cache_control"] == body["cache_control"] == {"type": "ephemeral"}


async def test_responses_narrows_the_planners_tools_without_moving_them(build, wire):
    await Talk(build("openai"), "planner").say()
    body = wire.seen[0].body
    assert [(it["name"], it["strict"]) for it in body["tools"]] == [
        ("look", False),
        ("change", False),
    ]
    assert [it["name"] for it in body["tool_choice"]["tools"]] == ["look"]
    assert body["store"] is False


@pytest.mark.parametrize(
    ("kind", "words", "field"),
    [
        (
            "openai-compatible",
            "Unrecognized request argument: reasoning_effort",
            "reasoning_effort",
        ),
        ("openai-compatible", "Use 'max_completion_tokens' instead.", '"max_tokens"'),
        ("openai", "Unsupported parameter: 'reasoning.effort'", '"reasoning":'),
        ("anthropic", "adaptive thinking is not supported on this model", '"thinking"'),
        ("gemini", "Thinking level is not supported for this model.", "thinkingLevel"),
    ],
)
async def test_a_feature_that_a_model_refuses_is_left_out_from_then_on(
    build, wire, kind, words, field
):
    wire.script = [Refusal(400, {"error": {"message": words}}), Turn(calls=(LOOK,))]
    talk = Talk(build(kind, max_output=999), "planner", retries=0)
    assert (await talk.say()).text == "Done."
    assert [field in it.raw.decode() for it in wire.seen] == [True, False, False]
    assert not talk.of(Notice)


@pytest.mark.parametrize(
    ("kind", "event"),
    [
        ("openai-compatible", {"choices": [{"delta": {}, "finish_reason": "content_filter"}]}),
        ("gemini", {"promptFeedback": {"blockReason": "SAFETY"}}),
        ("gemini", {"candidates": [{"finishReason": "RECITATION"}]}),
    ],
)
async def test_a_withheld_reply_is_no_answer(build, wire, kind, event):
    wire.script = [Turn("It begins", keep=2, then=event)]
    ended = await Talk(build(kind)).say()
    assert (ended.status, ended.text, len(wire.seen)) == ("failed", "", 1)


@pytest.mark.parametrize(
    ("loaded", "trained", "window"),
    [(4096, 131_072, 32_768), (65_536, 131_072, 65_536), (None, 8192, 8192)],
)
async def test_ollama_gets_a_real_window_and_may_not_truncate(build, wire, loaded, trained, window):
    wire.documents = {
        "/api/show": {"capabilities": ["tools"], "model_info": {"x.context_length": trained}},
        "/api/ps": {"models": [{"name": "m:latest", "context_length": loaded}]},
    }
    await Talk(build("ollama")).say()
    body = wire.seen[0].body
    assert (body["options"]["num_ctx"], body["truncate"], body["shift"]) == (window, False, False)


STUDIO = {"key": "m", "max_context_length": 99_999}
STUDIO["loaded_instances"] = [{"id": "m", "config": {"context_length": 4096}}]


@pytest.mark.parametrize(
    "documents",
    [
        {"/v1/models": {"data": [{"id": "n"}, {"id": "m", "max_model_len": 4096}]}},
        {"/props": {"default_generation_settings": {"n_ctx": 4096}}},
        {"/api/v1/models": {"models": [STUDIO]}},
        {"/api/ps": {"models": [{"name": "m", "context_length": 4096}]}},
    ],
)
async def test_c1_the_loaded_window_is_found_once_it_matters(build, wire, documents):
    wire.documents = documents
    model = build("openai-compatible", price=None)
    assert ((await Talk(model).say()).status, wire.fetched) == ("ok", [])
    ended = await Talk(model).say("word " * 7200)
    assert "holds 4,096" in ended.reason
    assert len(wire.seen) == 1


async def test_a_window_that_nobody_tells_is_asked_for_twice_at_most(build, wire):
    model = build("openai-compatible", price=None)
    wire.script = [Turn(calls=(("look", {"path": str(n)}),)) for n in range(6)]
    await Talk(model).say("word " * 2000)
    assert await window_of(model) is None
    assert [it.path for it in wire.fetched].count("/v1/models") == 2


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("anthropic", "max_tokens: 16384 > 8192, which is the maximum allowed"),
        ("openai-compatible", "Invalid max_tokens value, the valid range is [1, 8192]"),
        ("openai-compatible", "max_tokens is too large: 16384. It supports at most 8192 tokens."),
    ],
)
async def test_a_models_own_output_limit_is_learnt(build, wire, kind, words):
    wire.script = [Refusal(400, {"error": {"message": words}})]
    assert (await Talk(build(kind), meter=Meter(5)).say()).text == "Done."
    assert [it.body["max_tokens"] for it in wire.seen] == [16_384, 8192]
