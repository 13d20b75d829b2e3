import re

import pytest
from support.scripted import call, write


def read(path, **more):
    return call("fs_read", path=path, **more)


def edit(path, old, new):
    return call("fs_edit", path=path, old=old, new=new)


def test_f1_a_placeholder_cannot_replace_code(machine, server):
    code = "".join(f"def f{n}():\n    return {n}\n" for n in range(100))
    short = "def f0():\n    return 1\n# ... other functions as before\n"
    machine.put({"a.py": code})
    machine.solo(read("a.py"), write("a.py", short), write("guide.md", short))
    assert machine.tree() == {"a.py": code, "guide.md": short}
    assert "fs_edit" in server.results("big")[1]


def test_f2_a_bom_and_crlf_survive(machine):
    machine.put({"a": b"\xef\xbb\xbfone\r\ntwo\r\nthree\r\n"})
    machine.solo(edit("a", "one\ntwo\n", "1\n2\n2.5\n"))
    assert (machine.project / "a").read_bytes() == b"\xef\xbb\xbf1\r\n2\r\n2.5\r\nthree\r\n"


def test_f3_bytes_of_another_encoding_survive(machine):
    machine.put({"a": b"one\ncaf\xe9\n"})
    machine.solo(read("a"), edit("a", "one", "two"), write("a", "two\ncaf\ufffd\n"))
    assert (machine.project / "a").read_bytes() == b"two\ncaf\xe9\n"


def test_f4_unseen_text_is_never_overwritten(machine):
    machine.put({"todo.md": "a\n", "unread": "mine"})
    machine.solo(
        read("todo.md"),
        lambda _: machine.put({"todo.md": "a\nuser\n"}) or write("todo.md", "a\nmodel\n"),
        write("unread", "theirs"),
        write("new", "1"),
        write("new", "2"),
    )
    assert machine.tree() == {"todo.md": "a\nuser\n", "unread": "mine", "new": "2"}


def test_a_file_counts_as_seen_only_once_all_of_it_was_read(machine, server):
    text = "".join(f"{n}\n" for n in range(1, 5001))
    machine.put(dict.fromkeys(("start", "gap", "paged"), text))
    pages = {"start": [1], "gap": [1, 4001], "paged": [1, 2001, 1, 4001, 1]}
    reads = [read(name, offset=at) for name, offsets in pages.items() for at in offsets]
    machine.solo(*reads, *(write(name, "1\n") for name in pages))
    assert machine.tree() == {"start": text, "gap": text, "paged": "1\n"}
    assert "Read all of it" in server.results("big")[-2]


def test_a_call_that_cannot_work_is_told_the_real_cause(machine, server):
    machine.put({"a": "", "wide": "text".encode("utf-16")})
    causes = {
        "a is not a folder": write("a/b", "x"),
        "Name a file": write("d/", "x"),
        "is UTF-16": read("wide"),
        "wide is UTF-16": edit("wide", "text", "x"),
        "absent does not exist": call("fs_search", pattern="x", path="absent"),
        "NUL": call("fs_search", pattern="\0"),
    }
    machine.solo(*causes.values())
    for cause, result in zip(causes, server.results("big"), strict=True):
        assert cause in result
    assert machine.tree().keys() == {"a", "wide"}


def test_all_replaces_every_place_with_either_line_end(machine):
    machine.put({"a": b"x\ny|" * 6 + b"x\r\ny|" * 6})
    machine.solo(call("fs_edit", path="a", old="x\ny", new="z", all=True))
    assert machine.tree() == {"a": "z|" * 12}


def test_f5_a_link_stays_a_link_and_is_judged_by_its_target(machine):
    machine.put({"AGENTS.md": "old"})
    (machine.home / "outside").write_text("old")
    (machine.project / "CLAUDE.md").symlink_to("AGENTS.md")
    (machine.project / "out").symlink_to(machine.home / "outside")
    ended = machine.solo(edit("CLAUDE.md", "old", "new"), edit("out", "old", "new"), mode="auto")
    assert (machine.project / "CLAUDE.md").is_symlink()
    assert machine.tree() == {"AGENTS.md": "new", "CLAUDE.md": "new", "out": "old"}
    assert ended.code == 3


@pytest.mark.parametrize(
    ("old", "new", "hint"),
    [
        ("def f():\n    other\n    return y", "x", "not in the file"),
        ("= 1", "= 2", "2 places"),
        ("x = 1\ny = 1", "x = 2\ny = 2", "Copy it exactly"),
        ("x = 1", "    x = 2", "indentation"),
    ],
)
def test_f6_a_doubtful_edit_changes_nothing(machine, server, old, new, hint):
    code = "def f():\n    x = 1\n    y = 1\n    return y\n"
    machine.put({"a.py": code})
    machine.solo(edit("a.py", old, new))
    assert machine.tree() == {"a.py": code}
    assert hint in server.results("big")[0]


def test_f7_undo_takes_back_the_turn_and_nothing_else(machine):
    machine.put({"tracked": "old"})
    machine.git("init")
    machine.git("add", ".")
    machine.git("commit", "-m", "First")
    machine.put({"untracked": "old"})
    index = (machine.project / ".git/index").read_bytes()
    machine.solo(edit("untracked", "old", "new"), write("deep/made", "x"))
    machine.put({"tracked": "user"})
    assert machine.cli("undo").code == 0
    assert machine.tree() == {"tracked": "user", "untracked": "old"}
    assert not (machine.project / "deep").exists()
    assert (machine.project / ".git/index").read_bytes() == index


def test_undo_never_goes_over_the_users_edit(machine):
    machine.solo(write("a", "model"))
    machine.put({"a": "user"})
    assert machine.cli("undo").code == 1
    assert machine.tree() == {"a": "user"}


def test_search_honours_ignore_files(machine, server):
    machine.put({".gitignore": "build/\n", "build/a.py": "needle", "src/b.py": "x\nneedle\n"})
    machine.solo(call("fs_search", pattern="needle"), call("fs_search", glob="*.py"))
    assert server.results("big") == ["src/b.py:2:needle", "src/b.py"]


def test_a_glob_may_be_spelt_from_the_workspace_or_from_the_path(machine, server):
    machine.put({".gitignore": "out/\n", "src/lib/a.py": "", "src/lib/out/b.py": "", "c.py": ""})
    spellings = [
        {"glob": "src/**"},
        {"glob": "./src/**/*.py"},
        {"glob": f"{machine.project}/src/*/*.py"},
        {"glob": "lib/*.py", "path": "src"},
        {"glob": "src/lib/*.py", "path": f"{machine.project}/src"},
        {"glob": "**/lib/*.py", "path": "src/lib"},
    ]
    machine.solo(*(call("fs_search", **it) for it in spellings))
    assert server.results("big") == ["src/lib/a.py"] * len(spellings)


def test_a_search_with_too_many_matches_gives_whole_lines_and_no_secret(machine, server):
    machine.put({"a": "needle\fkept\n" * 900, ".env": "needle=canary\n" * 900})
    machine.solo(call("fs_search", pattern="needle"))
    *lines, last = server.results("big")[0].split("\n")
    assert all(re.fullmatch(r"a:\d+:needle\fkept", it) for it in lines)
    assert lines and "Narrow the search" in last


def test_a_long_file_is_read_in_pages(machine, server):
    machine.put({"a": "".join(f"{n}\n" for n in range(1, 5001))})
    machine.solo(read("a"), read("a", offset=4999))
    first, last = server.results("big")
    assert first.endswith("2000\n[Lines 1-2000 of 5000. Go on with offset 2001.]")
    assert last == "4999\n5000\n"
