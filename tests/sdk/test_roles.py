"""Python functions as the orchestrator and as executors, with no model configured."""

import asyncio
import contextlib

import pytest
from support.scripted import write

from atomic_agent import Agent, Answer, Task, ToolError, UsageError
from atomic_agent.testing import ScriptedModel, call

TASK = Task("greet", "Write it.", ("hello.txt",), ("grep -q hello hello.txt",))


@pytest.fixture
def bare(inside):
    (inside.state / "config.toml").unlink()
    return inside


async def delegating(brief, desk):
    await desk.delegate(TASK)


async def greeting(assignment, desk):
    await desk.write("hello.txt", "hello\n")


async def turn(orchestrator=delegating, executor=greeting, mode="auto", **more):
    async with Agent(orchestrator=orchestrator, executor=executor, mode=mode, **more) as agent:
        return await agent.run("Greet.")


async def test_two_functions_need_no_model_and_can_be_undone(bare):
    bare.put({"name.txt": "Ada\r\n"})
    seen = []

    async def plan(brief, desk):
        seen.extend([brief.request, await desk.read("name.txt"), await desk.run("echo looked")])
        report = await desk.delegate(TASK)
        return f"{report.status}: {report.tasks[0].status}"

    result = await turn(plan)
    assert (result.status, result.text, result.cost_usd) == ("ok", "ok: verified", 0)
    assert result.usage.main.requests == 0 and not bare.server.requests
    assert seen == ["Greet.", "Ada\n", "looked"]
    assert bare.tree()["hello.txt"] == "hello\n"
    assert bare.cli("undo").code == 0
    assert "hello.txt" not in bare.tree()


async def test_an_executor_gets_feedback_and_only_its_own_files(bare):
    bare.put({"other.txt": "mine"})
    attempts = []

    async def work(assignment, desk):
        attempts.append(assignment)
        await desk.read("other.txt")
        with pytest.raises(ToolError, match="not one of your files"):
            await desk.write("other.txt", "by tool")
        await desk.run("echo by shell > other.txt")
        await desk.write("hello.txt", "hello\n" if assignment.attempt == 2 else "bye\n")

    result = await turn(executor=work)
    assert [(it.status, it.dropped) for it in result.tasks] == [("verified", ("other.txt",))]
    assert len(attempts) == 2 and "grep -q" in attempts[1].feedback
    assert bare.tree() == {"other.txt": "mine", "hello.txt": "hello\n"}


async def test_what_the_functions_say_sets_no_status(bare):
    async def plan(brief, desk):
        assert (await desk.delegate(TASK)).status == "failed"
        return "All verified."

    async def work(assignment, desk):
        await desk.write("hello.txt", "bye")
        return "verified"

    result = await turn(plan, work)
    assert (result.status, result.tasks[0].status, bare.tree()) == ("failed", "failed", {})


async def test_an_orchestrator_changes_nothing_even_in_bypass(bare):
    bare.put({"a.txt": "old"})
    tries = []

    async def plan(brief, desk):
        with contextlib.suppress(ToolError):
            await desk.run("echo new > a.txt")
        while True:
            tries.append(1)
            with contextlib.suppress(Exception):
                await desk.call("fs.write", path="b.txt", content="new")

    result = await turn(plan, mode="bypass")
    assert result.status == "failed" and "3 calls in a row were refused" in result.reason
    assert (len(tries), bare.tree()) == (2, {"a.txt": "old"})


async def test_the_approval_callback_sees_one_card(bare):
    cards = []

    async def approve(card):
        cards.append(card)
        return Answer("reject" if len(cards) == 1 else "once")

    assert (await turn(mode="default", approve=approve)).status == "denied"
    assert bare.tree() == {} and "+hello" in cards[0].preview
    assert (await turn(mode="default", approve=approve)).status == "ok"
    assert len(cards) == 2 and bare.tree() == {"hello.txt": "hello\n"}


async def test_plan_mode_and_a_bad_plan_are_errors_that_the_function_sees(bare):
    async def plan(brief, desk):
        await desk.delegate(Task("a", "Do it."))

    assert "files is required" in (await turn(plan)).reason
    assert "Plan mode" in (await turn(mode="plan")).reason
    assert bare.tree() == {}


async def test_delegations_at_once_each_get_their_own_report(bare):
    async def plan(brief, desk):
        asked = [desk.delegate(Task(name, f"What is {name}?", ())) for name in "ab"]
        return " ".join(it.tasks[0].detail for it in await asyncio.gather(*asked))

    result = await turn(plan, lambda assignment, desk: assignment.task.id.upper())
    assert (result.status, result.text) == ("ok", "A B")


async def test_abort_cancels_the_function_and_the_next_turn_starts_afresh(bare):
    entered, cancelled = asyncio.Event(), asyncio.Event()

    async def plan(brief, desk):
        if brief.request == "Wait.":
            entered.set()
            try:
                await asyncio.Future()
            finally:
                cancelled.set()
        return brief.request

    async with Agent(orchestrator=plan, executor=greeting) as agent:
        running = asyncio.create_task(agent.run("Wait."))
        await entered.wait()
        agent.abort()
        assert (await running).status == "aborted"
        await cancelled.wait()
        assert (await agent.run("Again.")).text == "Again."


async def test_a_model_plans_for_a_function_and_never_takes_over(bare):
    task = {"id": "greet", "goal": "Write it.", "files": ["hello.txt"]}
    model = ScriptedModel(call("fusion.delegate", tasks=[task]), "It failed.")
    result = await turn(None, lambda assignment, desk: None, model=model)
    assert (result.status, len(model.requests)) == ("failed", 2)
    assert "Nothing changed" in model.results[0].text


async def test_a_worker_model_takes_over_from_a_function(inside):
    inside.server.script("small", write("hello.txt", "hello\n"))
    result = await turn(executor=lambda assignment, desk: None, workers=["lab/small"])
    assert (result.tasks[0].status, result.usage.workers.requests) == ("verified", 2)


async def test_an_orchestrator_needs_someone_to_write(bare):
    with pytest.raises(UsageError, match="executor or workers"):
        Agent(orchestrator=delegating)
