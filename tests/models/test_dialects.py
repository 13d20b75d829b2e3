"""What is particular to one protocol or one server."""

import pytest
from support.bare import Talk
from support.wire import SIGNATURE, Refusal, Turn

from atomic_agent.core.events import HistoryRewritten, Notice, Spent, ToolFinished
from atomic_agent.core.messages import Image
from atomic_agent.core.model import window_of
from atomic_agent.loop.budget import Meter
from atomic_agent.models.providers import build_model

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


@pytest.mark.parametrize(
    "pieces",
    [
        [function('{"path": "a"}'), function('{"path": "b"}')],
        [{"id": ""} | function({"path": path}) for path in "ab"],
        [
            {"id": "x", "index": 0},
            {"index": 0} | function('{"path": "a"}'),
            {"id": "x", "index": 1} | function('{"path": '),
            {"id": "x", "index": 1} | function('"b"}'),
        ],
    ],
    ids=["no id and no index", "arguments as an object", "one id and a late name"],
)
async def test_calls_in_odd_pieces(build, wire, pieces):
    wire.script = [Turn(keep=1, then=delta(tool_calls=pieces))]
    talk = Talk(build("openai-compatible"), "planner")
    await talk.say()
    assert [it.text for it in talk.of(ToolFinished)] == ["Contents of a.", "Contents of b."]


async def test_an_emoji_that_is_cut_between_two_events_is_joined(build, wire):
    wire.script = [Turn("\\ud83d\ud83d\ude00 and \ud83d\ude00\ud83d\ude01")]  # cut after 7 and 14
    assert (await Talk(build("openai-compatible")).say()).text == "\\ud83d😀 and 😀😁"


@pytest.mark.parametrize(
    ("kind", "settings", "words"),
    [
        ("anthropic", {}, "input length and `max_tokens` exceed context limit: 90 + {} > 8192"),
        (
            "openai-compatible",
            {"max_output": 8192},
            "'max_tokens' is too large: {}. This model's maximum context length is 8192 tokens",
        ),
    ],
)
async def test_a_reply_limit_that_overhangs_the_window_is_lowered(
    build, wire, kind, settings, words
):
    def answer(seen):
        asked = seen.body["max_tokens"]
        return Refusal(400, words.format(asked)) if asked > 8100 else Turn("Done.")

    wire.script = [answer] * 3
    talk = Talk(build(kind, **settings))
    assert [(await talk.say()).status for _ in range(2)] == ["ok", "ok"]
    assert [7000 < it.body["max_tokens"] <= 8100 for it in wire.seen] == [False, True, True]


async def test_content_that_comes_in_parts(build, wire):
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
    wire.script = [Turn(keep=1, then=delta(content=[thought, {"type": "text", "text": "Yes."}]))]
    assert (await Talk(build("openai-compatible"), retries=0).say()).text == "Yes."


async def test_a_server_that_wants_reasoning_with_every_call_gets_some(build, wire):
    words = "thinking is enabled but reasoning_content is missing in assistant tool call message"
    wire.script = [Turn(calls=(LOOK,)), Refusal(400, {"error": {"message": words}})]
    await Talk(build("openai-compatible")).say()
    assert wire.seen[2].history[2]["reasoning_content"] == " "


async def test_a_server_that_wants_roles_to_alternate_survives_a_failed_turn(build, wire):
    wire.script = [Refusal(400, "No."), Refusal(500, "Conversation roles must alternate")]
    talk = Talk(build("openai-compatible"), retries=0)
    assert [(await talk.say()).status for _ in range(2)] == ["failed", "ok"]
    assert [it["role"] for it in wire.seen[2].history[1:]] == ["user", "assistant", "user"]


async def test_a_gateway_is_sent_no_cut_call_since_it_has_no_signature(build, wire):
    wire.script = [Turn(calls=(("change", {"path": "a", "content": "b"}),), thought="Hm.")]
    await Talk(build("openai-compatible", "openrouter/google/gemini-x"), "planner").say()
    assert [it["role"] for it in wire.seen[1].history] == ["system", "user", "user"]


async def test_low_credit_at_openrouter_shortens_the_replies_of_that_turn(build, wire):
    words = "You requested up to 65536 tokens, but can only afford {}. To increase, visit"
    low = [Refusal(402, {"error": {"message": words.format(it)}}) for it in (4000, 3000, 12)]
    wire.script = [low[0], Turn(calls=(LOOK,)), low[1], Turn("Done."), low[2]]
    talk = Talk(build("openai-compatible", "openrouter/m"))
    assert [(await talk.say()).status for _ in range(2)] == ["ok", "failed"]
    assert [it.body.get("max_tokens") for it in wire.seen] == [None, 4000, 4000, 3000, None]
    assert len(talk.of(Notice)) == 1


@pytest.mark.parametrize("kind", ["openai", "openai-compatible"])
async def test_gpt_scales_a_photograph_down(build, wire, kind):
    await Talk(build(kind, "lab/gpt-6")).say(images=(Image("image/png", b"..."),))
    assert b'"detail":"high"' in wire.seen[0].raw


async def test_a_request_that_goes_silent_while_the_model_reasons_is_booked(build, wire):
    wire.script = [Turn("Late.", pace=5)]
    talk = Talk(build("openai", timeout=0.5), retries=0)
    assert (await talk.say()).cost_usd > 0
    assert [it.usage.estimated for it in talk.of(Spent)] == [True]


async def test_a_request_over_a_whole_minutes_allowance_is_shortened(build, wire):
    words = "Request too large for m in organization o on tokens per min (TPM): Limit 30000"
    read = Turn(calls=(("look", {"path": "a", "size": 20_000}),))
    wire.script = [read, Refusal(429, {"error": {"message": words}})]
    talk = Talk(build("openai"), retries=0)
    assert (await talk.say()).status == "ok"
    assert talk.of(HistoryRewritten)


async def test_a_wait_that_is_asked_for_inside_a_stream_is_kept(build, wire, quick):
    error = {"code": "rate_limit_exceeded", "message": "Please try again in 1m4.5s."}
    wire.script = [Turn(keep=1, then={"type": "response.failed", "response": {"error": error}})]
    await Talk(build("openai")).say()
    assert quick == [64.5]


WRAPPED = {"message": "Provider returned error", "metadata": {"raw": '{"error": "Too hot"}'}}


@pytest.mark.parametrize(
    ("status", "body", "said"),
    [
        (400, {"error": WRAPPED}, ": Provider returned error: Too hot."),
        (400, [{"error": {"message": "Bad schema."}}], ": Bad schema."),
        (403, "<html><head><title>Blocked</title></head>", ": Blocked."),
        (429, "* Quota exceeded for metric: free_tier, limit: 0, model: m", "Turn on billing"),
    ],
)
async def test_a_final_error_names_its_cause(build, wire, status, body, said):
    wire.script = [Refusal(status, body)]
    assert said in (await Talk(build("openai-compatible")).say()).reason


@pytest.mark.parametrize(
    ("ref", "path"),
    [
        ("lmstudio/m", "/v1/chat/completions"),
        ("gemini/models/m", "/v1beta/models/m:streamGenerateContent?alt=sse"),
    ],
)
async def test_an_address_or_a_name_as_its_server_prints_it(wire, ref, path):
    model = build_model(ref, base_url=wire.root)
    await Talk(model).say()
    await model.close()
    assert [it.path for it in wire.seen] == [path]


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
    assert [it["reasoning_content"] for it in replies] == ["Hm.", " "]


async def test_anthropic_caches_the_prefix_and_follows_the_conversation(build, wire):
    await Talk(build("anthropic")).say()
    body = wire.seen[0].body
    assert body["system"][0]["cache_control"] == body["cache_control"] == {"type": "ephemeral"}


async def test_anthropic_is_shown_where_its_cache_ends_after_a_step_of_many_calls(build, wire):
    many = tuple(("look", {"path": str(n)}) for n in range(12))
    wire.script = [Turn(calls=(LOOK,)), Turn(calls=many), Turn(calls=(LOOK,))]
    await Talk(build("anthropic")).say()
    marked = [
        [at for at, item in enumerate(it.history) if "cache_control" in item["content"][-1]]
        for it in wire.seen
    ]
    assert marked == [[], [], [2], []]


@pytest.mark.parametrize(("name", "local"), [("gpt-9", False), ("GPT-6", False), ("gpt-oss", True)])
def test_gpt_behind_a_proxy_is_not_free(build, name, local):
    assert build("openai", f"lab/{name}", price=None).info.local is local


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
        ("openai", "Unknown field prompt_cache_key", "prompt_cache_key"),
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
