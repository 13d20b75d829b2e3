import os
import pty
import subprocess

import pytest
from support.boundary import User, converse
from support.scripted import by_task, call, delegate, shell, task, write

from atomic_agent import Agent
from atomic_agent.core.events import Answer

PUSH = {"decision": "deny", "commandPrefix": ["git", "push"]}


async def test_once_is_once_and_a_rejection_reaches_the_model(inside):
    user = User("once", Answer("reject", "Call it c."))
    turn = await converse(inside, write("a", "1"), write("b", "2"), approve=user)
    assert inside.tree() == {"a": "1"}
    assert "+1" in user.cards[0].preview and "Call it c." in turn.results[1]
    assert turn.finished.status == "denied"


async def test_abort_ends_the_run(inside):
    turn = await converse(inside, write("a", "1"), write("b", "2"), approve=User("abort"))
    assert (turn.finished.status, inside.tree()) == ("aborted", {})


async def test_an_answer_lasts_for_its_conversation_and_no_other(inside):
    replies = write("a", "1"), write("b", "2"), shell("touch c")
    first = await converse(inside, *replies, approve=User("conversation"))
    assert [card.scope for card in first.cards] == [
        "changes to files in the workspace",
        "`touch c` unconfined",
    ]
    assert not (await converse(inside, write("d", "4"), session=first.session)).cards
    assert (await converse(inside, write("e", "5"))).cards
    assert sorted(inside.tree()) == ["a", "b", "d"]


async def test_a_saved_rule_holds_in_later_conversations_of_this_workspace(inside):
    await converse(inside, shell("echo one"), approve=User("rule"))
    assert (await converse(inside, shell("echo two"))).results == ["two"]
    (other := inside.home / "other").mkdir()
    assert (await converse(inside, shell("echo three"), workspace=other)).cards


async def test_one_answer_covers_the_workers_that_were_waiting(inside):
    both = delegate(task("a", ["a"]), task("b", ["b"]))
    scripts = {name: [shell(f"echo {name}", reach="network"), write(name, name)] for name in "ab"}
    inside.server.scripts["small"] = by_task(**scripts)
    user = User("conversation")
    turn = await converse(inside, both, solo=False, mode="auto", approve=user)
    assert (len(user.cards), turn.finished.status) == (1, "ok")


@pytest.mark.parametrize("reply", [write("a", "1"), shell("touch a")])
async def test_plan_mode_wins_over_a_card_that_was_waiting(inside, reply):
    def switch():
        agent.mode = "plan"
        return "once"

    inside.server.script("big", reply)
    async with Agent(workers=[], approve=User(switch)) as agent:
        await agent.run("Go.")
    assert inside.tree() == {}


async def test_g1_an_earlier_approval_counts_for_nothing_in_plan_mode(inside):
    first = await converse(inside, write("app.py", "1"), approve=User("conversation"))
    edit = call("fs_edit", path="app.py", old="1", new="2")
    turn = await converse(inside, edit, session=first.session, mode="plan", approve=User("once"))
    assert "Plan mode changes nothing" in turn.results[-1]
    assert inside.tree() == {"app.py": "1"}


async def test_g2_plan_modes_commands_change_nothing(inside):
    inside.configure("approval_level = 5")
    inside.put({"c.txt": "a"})
    commands = ["echo hi > a.txt", "cat > b.txt <<EOF\nb\nEOF", "sed -i s/a/b/ c.txt"]
    commands.append("python -c \"open('d.txt', 'w')\"")
    turn = await converse(inside, *map(shell, commands), mode="plan")
    assert inside.tree() == {"c.txt": "a"}
    assert all(
        f"Discarded: {it}.txt" in text for it, text in zip("abcd", turn.results, strict=True)
    )


async def test_g3_g4_through_the_shell(inside):
    inside.put({"notes.txt": "n"})
    inside.rules(*({"decision": "allow", "commandPrefix": [it]} for it in ("ls", "head")))
    turn = await converse(inside, shell("ls | head"), shell("ls && rm notes.txt"), shell("ls > x"))
    assert (turn.results[0], len(turn.cards)) == ("notes.txt", 2)
    assert inside.tree() == {"notes.txt": "n"}


def test_g5_a_headless_run_is_denied_at_once_and_says_so(machine, server):
    ended = machine.solo(write("a", "1"), mode="default")
    assert (ended.code, ended.last["status"], machine.tree()) == (3, "denied", {})
    assert all(
        "nobody to ask" in it for it in (ended.err, ended.last["reason"], *server.results("big"))
    )


def test_g6_a_rules_file_that_breaks_in_mid_session(machine, server):
    machine.rules(PUSH)
    path = machine.state / "approval-rules.json"
    broken = path.read_text().replace("}]", "},]")

    def push(_):
        path.write_text(broken)
        return shell("git push")

    ended = machine.solo(shell("true"), push, write("a", "1"))
    assert f"line 1 of {path}" in ended.err
    assert "rules deny" in server.results("big")[1] and str(path) in server.results("big")[2]
    assert (path.read_text(), machine.tree()) == (broken, {})


@pytest.mark.parametrize("mode", ["auto", "bypass", "plan"])
async def test_g7_a_denied_folder_gives_neither_names_nor_contents(inside, mode):
    inside.put({"private/payroll.txt": "needle 1234", "open.txt": "needle"})
    (inside.project / "link").symlink_to("private")
    inside.rules(
        {"decision": "deny", "tool": "os.fs.read", "path": str(inside.project / "private")}
    )
    searches = [{}, {"pattern": "needle"}, {"glob": "**/*.txt"}, {"glob": "private/*"}]
    searches += [{"path": "link"}, {"path": "..", "pattern": "needle"}]
    replies = [call("fs_search", **it) for it in searches]
    replies += [shell("find . -type f; grep -R needle ."), shell("cat link/pay*")]
    turn = await converse(inside, *replies, mode=mode, approve=User("once"))
    assert not any(word in text for text in turn.results for word in ("payroll", "1234"))
    assert all("open.txt" in turn.results[it] for it in (0, 1, 2, 5, 6))


async def test_a_secret_file_is_read_only_with_approval(inside):
    inside.put({"app/.env": "TOKEN=hunter2", ".env.example": "TOKEN="})
    read, edit = call("fs_read", path="app/.env"), call("fs_edit", path="app/.env", old="T", new="")
    replies = call("fs_search", pattern="TOKEN"), read, edit, read
    turn = await converse(inside, *replies, mode="auto", approve=User("reject", "reject", "once"))
    assert turn.results[0] == ".env.example:1:TOKEN="
    assert ["hunter2" in text for text in turn.results] == [False, False, False, True]


async def test_a_search_that_is_cut_short_shows_no_piece_of_a_secret(inside):
    inside.put({f"{it}.{end}": f"{end * 50}=\n" * 9 for it in range(60) for end in ("env", "txt")})
    searches = [call("fs_search", pattern=f"^.{{{it}}}") for it in range(1, 7)]
    for text in (await converse(inside, *searches)).results:
        assert "There are more" in text and "envenv" not in text


def test_a_terminal_is_asked_and_its_answer_is_saved(machine, server):
    server.script("big", shell("echo one"), shell("echo two"))
    ours, theirs = pty.openpty()
    process = machine.start(
        "run", "--solo", "Go.", stdin=theirs, stderr=theirs, stdout=subprocess.PIPE
    )
    shown = b""
    while b"abort run: " not in shown:
        shown += os.read(ours, 4096)
    os.write(ours, b"r\n")
    process.communicate(timeout=120)
    os.close(ours)
    os.close(theirs)
    assert "would allow: `echo …`" in shown.decode()
    assert server.results("big") == ["one", "two"]
    assert '"source": "prompt"' in (machine.state / "approval-rules.json").read_text()


def test_auto_is_named_as_a_cure_only_where_it_is_one(machine):
    assert "--mode auto" in machine.solo(write("a", "1"), mode="default").err
    ended = machine.solo(write(str(machine.home / "a"), "1"), mode="default")
    assert ended.code == 3 and "--mode auto" not in ended.err


@pytest.mark.parametrize(
    "approve", [lambda _: 1 / 0, lambda _: True, lambda _: None, lambda _: Answer("yes")]
)
async def test_a_callback_that_gives_no_answer_denies(inside, approve):
    turn = await converse(inside, write("a", "1"), approve=approve)
    assert (turn.finished.status, inside.tree()) == ("denied", {})
    assert "approval callback" in turn.finished.reason


async def test_a_callback_may_be_a_plain_function(inside):
    await converse(inside, write("a", "1"), approve=lambda _: Answer("once"))
    assert inside.tree() == {"a": "1"}
