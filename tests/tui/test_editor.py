import threading

from hypothesis import given
from hypothesis import strategies as st
from support.scripted import Say
from support.terminal import terminal

from atomic_agent.commands.completion import Files


def last(server):
    return server.sent("big")[-1]["messages"][-1]["content"]


async def test_several_lines_and_history_that_outlives_the_program(inside, server):
    server.script("big", "First.", "Second.")
    async with terminal(workers=[]) as user:
        await user.type("one")
        await user.press("ctrl+j")
        await user.send("two\\")
        await user.send("three")
        await user.rests("First.")
        assert last(server) == "one\ntwo\nthree"
        await user.send("later")
        await user.rests("Second.")
    async with terminal(workers=[]) as user:
        editor = user.app.home.editor
        await user.send("/mode plan")
        await user.type("draft")
        shown = []
        for key in ("up", "up", "up", "down", "down", "down"):
            await user.press(key)
            shown.append(editor.text)
        assert shown == ["/mode plan", "later", "one\ntwo\nthree", "later", "/mode plan", "draft"]


async def test_keys_that_arrive_together_keep_their_order(inside):
    async with terminal() as user:
        for key in ("a", "b", "backspace", "c", "ctrl+j", "d", "left", "e"):
            user.app.simulate_key(key)
        await user.sees("│ ac", "│ ed")


async def test_a_paste_is_never_sent_by_itself_and_a_long_one_is_sent_whole(inside, server):
    server.script("big", "Got it.")
    long = "".join(f"row {number}\n" for number in range(5000))
    async with terminal(workers=[]) as user:
        await user.paste("a\r\nb\r")
        await user.paste(long)
        await user.paste("\x1b[2J")
        await user.sees("│ b", "[Paste #1: 5,000 lines][Paste #2: 4 characters]")
        assert not server.requests
        await user.press("enter")
        await user.rests("Got it.", "more lines (ctrl+o)")
    assert last(server) == f"a\nb\n{long}\x1b[2J"


async def test_files_complete_after_an_at_sign(inside, server, snapshot):
    names = ["src/physics.py", "docs/astrophysics.md", "private/physics.txt", "out/physics.o"]
    inside.put(dict.fromkeys(names, "") | {".gitignore": "out\n"})
    inside.rules({"decision": "deny", "path": str(inside.project / "private")})
    server.script("big")
    async with terminal(workers=[]) as user:
        await user.type("Read @PHYS")
        await user.sees("astrophysics")
        assert user.steady == snapshot
        await user.press("down", "enter")
        await user.type("and @sphpy")
        await user.sees("❯ src/physics.py")
        await user.press("tab")
        await user.send("for me@example.com")
        await user.rests("Done.")
    assert last(server) == "Read @docs/astrophysics.md and @src/physics.py for me@example.com"


async def test_commands_complete_and_a_path_is_no_command(inside, server, snapshot):
    server.script("big")
    async with terminal(workers=[]) as user:
        await user.type("/m")
        await user.sees("/memory")
        assert user.steady == snapshot
        await user.send("od")
        await user.sees("Asks before it changes anything")
        await user.press("down", "enter")
        await user.sees("Mode plan.")
        await user.send("/rem")
        await user.sees("│ /remember")
        await user.press("ctrl+u")
        await user.send("/nonesuch")
        await user.sees("There is no command or skill /nonesuch")
        assert not server.requests
        await user.send("/etc/hosts is odd")
        await user.rests("Done.")


async def test_ctrl_c_clears_and_then_quits_when_pressed_twice(inside):
    async with terminal() as user:
        await user.type("words")
        await user.press("ctrl+c")
        await user.sees(gone=["words"])
        assert user.app.return_code is None
        user.app.simulate_key("ctrl+c")
        user.app.simulate_key("ctrl+c")
        await user.leaves()


async def test_a_paste_is_sent_whole_or_deleted_whole_whatever_happens_to_the_draft(inside, server):
    asked, long = threading.Event(), "row\n" * 20
    server.script("big", lambda _: asked.set() or Say("Never.", delay=60), "Got it.")
    async with terminal(workers=[]) as user:
        await user.send("Go")
        while not asked.is_set():
            await user.pilot.pause(0.01)
        await user.paste("steer\n" * 9)
        await user.press("enter")
        await user.paste("a\nb\nc\n")
        await user.paste(long)
        await user.press("escape")
        await user.sees("Stopped", "│ steer")
        await user.paste("gone\n" * 20)
        await user.press("backspace", *["up"] * 13)
        await user.sees(gone=["Paste #"])
        await user.press("down", "down", "down", "enter")
        await user.rests("Got it.")
    assert last(server) == "steer\n" * 9 + "a\nb\nc\n" + long.strip()


async def test_commands_complete_after_history_was_used(inside):
    async with terminal() as user:
        await user.send("/mode plan")
        await user.press("up", "ctrl+u")
        await user.type("/me")
        await user.sees("❯ /memory")


def offered(paths, word):
    return [it for it in Files(paths).matching(word) if it]


def test_the_best_file_is_offered_however_many_lesser_ones_come_before_it():
    lesser = [f"config/{number}.txt" for number in range(5000)]
    paths = [*lesser, "a/b/c/myconfig.py", "a/b/c/Config.py", "config\x1b]2;owned\x07"]
    assert offered(paths, "conFig")[:3] == ["a/b/c/Config.py", "a/b/c/myconfig.py", "config/0.txt"]
    assert offered(paths, "c4999t") == ["config/4999.txt"]
    assert offered(["a/b", "a.py"], "a") == ["a.py", "a/b"]
    assert offered(["b/a", "c", "a"], "") == ["a", "c", "b/a"]


@given(st.sets(st.text("aß/.^]-", min_size=1), max_size=8), st.text("aS/.^]-", max_size=3))
def test_a_file_is_offered_if_it_has_the_word_or_failing_any_its_letters(paths, word):
    def in_order(path):
        letters = iter(path.casefold())
        return all(it in letters for it in word.casefold())

    holding = [it for it in paths if word.casefold() in it.casefold()]
    assert sorted(offered(paths, word)) == sorted(holding or filter(in_order, paths))


async def test_an_offer_ends_when_the_cursor_leaves_its_word(inside):
    inside.put({"notes.txt": ""})
    async with terminal() as user:
        await user.type("/remember to read @no")
        await user.sees("❯ notes.txt")
        await user.press("home", "tab")
        await user.sees("│ /remember to read @no ", gone=["notes.txt"])
