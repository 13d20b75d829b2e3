from html.parser import HTMLParser

from hypothesis import given
from hypothesis import strategies as st

from atomic_agent.commands import attachments
from atomic_agent.core.events import ApprovalRequested
from atomic_agent.core.text import inert
from atomic_agent.core.tool import Intent
from atomic_agent.web.diffs import coloured
from atomic_agent.web.entries import card
from atomic_agent.web.markup import MARKDOWN_LIMIT, highlighted, markdown
from atomic_agent.workspace.diff import unified

TAGS = "p a em strong s code pre span ul ol li blockquote hr br table thead tbody tr th td"
ALLOWED = {*TAGS.split(), *(f"h{it}" for it in range(1, 7))}
PIECES = [
    *"<>\"'&`*_[]()!|#:-\n \\\r\ufeff\u202e{}",
    *["<script>", "<img src=x onerror=y>", "![a](http://x/y)", "[a](JavaScript:b)", "[a](/b)"],
    *["<file:///a>", "[a](data:image/png;b)", "```python\n", '```x"y\n', "|a|\n|-:|\n", "def f"],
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


def test_a_string_of_several_lines_is_coloured_in_a_diff():
    (file,) = coloured(unified("a.py", b'"""\nif\n"""\n', b'"""\nwhile\n"""\n'))
    changed = [it.text for it in file.rows if it.kind in ("removed", "added")]
    assert changed == [f'<span class="t-string">{it}</span>' for it in ("if", "while")]


def test_a_command_that_looks_like_a_diff_is_shown_as_a_command():
    command = "--- a\n+++ b\nrm notes"
    shown = card(ApprovalRequested("1", "shell.run", "shell", Intent("command"), command))
    assert (shown["text"], shown["files"]) == (command, [])


@given(st.lists(st.sampled_from(["a", "\n\n[Attached file, 1 characters: b]\n"])).map("".join))
def test_attached_text_is_told_apart_from_the_request(content):
    files = [attachments.read(name, content.encode()) for name in ("one", "two")]
    request, _ = attachments.join("Look.", files)
    assert attachments.split(request) == ("Look.", [("one", content), ("two", content)])
