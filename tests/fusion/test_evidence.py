"""Checks as planners really write them, and ways in which bad work could look good."""

import os
import time

import pytest
from support.scripted import by_task, delegate, shell, task, write

from atomic_agent.fusion.checks import chained
from atomic_agent.fusion.masking import masks
from atomic_agent.fusion.verdict import judge
from atomic_agent.workspace.entries import Blobs, Change


@pytest.mark.parametrize(
    "check",
    [
        "pytest || true",
        "pytest -q 2>&1 || echo FAILED",
        "cd app && ./run && echo PASS || echo FAIL",
        './run; echo "exit: $?"',
        "./run; exit 0",
        "python -m pytest -q 2>&1 | grep -E 'passed|failed'",
        "npm test | tail -5 && echo ok",
        "cd app && cargo test 2>&1 | tail -5 && ls",
        "(./run | tail -3)",
        "./run | sed -n 1,20p",
        "bash -c 'pytest | tail'",
        "pytest\nruff check .",
        "cd app && npm run lint; npm test",
        "test -f a; test -f b",
        "! grep a b; ! grep a c",
        "python -c 'assert 0'; ./run",
        "if ./run; then echo ok; else echo bad; fi",
        "for f in *.py; do python $f; done",
        "find . -name '*.py' -exec python {} \\;",
        "[ -f a ]; [ -f b ]",
        "./serve & sleep 1; curl -s localhost:1 | grep -q x; kill %1",
    ],
)
def test_checks_that_hide_a_failure(check):
    assert masks(check)


@pytest.mark.parametrize(
    "check",
    [
        "cd tests; pytest",
        "export A=1; rm -rf build; source .venv/bin/activate 2>/dev/null; pytest",
        "make clean || true; make test",
        "(make clean || true) && make test",
        "python cli.py --bad 2>&1 | grep -q usage",
        "pytest; test $? -eq 5",
        "! grep -r old . | grep -v allowed",
        "! pytest | grep -q warning",
        "grep -c test a | grep -qx 0",
        'test "$(./run | wc -l)" -eq 3',
        "./run | sort | diff - wanted",
        "set -euo pipefail; pytest | grep passed; ruff check .; echo ok",
        "pytest || { echo failed; exit 1; }",
        "./serve & sleep 1; ./probe; code=$?; kill %1; exit $code",
        "./serve & sleep 1; curl -sf localhost:1",
        "python -c 'import a; assert a.test; print(1)'",
        "python - <<'EOF'\nimport a; a.test()\nEOF\n",
        "pytest && echo ok  # all; of | them",
        "pytest;",
        "make && ./app 2>&1 | grep -q hello",
        "npm test && ! grep -r a . 2>/dev/null | grep -v b",
        "if ./run; then ./more; else false; fi",
        "if grep old a; then echo left; false; else true; fi",
        "for f in *.py; do python $f || exit 1; done",
    ],
)
def test_checks_that_hide_nothing(check):
    assert not masks(check)


def test_a_check_that_hides_a_failure_starts_no_work(machine, server):
    server.script("big", delegate(task("a", ["a"], checks=["./run || true", "test -e a"])))
    assert (machine.turn().code, server.sent("small")) == (1, [])
    assert "`./run || true` can exit with 0" in server.results("big")[0]


@pytest.mark.parametrize(("text", "status"), [("exit 0", "verified"), ("exit 1", "failed")])
def test_a_check_runs_what_the_one_before_it_built(machine, server, text, status):
    machine.put({"source": "", "out": "exit 0" if status == "failed" else "exit 1"})
    machine.put({"configure": "#!/bin/sh\ncp source out"})
    (machine.project / "configure").chmod(0o755)
    checks = ["grep -q exit source", "./configure", "cd / && :", "sh out  # it | tail"]
    server.script("big", delegate(task("a", ["source"], checks=checks)))
    server.script("small", write("source", text))
    assert machine.turn().statuses == {"a": status}


def test_only_a_build_chains_checks():
    apart = ("make test", "npx tsc --noEmit", "make-docs", "pytest", "@test")
    assert chained(apart) == apart
    assert chained(["cd app", "export A=1", "b"]) == ("cd app && export A=1 && b",)
    assert chained(["a", "npm run build | tail", "@b", "c"]) == ("a", "@b", "npm run build && c")


@pytest.mark.parametrize(
    ("check", "path", "old", "new", "status"),
    [
        ("pytest", "tests/__init__.py", None, "patch()", "unverified"),
        ("pytest", "tests/__init__.py", None, "", "verified"),
        ("pytest", "tests/calc.py", None, "add = 1", "unverified"),
        ("pytest", "tests/data.json", None, "1", "verified"),
        ("pytest", "a_unittest.cc", "a", "b", "unverified"),
        ("pytest", "ruff.toml", None, "b", "verified"),
        ("ruff check .", "ruff.toml", None, "b", "unverified"),
        ("mypy .", "pyproject.toml", "", "[tool.mypy]\nignore_errors = true", "unverified"),
        ("flake8", "setup.cfg", "", "[flake8]\nignore = E", "unverified"),
        ("npx tsc", "tsconfig.json", "a", "b", "unverified"),
        ("npm run lint", "package.json", '{"scripts": {"lint": "a"}}', "{}", "unverified"),
        ("npm test", "package.json", '{"scripts": {"lint": "a"}}', "{}", "verified"),
        ("npm test", ".npmrc", None, "script-shell=true", "unverified"),
        ("make test", "GNUmakefile", None, "test:", "unverified"),
        ("just ci", "justfile", "ci: a", "ci:", "unverified"),
        ("./run | diff - expected.txt", "expected.txt", "a", "b", "unverified"),
        ("sh runtests.sh", "runtests.sh", "a", "b", "unverified"),
        ("python latest.py", "latest.py", "a", "b", "verified"),
        ("python inspector.py", "inspector.py", "a", "b", "verified"),
        ("grep -q b docs/spec.md", "docs/spec.md", "a", "b", "verified"),
    ],
)
def test_what_counts_as_bending_a_check(tmp_path, check, path, old, new, status):
    blobs = Blobs(str(tmp_path / "blobs"))
    sides = (None if it is None else blobs.add(it.encode(), 0o644) for it in (old, new))
    assert judge([Change(path, *sides)], [check], True, blobs)[0] == status


@pytest.mark.parametrize("reach", [{}, {"reach": "host"}])
def test_looking_around_does_not_make_up_for_a_commit_that_failed(machine, server, reach):
    machine.git("init")
    server.script("big", delegate(task("commit", [], tools=["shell.run"]), final=True))
    server.script("small", shell("git add -A", **reach), shell("git status && ls"))
    assert machine.turn().statuses == {"commit": "denied" if reach else "failed"}
    told = server.results("small")[0]
    assert "--mode auto" not in told and ('needs reach "host"' in told) != bool(reach)


@pytest.mark.parametrize("scope", ["lib", "**"])
def test_a_folder_that_the_user_moves_in_meanwhile_stays_theirs(machine, server, scope):
    (other := machine.home / "other").mkdir()
    (other / "a").write_text("user")
    time.sleep(0.02)  # so that the file is older than the work by any clock
    server.script("big", delegate(task("a", [scope])))
    server.script(
        "small",
        write("lib/a", "worker"),
        lambda _: os.rename(other, machine.project / "lib") or ".",
    )
    assert (machine.turn().statuses, machine.tree()) == ({"a": "conflict"}, {"lib/a": "user"})


def test_a_file_that_the_user_adds_to_a_deleted_folder_is_not_reported(machine, server):
    machine.put({"lib/a": "a"})
    server.script("big", delegate(task("a", ["lib"])))
    server.script("small", shell("rm -r lib"), lambda _: machine.put({"lib/b": "b"}) or "Done.")
    assert (machine.turn().last["tasks"][0]["files"], machine.tree()) == (["lib/a"], {"lib/b": "b"})


def test_half_of_a_move_does_not_land(machine, server):
    machine.put({"src/a": "a", "src/empty": ""})
    server.script("big", delegate(task("a", ["src"])))
    server.script("small", shell("mv src/a a; rm src/empty; touch stray"))
    machine.turn()
    assert machine.tree() == {"src/a": "a"}


def test_a_worker_is_told_what_its_checks_did_not_see(machine, server):
    machine.put({".gitignore": "lib/\n"})
    server.script("big", delegate(task("a", ["app"], checks=["test -d app/static"])))
    made = shell("mkdir -p app/static app/lib; touch app/main app/lib/a")
    server.script("small", made, "Done.", write("app/static/.gitkeep", ""))
    assert machine.turn().statuses == {"a": "verified"}
    assert server.sent("small")[2]["messages"][-1]["content"].endswith(": app/lib/a, app/static.")


def test_a_plan_may_name_an_earlier_task_and_paths_in_full(machine, server):
    machine.configure(tables='[checks.has]\ncommand = "ls"')
    (alias := machine.home / "alias").symlink_to(machine.project)
    second = task("b", [f"{alias}/b"], after=["a"], checks=[f"@has {machine.project}/b"])
    server.script("big", delegate(task("a", ["a"])), delegate(second))
    server.scripts["small"] = by_task(a=[write("a", "a")], b=[write("b", "b")])
    assert machine.turn().statuses == {"a": "unverified", "b": "verified"}


def test_a_check_that_a_rule_denies_is_named(machine, server):
    machine.rules({"decision": "deny", "commandPrefix": ["cmp"]})
    server.script("big", delegate(task("a", ["a"], checks=["true", "cmp a b"])))
    machine.turn()
    assert "`cmp a b` may not run" in server.results("big")[0]


def test_the_plans_check_goes_back_to_its_only_worker(machine, server):
    server.script("big", delegate(task("a", ["a"]), checks=["grep -q right a"]))
    server.script("small", write("a", "wrong"), "Done.", write("a", "right"))
    assert machine.turn().statuses == {"a": "verified"}


def test_a_plan_that_leaves_paths_out_is_not_taken_to_include_them(machine, server):
    server.script("big", delegate(task("a", ["**", "!tests/**"])))
    assert (machine.turn().code, server.sent("small")) == (1, [])


def test_a_new_projects_build_output_stays_out(machine, server):
    machine.put({"old.log": "", "web/.gitignore": "dist\n"})
    made = "target/CACHEDIR.TAG target/x env/pyvenv.cfg node_modules/a web/dist/a new.log main"
    build = f"mkdir target env node_modules web/dist; touch {made}; echo 1 > old.log"
    server.script("big", delegate(task("a", ["**"])))
    server.script("small", write(".gitignore", "*.log\n"), shell(build))
    assert machine.turn().last["files"] == [".gitignore", "main", "old.log"]


def test_a_check_can_commit_in_a_repository_of_its_own(machine, server):
    check = "ls a && cd $(mktemp -d) && git init -q && git commit --allow-empty -m x"
    server.script("big", delegate(task("a", ["a"], checks=[check])))
    server.script("small", write("a", "a"))
    assert machine.turn().statuses == {"a": "verified"}


@pytest.mark.parametrize("commands", [("false", "touch a", "ls"), ("ls nothing", "ls")])
def test_an_action_that_succeeds_at_a_second_try_is_done(machine, server, commands):
    server.script("big", delegate(task("a", [], tools=["shell.run"])))
    server.script("small", *map(shell, commands))
    assert machine.turn().statuses == {"a": "done"}


def test_junk_does_not_pass_on_a_siblings_work(machine, server):
    server.script("big", delegate(*(task(it, [it], checks=["ls good"]) for it in ("junk", "good"))))
    server.scripts["small"] = by_task(junk=[write("junk", "junk")], good=[write("good", "good")])
    assert machine.turn().statuses == {"junk": "failed", "good": "verified"}
    assert machine.tree() == {"good": "good"}
    assert "only together" not in server.results("big")[0]


def test_the_planner_is_told_how_to_land_pieces_that_pass_only_together(machine, server):
    apart = delegate(*(task(it, [it], checks=["ls a b"]) for it in "ab"))
    again = delegate(*(task(it * 2, [it], resume=it) for it in "ab"), checks=["ls a b"])
    server.script("big", apart, again)
    server.scripts["small"] = by_task(a=[write("a", "a")], b=[write("b", "b")], aa=[], bb=[])
    assert (machine.turn().code, machine.tree()) == (0, {"a": "a", "b": "b"})
    assert "only together" in server.results("big")[0]
