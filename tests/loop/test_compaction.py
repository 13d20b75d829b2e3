import json
from contextlib import nullcontext

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.bare import Function, Talk, calling
from support.scripted import call, in_turn

from atomic_agent.core.errors import ContextOverflow, ModelError
from atomic_agent.core.events import HistoryRewritten, Notice
from atomic_agent.core.messages import Assistant, ToolResult, Usage, User
from atomic_agent.core.model import Price, Reply
from atomic_agent.loop import sizes
from atomic_agent.loop.window import context_use

RENAME = "Rename `foo`;  leave `legacy/` alone.\n"


def reading(lengths, summary="The push is done.", said=""):
    """A script that reads files of these sizes and then answers, and that summarises if asked."""
    left = list(lengths)

    def answer(request):
        if not request.tools:
            return summary() if callable(summary) else summary
        if not left:
            return "Done."
        return Assistant(said, calling("look", path=f"f{len(left)}", size=left.pop(0)).calls)

    return answer


def paired(messages):
    owed = []
    for message in messages:
        if isinstance(message, ToolResult):
            assert owed.pop(0) == message.call
        else:
            assert not owed
            owed = list(getattr(message, "calls", ()))
    return not owed


async def test_old_tool_output_goes_first_and_costs_no_request():
    model = Function(reading([4000] * 12), context=8000)
    talk = Talk(model)
    assert (await talk.say()).status == "ok"
    assert {it.reason for it in talk.of(HistoryRewritten)} == {"old tool output dropped"}
    assert len(model.requests) == 13
    assert model.requests[-1].messages[-1].text.count("word") == 800


async def test_c3_the_request_survives_and_a_worker_summarises():
    model = Function(reading([100]), context=3000, price=Price(2, 2, 10, 2))
    worker = Function(lambda request: "The push is done.", "lab/small", context=1500)
    talk = Talk(model, helper=lambda: nullcontext(worker))
    await talk.say("Push the branch.", context="<user-profile>Lives in Oslo</user-profile>")
    model.answer = reading([100] * 30, said="I will look at the next one. " * 12)
    talk.loop.steering.append("And no new files.")
    ended = await talk.say(RENAME, context="Rule: tabs.")
    notes, request, steer, *_ = model.requests[-1].messages
    assert (ended.status, ended.usage.main.requests) == ("ok", 31)
    assert (request, steer) == (User(f"{RENAME}\n\nRule: tabs."), User("And no new files."))
    assert "The push is done." in notes.text
    assert not any("Push the branch" in it.text for it in model.requests[-1].messages)
    assert ended.usage.workers.requests == len(worker.requests) > 0
    assert all(sizes.of_request(it) + it.max_output < 1500 for it in worker.requests)
    assert "Push the branch" in worker.requests[0].messages[0].text
    assert not any("Oslo" in it.messages[0].text for it in worker.requests)


@settings(max_examples=40)
@given(
    st.lists(st.integers(0, 30_000), max_size=25),
    st.integers(1500, 9000),
    st.sampled_from(["a", RENAME, RENAME * 60]),
    st.integers(0, 40),
)
async def test_c4_every_request_fits_and_keeps_calls_with_their_results(
    lengths, window, asked, chatter
):
    model = Function(reading(lengths, said="Now this. " * chatter), context=window)
    assert (await Talk(model).say(asked)).status == "ok"
    for request in model.requests:
        assert sizes.of_request(request) <= window
        assert paired(request.messages)
        assert not request.tools or User(asked) in request.messages


async def test_c5_with_no_summary_the_history_is_shortened_anyway():
    script = reading([50] * 40, said="Thinking aloud. " * 20)

    def answer(request):
        if not request.tools:
            raise ModelError("No summary today.")
        if sizes.of_request(request) > 2000:
            raise ContextOverflow("Too long.")
        return script(request)

    talk = Talk(Function(answer))
    assert (await talk.say(RENAME)).text == "Done."
    assert "shortened without a model" in {it.reason for it in talk.of(HistoryRewritten)}


async def test_c5_a_refusal_that_nothing_cures_ends_the_turn_but_not_the_conversation():
    def refuse(request):
        raise ContextOverflow("Too long.")

    model = Function(reading([9000] * 6))
    talk = Talk(model)
    await talk.say()
    model.answer, model.requests = refuse, []
    ended = await talk.say("More.")
    assert ended.status == "failed"
    assert "context" in ended.reason
    assert len([it for it in model.requests if it.tools]) <= 4
    model.answer = reading([])
    assert (await talk.say("Again.")).text == "Done."


async def test_c1_a_request_larger_than_the_window_is_never_sent():
    model = Function(reading([]), context=4096)
    talk = Talk(model)
    ended = await talk.say("word " * 7200)
    assert (ended.status, model.requests) == ("failed", [])
    assert "holds 4,096" in ended.reason
    assert (await talk.say("Something short, then.")).text == "Done."


@pytest.mark.parametrize(("read", "warnings"), [(2000, 1), (8000, 0)])
async def test_c1_a_server_that_has_cut_the_prompt_is_reported(read, warnings):
    talk = Talk(Function(lambda _: Reply(Assistant("Hm."), Usage(1, read, 0, 5))))
    await talk.say("word " * 7200)
    assert ["larger context window" in it.text for it in talk.of(Notice)] == [True] * warnings


async def test_the_providers_own_count_brings_compaction_forward():
    script = reading([2000] * 12)

    def answer(request):
        tokens = int(sizes.of_request(request) * 1.8)
        assert tokens < 6000
        reply = script(request)
        return Reply(Assistant(reply) if isinstance(reply, str) else reply, Usage(1, tokens, 0, 9))

    assert (await Talk(Function(answer, context=6000)).say()).status == "ok"


async def test_compacting_on_demand():
    model = Function(reading([3000] * 20, said="Now the next one."))
    talk = Talk(model)
    assert not await talk.loop.compact()
    await talk.say()
    before = context_use(talk.log, model, "Be brief.", talk.loop.gate.tools.specs)
    assert await talk.loop.compact()
    after = context_use(talk.log, model, "Be brief.", talk.loop.gate.tools.specs)
    assert before.parts["tool output"] > 15_000
    assert after.used < 300
    await talk.say("Next.")
    assert [it.text for it in model.requests[-1].messages[1:]] == ["Go.", "Done.", "Next."]


def test_c3_a_long_turn_through_the_command_keeps_the_projects_rules(machine, server):
    machine.configure(tables="context = 6000")
    machine.put(
        {"AGENTS.md": "Indent with tabs."} | {f"f{n}": f"line {n}\n" * 400 for n in range(80)}
    )
    machine.cli("skill", "project", "on", "--workspace", machine.project)
    reads = in_turn("Pushed.", *(call("fs_read", path=f"f{n}") for n in range(80)))
    server.scripts["big"] = lambda it: reads(it) if "tools" in it else "The push is done."
    machine.turn("--solo", prompt="Push the branch.")
    ended = machine.turn("--solo", "--continue", prompt=RENAME)
    steps = [json.dumps(it["messages"]) for it in server.requests if "tools" in it][1:]
    assert (ended.code, len(steps)) == (0, 81)
    assert all("Indent with tabs." in it and RENAME.strip() in it for it in steps)
    assert "Push the branch." not in steps[-1]
    assert len(ended.of("history.rewritten")) < 40
    assert ended.last["usage"]["main"]["requests"] == len(server.requests) - 1


async def test_after_a_refusal_that_names_no_window_a_compacted_history_is_what_is_sent():
    def answer(request):
        if sizes.of_request(request) > 3000:
            raise ContextOverflow("Too long.")
        steps.append(request)
        return calling("look", path=str(len(steps)), size=13_000) if len(steps) < 5 else "Done."

    steps, model = [], Function(answer)
    assert (await Talk(model).say()).status == "ok"
    assert len(model.requests) == len(steps) + 1
