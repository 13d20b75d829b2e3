import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.bare import Change, Function, Look, Talk, calling

from atomic_agent.core.messages import Assistant
from atomic_agent.core.model import TextChunk
from atomic_agent.loop.salvage import salvage

ARGUMENTS = {"path": "a.md", "content": "Use ```code``` and </tool_call>.\n"}
CALL = json.dumps({"name": "change", "arguments": ARGUMENTS})
TOOLS = [Look.spec, Change.spec]


def saying(*replies):
    left = list(replies)
    return Function(lambda request: left.pop(0) if left else "Done.")


@pytest.mark.parametrize(
    "text",
    [
        f"I will write it. <tool_call>{CALL}</tool_call>",
        f"<think>Hm.</think>\n<tool_call>\n{CALL}\n",
        f" {CALL}\n",
        f"```json\n{CALL}\n```",
        f"[TOOL_CALLS] [{CALL}]",
        CALL.replace('"arguments"', '"parameters"'),
        json.dumps({"name": "change", "arguments": json.dumps(ARGUMENTS)}),
        "<tool_call>\n<function=change>\n<parameter=path>\na.md\n</parameter>\n<parameter=content>"
        f"\n{ARGUMENTS['content']}\n</parameter>\n</function>\n</tool_call>",
    ],
)
async def test_m1_a_call_written_as_text_is_a_call(text):
    model = saying(text)
    talk = Talk(model)
    assert (await talk.say()).text == "Done."
    assert talk.change.made == [ARGUMENTS]
    assert model.requests[1].messages[1].text in ("", "I will write it.")


@pytest.mark.parametrize(
    "text",
    [
        'A call looks like `<tool_call>{"name": "look", "arguments": {}}</tool_call>`.',
        'Like this:\n```\n<tool_call>{"name": "look", "arguments": {}}</tool_call>\n```',
        '{"name": "Ada", "arguments": {}}',
        '{"name": "look"}',
        f"{CALL} is what I would send.",
        "[note] Nothing to do.",
        "[]",
    ],
)
async def test_m1_talk_about_a_call_is_no_call(text):
    assert (await Talk(saying(text)).say()).text == text


async def test_m1_a_written_call_of_an_unknown_tool_is_refused_and_is_no_answer():
    model = saying('<tool_call>{"name": "bash", "arguments": {}}</tool_call>')
    assert (await Talk(model).say()).text == "Done."
    assert "no tool named bash" in model.requests[1].messages[-1].text


async def test_m2_a_written_call_that_breaks_off_is_not_repaired():
    model = saying(f"<tool_call>{CALL[:-9]}")
    talk = Talk(model)
    await talk.say()
    assert talk.change.made == []
    assert "smaller pieces" in model.requests[1].messages[-1].text


async def test_a_planners_written_change_is_cut_at_its_name():
    sent = []

    class Typing(Function):
        async def stream(self, request):
            for piece in f"Here. <tool_call>{CALL}" if not sent else ():
                sent.append(piece)
                yield TextChunk(piece)
            async for chunk in super().stream(request):
                yield chunk

    talk = Talk(Typing(lambda request: "Sorry."), "planner")
    await talk.say()
    assert "".join(sent).endswith('"change"')
    assert "workers write" in talk.loop.model.requests[0].messages[-1].text


@given(
    st.lists(
        st.sampled_from(
            [
                "<tool_call>",
                "</tool_call>",
                "`",
                "```",
                "{",
                "[",
                '"',
                "\n",
                CALL,
                CALL[:20],
                "<function=look>",
                "</function>",
                "<think>",
                "x",
            ]
        )
    )
)
def test_whatever_is_written_a_call_that_runs_is_whole(parts):
    for call in salvage(Assistant("".join(parts)), TOOLS, False).calls:
        assert call.cut or json.loads(call.arguments) in ({}, ARGUMENTS)


async def test_m5_thoughts_in_the_text_are_no_answer():
    talk = Talk(saying("<think>Only this.</think>", "<think>So.</think>\nFour."))
    assert (await talk.say()).text == "Four."


async def test_m6_a_repeated_read_is_warned_of_and_then_stopped():
    model = saying(*(calling("look", path="a") for _ in range(20)))
    ended = await Talk(model).say()
    assert (ended.status, len(model.requests)) == ("failed", 8)
    assert "repeated look" in ended.reason
    assert "keep repeating" in model.requests[4].messages[-1].text


async def test_m6_different_reads_go_on_and_so_does_checking_after_each_edit():
    reads = [calling("look", path=str(n)) for n in range(15)]
    rounds = [
        it
        for n in range(15)
        for it in (calling("change", path="a", content=str(n)), calling("look", path="tests"))
    ]
    assert (await Talk(saying(*reads, *rounds)).say()).status == "ok"
