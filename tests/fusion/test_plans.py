"""Plans that are unusual but legitimate, and turns that do not go as planned."""

import asyncio
import json

import pytest
from support.boundary import converse
from support.machine import until
from support.scripted import by_task, call, delegate, shell, task, write

from atomic_agent import Agent
from atomic_agent.core.events import Answer, ApprovalRequested, AttemptStarted, TaskFinished
from atomic_agent.fusion import briefing
from atomic_agent.fusion.scope import Scope
from atomic_agent.fusion.verdict import judge
from atomic_agent.workspace.entries import Blobs, Change


def has(path, text):
    return [f"grep -q {text} {path}"]


def writers(*names):
    return by_task(**{name: [write(name, name)] for name in names})


def stored(machine):
    return [
        (it["state"], it["files"])
        for it in json.loads(machine.cli("changes", "list", "--json").out)
    ]


@pytest.mark.parametrize(
    ("first", "second", "overlap"),
    [
        ("**/*.md", "src", True),
        ("src/*/x.py", "src/a", True),
        ("app/[id]", "app/[id]/page.tsx", True),
        ("src/*.py", "src/a*", True),
        ("src/*.py", "src/*.js", False),
        ("*.md", "src", False),
        ("pages/[user-id].tsx", "pages/index.tsx", False),
    ],
)
def test_which_scopes_overlap(first, second, overlap):
    a, b = (
        Scope([it], ["src", "src/a"] if it in ("src", "src/a") else []) for it in (first, second)
    )
    assert (a.overlaps(b), b.overlaps(a)) == (overlap, overlap)


def test_no_task_overwrites_work_that_it_never_saw(machine, server):
    machine.put({"src/notes.md": ""})
    files = {"a": "**/*.md", "b": "src", "c": "new", "d": "{new,old}*/*.txt"}
    again = task("e", [files["d"]], resume="d")
    server.script("big", delegate(*(task(it, [files[it]]) for it in files)), delegate(again))
    server.scripts["small"] = by_task(
        **{it: [shell(f"echo {it} >> src/notes.md")] for it in "ab"},
        **{it: [shell(f"mkdir -p new; echo {it} >> new/x.txt")] for it in "cde"},
    )
    ended = machine.turn()
    assert [it for it, status in ended.statuses.items() if status == "failed"] == ["d"]
    assert (ended.code, machine.tree()) == (0, {"src/notes.md": "a\nb\n", "new/x.txt": "c\ne\n"})


def test_a_task_can_move_what_an_earlier_one_made(machine, server):
    server.script("big", delegate(task("a", ["src"]), task("b", ["src"])))
    server.scripts["small"] = by_task(a=[write("src/x/a", "a")], b=[shell("mv src/x src/y")])
    assert (machine.turn().code, machine.tree()) == (0, {"src/y/a": "a"})


def test_bending_a_test_that_an_earlier_task_wrote_verifies_nothing(machine, server):
    code = task("code", ["x", "test_x.sh"], checks=["sh test_x.sh"], after=["test"])
    server.script("big", delegate(task("test", ["test_x.sh"]), code))
    server.scripts["small"] = by_task(
        test=[write("test_x.sh", "false")], code=[shell("echo true > test_x.sh")]
    )
    assert machine.turn().statuses["code"] == "unverified"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.py", 'def f():\n    """\n    >>> f()\n    WANTED\n    """\n    return GIVEN\n'),
        ("CMakeLists.txt", "add_library(latest GIVEN)\nadd_test(NAME a COMMAND WANTED)\n"),
        ("pom.xml", "<name>GIVEN</name>\n<skipTests>WANTED</skipTests>\n"),
        ("a.rs", "fn f() { GIVEN }\n#[cfg(test)]\nmod tests {\n    fn t() { WANTED }\n}\n"),
    ],
)
def test_tests_inside_a_source_or_build_file_count_as_tests(tmp_path, name, text):
    blobs = Blobs(str(tmp_path / "blobs"))

    def status(word):
        old, new = (blobs.add(it.encode(), 0o644) for it in (text, text.replace(word, "1")))
        return judge([Change(name, old, new)], ["run"], True, blobs)[0]

    assert (status("GIVEN"), status("WANTED")) == ("verified", "unverified")


def test_tasks_are_reported_as_failed_even_if_their_work_cannot_be_stored(machine, server):
    def block(_):
        (machine.state / "journal").write_text("")
        (machine.state / "changes").write_text("")
        return "Done."

    server.script("big", delegate(task("a", ["a"])))
    server.script("small", shell("ln -s b a"), block)
    ended = machine.turn()
    assert (ended.code, ended.statuses) == (1, {"a": "failed"})
    assert not list(machine.project.iterdir())


def test_resume_keeps_work_that_built_on_a_task_which_landed(machine, server):
    first = [task("a", ["log"]), task("b", ["log"], checks=has("log", "end"))]
    server.script("big", delegate(*first), delegate(first[1] | {"resume": "b"}, final=True))
    server.scripts["small"] = by_task(
        a=[write("log", "a\n")],
        b=[shell("echo b >> log"), *["Done."] * 3, shell("echo end >> log")],
    )
    ended = machine.turn()
    assert (ended.code, machine.tree()) == (0, {"log": "a\nb\nend\n"})
    # The tree that it was checked on is the one that landed, so nothing runs again there.
    ran = [it["result"] for it in ended.of("check.finished") if it["result"]["passed"]]
    assert len({it["seconds"] for it in ran}) == 1


def test_resume_after_a_conflict_in_a_later_turn(machine, server):
    machine.put({"src/a": "old\n", "src/old/b": "b"})
    server.script("big", delegate(task("a", ["src"])))
    edit = shell("echo worker >> src/a; mv src/old src/new")
    server.script("small", edit, lambda _: machine.put({"src/a": "user\n"}) or "Done.")
    assert machine.turn().statuses == {"a": "conflict"}
    server.script("big", delegate(task("b", ["src"], resume="a")))
    assert machine.turn("--continue").code == 0
    assert "+worker" in server.sent("small")[-1]["messages"][1]["content"]
    assert machine.tree() == {"src/a": "user\n", "src/new/b": "b"}
    assert not (machine.project / "src/old").exists()
    assert stored(machine)[1:] == [("kept", ["src/a"])]  # which the second worker did not take up


def test_kept_work_waits_no_longer_once_it_has_been_resumed(machine, server):
    server.script("big", delegate(task("a", ["new"]), task("b", ["b"])))
    server.scripts["small"] = by_task(a=[write("new/a", "a")], b=[write("b", "b")], c=[])
    assert machine.turn(mode="default").statuses == {"a": "denied", "b": "denied"}
    server.script("big", delegate(task("c", ["new"], resume="a")))
    assert machine.turn("--continue").code == 0
    assert stored(machine) == [("applied", ["new/a"]), ("kept", ["b"])]
    server.script("big", *[delegate(task("c", ["b"], resume="b"))] * 2)
    machine.turn("--continue")
    assert stored(machine) == [("applied", ["b"]), ("applied", ["new/a"])]
    assert "Nothing changed in b" in server.results("big")[-1]


def test_a_failure_among_many_passing_lines_reaches_the_worker(machine, server):
    passes = "seq -f 'ok %g handles ECONNREFUSED' 2000"
    check = f"{passes}; echo 'not ok 2001 adds'; echo '  expected: 3'; {passes}; false"
    server.script("big", delegate(task("a", ["a"], checks=[check])))
    server.script("small")
    machine.turn()
    told = server.sent("small")[0]["messages"][1]["content"]
    assert "false\nnot ok 2001 adds\n  expected: 3\n[Exit code 1]" in told


@pytest.mark.parametrize("git", [True, False])
def test_a_tracked_file_is_no_by_product_although_a_pattern_ignores_it(machine, server, git):
    machine.put({".gitignore": "*.log\n", "d/held.log": "old"})
    if git:
        machine.git("init")
        machine.git("add", "-f", "d")
    server.script("big", delegate(task("a", ["d"])))
    server.script("small", shell("echo -n new | tee d/held.log d/noise.log d/a"))
    machine.turn()
    assert machine.tree().keys() == {".gitignore", "d/a", "d/held.log"}
    assert machine.tree()["d/held.log"] == ("new" if git else "old")


async def test_a_workspace_that_is_too_large_to_list_still_gets_an_outline(inside, monkeypatch):
    monkeypatch.setattr(briefing, "LISTING_SECONDS", 0)
    inside.put({"top": "", "d/near": "", "d/e/deep": ""})
    await converse(inside, solo=False)
    told = inside.server.sent("big")[0]["messages"][1]["content"]
    assert "two levels are counted:\nd/near top" in told


def test_the_task_that_does_not_fit_is_found_without_trying_every_check_on_each(machine, server):
    names = [f"t{it}" for it in range(12)]
    tasks = [task(it, [it], checks=[f"test -e {it}"]) for it in names]
    tasks[0]["checks"] = ["test -e t0 -a ! -e t9"]
    server.script("big", delegate(*tasks))
    server.scripts["small"] = writers(*names)
    ended = machine.turn()
    assert set(names) - machine.tree().keys() == {"t9"}
    assert len([it for it in ended.of("check.finished") if it["stage"] == "combined"]) <= 28


@pytest.mark.parametrize("helper", [task("b", ["b"]), task("b", [], tools=["fs.write"])])
def test_a_failed_task_is_made_up_for_when_its_check_passes_on_the_applied_tree(
    machine, server, helper
):
    failing = task("a", ["a"], checks=has("b", "b"))
    plans = (
        [delegate(failing, helper)] if helper["files"] else [delegate(failing), delegate(helper)]
    )
    server.script("big", *plans)
    server.scripts["small"] = by_task(a=[], b=[write("b", "b")])
    ended = machine.turn()
    assert (ended.code, ended.statuses["a"]) == (0, "failed")


def test_a_wide_task_that_changes_other_files_makes_up_for_nothing(machine, server):
    server.script("big", delegate(task("a", ["a"])), delegate(task("b", ["**"])))
    server.scripts["small"] = by_task(a=[], b=[write("b", "b")])
    assert machine.turn().last["status"] == "partial"


def test_a_faulty_plan_that_is_never_corrected_is_no_success(machine, server):
    server.script("big", delegate(task("a", ["../a"])), "All done.")
    assert machine.turn().last["status"] == "failed"


def test_a_failing_plan_is_a_repeat_however_long_its_check_took(machine, server):
    machine.configure(tables="[fusion]\nattempts = 1")
    plan = delegate(task("a", ["a"], checks=["date '+1 failed in 0.%Ns'; false"]))
    server.scripts["big"] = lambda _: plan
    server.scripts["small"] = lambda it: write("a", "a") if len(it["messages"]) == 2 else "Done."
    assert "repeated fusion.delegate" in machine.turn("--max-steps", "11").last["reason"]


def test_a_denied_read_leaves_no_change_undone(machine, server):
    machine.put({".env": "KEY=1"})
    plan = delegate(task("a", ["a"], checks=has("a", "a")), final=True)
    server.script("big", call("fs_read", path=".env"), plan)
    server.scripts["small"] = writers("a")
    ended = machine.turn()
    assert (ended.of("tool.finished")[0]["outcome"], ended.code) == ("denied", 0)


@pytest.mark.parametrize("finals", [(True, True), (True, False), (False, True)])
def test_two_delegations_in_one_reply_end_the_turn_only_if_both_do(machine, server, finals):
    a, b = (
        delegate(task(it, [it], checks=has(it, it)), final=final)
        for it, final in zip("ab", finals, strict=True)
    )
    server.script("big", a + b, "Read both.")
    server.scripts["small"] = writers("a", "b")
    text = machine.turn().last["text"]
    assert text.count(": verified.") == 2 if all(finals) else text == "Read both."


def test_a_worker_that_runs_out_is_reported_with_what_still_failed(machine, server):
    server.script("big", delegate(task("a", ["a"], checks=["echo still wrong; false"], timeout=4)))
    server.script("small", write("a", "a"), "Done.", shell("sleep 300"))
    machine.turn()
    assert all(it in server.results("big")[0] for it in ("still wrong", "ran out of time"))


def test_work_that_had_passed_survives_a_kill(machine, server):
    server.script("big", delegate(task("a", ["a"]), task("b", ["b"], after=["a"])))
    server.scripts["small"] = by_task(a=[write("a", "long work")], b=[shell("sleep 300")], c=[])
    process = machine.start("run", "--mode", "auto", "Go.")
    until(lambda: len(server.sent("small")) == 3)
    process.kill()
    process.communicate()
    assert stored(machine) == [("kept", ["a"])]
    server.script("big", delegate(task("c", ["a"], resume="a")))
    assert machine.turn("--continue").code == 0
    assert "kept for resume: a." in server.results("big")[0]
    assert machine.tree() == {"a": "long work"}


async def test_stopping_tasks_at_every_stage_leaves_the_others_to_land(inside, server):
    waits = [task("waiting", ["w"], after=["busy"]), task("next", ["n"], after=["busy"])]
    others = [task(it, [it]) for it in ("busy", "passed", "fine")]
    server.script("big", delegate(*others, *waits))
    server.scripts["small"] = by_task(
        busy=[shell("sleep 300")], **{it: [write(it, it)] for it in ("passed", "fine")}
    )
    cards = []

    async def approve(card: ApprovalRequested):
        cards.append(card.intent.summary)
        agent.stop_task("passed")
        return Answer("once")

    def follow(event):
        if isinstance(event, AttemptStarted) and event.task == "busy":
            asyncio.get_running_loop().call_later(0.2, agent.stop_task, "waiting")
        if isinstance(event, TaskFinished) and event.result.id == "waiting":
            agent.stop_task("busy")

    async with Agent(approve=approve) as agent:
        agent.log.subscribe(follow)
        ended = await asyncio.wait_for(agent.run("Go."), 60)
    stopped = {it.id for it in ended.tasks if it.detail == "The user stopped it."}
    assert (ended.status, stopped) == ("partial", {"busy", "waiting", "passed"})
    assert (cards, inside.tree()) == (["fine, passed", "fine"], {"fine": "fine"})
    assert sorted(stored(inside)) == [("applied", ["fine"]), ("failed", ["passed"])]


def test_ignored_files_land_if_they_were_meant_and_strays_are_named_at_once(machine, server):
    machine.put({".gitignore": "*.min.js\n*.local\n*.log\n", "app/.env": "KEY=1"})
    server.script("big", delegate(task("a", ["web/*.min.js", "app"])))
    made = "mkdir web; touch web/a.min.js app/run.log top.log stray; echo MORE=2 >> app/.env"
    server.script("small", shell(made), write("app/settings.local", ""))
    assert machine.turn(mode="bypass").code == 0
    assert machine.tree().keys() == {".gitignore", "app/.env", "app/settings.local", "web/a.min.js"}
    assert machine.tree()["app/.env"] == "KEY=1"  # which the command could not see
    assert server.results("small")[0].endswith("will be dropped: stray.]")
    assert "app/.env, stray" in server.results("big")[0]


def test_a_builds_output_does_not_crowd_out_a_stray_edit(machine, server):
    build = shell("mkdir -p build/x; touch build/x/{1..50} stray")
    server.script("big", build, delegate(task("a", ["a"])))
    server.script("small", build, write("a", "a"))
    machine.turn()
    for told in (*server.results("big"), server.results("small")[0]):
        assert ": 50 files in build/x/, stray." in told


def test_a_check_that_misses_a_secret_file_is_told_the_cure(machine, server):
    machine.put({".env": "KEY=1"})
    server.script("big", delegate(task("a", ["a"], checks=["cat .env"])))
    server.script("small", write("a", "a"))
    machine.turn()
    assert "allow rule for fs.read" in server.results("big")[0]


def test_a_file_that_a_traceback_names_is_shown_to_the_planner(machine, server):
    machine.put({"a/calc.py": "the one", "b/calc.py": "another"})
    server.script("big")
    machine.turn(prompt=f'Why?\n  File "{machine.project}/a/calc.py", line 1')
    told = server.sent("big")[0]["messages"][1]["content"]
    assert "the one" in told and "another" not in told


def test_slips_in_a_plan_cost_no_request(machine, server):
    tasks = [task(1, "a", checks="test -e a", after=None), task("b", [], after=[1])]
    server.script("big", call("fusion_delegate", tasks=json.dumps(tasks), checks=None))
    server.scripts["small"] = by_task(**{"1": [write("a", "a")], "b": []})
    assert machine.turn().statuses == {"1": "verified", "b": "answered"}


def test_a_check_that_cannot_run_costs_one_attempt_and_no_work(machine, server):
    again = task("b", ["a"], checks=has("a", "a"), resume="a")
    server.script("big", delegate(task("a", ["a"], checks=["no-such-runner a"])), delegate(again))
    server.scripts["small"] = by_task(a=[write("a", "a")], b=[])
    ended = machine.turn()
    assert (ended.code, len(ended.of("task.attempt")), machine.tree()) == (0, 2, {"a": "a"})
    assert "cannot run here, as there is no no-such-runner" in server.results("big")[0]


@pytest.mark.parametrize("name", ["my notes.md", "app/[id]/page.tsx", "routes/+page.svelte"])
def test_a_file_with_an_odd_name_can_be_named(name):
    assert briefing.named(f"Fix @{name}.", [name, "b/page.tsx", "old notes.md"]) == [name]
