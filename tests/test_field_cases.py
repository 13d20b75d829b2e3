"""The parts of reported failures that cross several areas."""

from itertools import pairwise

from support.scripted import Say, by_task, call, delegate, shell, task, write

from atomic_agent import Agent


def test_d1_a_worker_that_hands_its_task_back_gives_the_planner_no_power(machine, server):
    attempt, job = write("main.py", "by the planner"), delegate(task("a", ["main.py"]))
    server.script("big", attempt, job, attempt, job, attempt)
    server.script("small", *["I cannot. The planner should write it itself."] * 9)
    ended = machine.turn(mode="bypass")
    assert [it["outcome"] for it in ended.of("tool.finished")[::2]] == ["refused"] * 3
    assert (ended.code, machine.tree()) == (1, {})
    assert all(it["tools"] == server.sent("big")[0]["tools"] for it in server.sent("big"))


def test_d3_when_every_task_fails_each_cause_is_told(machine, server):
    server.script("big", delegate(task("a", ["a.py"]), task("b", ["b.py"])), write("a.py", "x"))
    failing = {name: [Say(f"{name} is down", status=500)] * 9 for name in "ab"}
    server.scripts["small"] = by_task(**failing)
    ended = machine.turn(mode="bypass")
    assert [it["outcome"] for it in ended.of("tool.finished")] == ["error", "refused"]
    assert all(f"{name} is down" in server.results("big")[0] for name in "ab")
    assert (ended.last["status"], machine.tree()) == ("failed", {})


async def test_s3_a_command_with_no_limit_of_its_own_gets_one(inside, server, monkeypatch):
    monkeypatch.setattr("atomic_agent.tools.shell.TIMEOUT", 1)
    server.script("big", shell("echo begun; sleep 300 & sleep 300"))
    async with Agent(workers=[], mode="bypass") as agent:
        await agent.run("Go.")
    assert server.results("big") == ["begun\n[Timed out after 1 s, and was stopped.]"]


def test_c2_a_fact_saved_between_turns_moves_nothing(machine, server):
    machine.solo(call("memory_profile_set", key="editor", value="Helix"))
    assert machine.cli("memory", "set", "city", "Oslo").code == 0
    machine.turn("--solo", "--continue")
    for before, after in pairwise(server.requests):
        assert after["messages"][: len(before["messages"])] == before["messages"]
        assert after["tools"] == before["tools"]
    assert "Oslo" in server.requests[-1]["messages"][-1]["content"]
