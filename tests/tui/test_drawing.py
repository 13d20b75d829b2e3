import re

from hypothesis import given, settings
from hypothesis import strategies as st

from atomic_agent.commands.chat import Call, Chat, Note, Reply, Said
from atomic_agent.commands.status import Status
from atomic_agent.core import events as on
from atomic_agent.tui.diff import Diff
from atomic_agent.tui.entries import Entries
from atomic_agent.tui.footer import status_line
from atomic_agent.tui.markdown import markdown
from atomic_agent.workspace.diff import unified

PIECES = [
    *("\n", "\n\n", "```", "```python\n", "~~~\n", "# ", "- ", "1. ", "> ", "|", "|-|-|\n", "    "),
    *(
        "\t",
        "\r",
        "\x1b[31m",
        "\x9b",
        "\u202e",
        "&#x202e;",
        "&#27;",
        "[b]",
        "[a](http://x)",
        "![a](b)",
    ),
    *("word ", "日本語", "x" * 90, "**", "`", "<b>", "--- a/x", "+++ b/x", "@@ -1 +1 @@"),
]
texts = st.lists(st.sampled_from(PIECES), max_size=15).map("".join)
widths = st.integers(24, 120)


def harmless(lines, width):
    for line in lines:
        assert line.cell_length <= width
        assert not re.search("[\x00-\x1f\x7f-\x9f\u202e]", line.text)
        assert not any(
            it.control or it.style.link or (it.style.bgcolor and it.style.bgcolor.number)
            for it in line
        )


@settings(max_examples=60)
@given(texts, texts, widths, st.booleans())
def test_any_entry_fits_its_width_and_steers_nothing(one, other, width, unfolded):
    chat = Chat()
    chat.entries += [Said(one), Reply(one, other), Reply(one, other, True), Note(one)]
    chat.entries += [Call(other, other, "error", one), Call("!", one, "ok", other)]
    chat.take(on.DelegationStarted((on.TaskCard(one, other, "change", (), (one,)),)))
    chat.take(on.AttemptStarted(one, 1, other))
    chat.take(on.ChangesApplied("id", [one]))
    entries = Entries(chat, lambda _: unified("f", one.encode(), other.encode()))
    if unfolded:
        entries.flip()
    for index in range(len(chat.entries)):
        harmless(entries.draw(index, width), width)
    harmless([status_line(Status("plan", one, (other, one), 5, 9, None, -1), width)], width)


@given(st.lists(st.sampled_from(["-- a/x", "++ b/x", "@@ -1 +1 @@", "plain", "\\ odd"])), st.data())
def test_a_diff_shows_every_changed_line_whatever_it_looks_like(old, data):
    new = data.draw(st.permutations(old))[: len(old) // 2]
    text = unified("f", *("".join(f"{it}\n" for it in side).encode() for side in (old, new)))
    diff = Diff(text)
    drawn = [line.text[4:] for at in range(1, len(diff)) for line in diff.draw(at, 80)]
    changed = [f"{it[0]} {it[1:]}" for it in text.split("\n")[2:] if it[:1] in ("+", "-")]
    assert [it for it in drawn if it[:1] in ("+", "-")] == changed


def test_a_streaming_block_of_code_has_the_lines_of_the_finished_one():
    code = "".join(f"x_{number} = {number}\n" + "\n" * (number % 3) for number in range(40))
    source = f"Look:\nhere\n\n[1]: http://example.com\n```python\n{code}end = 1"
    streaming, done = ([it.text.rstrip() for it in markdown(source, 60, s)] for s in (True, False))
    assert streaming == done
    assert done[:6] == ["Look:", "here", "", "[1]: http://example.com", "", "  x_0 = 0"]
    assert len(done) == code.count("\n") + 6


def test_the_status_line_keeps_its_figures_at_80_columns():
    workers = ("ollama/qwen3-coder:30b", "local/qwen3.5-9b")
    status = Status("auto", "anthropic/claude-sonnet-5-6", workers, 85_000, 100_000, 1.5, 12.25)
    text = status_line(status, 76).text
    assert text.startswith("auto  claude-sonnet-5-6 → qwen3")
    assert text.endswith(" ctx 85% · $1.50 · saved ~$12.25")
