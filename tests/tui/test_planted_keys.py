"""Keys are planted, every feature is used through the terminal UI, and they are looked for."""

import pytest
from support.planted import KEYS, leaks, plant
from support.scripted import Say, by_task, call, delegate, shell, task
from support.terminal import terminal

PANELS = (
    *("/help", "/status", "/context", "/sessions", "/model", "/runmode", "/memory", "/skills"),
    *(
        "/mcp",
        "/tasks",
        "/ps",
        "/ps 1",
        "/changes",
        "/import claude-code",
        "/import claude-code now",
    ),
)


async def test_no_planted_key_is_stored_shown_or_sent(inside, server, monkeypatch):
    ours, shown = plant(inside, server), {}
    for name, value in inside.env.items():
        monkeypatch.setenv(name, value)
    # Not PostgreSQL's scheme, or /tasks would look for its store there.
    monkeypatch.setenv("DATABASE_URL", server.url.replace("//", f"//me:{KEYS['database']}@"))
    inside.put({"lines.txt": f"first\n{ours}\n"})
    server.script(
        "big",
        call("fs_edit", path="lines.txt", old="first", new="second"),
        shell("cat lines.txt; sleep 300", background=True),
        Say(f"Bad request with {ours}", status=400),
        delegate(task("a", ["*.txt"], checks=["@test"])),
    )
    server.scripts["small"] = by_task(
        a=[shell("env; cat lines.txt; echo 3 | tee -a lines.txt made.txt")]
    )
    async with terminal((160, 60), workers=[]) as user:

        async def look(*words):
            shown[f"{len(shown)}: {words}"] = await user.sees(*words)

        async def enter(text):
            await user.paste(f"{text} ")
            await user.press("enter")

        await look("Trust this folder?", "Deploy with [key withheld]")
        await user.press("y")
        await user.sees("Trusted")
        await enter(f"Try {ours}")
        await look("Change 1 file?", "+ second")
        await user.press("y")
        await look("Run this command?", "+ second")
        await user.press("y")
        await user.rests("Bad request")
        await enter(f"/remember Deploy with {KEYS['provider']}")
        await look("one of your keys")
        for line in ("/mode bypass", "/runmode fusion"):
            await enter(line)
        await user.sees("plans, and")
        await enter("Go on")
        await user.rests("Applied 2 files")
        await user.press("ctrl+o")
        await look("+ 3")
        await user.press("ctrl+t", "ctrl+o")
        await look("task 1 of 1", "[key withheld]")
        await user.press("escape")
        latest = user.app.home.live.agent.folder.history.sets()[-1].id
        for line in (*PANELS, f"/changes {latest}"):
            await enter(line)
            await look("esc close")
            await user.press("escape")
        await enter("!cat lines.txt")
        await look("✓ You ran")
        await enter("/compact")
        await user.rests()
        await enter("And now?")
        await user.rests("▌ And now?")
        session = user.app.home.live.agent.session
    async with terminal((160, 60), session=session) as user:
        await user.press(*["up"] * 3)
        await look("You ran", "│ Try [key withheld]")
    assert leaks(inside, shown) == {}


async def test_a_crash_prints_no_variables(inside, capsys):
    def broken(key=KEYS["provider"]):
        raise RuntimeError("It broke")

    with pytest.raises(RuntimeError):
        async with terminal() as user:
            user.app.call_later(lambda: broken())
            await user.app._exception_event.wait()
    assert str(user.app.error) == "It broke"
    assert KEYS["provider"] not in "".join(capsys.readouterr())
