"""Keys are planted wherever a user keeps them, everything is used, and then they are looked for."""

import json

from support.planted import leaks, plant
from support.scripted import Say, by_task, call, delegate, shell, task, write


def test_no_planted_key_is_stored_printed_or_sent(machine, server):
    ours, printed = plant(machine, server), {}

    def run(*arguments, code=0):
        ended = machine.cli(*arguments)
        assert code is None or ended.code == code, ended
        printed[f"{len(printed)}: {' '.join(arguments[:2])}"] = ended.out + ended.err
        return ended

    def use(name, /, **arguments):
        return call("tool_call", name=name, arguments=arguments)

    run("import", "claude-code", "--dry-run", code=None)
    run("import", "claude-code", "--json", code=None)
    machine.cli("skill", "project", "on")  # which shows the user their own file
    server.script(
        "big",
        shell("env; cat ~/.atomic-agent/config.toml ~/.atomic-agent/keys.json"),
        shell("cat notes.txt; sleep 9", background=True),
        use("proc.log", id=1),
        call("fs_read", path="notes.txt"),
        call("fs_read", path="pkg/a.py"),
        call("fs_search", pattern="."),
        call("tool_view", name="a"),
        *(use("mcp.s.env"), use("mcp.web.any")),
        Say(f"Bad request with {ours}", status=400),
    )
    solo = run("run", "--json", "--solo", "--mode", "bypass", f"Try {ours}", code=1)
    assert solo.out.count("[key withheld]") > 50

    server.script("big", delegate(task("a", ["made.txt"], checks=["@test"]), final=True))
    server.scripts["small"] = by_task(a=[shell("env; cat notes.txt"), write("made.txt", "x")])
    run("run", "--mode", "bypass", f"Read notes.txt, with {ours}")
    assert server.sent("small") and "made.txt" in machine.tree()
    machine.configure(tables='[models."lab/small"]\nstyle = "direct"\n' + servers_of(machine))
    server.script("big", delegate(task("b", ["AGENTS.md"]), final=True))
    server.script("small", *[Say(status=400)] * 9)
    run("run", "--mode", "bypass", f"Shorten AGENTS.md, with {ours}", code=None)

    for session in json.loads(run("sessions", "list", "--json").out):
        run("sessions", "export", session["id"])
        run("sessions", "trace", session["id"])
    for name in ("memory", "mcp", "key", "skill", "changes"):
        run(name, "list", "--json")
    for command in (["config"], ["usage"], ["doctor"], ["mcp", "show", "web"], ["undo"]):
        run(*command, code=None)

    assert leaks(machine, printed) == {}


def servers_of(machine):
    text = (machine.state / "config.toml").read_text()
    return text[text.index("[providers.other]") :]
