import json
import threading

import pytest
from support.scripted import call, shell, write
from support.terminal import terminal
from textual.events import Key


async def test_a_card_shows_the_real_diff_and_y_allows_once(inside, server, snapshot):
    inside.put({"q.sql": "-- old\nselect 1;\nselect 2;\n"})
    edit = call("fs_edit", path="q.sql", old="-- old\nselect 1;", new="select 10;")
    server.script("big", edit, write("b.txt", "b"))
    async with terminal(workers=[]) as user:
        await user.send("Edit")
        await user.sees("Allow once")
        assert user.steady == snapshot
        await user.press("enter", "y")
        await user.sees("b.txt (new)")
        await user.press("a")
        await user.rests("Stopped")
    assert inside.tree() == {"q.sql": "select 10;\nselect 2;\n"}


@pytest.mark.parametrize(("key", "saved"), [("c", False), ("r", True)])
async def test_a_lasting_answer_is_asked_for_once(inside, server, key, saved):
    server.script("big", shell("touch a"), call("fs_search"), shell("touch a"))
    async with terminal(workers=[]) as user:
        await user.send("Go")
        await user.sees("$ touch a")
        await user.press(key)
        await user.sees("Enter allows `touch")
        await user.press("enter")
        assert (await user.rests("Done.")).count("✓ Run touch a") == 2
    rules = inside.state / "approval-rules.json"
    assert (rules.exists() and len(json.loads(rules.read_text())["rules"]) == 1) == saved


async def test_a_rejection_takes_a_message_to_the_model(inside, server, snapshot):
    server.script("big", shell("rm -r build"), "Very well.")
    async with terminal(workers=[]) as user:
        await user.send("Clean")
        await user.sees("Allow once")
        await user.press("n")
        await user.press("escape")
        await user.sees("Allow once")
        await user.type("n/stop, you may not")
        await user.sees("may not")
        assert user.steady == snapshot
        await user.press("enter")
        await user.rests("Very well.", "Not approved")
    assert "/stop, you may not" in server.results("big")[0]


async def test_someone_who_is_typing_does_not_answer_by_accident(inside, server):
    go = threading.Event()
    server.script("big", lambda _: go.wait(60) and write("a.txt", "a"))
    async with terminal(workers=[]) as user:
        await user.send("Go")
        await user.type("and wh")
        go.set()
        await user.sees("Tab goes to this card")
        await user.type("y")
        await user.sees("and why")
        assert inside.tree() == {}
        await user.press("tab", "y")
        await user.sees("Done.", "│ and why")
    assert inside.tree() == {"a.txt": "a"}


@pytest.mark.parametrize("words", ["can you say why", "Really, say why", "why"])
async def test_a_sentence_typed_at_a_card_answers_nothing(inside, server, words):
    server.script("big", shell("touch a"))
    async with terminal(workers=[]) as user:
        await user.send("Go")
        await user.sees("Allow once")
        await user.send(words)
        await user.sees("Allow once")
        assert user.app.home.live.agent.steering == [words]
    assert inside.tree() == {}


async def test_all_of_a_long_command_can_be_read_and_the_answers_stay_in_sight(inside, server):
    server.script("big", shell("--- a/x\n+++ b/x\n" + "\n" * 60 + "echo " + "x" * 500 + " LAST"))
    async with terminal(workers=[]) as user:
        await user.send("Go")
        await user.sees("$ --- a/x", "↓ more", "Abort run", "lab/big", gone=["LAST"])
        await user.press(*["pagedown"] * 10)
        await user.sees("LAST", "Abort run", gone=["↓ more"])
        await user.press("escape")
        await user.rests("Stopped")


async def test_shift_tab_switches_mode_in_mid_turn(inside, server):
    go = threading.Event()
    server.script("big", lambda _: go.wait(60) and write("a.txt", "a"))
    async with terminal(workers=[]) as user:
        await user.send("Go")
        await user.sees("Thinking")
        await user.press("shift+tab")
        await user.sees("auto shift+tab")
        go.set()
        await user.rests("Done.")
        assert inside.tree() == {"a.txt": "a"}
        for mode in ("plan", "default"):
            await user.press("shift+tab")
            await user.sees(f"{mode} shift+tab")


async def test_a_key_typed_before_the_card_showed_and_a_paste_start_a_message(inside, server):
    server.script("big", shell("touch a"))
    async with terminal(workers=[]) as user:
        early = Key("y", "y")
        await user.send("Go")
        await user.sees("Allow once")
        user.app.post_message(early)
        await user.sees("│ y ")
        await user.press("tab")
        await user.paste("ou there")
        await user.sees("│ you there", "Tab goes to this card")
    assert inside.tree() == {}
