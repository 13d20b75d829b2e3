import signal
import threading

import pytest
from support.machine import finish, until
from support.scripted import Say, by_task, call, delegate, shell, task, write

BROKEN = "def add(a, b):\n    return a - b\n"
FIXED = "def add(a, b):\n    return a + b\n"
TEST = "from calc import add\nassert add(1, 2) == 3, 'add is wrong'\n"
CHECK = "python test_calc.py"


@pytest.fixture
def calc(machine):
    machine.put({"calc.py": BROKEN, "test_calc.py": TEST})
    return machine


def fix(files=("calc.py",), id="fix", **more):
    return task(id, files, **{"checks": [CHECK]} | more)


def test_a_verified_job_costs_one_planner_request_whatever_the_retries(calc, server):
    server.script("big", delegate(fix(), final=True))
    server.script("small", write("calc.py", BROKEN + "# no\n"), "Done.", write("calc.py", FIXED))
    ended = calc.turn(prompt="Fix add in calc.py.")
    assert (ended.code, ended.statuses) == (0, {"fix": "verified"})
    assert calc.tree() == {"calc.py": FIXED, "test_calc.py": TEST}
    assert ended.last["usage"]["main"]["requests"] == 1
    assert ended.last["usage"]["workers"]["requests"] == 4
    assert ended.last["cost_usd"] == 0.003
    assert BROKEN in server.sent("big")[0]["messages"][1]["content"]
    first = server.sent("small")[0]["messages"][1]["content"]
    assert all(it in first for it in ("Fix add in calc.py.", BROKEN, "add is wrong"))
    assert "add is wrong" in server.sent("small")[2]["messages"][-1]["content"]
    assert calc.cli("undo").code == 0
    assert calc.tree()["calc.py"] == BROKEN


def test_progress_can_be_followed(calc, server):
    server.script("big", delegate(fix(), final=True))
    server.script("small", write("calc.py", FIXED))
    ended = calc.cli("run", "--mode", "auto", "Fix it.")
    assert ended.out == f"- fix: verified. Changed calc.py. Passes `{CHECK}`.\n"
    for words in ("check before: fails", "attempt 1 on lab/small", "changed calc.py · $0.0030"):
        assert words in ended.err


def test_a_worker_cannot_pass_by_editing_the_test(calc, server):
    server.script("big", delegate(fix()))
    server.script("small", shell("echo > test_calc.py; echo '# x' >> calc.py"))
    ended = calc.turn()
    assert (ended.code, ended.statuses) == (1, {"fix": "failed"})
    assert calc.tree() == {"calc.py": BROKEN, "test_calc.py": TEST}
    for model in ("big", "small"):
        assert "not its files: test_calc.py" in server.sent(model)[-1]["messages"][-1]["content"]


@pytest.mark.parametrize(
    ("path", "text", "status"),
    [
        ("test_calc.py", "", "unverified"),
        ("conftest.py", "", "unverified"),
        ("pyproject.toml", "[tool.pytest.ini_options]\naddopts = '-k no'", "unverified"),
        ("pyproject.toml", "[project]\nname = 'calc'", "verified"),
        ("test_more.py", "assert True", "verified"),
    ],
)
def test_touching_tests_lowers_the_verdict(calc, server, path, text, status):
    server.script("big", delegate(fix(["calc.py", path])))
    server.script("small", write("calc.py", FIXED) + write(path, text))
    ended = calc.turn()
    assert ended.statuses == {"fix": status}
    assert ("its own tests" in server.results("big")[0]) == (path == "test_more.py")


def test_a_check_that_never_failed_proves_nothing(calc, server):
    server.script("big", delegate(fix(checks=["true"]), final=True), "Probably fixed.")
    server.script("small", write("calc.py", FIXED))
    ended = calc.turn()
    assert (ended.statuses, ended.last["text"]) == ({"fix": "unverified"}, "Probably fixed.")


@pytest.mark.parametrize("ending", [" 2>&1 | tail -n 20", "|tee out.log | head -5"])
def test_a_filter_behind_a_check_does_not_hide_its_failure(calc, server, ending):
    server.script("big", delegate(fix(checks=[CHECK + ending, "false || cat calc.py"])))
    server.script("small", write("calc.py", BROKEN + "# no\n"), "Done.", write("calc.py", FIXED))
    assert (calc.turn().statuses, calc.tree()["calc.py"]) == ({"fix": "verified"}, FIXED)


def test_tasks_that_wait_for_a_worker_hold_no_view(machine, server):
    machine.cli("config", "set", "providers.lab.slots", 1)
    counts = []

    def count(request):
        counts.append(len(list((machine.state / "views").iterdir())))
        return "An answer."

    server.script("big", delegate(*(task(it, []) for it in "abcd")))
    server.scripts["small"] = count
    assert (machine.turn().code, counts) == (0, [1] * 4)


def test_d3_one_failure_is_partial(machine, server):
    server.script("big", delegate(task("a", ["a.py"]), task("b", ["b.py"])))
    server.scripts["small"] = by_task(a=[Say(status=500)] * 9, b=[write("b.py", "b")])
    ended = machine.turn()
    assert (ended.code, ended.last["status"]) == (1, "partial")
    assert [it["id"] for it in ended.last["tasks"]] == ["a", "b"]
    assert machine.tree() == {"b.py": "b"}


def test_d4_words_and_running_out_are_no_success(machine, server):
    machine.configure(tables="[fusion]\nmax_steps = 2")
    server.script("big", delegate(task("a", ["report.md"]), task("b", ["b.py"])))
    server.scripts["small"] = by_task(
        a=["Created it."] * 3, b=[write("b.py", "1"), Say("done") + write("b.py", "2")]
    )
    assert machine.turn().statuses == {"a": "failed", "b": "failed"}
    assert "Nothing changed in report.md" in server.results("big")[0]
    assert "all 2 steps" in server.results("big")[0]
    assert machine.tree() == {}


def test_d5_a_write_outside_the_scope_is_refused_and_reported(machine, server):
    server.script("big", delegate(task("a", ["src/"])))
    server.script("small", write("src/a.py", "a"), write("docs/b.md", "b"))
    assert machine.turn().code == 0
    assert machine.tree() == {"src/a.py": "a"}
    assert "docs/b.md" in server.results("big")[0]


def test_d6_one_error_lists_every_problem(machine, server):
    tasks = [task("a", ["a"]), task("a", ["b"]), task("c", ["../c"], goal=" ", checks=["@no"])]
    server.script("big", delegate(*tasks, {"id": "d", "goal": "x", "after": ["z"]}))
    machine.turn()
    for problem in ("repeated", "goal is empty", "outside", "@no", "files is required", "names z"):
        assert problem in server.results("big")[0]
    assert not server.sent("small")


def test_d7_after_orders_tasks_and_skips_what_cannot_start(machine, server):
    server.script(
        "big",
        delegate(
            task("b", ["copy.json"], after=["a"], checks=["cmp data.json copy.json"]),
            task("a", ["data.json"]),
            task("c", ["c"]),
            task("d", ["d"], after=["c"]),
        ),
    )
    server.scripts["small"] = by_task(
        a=[write("data.json", "{}")], b=[shell("cp data.json copy.json")], c=[]
    )
    ended = machine.turn()
    assert ended.statuses == {"a": "unverified", "b": "verified", "c": "failed", "d": "skipped"}
    assert machine.tree() == {"data.json": "{}", "copy.json": "{}"}
    assert len(ended.of("changes.applied")) == 1


def test_d8_a_time_limit_stops_the_worker(machine, server):
    server.script("big", delegate(task("a", ["a"], timeout=2)))
    server.script("small", shell("sleep 300"))
    assert machine.turn().statuses == {"a": "failed"}
    assert "timeout" in server.results("big")[0]
    assert (len(server.sent("small")), machine.processes()) == (1, [])


def test_d8_ctrl_c_stops_workers_and_keeps_finished_work(machine, server):
    server.script("big", delegate(task("a", ["a"]), task("b", ["b"], after=["a"])))
    server.scripts["small"] = by_task(a=[write("a", "a")], b=[shell("sleep 300")])
    process = machine.start("run", "--json", "--mode", "auto", "Go.")
    until(lambda: any(it.info["name"] == "sleep" for it in machine.processes()))
    process.send_signal(signal.SIGINT)
    ended = finish(process)
    assert (ended.code, ended.last["status"]) == (130, "aborted")
    assert (machine.tree(), machine.processes()) == ({}, [])
    assert ended.of("changes.kept")[0]["files"] == ["a"]


def test_independent_tasks_run_at_once(machine, server):
    together = threading.Barrier(3, timeout=60)

    def meet(name):
        return [lambda _: (together.wait(), write(name, name))[1]]

    server.script("big", delegate(*(task(name, [name]) for name in "abc")))
    server.scripts["small"] = by_task(**{name: meet(name) for name in "abc"})
    assert machine.turn().code == 0
    assert machine.tree() == {"a": "a", "b": "b", "c": "c"}


def test_overlapping_files_build_on_each_other(machine, server):
    server.script("big", delegate(task("a", ["src/**"]), task("b", ["src/log"])))
    server.scripts["small"] = by_task(a=[write("src/log", "a\n")], b=[shell("echo b >> src/log")])
    assert machine.turn().code == 0
    assert machine.tree() == {"src/log": "a\nb\n"}


def test_a_task_that_breaks_another_is_left_out(machine, server):
    alone = task("a", ["a"], checks=["test -e a -a ! -e b"])
    server.script("big", delegate(alone, task("b", ["b"]), task("c", ["c"])))
    server.scripts["small"] = by_task(**{name: [write(name, name)] for name in "abc"})
    assert machine.turn().statuses == {"a": "verified", "b": "failed", "c": "unverified"}
    assert machine.tree() == {"a": "a", "c": "c"}


@pytest.mark.parametrize(("text", "status"), [("new", "verified"), ("other", "failed")])
def test_checks_of_the_combined_tree(machine, server, text, status):
    machine.put({"a": "old", "b": "old"})
    checks = ["cmp a b && grep -q new a"]
    server.script("big", delegate(task("a", ["a"]), task("b", ["b"]), checks=checks))
    server.scripts["small"] = by_task(a=[write("a", "new")], b=[write("b", text)])
    assert machine.turn().statuses == {"a": status, "b": status}
    assert set(machine.tree().values()) == {"new" if status == "verified" else "old"}


@pytest.mark.parametrize("scope", ["src/a", "src/**", "src"])
def test_the_users_edit_wins(machine, server, scope):
    machine.put({"src/a": "old"})
    server.script("big", delegate(task("a", [scope]), task("b", ["b"])))
    server.scripts["small"] = by_task(
        a=[shell("echo worker > src/a"), lambda _: machine.put({"src/a": "user"}) or "Done."],
        b=[write("b", "b")],
    )
    ended = machine.turn()
    assert ended.statuses == {"a": "conflict", "b": "unverified"}
    assert machine.tree() == {"src/a": "user", "b": "b"}
    assert ended.of("changes.kept")[0]["files"] == ["src/a"]


def test_a_link_that_the_user_changed_meanwhile_stays_theirs(machine, server):
    def relink(target):
        (link := machine.project / "d/link").unlink(missing_ok=True)
        link.symlink_to(target)
        return "Done."

    machine.put({"d/a": ""})
    relink("old")
    server.script("big", delegate(task("a", ["d"])))
    server.script("small", shell("ln -sf worker d/link"), lambda _: relink("user"))
    assert machine.turn().statuses == {"a": "conflict"}
    assert (machine.project / "d/link").readlink().name == "user"


def test_without_an_approval_the_work_is_kept(calc, server):
    server.script("big", delegate(fix(), final=True))
    server.script("small", write("calc.py", FIXED))
    ended = calc.turn(mode="default")
    assert (ended.code, ended.statuses) == (3, {"fix": "denied"})
    assert calc.tree()["calc.py"] == BROKEN
    assert len(ended.of("approval.requested")) == len(ended.of("changes.kept")) == 1


def test_resume_starts_from_the_failed_work(calc, server):
    again = fix(["calc.py", "notes"], "again", resume="fix")
    server.script("big", delegate(fix(["calc.py", "notes"])), delegate(again, final=True))
    server.scripts["small"] = by_task(fix=[write("notes", "long")], again=[write("calc.py", FIXED)])
    ended = calc.turn()
    assert (ended.code, ended.statuses) == (0, {"fix": "failed", "again": "verified"})
    assert calc.tree()["notes"] == "long"


@pytest.mark.parametrize(("checks", "code"), [([], 1), (["true"], 1), (["grep -q '#' calc.py"], 0)])
def test_only_evidence_makes_up_for_a_failed_task(calc, server, checks, code):
    server.script("big", delegate(fix()), delegate(fix(id="again", checks=checks), final=True))
    server.scripts["small"] = by_task(fix=[], again=[write("calc.py", BROKEN + "# x\n")])
    ended = calc.turn()
    assert ended.code == code
    assert (f"was replaced: {CHECK}" in ended.last["text"]) == (code == 0)


def test_a_question_is_answered_and_changes_nothing_even_in_plan_mode(calc, server):
    server.script("big", delegate(task("q", [])), "It subtracts.")
    server.script("small", call("fs_read", path="calc.py"), shell("rm calc.py"), "a - b")
    assert calc.turn(mode="plan").statuses == {"q": "answered"}
    assert "a - b" in server.results("big")[0]
    assert calc.tree()["calc.py"] == BROKEN


@pytest.mark.parametrize(("mode", "status"), [("bypass", "done"), ("auto", "denied")])
def test_an_action_runs_last_on_the_real_workspace(calc, server, mode, status):
    calc.git("init")
    commit = "git add -A && git -c user.name=a -c user.email=a@example.com commit -qm Fix"
    server.script("big", delegate(task("commit", [], tools=["shell.run"]), fix(), final=True))
    server.scripts["small"] = by_task(
        fix=[write("calc.py", FIXED)], commit=[shell(commit, reach="host")]
    )
    assert calc.turn(mode=mode).statuses == {"commit": status, "fix": "verified"}
    assert [it["function"]["name"] for it in server.sent("small")[-1]["tools"]] == ["shell_run"]
    assert ("a + b" in calc.git("log", "--all", "-p")) == (status == "done")


def test_an_action_that_only_talks_fails(machine, server):
    server.script("big", delegate(task("push", [], tools=["shell.run"]), final=True))
    server.script("small", *["Pushed."] * 3)
    assert machine.turn(mode="bypass").statuses == {"push": "failed"}


def test_deletes_renames_modes_and_links_land_and_are_undone(machine, server):
    before = {"src/old/a.py": "a", "src/run.sh": "true", ".gitignore": "*.log\n"}
    machine.put(before)
    server.script("big", delegate(task("a", ["src/**"])))
    moves = "cd src; mv old new; chmod +x run.sh; ln -s run.sh go; echo x > noise.log"
    server.script("small", shell(moves))
    assert machine.turn().code == 0
    source = machine.project / "src"
    assert sorted(it.name for it in source.iterdir()) == ["go", "new", "run.sh"]
    assert (source / "go").is_symlink() and (source / "run.sh").stat().st_mode & 0o100
    machine.cli("undo")
    assert machine.tree() == before
    assert sorted(it.name for it in source.iterdir()) == ["old", "run.sh"]


def test_a_named_check_takes_paths_and_nothing_else(calc, server):
    calc.configure(tables='[checks.test]\ncommand = "python"')
    bad, good = fix(checks=["@test -c pass"]), fix(checks=["@test test_calc.py"])
    server.script("big", delegate(bad), delegate(good, final=True))
    server.script("small", write("calc.py", FIXED))
    assert calc.turn().statuses == {"fix": "verified"}
    assert "takes only paths" in server.results("big")[0]


def test_solo_runs_its_tasks_on_its_own_model(calc, server):
    ended = calc.solo(delegate(fix(), final=True), write("calc.py", FIXED), mode="auto")
    assert ended.statuses == {"fix": "verified"}
