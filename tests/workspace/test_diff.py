import subprocess

from hypothesis import given, settings
from hypothesis import strategies as st

from atomic_agent.workspace import matching
from atomic_agent.workspace.diff import unified

texts = st.lists(st.sampled_from([*"aab", *"cdefghijklm", ""]), max_size=25).map("\n".join)


def changed(old, new):
    lines = unified("a", "".join(old).encode(), "".join(new).encode()).splitlines()[2:]
    return [line for line in lines if line[0] in "+-"]


def test_git_can_apply_every_diff(tmp_path, monkeypatch):
    monkeypatch.setattr(matching, "SMALL", 9)

    @settings(max_examples=150)
    @given(texts, texts)
    def check(old, new):
        (tmp_path / "a").write_text(old)
        if old != new:
            patch = unified("a", old.encode(), new.encode()).encode()
            subprocess.run(["git", "apply"], cwd=tmp_path, input=patch, check=True)
        assert (tmp_path / "a").read_text() == new

    check()


def test_one_edit_among_repeated_lines_is_one_line():
    old = [f"{it % 50},ok\n" for it in range(5000)]
    assert changed(old, [*old[:2000], "new\n", *old[2001:]]) == ["-0,ok", "+new"]


def test_edits_all_over_a_long_file_are_just_those():
    old = [line for it in range(15_000) for line in (f"name {it}\n", "version 1\n")]
    new = [line if at % 10 != 1 else "version 2\n" for at, line in enumerate(old)]
    assert changed(old, new) == ["-version 1", "+version 2"] * 3000


def test_a_name_cannot_add_lines_to_its_diff():
    lines = unified("a\n+++ b/other", None, b"x\n").splitlines()
    assert lines == ["--- /dev/null", '+++ "b/a\\n+++ b/other"', "@@ -0,0 +1 @@", "+x"]
