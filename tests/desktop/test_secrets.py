"""Keys are planted, every screen is used, and then all that a page was sent is searched too."""

import threading
from base64 import b64encode
from contextlib import suppress

import httpx
from support.homes import stored
from support.machine import until
from support.planted import leaks, plant
from support.scripted import Say, by_task, call, delegate, shell, task, write


def test_no_planted_key_is_stored_shown_or_sent(machine, server, launch):
    ours, shown = plant(machine, server), {"stream": ""}
    app, folder = launch("--no-window"), str(machine.project)
    id = app.call("folders/begin", folder=folder)

    def follow():
        url = f"/{app.secret}/state?conversation={id}"
        with suppress(httpx.HTTPError), app.http.stream("GET", url) as reply:
            for text in reply.iter_text():
                shown["stream"] += text

    def use(route, status=200, **body):
        reply = app.post(route, **body)
        assert reply.status_code == status, reply.text
        shown[f"{len(shown)}: {route}"] = reply.text
        return reply.json()

    def settled():
        state = app.state(id)
        shown[f"{len(shown)}: state"] = str(state)
        if card := state["card"]:
            use("chat/answer", id=id, card=card["id"], choice="once")
        return not state["about"]["busy"]

    def say(text):
        use("chat/submit", id=id, text=text)
        until(settled)

    threading.Thread(target=follow, daemon=True).start()
    use("imports/run", source="claude-code", dry_run=True, secrets=False)
    use("imports/run", source="claude-code", dry_run=False, secrets=False)
    use("servers/remove", name="theirs")
    use("skills/trust", folder=folder, items=use("skills/to_ask", folder=folder))

    job = task("a", ["made.txt", "notes.txt"], checks=["@test"])
    server.script("big", call("fs_read", path="notes.txt"), delegate(job, final=True))
    work = [shell("env; cat notes.txt; echo >> notes.txt"), write("made.txt", "x")]
    server.scripts["small"] = by_task(a=work)
    use("chat/attach", id=id, name="notes.txt", data=b64encode(ours.encode()).decode())
    say(f"Read notes.txt, with {ours}")
    use("chat/worker", id=id, board=0, task="a")
    (applied,) = use("changes/listing", id=id)
    diff = use("changes/diff", id=id, name=applied["id"])
    assert "[key withheld]" in str(use("changes/rows", id=id, diff=diff["id"], file=1, start=0))
    for text in ("!env; cat notes.txt", f"/changes {applied['id']}", "/mcp", "/trust", "/undo"):
        say(text)

    # A key that is saved while a conversation is open.
    late = "late-7Qz93kV41xW8"
    use("servers/add", name="late", target=f"{server.url}/mcp", token=late)
    server.script("big", Say(f"Bad request with {ours} {late}", status=400))
    say(f"!echo {late}")
    say(f"Try {late}")
    use("servers/remove", name="late")

    use("tasks/create", message=ours, folder=folder, mode="auto", how="every", when="1h")
    use("folders/search", words="with")
    use("models/offered", provider="lab")
    use("models/add_provider", 400, name="lab", kind="openai", url=server.url)
    for route in ("approvals/listing", "servers/listing", "skills/project"):
        use(route, folder=folder)
    for screen in ("models", "local", "memory", "tasks", "skills"):
        use(f"{screen}/listing")
    use("usage/totals")
    app.process.terminate()
    shown["output"] = "".join(app.process.communicate(timeout=60))

    assert shown["stream"].count("[key withheld]") > 20
    assert leaks(machine, shown) == {}
    assert late not in str([shown, server.requests]) and late.encode() not in stored(machine.state)
