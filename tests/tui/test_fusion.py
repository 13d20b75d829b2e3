import threading

import pytest
from support.scripted import Say, by_task, call, delegate, shell, task, write
from support.terminal import terminal

from atomic_agent.workspace.history import History

FIXED = "def add(a, b):\n    return a + b\n"
CHECK = "grep -q 'a + b' calc.py"


@pytest.fixture
def calc(inside):
    inside.put({"calc.py": "def add(a, b):\n    return a - b\n"})
    return inside


async def test_a_fusion_turn_from_the_board_to_undo(calc, server, snapshot):
    go = threading.Event()
    fix = task("fix", ["calc.py"], checks=[CHECK], title="Make add return the sum")
    docs = task("docs", ["README.md"], title="Write a README")
    news = task("news", ["NEWS"], after=["docs"], title="Note the fix")
    server.script("big", delegate(fix, docs, news), "All three landed.")
    server.scripts["small"] = by_task(
        fix=[call("fs_edit", path="calc.py", old="-", new="*"), "Done.", write("calc.py", FIXED)],
        docs=[lambda _: go.wait(60) and write("README.md", "# Calc\n")],
        news=[write("NEWS", "add adds\n")],
    )
    async with terminal() as user:
        await user.send("Fix add")
        await user.sees("1 waiting · 1 working · 1 ready", "reading")
        assert user.steady == snapshot(name="board")
        await user.press("ctrl+t")
        await user.pilot.resize_terminal(80, 20)  # too short for the worker's brief
        await user.sees("task 1 of 3", "Attempt 2")
        assert user.steady == snapshot(name="transcript")
        await user.pilot.resize_terminal(80, 24)
        go.set()
        await user.sees("An approval is waiting")
        await user.press("escape")
        await user.sees("Allow once")
        assert user.steady == snapshot(name="card")
        await user.press("y")
        await user.rests("All three landed.", "saved ~$")
        session = user.app.home.live.agent.session
    assert calc.tree() == {"calc.py": FIXED, "README.md": "# Calc\n", "NEWS": "add adds\n"}
    async with terminal((100, 44), session=session) as user:
        await user.sees("All three landed.", "return a + b")
        assert user.steady == snapshot(name="reopened")
        await user.send("/undo")
        await user.sees("Undid NEWS, README.md, calc.py")
        await user.send("Why?")
        await user.rests("Done.")
    assert list(calc.tree()) == ["calc.py"]
    assert "The user undid changes to NEWS" in str(server.sent("big")[-1])


async def test_one_task_is_stopped_from_its_row_and_the_other_lands(calc, server):
    server.script("big", delegate(task("quick", ["a.txt"]), task("slow", ["b.txt"])), "One of two.")
    slow = Say("I am mulling", calls=(("fs_read", "{" + " " * 10**6),), pace=0.02)
    go = threading.Event()
    server.scripts["small"] = by_task(
        quick=[write("a.txt", "a")], slow=[lambda _: go.wait(60) and slow]
    )
    async with terminal(mode="auto") as user:
        await user.send("Go")
        await user.sees("1 working · 1 ready")
        await user.click("Do <slow>")
        await user.sees("task 2 of 2", "stop it")
        go.set()
        await user.sees("I am mulling", "tok/s  writing")
        await user.press("s")
        await user.sees("Failed. The user stopped it.")
        await user.press("escape")
        await user.rests("Partly done")
    assert set(calc.tree()) == {"calc.py", "a.txt"}


async def test_esc_stops_the_workers_too(calc, server):
    server.script("big", delegate(task("a", ["a.txt"])))
    server.script("small", shell("sleep 300"))
    async with terminal() as user:
        await user.send("Go")
        await user.sees("sleep 300")
        await user.press("escape")
        await user.rests("Stopped", "1 failed")
        assert not calc.running("sleep")


async def test_rejected_work_is_kept_and_can_be_applied_later(calc, server):
    server.script("big", delegate(task("fix", ["calc.py"], checks=[CHECK])), "As you wish.")
    server.script("small", write("calc.py", FIXED))
    async with terminal() as user:
        await user.send("Go")
        await user.sees(f"✓ passes  {CHECK}")
        await user.press("n", "enter")
        await user.rests("Kept, not applied: calc.py", "Not approved")
        await user.send("/changes")
        await user.sees("Change sets")
        await user.press("enter")
        await user.sees("return a + b", "a Apply")
        await user.press("a")
        await user.sees("Applied calc.py.")
    assert calc.tree() == {"calc.py": FIXED}


async def test_a_diff_that_takes_long_holds_up_no_key(calc, server, monkeypatch):
    go, real = threading.Event(), History.diff
    server.script("big", write("new.py", FIXED))
    async with terminal(workers=[], mode="auto") as user:
        monkeypatch.setattr(History, "diff", lambda *it: go.wait(60) and real(*it))
        await user.send("Go")
        await user.rests("Done")
        await user.type("typing")
        await user.sees("│ typing", gone=["return a + b"])
        go.set()
        await user.sees("return a + b")
