import asyncio
import threading

import pytest
from support.scripted import Say, call, shell, write
from support.terminal import terminal

ANSWER = """# Findings
`add` is **wrong**: see [the notes](https://example.com/notes) on List<T>.

1. It subtracts.
2. Nothing tests it.

```python
def add(a, b):
    return a + b
```
"""
HOSTILE = "[red]a[/red] [@click=app.quit]b[/] \x1b[2J\x1b]52;c;eA==\x07 \u202ec &#x202e; <b>d</b>"


def asked(server, model="big"):
    return [it["content"] for it in server.sent(model)[-1]["messages"] if it["role"] == "user"]


async def test_a_reply_is_markdown(inside, server, snapshot):
    server.script("big", ANSWER)
    async with terminal(workers=[]) as user:
        await user.sees("lab/big works solo")
        assert user.steady == snapshot(name="empty")
        await user.send("What is wrong?")
        await user.rests("Done")
        assert user.steady == snapshot(name="answered")


async def test_a_reply_shows_while_it_streams_and_esc_stops_it(inside, server):
    server.script("big", Say("The first words", calls=(("fs_read", "{" + " " * 10**6),), pace=0.02))
    async with terminal(workers=[]) as user:
        await user.send("Go")
        await user.sees("The first words", "esc stops")
        await user.press("escape")
        await user.rests("Stopped", "The first words")
    assert server.hung_up.wait(30)


async def test_output_is_folded_until_asked_for(inside, server, snapshot):
    inside.put({"notes.txt": "alpha\nbeta\n"})
    server.script("big", call("fs_read", path="notes.txt") + shell("seq 101 110; exit 3"), "Seen.")
    async with terminal(workers=[], mode="bypass") as user:
        await user.send("Look")
        await user.rests("Seen.")
        assert user.steady == snapshot
        await user.click("Read notes.txt")
        await user.sees("beta", gone=["│ 102"])
        await user.press("ctrl+o")
        await user.sees("│ 102")
        await user.press("ctrl+o")
        await user.sees(gone=["│ 102", "beta"])


@pytest.mark.parametrize("mode", ["default", "bypass"])
async def test_text_from_a_model_a_file_or_a_command_stays_text(inside, server, mode):
    inside.put({"f.txt": HOSTILE})
    reply = Say(HOSTILE) + write("[b]\x1b[1m.txt", HOSTILE) + shell("cat f.txt # [b]\x1b[0m")
    server.script("big", reply, "Over.")
    async with terminal((120, 50), workers=[], mode=mode) as user:
        await user.send("Go")
        seen = ""
        for question in ("Change 1 file?", "Run this command?") if mode == "default" else ():
            seen += await user.sees(question)
            await user.press("y")
        screen = await user.rests("Over.")
    assert screen.count("[red]a[/red] [@click=app.quit]b[/]") == screen.count("<b>d</b>") == 3
    assert not set(seen + screen) & set("\x1b\x07\u202e")


async def test_a_message_in_mid_turn_steers_it_or_comes_back(inside, server):
    go = threading.Event()
    wait = lambda _: go.wait(60) and call("fs_search")  # noqa: E731
    server.script("big", wait, "In blue.", Say("Never.", delay=60))
    async with terminal(workers=[]) as user:
        await user.send("Paint it")
        await user.sees("Thinking")
        await user.send("Use blue")
        await user.sees("next step: Use blue")
        go.set()
        await user.rests("▌ Use blue", "In blue.")
        assert asked(server) == ["Paint it", "Use blue"]
        await user.send("Again")
        while len(server.requests) < 3:
            await asyncio.sleep(0.01)
        await user.send("In red")
        await user.press("escape")
        await user.sees("Stopped", "│ In red")
        await user.press("ctrl+u")
        await user.send("Leave it")
        await user.rests("Done.")
        assert "In red" not in str(server.sent("big")[-1])


async def test_a_failure_names_its_cause_and_the_chat_goes_on(inside, server):
    server.script("big", Say("no such key", status=401), "Better.")
    async with terminal(workers=[]) as user:
        await user.send("One")
        await user.rests("Failed", "no such key")
        await user.send("Two")
        await user.rests("Better.")


async def test_the_users_own_command(inside, server):
    server.script("big")
    async with terminal((80, 40), workers=[], mode="plan") as user:
        await user.send("!echo shared-$((1+1)) | tee made.txt")
        await user.rests("│ shared-2")
        await user.send("!!echo private-$((1+1))")
        await user.rests("│ private-2")
        await user.send("!false")
        await user.rests("✗ You ran false")
        await user.send("!echo up-$((1+1)); sleep 300")
        await user.sees("│ up-2", "esc stops")
        await user.press("escape")
        await user.rests("✗ You ran echo up", "│ up-2", "│ [Stopped]")
        await user.send("And now?")
        assert (await user.rests("Done.")).count("│ shared-2") == 1
        session = user.app.home.live.agent.session
    assert inside.tree() == {"made.txt": "shared-2\n"}
    assert not inside.running("sleep")
    told = str(asked(server))
    assert "shared-2" in told and "up-2" in told and "private" not in told
    async with terminal((80, 40), session=session) as user:
        await user.sees("│ shared-2", "✗ You ran false", "And now?", gone=["private"])


async def test_scrolling_back_holds_its_place_while_more_comes(inside, server):
    go = threading.Event()
    numbers = "\n\n".join(f"line {number:03}" for number in range(100))
    server.script("big", numbers, lambda _: go.wait(60) and "The end.")
    async with terminal(workers=[]) as user:
        await user.send("Count")
        await user.rests("line 099")
        await user.send("More")
        await user.sees("Thinking")
        await user.press(*["pageup"] * 20)
        await user.sees("Atomic Agent", "↓ more")
        go.set()
        await user.rests("Atomic Agent", "line 000")
        await user.pilot.resize_terminal(60, 20)
        await user.press(*["pagedown"] * 25)
        await user.sees("The end.", gone=["↓ more"])
        await user.press("ctrl+home")
        await user.sees("Atomic Agent")
        await user.press("ctrl+end")
        await user.sees("The end.")


async def test_dragging_copies(inside, server):
    server.script("big", "日本 one two\n\nthree four")
    async with terminal(workers=[]) as user:
        await user.send("Go")
        lines = (await user.rests("Done")).split("\n")
        y = next(at for at, line in enumerate(lines) if "one two" in line)
        await user.pilot.mouse_down(offset=(12, y))
        await user.pilot.hover(offset=(7, y + 2))
        await user.pilot.mouse_up(offset=(7, y + 2))
        await user.pilot.pause()
        assert user.app.clipboard == "two\n\n  three"


@pytest.mark.parametrize("mode", ["auto", "bypass", "plan"])
async def test_a_command_shows_its_output_as_it_comes_and_after_esc(inside, server, mode):
    server.script("big", shell("echo so$((1+1))far; sleep 300"))
    async with terminal(workers=[], mode=mode) as user:
        await user.send("Go")
        await user.sees("so2far", "esc stops")
        await user.press("escape")
        assert (await user.rests("so2far", "Interrupted")).count("Stopped") == 1


async def test_a_call_that_never_ran_says_what_it_was(inside, server):
    server.script("big", shell("make it") + shell("make more"))
    async with terminal(workers=[]) as user:
        await user.send("Go")
        await user.sees("Allow once")
        await user.press("a")
        await user.rests("Run make it", "Run make more")


async def test_a_progress_bar_and_an_empty_search_read_as_what_they_are(inside, server):
    bar = shell(r"printf '1\r2\r\33[Kall \33[32mgood\33[0m\r\n'")
    server.script("big", bar + call("fs.search", pattern="nonesuch"), "Fine.")
    async with terminal(workers=[], mode="bypass") as user:
        await user.send("Go")
        assert "1 line" not in await user.rests("│ all good\n", "Fine.")


async def test_it_goes_on_from_what_another_process_has_added(inside, server):
    server.script("big", "One.", "Two.", "Three.")
    async with terminal(workers=[], mode="plan") as user:
        await user.send("First")
        await user.rests("One.")
        await asyncio.to_thread(inside.cli, "run", "--solo", "--continue", "Second")
        await user.send("Third")
        await user.rests("Second", "Two.", "Three.", " plan shift+tab")
