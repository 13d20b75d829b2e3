"""Turns, in real Chromium, on the installed command."""

import json
import threading
from contextlib import closing

from playwright.sync_api import expect
from support.desktop import CART, PROJECT, RECEIPT, button, editor, fusion_turn, link, send
from support.machine import until
from support.scripted import Say, Scripted, by_task, delegate, shell, task, write

from atomic_agent.core.events import TurnStarted
from atomic_agent.desktop.desk import SPARE
from atomic_agent.store.sessions import Session, Sessions

PNG = b"\x89PNG\r\n\x1a\n" + bytes(20)


def card(page):
    return page.get_by_role("region", name="Approval needed")


def ending(page):
    return page.locator(".ended .badge")


def solo(machine, *replies):
    config = machine.state / "config.toml"
    config.write_text(config.read_text().replace('["lab/small"]', "[]"))
    machine.server.script("big", *replies)


def held(reply):
    """A reply that waits until the returned event is set."""
    release = threading.Event()
    return (lambda _: release.wait(120) and reply), release


def test_a_fusion_turn_through_approval_to_undo(machine, app, page):
    fusion_turn(machine)
    page.goto(app.url)
    send(page, "Fix the cart.")
    expect(card(page).locator(".diff-row.added").first).to_contain_text("return sum(prices)")
    expect(card(page).locator(".check")).to_have_text("python -B check_cart.pypasses")
    assert machine.tree() == PROJECT

    first, second = (page.locator(".node").nth(it).bounding_box() for it in (0, 1))
    assert second["x"] > first["x"] + first["width"]
    expect(page.locator(".edges path")).to_have_count(1)

    button(page, "Allow once").click()
    expect(ending(page)).to_have_text("Done")
    assert machine.tree() == PROJECT | {"cart.py": CART, "receipt.py": RECEIPT}
    expect(page.locator(".status")).to_contain_text("saved ~$")

    button(page, "Task cart: verified").click()
    expect(page.get_by_role("dialog")).to_contain_text("failed before")
    expect(page.get_by_role("dialog").locator(".step", has_text="Write")).to_be_visible()
    page.keyboard.press("Escape")

    button(page, "Review").click()
    expect(page.locator(".viewer .path")).to_have_text(["cart.py", "receipt.py"])
    button(page, "Undo").click()
    expect(page.locator(".viewer-head .badge")).to_have_text("Undone")
    assert machine.tree() == PROJECT
    button(page, "Apply again").click()
    expect(page.locator(".viewer-head .badge")).to_have_text("Applied")
    assert machine.tree()["cart.py"] == CART

    (total,) = json.loads(machine.cli("usage", "--json", "--by", "day").out)
    link(page, "Cost and savings").click()
    expect(page.locator(".figure").first).to_contain_text(f"${total['cost_usd']:.4f}")
    assert page.locator(".chart .saved").last.bounding_box()["height"] > 0


def test_rejecting_tells_the_model_and_aborting_ends_the_turn(machine, app, page):
    fusion_turn(machine)
    page.goto(app.url)
    send(page, "Fix the cart.")
    card(page).get_by_role("textbox").fill("Use decimals.")
    button(page, "Reject").click()
    expect(ending(page)).to_have_text("Not approved")
    assert "Use decimals." in machine.server.results("big")[-1]
    expect(page.locator(".changed")).to_contain_text("Kept 2 files, not applied")

    fusion_turn(machine)
    send(page, "Try again.")
    button(page, "Abort run").click()
    expect(ending(page)).to_have_text(["Not approved", "Stopped"])
    assert machine.tree() == PROJECT


def test_lasting_answers_by_keyboard_alone(machine, app, page):
    solo(machine, write("a", "1"), write("b", "2"), shell("echo one"), shell("echo two"))
    page.goto(app.url)
    expect(editor(page)).to_be_focused()
    page.keyboard.type("Go\n")
    expect(card(page)).to_contain_text("Apply these changes?")
    page.keyboard.type("y")  # typing goes on into the editor, and approves nothing
    expect(editor(page)).to_have_value("y")
    for key in ("Backspace", "ArrowUp", "c"):
        page.keyboard.press(key)
    expect(card(page)).to_contain_text("echo one")
    expect(editor(page)).to_be_focused()
    for key in ("ArrowUp", "r"):
        page.keyboard.press(key)
    expect(ending(page)).to_have_text("Done")
    assert machine.tree() == {"a": "1", "b": "2"}
    (rule,) = json.loads((machine.state / "approval-rules.json").read_text())["rules"]
    assert rule["commandPrefix"] == ["echo"]


def test_the_mode_switch_holds_at_once_also_in_mid_turn(machine, app, page):
    second, release = held(write("b", "2"))
    solo(machine, write("a", "1"), second)
    page.goto(app.url)
    page.get_by_role("combobox", name="Mode").select_option("auto")
    expect(page.locator(".status")).to_contain_text("unasked")
    send(page, "Write two files.")
    expect(page.locator(".changed")).to_be_visible()
    editor(page).press("Control+.")
    expect(page.get_by_role("combobox", name="Mode")).to_have_value("plan")
    release.set()
    expect(page.locator(".step .badge")).to_have_text("refused")
    assert machine.tree() == {"a": "1"}


def test_a_reload_or_a_lost_connection_loses_nothing(machine, app, page):
    fusion_turn(machine)
    slow, release = held(write("receipt.py", RECEIPT))
    machine.server.scripts["small"] = by_task(cart=[write("cart.py", CART)], receipt=[slow])
    page.goto(app.url)
    send(page, "Fix the cart.")
    working = button(page, "Task receipt, after cart: working")
    expect(working).to_be_visible()
    editor(page).fill("Half a thought")
    page.reload()
    expect(working).to_be_visible()
    expect(editor(page)).to_have_value("Half a thought")

    page.route("**/state?*", lambda route: route.abort())
    page.evaluate("window.stop()")  # ends the open stream
    expect(page.get_by_text("The connection is lost")).to_be_visible()
    release.set()
    page.unroute("**/state?*")
    expect(card(page)).to_be_visible()
    expect(page.get_by_text("The connection is lost")).to_be_hidden()

    page.reload()
    button(page, "Allow once").click()
    expect(ending(page)).to_have_text("Done")
    expect(page.locator(".said")).to_have_text(["Fix the cart."])
    assert machine.tree()["receipt.py"] == RECEIPT


def test_conversations_run_at_once_and_a_waiting_card_is_announced(machine, app, page):
    slow, release = held(write("a", "1"))
    solo(machine, slow, "Second answer.")
    page.goto(app.url)
    send(page, "First $(job)")
    until(lambda: machine.server.requests)
    button(page, "New conversation").click()
    expect(page.get_by_role("heading", name="New conversation")).to_be_visible()
    send(page, "Second job")
    expect(page.locator(".reply")).to_have_text("Second answer.")
    expect(page.get_by_role("img", name="Running")).to_be_visible()

    release.set()
    expect(page).to_have_title("(1) Atomic Agent")
    notices = machine.home / "notices"
    until(lambda: notices.exists() and notices.read_text())
    assert notices.read_text() == "Atomic Agent: Waiting for your approval|First $(job)\n"
    link(page, "First $(job)").click()
    expect(card(page)).to_be_visible()
    editor(page).press("Escape")
    expect(ending(page)).to_have_text("Stopped")

    link(page, "Second job").hover()
    button(page, "Delete Second job").click()
    button(page, "Delete").click()
    expect(link(page, "Second job")).to_be_hidden()
    listed = json.loads(machine.cli("sessions", "list", "--json").out)
    assert [it["title"] for it in listed] == ["First $(job)"]


def test_the_terminal_and_the_window_share_a_conversation(machine, app, page):
    solo(machine, "One.", "Two.", "Three.")
    page.goto(app.url)
    send(page, "From the window")
    expect(ending(page)).to_have_count(1)
    assert machine.cli("run", "--continue", "From the terminal").code == 0
    expect(page.locator(".reply")).to_have_text(["One.", "Two."])
    send(page, "And back")
    expect(page.locator(".reply")).to_have_text(["One.", "Two.", "Three."])


def test_attached_files_reach_the_model_and_slash_commands_do_not(machine, app, page):
    solo(machine, "Seen.")
    page.goto(app.url)
    files = {"notes.txt": "\ufeffcafé\r\n".encode(), "shot.png": PNG, "a.bin": b"\xff\0"}
    page.locator("[type=file]").set_input_files(
        [{"name": name, "mimeType": "text/plain", "buffer": it} for name, it in files.items()]
    )
    expect(page.get_by_role("alert")).to_contain_text("a.bin is neither UTF-8 text")
    page.reload()
    expect(page.locator(".chip")).to_have_text(["notes.txt", "shot.png"])

    send(page, "/mod")
    page.get_by_role("dialog").get_by_role("button", name="plan").click()
    expect(page.get_by_role("combobox", name="Mode")).to_have_value("plan")
    send(page, "Look.")
    expect(page.locator(".reply")).to_have_text("Seen.")
    expect(page.locator(".said summary")).to_have_text("notes.txt")
    (request,) = machine.server.requests
    sent = json.dumps(request["messages"][-1], ensure_ascii=False)
    assert "notes.txt]\\ncafé\\n" in sent and "data:image/png;base64," in sent


def test_a_corrected_provider_holds_for_the_next_turn_of_an_open_conversation(machine, app, page):
    solo(machine, "From the old address.")
    page.goto(app.url)
    send(page, "One")
    expect(ending(page)).to_have_count(1)
    with closing(Scripted()) as moved:
        moved.script("big", "From the new address.")
        app.call("models/add_provider", name="lab", kind="openai-compatible", url=moved.url)
        send(page, "Two")
        expect(page.locator(".reply").nth(1)).to_have_text("From the new address.")


def test_a_long_conversation_opens_at_its_end(machine, app, page):
    events = [(0.0, TurnStarted(f"Message {it}")) for it in range(200)]
    with closing(Sessions(str(machine.state))) as sessions:
        sessions.insert(Session("long", str(machine.project), "Long", 0, 0), events)
    page.goto(f"{app.url}#/chat/long")
    expect(page.get_by_text("Message 199")).to_be_in_viewport()
    expect(page.get_by_text("Message 0")).to_have_count(0)
    button(page, "Show earlier messages").click()
    expect(page.locator(".said")).to_have_text([it.text for _, it in events])
    expect(page.get_by_text("Message 50")).to_be_in_viewport()


def test_a_conversation_that_the_sidebar_has_no_room_for_is_found_and_named(machine, app, page):
    with closing(Sessions(str(machine.state))) as sessions, sessions.transaction():
        for number in range(1001):
            session = Session(f"s{number}", str(machine.project), f"Title {number}", 0, number)
            sessions.insert(session, [(0.0, TurnStarted(f"About <{number}>"))])
    page.goto(app.url)
    page.get_by_role("searchbox").fill("<0>")
    page.locator(".excerpt", has_text="About <0>").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Title 0")


def test_all_of_a_large_diff_can_be_read_on_its_card_and_afterwards(machine, app, page):
    def read(files):
        expect(files).to_have_count(200)
        button(page, "Show 3 more files").click()
        files.last.locator("summary").click()
        expect(files.last.locator(".added code")).to_have_text(["last"])
        button(page, "Show 2,101 more lines").click()
        button(page, "Show 101 more lines").click()
        expect(files.first.locator(".added code").last).to_have_text("2500")
        assert files.first.locator(".added").count() == 2500

    make = "seq 2500 > a; for n in $(seq 201); do seq 20 > b$n; done; echo last > c"
    machine.server.script("big", delegate(task("a", ["*"]), final=True))
    machine.server.scripts["small"] = by_task(a=[shell(make)])
    page.goto(app.url)
    send(page, "Generate.")
    read(page.locator(".card .diff-file"))
    page.locator(".card-foot .primary").click()
    page.locator(".changed button").click()
    read(page.locator(".viewer .diff-file"))


def test_idle_conversations_are_closed_and_keep_their_mode_and_models(machine, app):
    def about(name):
        return app.state(name)["about"]

    machine.server.script("big")
    names = []
    for _ in range(SPARE + 3):
        names.append(name := app.call("folders/begin", folder=str(machine.project)))
        for text in ("/mode plan", "/runmode solo", "Hello"):
            app.call("chat/submit", id=name, text=text)
        until(lambda: not about(name)["busy"])
    until(lambda: app.databases() <= SPARE + 2)  # and the latest one's, and the sidebar's
    assert (about(names[0])["mode"], about(names[0])["workers"]) == ("plan", [])

    empty = app.call("folders/begin", folder=str(machine.project))
    app.call("chat/set_mode", id=empty, mode="plan")
    app.call("approvals/set_level", level=2)
    assert about(empty)["mode"] == "plan"


def test_more_tabs_than_a_browser_has_connections_for(machine, app, page):
    solo(machine, "Heard.")
    behind = "Object.defineProperty(document, 'hidden', {value: %s, configurable: true});"
    tell = "document.dispatchEvent(new Event('visibilitychange'))"
    tabs = [page, *(page.context.new_page() for _ in range(6))]
    for tab in tabs:
        tab.goto(app.url)
        expect(editor(tab)).to_be_visible()
        tab.evaluate(behind % "true" + tell)
    tabs[-1].evaluate(behind % "false" + tell)
    send(tabs[-1], "Hello")
    expect(tabs[-1].locator(".reply")).to_have_text("Heard.")


def test_a_message_that_is_too_long_stays_in_the_editor(machine, app, page):
    page.goto(app.url)
    # Hidden, since laying it out would take most of the time.
    editor(page).evaluate("it => (document.body.hidden = true, it.value = 'word '.repeat(1.2e6))")
    page.locator(".tools .primary").dispatch_event("click")
    expect(page.locator(".toast")).to_contain_text("4,000,000")
    assert page.evaluate("document.querySelector('textarea').value.length") == 6e6


def test_a_task_can_be_stopped_and_the_planner_steered(machine, app, page):
    fusion_turn(machine)
    slow, release = held("Late.")
    machine.server.scripts["small"] = by_task(cart=[write("cart.py", CART)], receipt=[slow])
    page.goto(app.url)
    send(page, "Fix the cart.")
    expect(button(page, "Task receipt, after cart: working")).to_be_visible()
    send(page, "Forget the receipt.")
    expect(page.locator(".queued")).to_contain_text("Forget the receipt.")
    button(page, "Task receipt, after cart: working").click()
    button(page, "Stop this task").click()
    page.keyboard.press("Escape")  # closes the dialog, and does not stop the turn
    button(page, "Allow once").click()
    expect(ending(page)).to_have_text("Partly done")
    release.set()
    assert machine.tree() == PROJECT | {"cart.py": CART}
    assert "Forget the receipt." in json.dumps(machine.server.sent("big")[-1])


def test_the_editor_completes_files_and_skills_and_recalls_messages(machine, app, page):
    machine.put({"src/cart.py": "", "src/card.py": ""})
    (skill := machine.state / "skills" / "tidy").mkdir(parents=True)
    (skill / "SKILL.md").write_text("---\nname: tidy\ndescription: Tidies up\n---\nTidy.\n")
    solo(machine, "One.", "Two.")
    page.goto(app.url)
    offered = page.get_by_role("listbox").get_by_role("option")
    editor(page).press_sequentially("/tid")
    expect(offered).to_have_text(["/tidyTidies up"])
    editor(page).fill("Fix @car")
    expect(offered).to_have_text(["src/card.py", "src/cart.py"])
    for key in ("ArrowDown", "Enter"):
        editor(page).press(key)
    expect(editor(page)).to_have_value("Fix @src/cart.py ")
    waiting = []  # a command is not lost if the user types on before its completions come
    page.route("**/chat/complete", lambda route: waiting.append(route), times=1)
    with page.expect_request("**/chat/complete"):
        send(page, "/undo")
    editor(page).fill("Next")
    until(lambda: page.evaluate("1") and waiting)
    waiting[0].continue_()
    expect(page.locator(".note")).to_have_text("There is nothing to undo.")
    expect(editor(page)).to_have_value("Next")
    for count, text in enumerate(["First", "Ask @nobody"], 1):
        send(page, text)
        expect(ending(page)).to_have_count(count)
    for key, text in [
        ("Up", "Ask @nobody"),
        ("Up", "First"),
        ("Down", "Ask @nobody"),
        ("Down", ""),
    ]:
        editor(page).press(f"Arrow{key}")
        expect(editor(page)).to_have_value(text)


def test_a_command_shows_its_output_as_it_comes_and_esc_works_anywhere(machine, app, page):
    solo(machine, Say("One\ntwo") + shell("echo so$((1+1))far\nsleep 300"))
    page.goto(app.url)
    send(page, "!!echo mine")
    expect(page.locator(".call .output")).to_have_text("mine")
    send(page, "Go")
    expect(card(page).locator(".card-head")).to_contain_text("2 lines")
    button(page, "Allow once").click()
    expect(page.locator(".call .last")).to_have_text("so2far")
    page.locator(".prose").click()
    page.keyboard.press("Escape")
    expect(ending(page)).to_have_text("Stopped")
    assert page.locator(".prose").inner_text() == "One\ntwo"
    assert "echo mine" not in json.dumps(machine.server.sent("big"))
