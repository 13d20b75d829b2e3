import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.hosted import planned

from atomic_agent.hosted.document import Document, Operation, Question, split
from atomic_agent.hosted.graph import GraphOperation, Invalid, edited

PIECES = [
    "# ",
    "- ",
    "1. ",
    "> ",
    "```",
    "    ",
    "|a|b|\n|-|-|",
    "[a]: b",
    "---",
    "word",
    "\n",
    "\n\n",
]


def document(text="a\n\nb\n\nc"):
    made = Document()
    assert made.write("first", None, "", text, "ada")
    return made


def after(*operations, start=None):
    made = start or document()
    made.apply([Operation(**it) for it in operations])
    return "".join(it.source for it in made.blocks)


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_splitting_loses_no_text_however_it_was_saved(text):
    blocks = split(text)
    assert " ".join(source for _, source in blocks).split() == text.split()
    assert split("\ufeff" + text.replace("\n", "\r\n")) == blocks


def test_a_fence_or_a_list_with_blank_lines_is_one_block():
    kinds = [kind for kind, _ in split("# T\n```\na\n\nb\n```\n- x\n\n- y\n")]
    assert kinds == ["heading", "fence", "bullet_list"]


@pytest.mark.parametrize(
    ("operations", "expected"),
    [
        ([{"op": "delete", "index": 0}, {"op": "insert", "index": 1, "source": "X"}], "bXc"),
        ([{"op": "replace", "index": 1, "source": "X\n\nY"}], "aXYc"),
        ([{"op": "insert_root", "source": "X"}, {"op": "insert_root", "source": "Y"}], "abcXY"),
        ([{"op": "move", "index": 0, "to": 2}], "bca"),
        ([{"op": "move", "index": 2, "to": 0}], "cab"),
        ([{"op": "move", "index": 1, "to": 1}], "abc"),
        ([{"op": "replace_root", "source": "c\n\nc\n\nX"}], "ccX"),
    ],
)
def test_indices_are_those_before_the_batch(operations, expected):
    made = document()
    assert after(*operations, start=made) == expected
    assert len({it.id for it in made.blocks}) == len(made.blocks)


@pytest.mark.parametrize(
    "operations",
    [
        [{"op": "insert_root", "source": "X"}, {"op": "delete", "index": 3}],
        [{"op": "delete", "index": -1}],
        [{"op": "delete", "index": 0}, {"op": "replace", "index": 0, "source": "X"}],
        [{"op": "delete", "index": it} for it in range(3)],
        [{"op": "replace_root", "source": "X"}, {"op": "insert_root", "source": "Y"}],
        [{"op": "replace", "index": 0, "source": " "}],
        [{"op": "insert", "source": "X"}],
        [{"op": "insert_root", "source": "é" * 131_072}],
        [{"op": "insert_root", "source": "x\n\n" * 2000}],
        [{"op": "detach_question", "id": "decided"}],
    ],
)
def test_a_bad_batch_changes_nothing(operations):
    made = document()
    made.questions = [Question("decided", "job", "H", "Q?", [], False, [], "answered")]
    before = msgspec.json.encode(made)
    with pytest.raises(Invalid):
        after(*operations, start=made)
    assert msgspec.json.encode(made) == before


def test_people_collide_only_on_the_same_block():
    made = document()
    a, b, _ = (it.id for it in made.blocks)
    assert made.write(a, None, "a", "A\n\nmore", "ada")
    assert made.write(a, None, "a", "A\n\nmore", "ada")  # sent twice
    assert made.write(b, None, "b", "B", "grace")
    assert not made.write(a, None, "a", "mine", "grace")
    assert not made.write(a, None, "a", "", "grace")
    assert made.write("new", "gone", "", "end", "grace")
    assert (made.source, made.revision) == ("A\n\nmore\n\nB\n\nc\n\nend\n", 4)


@pytest.mark.parametrize(
    ("operations", "words"),
    [
        ([planned("a", "", "b"), planned("b", "", "a")], "circle"),
        ([planned("a"), planned("a")], "already"),
        ([planned("a", "", "ghost")], "not a task"),
        ([planned("a"), planned("b", "", "a"), {"op": "remove", "id": "a"}], "not a task"),
        ([planned("a"), planned("b"), {"op": "reorder", "ids": ["a"]}], "every task"),
        ([planned("a") | {"op": "replace"}], "no task a"),
    ],
)
def test_a_graph_stays_sound(operations, words):
    with pytest.raises(Invalid, match=words):
        edited([], msgspec.convert(operations, list[GraphOperation]))
