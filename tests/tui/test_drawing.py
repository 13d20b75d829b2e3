import re

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from atomic_agent.commands.chat import Call, Chat, Note, Reply, Said
from atomic_agent.commands.status import Status
from atomic_agent.core import events as on
from atomic_agent.tui.diff import Diff
from atomic_agent.tui.entries import Entries
from atomic_agent.tui.footer import status_line
from atomic_agent.tui.lines import drawn, prose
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


def texts_of(pieces):
    return [line.text.rstrip() for line in drawn(*pieces)]


def harmless(lines, width):
    for line in lines:
        assert line.cell_length <= width
        assert not re.search("[\x00-\x1f\x7f-\x9f\u202e]", line.text)
        assert not any(
            it.control or it.style.link or (it.style.bgcolor and it.style.bgcolor.number)
            for it in line
        )


@settings(max_examples=60)
@example("a\n" * 40, "b\n" * 40, 24, False)
@given(texts, texts, widths, st.booleans())
def test_any_entry_fits_its_width_and_steers_nothing(one, other, width, unfolded):
    chat = Chat()
    chat.entries += [Said(one), Reply(one, other), Reply(one, other, True), Note(one)]
    chat.entries += [Call(other, other, "error", one), Call("!", one, "ok", other)]
    chat.take(on.DelegationStarted((on.TaskCard(one, other, "change", (), (one,)),)))
    chat.take(on.AttemptStarted(one, 1, other))
    chat.take(on.ChangesApplied("id", [one]))
    entries = Entries(chat, lambda _: Diff(unified("f", one.encode(), other.encode())))
    if unfolded:
        entries.flip()
    for index in range(len(chat.entries)):
        harmless(drawn(*entries.draw(index, width)), width)
    harmless([status_line(Status("plan", one, (other, one), 5, 9, None, -1), width)], width)


@given(st.lists(st.sampled_from(["-- a/x", "++ b/x", "@@ -1 +1 @@", "plain", "\\ odd"])), st.data())
def test_a_diff_shows_every_changed_line_whatever_it_looks_like(old, data):
    new = data.draw(st.permutations(old))[: len(old) // 2]
    text = unified("f", *("".join(f"{it}\n" for it in side).encode() for side in (old, new)))
    diff = Diff(text)
    shown = [line.text[4:] for at in range(1, len(diff)) for line in drawn(*diff.draw(at, 80))]
    changed = [f"{it[0]} {it[1:]}" for it in text.split("\n")[2:] if it[:1] in ("+", "-")]
    assert [it for it in shown if it[:1] in ("+", "-")] == changed


def test_a_streaming_block_of_code_has_the_lines_of_the_finished_one():
    code = "".join(f"x_{number} = {number}\n" + "\n" * (number % 3) for number in range(40))
    source = f"Look:\nhere\n\n[1]: http://example.com\n```python\n{code}end = 1"
    streaming, done = (texts_of(markdown(it, 60)) for it in (source, f"{source}\n```"))
    assert streaming == done
    assert done[:6] == ["Look:", "here", "", "[1]: http://example.com", "", "  x_0 = 0"]
    assert len(done) == code.count("\n") + 6


def test_the_status_line_keeps_its_figures_at_80_columns():
    workers = ("ollama/qwen3-coder:30b", "local/qwen3.5-9b")
    status = Status("auto", "anthropic/claude-sonnet-5-6", workers, 85_000, 100_000, 1.5, 12.25)
    text = status_line(status, 76).text
    assert text.startswith("auto  claude-sonnet-5-6 → qwen3")
    assert text.endswith(" ctx 85% · $1.50 · saved ~$12.25")


@given(st.lists(st.sampled_from(["\n", "\r\n", " ", "ab", "x" * 999, "word " * 200]), max_size=12))
def test_a_text_that_is_drawn_in_pieces_loses_nothing(parts):
    whole = "".join(parts)
    lines = texts_of(prose(5000, whole))
    assert "".join("".join(lines).split()) == "".join(whole.split())
    if all(len(it) < 1999 for it in whole.splitlines()):
        assert lines == [it.rstrip() for it in whole.split("\n")]


def test_long_lists_tables_and_code_are_whole_in_their_pieces():
    numbers = range(1, 131)
    listed = texts_of(markdown("".join(f"{it}. item{it}\n" for it in numbers), 60))
    assert [it.split() for it in listed] == [[str(it), f"item{it}"] for it in numbers]
    table = texts_of(markdown("|Name|N|\n|-|-|\n" + "".join(f"|row|{it}|\n" for it in numbers), 60))
    assert [it.split() for it in table if "row" in it] == [["row", str(it)] for it in numbers]
    code = list(drawn(*markdown('```python\n"""\n' + "def text\n" * 25 + '"""\n```', 60)))
    assert len({it.style for line in code for it in line if it.text.strip()}) == 1, "one string"


@pytest.mark.parametrize(
    "words", ["pkg/__init__.py", "2*3*4 and 2**3 + 4**5", "src/*.py, src/**/*.c, test_*.c, a_*.c"]
)
def test_names_and_sums_keep_their_marks_and_emphasis_loses_its(words):
    source = f"{words} **a**/**b** *c* __d e__ ***f*** 这是**重点**"
    assert texts_of(markdown(source, 200)) == [f"{words} a/b c d e f 这是重点"]


def test_an_image_stays_in_its_sentence_and_shows_its_address():
    assert texts_of(markdown("See ![it](http://x/y) now", 80)) == ["See Image: it (http://x/y) now"]


@pytest.mark.parametrize(
    ("path", "shown"), [("日\u202e.txt", "日\\u202e.txt"), ("a\nb", "a\\nb"), ('"a"', '"a"')]
)
def test_a_file_with_an_odd_name_is_shown_by_that_name(path, shown):
    assert [it.path for it in Diff(unified(path, None, b"x\n")).files] == [shown]
