from html.parser import HTMLParser

from hypothesis import given
from hypothesis import strategies as st

from atomic_agent.commands import attachments
from atomic_agent.commands.diffs import file_diffs
from atomic_agent.core.events import ApprovalRequested
from atomic_agent.core.text import inert
from atomic_agent.core.tool import Intent
from atomic_agent.web.diffs import PAGE, Diff
from atomic_agent.web.entries import card
from atomic_agent.web.markup import MARKDOWN_LIMIT, highlighted, markdown
from atomic_agent.workspace.diff import unified

TAGS = "p a em strong s code pre span ul ol li blockquote hr br table thead tbody tr th td"
ALLOWED = {*TAGS.split(), *(f"h{it}" for it in range(1, 7))}
PIECES = [
    *"<>\"'&`*_[]()!|#:-\n \\\r\ufeff\u202e{}",
    *["<script>", "<img src=x onerror=y>", "![a](http://x/y)", "[a](JavaScript:b)", "[a](/b)"],
    *["<file:///a>", "[a](data:image/png;b)", "```python\n", '```x"y\n', "|a|\n|-:|\n", "def f"],
    *["\n\n[a]: ", "- [x] "],
]
hostile = st.lists(st.sampled_from(PIECES), max_size=30).map("".join)


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)
        self.close()

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


@given(hostile)
def test_markdown_makes_nothing_that_runs_or_loads(text):
    for tag, attributes in Parsed(markdown(text)).tags:
        assert tag in ALLOWED
        assert attributes.keys() <= {"class", "href", "title", "target", "rel", "start"}
        assert attributes.get("href", "http:").startswith(("http:", "https:", "mailto:"))


@given(hostile, st.sampled_from(["a.py", "a.html", "a.sh", "a.md", "a.unknown"]))
def test_colouring_changes_no_character(code, path):
    lines = highlighted(code, path=path)
    assert [Parsed(it).text for it in lines] == inert(code).split("\n")


def test_code_is_coloured_and_a_huge_reply_is_whole():
    assert '<span class="t-keyword">def</span>' in markdown("```Python\ndef f(): pass\n```")
    huge = "<b>*" * MARKDOWN_LIMIT
    assert Parsed(markdown(huge)).text == huge


def test_paths_and_products_keep_their_marks():
    text = "pkg/__init__.py, 2*3*4 and src/*.py, lib/*.py"
    assert Parsed(markdown(text)).text.strip() == text


def test_a_checklist_has_boxes_and_a_definition_is_not_hidden():
    shown = Parsed(markdown("- [ ] a\n- [X] b\n\n[c]: x (Also drop <b>it</b>)")).text
    assert shown.split("\n")[1:] == ["☐ a", "☑ b", "", "[c]: x Also drop <b>it</b>"]


def test_a_string_of_several_lines_is_coloured_in_a_diff():
    (file,) = Diff(unified("a.py", b'"""\nif\n"""\n', b'"""\nwhile\n"""\n')).shown["files"]
    changed = [it.text for it in file["rows"] if it.kind in ("removed", "added")]
    assert changed == [f'<span class="t-string">{it}</span>' for it in ("if", "while")]


def test_code_after_the_end_of_a_docstring_is_not_coloured_as_its_text():
    before = b'"""\none\ntwo\nthree\n"""\n'
    (file,) = Diff(unified("a.py", before, before + b"raise\n")).shown["files"]
    assert file["rows"][-1].text == '<span class="t-keyword">raise</span>'


LINES = ["-- a/x\n", "++ b/x\n", "@@ -1 +1 @@\n", " \n", "\n", "same\n", "<b>\r\n", "open", "\0"]
sides = st.none() | st.lists(st.sampled_from(LINES), max_size=12).map(
    lambda it: "".join(it).encode()
)


@given(st.sampled_from(["", "A note.\n"]), st.lists(st.tuples(sides, sides), max_size=4))
def test_a_diff_in_pieces_has_all_that_it_has_whole(note, files):
    text = note + "".join(unified(f"file{n}", *it) for n, it in enumerate(files))
    diff = Diff(text)
    for index, (about, whole) in enumerate(zip(diff.shown["files"], file_diffs(text), strict=True)):
        rows = [it for at in range(0, about["length"], 2) for it in diff.rows(index, at, 2)]
        assert rows == about["rows"] and about["length"] == len(whole.rows)
        assert [(it.kind, Parsed(it.text).text, it.old, it.new) for it in rows] == [
            (it.kind, it.text, it.old, it.new) for it in whole.rows
        ]
        names = ("path", "change", "added", "removed")
        assert [about[it] for it in names] == [getattr(whole, it) for it in names]


def test_a_large_diff_opens_with_few_of_its_rows():
    text = "".join(unified(f"{n}.py", None, b"x = 1\n" * 3000) for n in range(50))
    counts = [len(it["rows"]) for it in Diff(text).shown["files"]]
    assert (len(counts), counts[0], counts[-1]) == (50, PAGE, 0) and sum(counts) <= 2 * PAGE


def test_a_command_that_looks_like_a_diff_is_shown_as_a_command():
    command = "--- a\n+++ b\nrm notes"
    shown, _ = card(ApprovalRequested("1", "shell.run", "shell", Intent("command"), command))
    assert (shown["text"], shown["diff"]["files"]) == (command, [])


@given(st.lists(st.sampled_from(["a", "\n\n[Attached file, 1 characters: b]\n"])).map("".join))
def test_attached_text_is_told_apart_from_the_request(content):
    files = [attachments.read(name, content.encode()) for name in ("one", "two")]
    request, _ = attachments.join("Look.", files)
    assert attachments.split(request) == ("Look.", [("one", content), ("two", content)])
