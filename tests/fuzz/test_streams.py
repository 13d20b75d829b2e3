"""Whatever a server streams, the result is a reply that can be stored and replayed, or an error."""

import json

import msgspec
import pytest
from support import wire
from support.mutants import chances, garbled, mutant

from atomic_agent.core.errors import AgentError, ModelError
from atomic_agent.core.events import Event
from atomic_agent.core.log import Log
from atomic_agent.core.messages import Assistant, ToolResult, User
from atomic_agent.core.model import Price, Request
from atomic_agent.core.tool import ToolSpec, schema
from atomic_agent.loop.asking import ask
from atomic_agent.loop.budget import Meter
from atomic_agent.loop.salvage import salvage
from atomic_agent.models import adapter
from atomic_agent.models.providers import build_model

RENDERERS = dict(zip(wire.KINDS, wire.ENDPOINTS.values(), strict=True))
TOOLS = [ToolSpec("look", "Read.", schema({"path": "string"}, {"size": "integer"}))]
GOOD = wire.Turn("So.", (("look", {"path": "a"}),), "Hm.")


def streaming(kind, lines):
    """A model whose server sends these lines, with no socket between."""

    async def send(*_):
        for line in lines:
            yield line

    price = Price(2, 0.1, 10, 2.5)
    model = build_model(
        "lab/m", kind=kind, base_url="http://127.0.0.1:1", price=price, context=9999
    )
    model.server.lines = send
    model.ready = adapter.Adapter.ready.__get__(model)
    return model


def framed(kind, events):
    return [(b"" if kind == "ollama" else b"data: ") + json.dumps(it).encode() for it in events]


async def outcome(model):
    log, asked = Log(), [User("Go.")]
    log.subscribe(lambda event: msgspec.json.decode(msgspec.json.encode(event), type=Event))
    try:
        message = (await ask(model, Request("", asked, TOOLS), log, Meter(), retries=0)).message
    except AgentError:
        return "error"
    answers = [ToolResult(call, "Seen.") for call in message.calls]
    model.body(Request("", [*asked, message, *answers], TOOLS))
    return "reply"


@pytest.mark.parametrize("kind", wire.KINDS)
async def test_a_damaged_stream_is_a_reply_or_an_error(kind):
    events = [it for it in RENDERERS[kind](GOOD) if it != "[DONE]"]
    whole, seen = b"\n".join(framed(kind, events)), set()
    for chance in chances(500):
        seen.add(await outcome(streaming(kind, framed(kind, mutant(events, chance)))))
        scraps = [b"\xff", b"\n", b'"', b"\\ud83d", b"[" * 2000, b"data:", b"1e999"]
        seen.add(await outcome(streaming(kind, garbled(whole, chance, scraps).split(b"\n"))))
    assert seen == {"reply", "error"}


@pytest.mark.parametrize("kind", wire.KINDS)
async def test_a_damaged_refusal_is_an_error(kind):
    error = {"message": "too long", "type": "x", "code": 400, "details": [{"retryDelay": "1s"}]}
    server = streaming(kind, []).server
    for chance in chances(100):
        text = json.dumps(mutant({"error": error}, chance))
        text = garbled(text, chance, ["[" * 2000, "tokens > " + "9" * 5000 + " context size"])
        wait = {"retry-after": chance.choice(["nan", "inf", "-1", "Mon, 99 Jan 99999", ""])}
        failure = server.failure(chance.choice([None, 400, 429, 500]), text, wait)
        assert not getattr(failure, "retry", False) or 0 <= (failure.wait or 0) <= 120


@pytest.mark.parametrize("kind", wire.KINDS)
@pytest.mark.parametrize("part", ["text", "thought"])
async def test_a_stream_without_end_is_cut_and_not_tried_again(kind, part, monkeypatch):
    monkeypatch.setattr(adapter, "REPLY_LIMIT", 10_000)
    events = list(RENDERERS[kind](wire.Turn(**{part: "again " * 5000})))
    lines = iter(framed(kind, events))
    with pytest.raises(ModelError, match="did not stop"):
        await ask(streaming(kind, lines), Request("", [User("Go.")]), Log(), Meter())
    assert len(list(lines)) > len(events) / 2


@pytest.mark.parametrize("beat", [b": still here", b'data: {"type": "ping"}'])
async def test_a_stream_of_nothing_but_heartbeats_ends(beat):
    model = streaming("anthropic", iter(lambda: beat, None))
    model.server.silence = 0.01
    with pytest.raises(ModelError, match="signs of life"):
        await ask(model, Request("", [User("Go.")]), Log(), Meter())


def test_a_damaged_written_call_is_whole_or_cut_and_can_be_stored():
    call = '{"name": "look", "arguments": {"path": "a", "size": 1}}'
    markup = "<function=look><parameter=path>a</parameter><parameter=size>1</parameter></function>"
    inner = json.dumps({"name": "look", "arguments": '{"path": "a"}'})
    scraps = ["[" * 2000, "\\ud83d", "NaN", "9" * 5000, '"', "`", "\n", "<tool_call>", "<function="]
    whole = 0
    for chance in chances(3000):
        text = chance.choice([call, f"So. <tool_call>{call}</tool_call>", markup, inner])
        message = salvage(Assistant(garbled(text, chance, scraps)), TOOLS, False)
        assert msgspec.json.decode(msgspec.json.encode(message), type=Assistant) == message
        for it in (it for it in message.calls if not it.cut):
            whole += isinstance(json.loads(it.arguments), dict)
    assert whole
