from atomic_agent.commands.board import Boards
from atomic_agent.commands.chat import Call, Chat, Reply
from atomic_agent.commands.live import Live
from atomic_agent.core import events as on
from atomic_agent.core.messages import Assistant, Usage
from atomic_agent.core.tool import Intent

PLAN = on.DelegationStarted((on.TaskCard("a", "Do a", "change", ("a.py",), ("one", "two")),))


def check(stage, command, passed):
    return on.CheckFinished("a", stage, on.CheckResult(command, passed))


def test_a_row_follows_its_task():
    boards, seen = Boards(), []
    for now, event in enumerate(
        [
            PLAN,
            check("before", "one", False),
            on.AttemptStarted("a", 1, "lab/small"),
            on.WorkerEvent("a", on.Delta("first")),
            on.WorkerEvent("a", on.Delta("x" * 80)),
            on.WorkerEvent(
                "a", on.ModelReplied(Assistant("ok"), usage=Usage(output=60), seconds=2)
            ),
            check("after", "one", True),
            check("after", "two", True),
            on.TaskFinished(on.TaskResult("a", "conflict", [])),
        ]
    ):
        row = boards.take(event, now).rows["a"]
        seen.append((row.status, row.speed))
    assert seen == [
        *[("waiting", None)] * 2,
        *[("working", None)] * 2,
        ("working", 20),
        *[("checking", 30)] * 2,
        ("ready", 30),
        ("conflict", 30),
    ]
    assert [(it.before, it.after) for it in row.checks] == [(False, True), (None, True)]


def test_an_id_that_is_used_again_leaves_the_earlier_board_alone():
    boards = Boards()
    for event in (PLAN, on.TaskFinished(on.TaskResult("a", "failed", [])), PLAN):
        boards.take(event)
    boards.take(on.AttemptStarted("a", 1, "lab/small"))
    assert [it.rows["a"].status for it in boards] == ["failed", "working"]


def test_a_failed_try_leaves_no_text_and_a_refused_plan_shows():
    chat = Chat()
    for event in (
        on.ModelRequested("m"),
        on.Delta("broken"),
        on.ModelRequested("m"),
        on.Delta("whole"),
        on.ModelReplied(Assistant("whole")),
        on.ToolStarted("1", "fusion.delegate", Intent()),
        on.ToolFinished("1", "fusion.delegate", "The id is repeated.", "error"),
    ):
        chat.take(event)
    assert chat.entries == [
        Reply("whole", done=True),
        Call("fusion.delegate", "", "error", "The id is repeated."),
    ]


async def test_a_turn_that_a_crash_cut_short_does_not_look_alive(inside):
    first = Live(lambda _: None)
    for event in (on.TurnStarted("Go"), on.ToolStarted("1", "shell.run", Intent()), PLAN):
        first.agent.log.append(event)
    await first.close()
    again = Live(lambda _: None, session=first.agent.session)
    assert not again.chat.boards[0].open and again.chat.entries[1].outcome == "error"
    assert "interrupted" in again.chat.entries[-1].reason
    await again.close()


def test_a_check_that_failed_shows_so_until_it_is_run_again():
    boards = Boards()
    for event in (PLAN, check("after", "one", True), check("after", "two", False)):
        boards.take(event)
    row = boards.take(on.AttemptStarted("a", 2, "lab/small")).rows["a"]
    assert [it.after for it in row.checks] == [None, False]
