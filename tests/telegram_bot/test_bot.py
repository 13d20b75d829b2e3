import json
import re
import threading
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.machine import finish, until
from support.scripted import Say, delegate, shell, task, write
from support.telegram import OWNER, STRANGER, TOKEN, BotApi

from atomic_agent.bridges.telegram.text import LIMIT, Span, markdown, pieces, units

VERSION_1 = '{"version": 1, "owner": 1001, "sessions": {}}'


@pytest.fixture
def api(machine):
    made = BotApi()
    machine.env |= {"TELEGRAM_API_URL": made.url, "TELEGRAM_BOT_TOKEN": TOKEN}
    yield made
    made.close()
    for process in machine.processes():
        process.kill()


def start(machine, *flags, paired=True):
    if paired:
        (machine.state / "telegram.json").write_text(VERSION_1)
    bot = machine.start("telegram", *flags)
    bot.first = bot.stdout.readline()
    assert bot.first, bot.stderr.read()
    return bot


def stop(bot):
    bot.terminate()
    ended = finish(bot)
    assert ended.code == 0
    assert TOKEN not in ended.out + ended.err
    return ended


def test_only_the_owner_is_answered_and_the_code_works_once(machine, server, api):
    server.script("big", "Hello, owner.", "Hello again.")
    machine.cli("memory", "set", "boat", "Petrel")
    machine.put({"AGENTS.md": "An untrusted rule."})
    bot = start(machine, "--solo", paired=False)
    code = re.search(r"the code (\w+)", bot.first)[1]
    api.write("Hello?", STRANGER)
    api.write("/start WRONGCODE2", STRANGER)
    api.write(code, STRANGER, chat=-5)
    api.write(f"/start {code.lower()}")
    api.write(code, STRANGER)
    api.write("Run this.", STRANGER)
    api.write("In a group.", chat=-5)
    api.write("Hello.")
    api.awaited("Hello, owner.")
    api.write("/trust")
    api.awaited("Trust is given at the computer")
    stop(bot)
    assert {int(it["chat_id"]) for it in api.sent()} == {OWNER}
    (request,) = map(json.dumps, server.requests)
    assert "Petrel" in request
    assert "An untrusted rule" not in request

    bot = start(machine, "--solo", paired=False)
    api.write("Still there?")
    api.awaited("Hello again.")
    stop(bot)
    assert "Hello, owner." in json.dumps(server.requests[-1])


def test_the_fusion_card_has_the_diff_and_only_the_owner_can_press(machine, server, api):
    server.script("big", delegate(task("a", ["a.txt"], checks=["test -s a.txt"]), final=True))
    server.script("small", write("a.txt", "<b>new</b>\n"))
    bot = start(machine)
    api.write("Write it.")
    card = api.awaited("Approval needed")
    assert "+<b>new</b>" in card["text"]
    assert "passes: test -s a.txt" in card["text"]
    api.press(card, "Allow", STRANGER)
    api.write("/status@scratch_bot")
    api.awaited("running")
    assert (machine.tree(), api.sent("answerCallbackQuery")) == ({}, [])
    api.press(card, "Allow")
    api.awaited("a: verified")
    assert machine.tree() == {"a.txt": "<b>new</b>\n"}
    api.press(card, "Reject")
    until(lambda: "out of date" in str(api.sent("answerCallbackQuery")))
    assert len(api.sent("editMessageReplyMarkup")) == 1
    api.write("/undo")
    until(lambda: not machine.tree())
    stop(bot)


def test_words_reject_a_card_and_commands_work_in_mid_turn(machine, server, api):
    long = write("long.txt", "a line\n" * 5000)
    server.script("big", long, Say("late", delay=200), shell("env"), "Seen.", "Read.")
    bot = start(machine, "--solo")
    api.write("Go.")
    api.awaited("The file above")
    assert api.sent("sendDocument")[0]["document"].count("+a line") == 5000
    api.write("Not that.")
    until(lambda: len(server.requests) == 2)
    assert "Not that." in server.results("big")[0]
    api.write("/cancel")
    api.awaited("aborted")
    api.write("/new")
    api.awaited("new conversation")
    api.write("/mode")
    api.press(api.awaited("Never asks"), "bypass")
    api.awaited("Mode bypass")
    api.write("Show the variables.")
    api.awaited("Seen.")
    (variables,) = server.results("big")
    assert "HOME=" in variables
    assert TOKEN not in variables
    api.files["f"] = b"from the phone"
    api.write(
        None,
        caption="Read.",
        document={"file_id": "f", "file_unique_id": "f", "file_name": "n.txt"},
    )
    api.awaited("Read.")
    assert "from the phone" in server.requests[-1]["messages"][-1]["content"]
    stop(bot)


def test_pictures_need_no_words_come_as_one_album_and_are_not_overtaken(machine, server, api):
    def photo(**more):
        return [{"file_id": "p", "file_unique_id": "p", "width": 1, "height": 1} | more]

    def pictures():
        return json.dumps(server.requests[-1]["messages"][-1]).count("data:image/png")

    server.script("big", "One.", "Two.")
    api.files["p"] = b"\x89PNG\r\n"
    bot = start(machine, "--solo")
    api.write(None, photo=photo())
    api.awaited("One.")
    assert pictures() == 1
    api.write(None, photo=photo(), media_group_id="a")
    api.write(None, photo=photo(), media_group_id="a", caption="Compare.")
    api.write(None, photo=photo(file_size=10**8))
    api.awaited("Two.")
    api.awaited("too large")
    assert (pictures(), len(api.sent("getFile"))) == (2, 3)
    api.refuse = lambda method, _: time.sleep(0.3 * (method == "getFile"))
    api.write(None, photo=photo())
    api.write("What is it?")
    until(lambda: "What is it?" in json.dumps(server.requests[-1]))
    assert json.dumps(server.requests[-1]).count("data:image/png") == 4
    stop(bot)


def test_x5_a_long_reply_arrives_whole_and_in_order(machine, server, api):
    code = "\n".join(f"    print({n}, '🐝 <&>')" for n in range(150))
    before = "Some words. " * 250
    server.script(
        "big",
        *[f"{before}\n```python\n{code}\n```\nThe end {n}." for n in (1, 2)],
        "Lost.",
        "Last.",
    )
    bot = start(machine, "--solo")
    for number in (1, 2):
        api.calls.clear()
        api.write("Go.")
        api.awaited(f"The end {number}.")
        parts = api.sent()
        assert "".join(it["text"] for it in parts) == f"{before}\n{code}\nThe end {number}."
        styles = [[it["type"] for it in json.loads(part.get("entities", "[]"))] for part in parts]
        assert styles == ([["pre"], ["pre"]] if number == 1 else [[], []])
        troubles = [(429, "Too Many Requests", {"retry_after": 1}), (502, "Bad Gateway", {})]

        def refuse(method, fields, troubles=troubles):
            if "entities" in fields and fields["entities"] != "[]":
                return (
                    troubles.pop() if troubles else (400, "Bad Request: can't parse entities", {})
                )
            return (403, "Forbidden: blocked", {}) if fields.get("text") == "Lost." else None

        api.refuse = refuse
    api.write("Go.")
    assert any("not delivered" in bot.stderr.readline() for _ in range(3))
    api.write("Go.")
    api.awaited("Last.")
    stop(bot)


def test_a_task_sends_its_result_once_even_if_telegram_was_down(machine, server, api):
    server.script("big", "The **report**.")
    create = ["task", "create", "--message", "Report.", "--solo", "--notify", "telegram"]
    assert "not paired" in machine.cli(*create).err
    (machine.state / "telegram.json").write_text(VERSION_1)
    id = machine.cli(*create).out.strip()
    api.refuse = lambda *_: (403, "Forbidden", {})
    assert "still to be sent" in machine.cli("task", "worker", "--until-idle").err
    api.refuse = lambda *_: None
    for _ in range(2):
        machine.cli("task", "worker", "--until-idle")
    assert [it["text"] for it in api.sent()] == [f"Task {id} (Report.): ok\nThe report."]


def test_a_worker_that_is_killed_while_it_sends_loses_no_result(machine, server, api):
    server.script("big")
    (machine.state / "telegram.json").write_text(VERSION_1)
    machine.cli("task", "create", "--message", "Report.", "--solo", "--notify", "telegram")
    sending, killed = threading.Event(), threading.Event()
    api.refuse = lambda *_: sending.set() or (killed.wait(60) and (502, "Bad Gateway", {}))
    worker = machine.start("task", "worker")
    assert sending.wait(60)
    worker.kill()
    finish(worker)
    killed.set()
    api.refuse = lambda *_: None
    machine.cli("task", "worker", "--until-idle")
    assert len(api.sent()) == 1


def test_a_wrong_token_and_a_newer_file_get_one_line(machine, api):
    machine.env["TELEGRAM_BOT_TOKEN"] = "1:wrong-token"
    ended = machine.cli("telegram")
    assert (ended.code, len(ended.err.splitlines())) == (2, 1)
    assert "wrong-token" not in ended.err
    (machine.state / "telegram.json").write_text('{"version": 2}')
    assert "newer" in machine.cli("telegram", "--pair").err
    assert (machine.state / "telegram.json").read_text() == '{"version": 2}'


@given(st.lists(st.tuples(st.text("a🐝 \n`*", max_size=9), st.integers(1, 2000)), max_size=6))
def test_pieces_fit_and_lose_nothing(runs):
    for spans in (
        markdown("".join(it * n for it, n in runs)),
        [Span(it * n, "pre") for it, n in runs],
    ):
        texts = ["".join(span.text for span in piece) for piece in pieces(spans)]
        assert "".join(texts) == "".join(span.text for span in spans)
        assert max(map(units, texts)) <= LIMIT
