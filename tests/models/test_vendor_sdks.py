"""The scripted servers and our requests, judged by the vendors' own SDKs."""

import collections.abc
import json
import types
import typing

import pytest
import typing_extensions
from support.bare import Talk
from support.wire import SIGNATURE, Refusal, Turn

from atomic_agent.core.messages import Image

LOOK = ("look", {"path": "a.py"})
TURN = Turn("Let me see.", (LOOK,), "I should look.")
ASKED = [{"role": "user", "content": "Go."}]


def faults(value, hint, at="$"):
    """Where a value breaks a TypedDict. Unlike pydantic, it knows no lazy list or spare key."""
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if isinstance(hint, typing_extensions.TypeAliasType):
        return faults(value, hint.__value__, at)
    if origin in (typing.Union, types.UnionType):
        return min((faults(value, part, at) for part in parts), key=len)
    if origin in (typing.Annotated, typing.Required, typing.NotRequired):
        return faults(value, parts[0], at)
    if origin is typing.Literal:
        return [] if value in parts else [f"{at} is not one of {parts}"] * 3
    if typing_extensions.is_typeddict(hint) and isinstance(value, dict):
        hints = typing_extensions.get_type_hints(hint, include_extras=True)
        needed = {key for key, it in hints.items() if typing.get_origin(it) is typing.Required}
        found = [f"{at}.{key} is missing" for key in needed - set(value)]
        found += [f"{at}.{key} is unknown" for key in set(value) - set(hints)]
        known = set(value) & set(hints)
        return found + [it for key in known for it in faults(value[key], hints[key], f"{at}.{key}")]
    if origin in (list, collections.abc.Iterable) and isinstance(value, list):
        return [it for n, item in enumerate(value) for it in faults(item, parts[0], f"{at}[{n}]")]
    plain = origin or hint
    fits = plain in (str, int, float, bool, dict, object, type(None)) and isinstance(value, plain)
    return [] if fits or hint is typing.Any else [f"{at} is no {hint}"] * 9


async def requests_of(model, wire, build):
    """Reasoning, parallel calls, a cut call, images, and a history from another model."""
    change = ("change", {"path": "a", "content": "x"})
    wire.script = [
        Turn("Hm.", (LOOK,)),
        Turn("One."),
        Turn("", (LOOK, LOOK), "So."),
        Turn("", (change,)),
    ]
    picture = Image("image/png", b"\x89PNG")
    talk = Talk(build("openai-compatible", "elsewhere/m"), "planner")
    await talk.say()
    talk.loop.model, talk.look.images = model, (picture,)
    await talk.say("More.", (picture,))
    assert len(wire.seen) == 5
    return [it.body for it in wire.seen[2:]]


def test_the_judge_of_types_finds_faults():
    from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming as Body

    good = {"model": "m", "stream": True, "messages": ASKED}
    assert not faults(good, Body)
    assert faults(good | {"max_token": 1}, Body) == ["$.max_token is unknown"]
    assert faults(good | {"messages": [{"role": "tool", "content": "x"}]}, Body)


async def test_chat_completions(wire, build):
    import openai
    from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming

    for body in await requests_of(build("openai-compatible"), wire, build):
        for message in body["messages"]:
            message.pop("reasoning_details", None)  # the gateways' own, sent only back to them
        assert not faults(body, CompletionCreateParamsStreaming)
    wire.script = [TURN]
    client = openai.OpenAI(
        base_url=wire.url("openai"), api_key="k", _strict_response_validation=True
    )
    chunks = list(client.chat.completions.create(model="m", messages=ASKED, stream=True))
    deltas = [it.choices[0].delta for it in chunks if it.choices]
    arguments = "".join(call.function.arguments for it in deltas for call in it.tool_calls or ())
    assert "".join(it.content or "" for it in deltas) == TURN.text
    assert json.loads(arguments) == LOOK[1]
    assert chunks[-1].usage.prompt_tokens_details.cached_tokens == 600


@pytest.mark.parametrize("ref", ["lab/m", "chatgpt/m"])
async def test_responses(wire, build, ref):
    import openai
    from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

    for body in await requests_of(build("openai", ref), wire, build):
        assert not faults(body, ResponseCreateParamsStreaming)
    wire.script = [TURN]
    client = openai.OpenAI(
        base_url=wire.url("openai"), api_key="k", _strict_response_validation=True
    )
    with client.responses.stream(model="m", input="Go.") as stream:
        response = stream.get_final_response()
    thought, _, call = response.output
    assert (thought.encrypted_content, response.output_text) == (SIGNATURE, TURN.text)
    assert (call.name, json.loads(call.arguments)) == LOOK
    assert response.usage.input_tokens_details.cached_tokens == 600


async def test_anthropic(wire, build):
    import anthropic
    from anthropic.types.beta.message_create_params import MessageCreateParamsStreaming as Beta
    from anthropic.types.message_create_params import MessageCreateParamsStreaming

    model = build("anthropic")
    for body in await requests_of(model, wire, build):
        assert not faults(body, MessageCreateParamsStreaming)
    wire.script = [Refusal(400, {"error": {"message": "bound to a different conversation"}})]
    assert (await Talk(model).say()).status == "ok"
    assert wire.seen[-1].body["thinking"]["block_binding"]
    assert "thinking-binding" in wire.seen[-1].headers["anthropic-beta"]
    assert not faults(wire.seen[-1].body, Beta)
    wire.script = [TURN]
    client = anthropic.Anthropic(base_url=wire.root, api_key="k", _strict_response_validation=True)
    with client.messages.stream(model="m", max_tokens=9, messages=ASKED) as stream:
        message = stream.get_final_message()
    thought, text, call = message.content
    assert (thought.thinking, thought.signature, text.text) == (TURN.thought, SIGNATURE, TURN.text)
    assert (call.name, call.input) == LOOK
    assert (message.usage.cache_read_input_tokens, message.usage.output_tokens) == (600, 100)


async def test_gemini(wire, build):
    from google import genai
    from google.genai import types

    for body in await requests_of(build("gemini"), wire, build):
        for content in body.pop("contents"):
            types.Content.model_validate_json(json.dumps(content))
        types.GenerateContentConfig.model_validate(body.pop("generationConfig") | body)
    ours = wire.seen[-1].path
    wire.script = [TURN]
    client = genai.Client(
        api_key="k", http_options={"base_url": wire.root, "api_version": "v1beta"}
    )
    chunks = list(client.models.generate_content_stream(model="m", contents="Go."))
    parts = [part for it in chunks for part in it.candidates[0].content.parts]
    (call,) = (it for it in parts if it.function_call)
    assert wire.seen[-1].path == ours
    assert "".join(it.text or "" for it in parts if not it.thought) == TURN.text
    assert (call.function_call.name, call.function_call.args) == LOOK
    assert call.thought_signature == b"signed-thought"
    assert chunks[-1].usage_metadata.cached_content_token_count == 600


async def test_ollama(wire, build):
    import ollama
    from ollama._types import ChatRequest

    for body in await requests_of(build("ollama"), wire, build):
        for message in body["messages"]:
            message["images"] = [{"value": it} for it in message.get("images", ())]
        ChatRequest.model_validate(body)
        ollama.Options.model_validate(body["options"])
        assert set(body) - set(ChatRequest.model_fields) == {"truncate", "shift"}
    wire.script = [TURN]
    lines = list(ollama.Client(wire.root).chat("m", ASKED, stream=True))
    (call,) = (call for it in lines for call in it.message.tool_calls or ())
    assert "".join(it.message.content for it in lines) == TURN.text
    assert (call.function.name, call.function.arguments) == LOOK
    assert (lines[-1].done_reason, lines[-1].prompt_eval_count) == ("stop", 1000)
