"""The first run, trust, Settings and Manage, in real Chromium."""

import json
import tomllib
from contextlib import closing

from playwright.sync_api import expect
from support.desktop import button, editor, link, send
from support.homes import claude_chat, put
from support.machine import until
from support.scripted import write

from atomic_agent.store.sessions import Sessions

SKILL = "---\nname: tidy\ndescription: Tidies up.\n---\nSort the imports.\n"


def config(machine):
    return tomllib.loads((machine.state / "config.toml").read_text())


def visit(page, screen, tab):
    link(page, screen).click()
    link(page, tab).click()


def test_a_first_run_needs_no_terminal(machine, launch, page):
    server = machine.server
    server.script("deepseek-v4-pro", "Hello there.")
    server.script("coder")
    (machine.state / "config.toml").unlink()
    machine.env |= {"DEEPSEEK_BASE_URL": server.url, "LMSTUDIO_BASE_URL": server.url}
    (machine.home / ".codex").mkdir()
    (machine.home / ".codex/config.toml").write_text('[mcp_servers.notes]\ncommand = "notes"\n')
    app = launch("--no-window", cwd=machine.home)  # as a launcher starts it
    page.goto(app.url)
    page.get_by_label("Planner").select_option("deepseek/deepseek-v4-pro")
    page.get_by_label("Its API key").fill(" sk-first-run-key ")
    expect(page.get_by_label("Worker")).to_have_value("lmstudio/coder")
    page.get_by_label("codex").check()
    button(page, "Start").click()
    button(page, "Done").click()

    page.get_by_role("main").get_by_role("button", name="Open a folder").click()
    page.get_by_role("dialog").get_by_role("button", name="project").click()
    expect(page.get_by_role("textbox", name="Folder")).to_have_value(str(machine.project))
    button(page, "Open").click()
    send(page, "Hello")
    expect(page.locator(".reply")).to_have_text("Hello there.")
    saved = config(machine)
    assert (saved["model"], saved["workers"]) == ("deepseek/deepseek-v4-pro", ["lmstudio/coder"])
    assert saved["mcp"]["servers"]["notes"]["command"] == "notes"
    assert "DEEPSEEK_API_KEY" in machine.cli("key", "list").out
    assert "sk-first" not in app.post("models/listing").text


def test_a_folders_rules_count_only_while_it_is_trusted(machine, app, page):
    def reaches_the_model(text):
        turns = page.locator(".ended").count()
        send(page, "Hello")
        expect(page.locator(".ended")).to_have_count(turns + 1)
        return text in json.dumps(machine.server.requests[-1])

    machine.put({"AGENTS.md": "Speak in haiku."})
    machine.server.script("big")
    page.goto(app.url)
    prompt = page.get_by_role("region", name="Trust this folder")
    expect(prompt).to_contain_text("Speak in haiku.")
    assert not reaches_the_model("haiku")

    machine.put({"AGENTS.md": "Speak in limericks."})  # not what the prompt shows
    button(page, "Trust these files").click()
    expect(prompt).to_contain_text("limericks")
    assert not reaches_the_model("limericks")
    button(page, "Trust these files").click()
    expect(prompt).to_be_hidden()
    assert reaches_the_model("limericks")

    visit(page, "Settings", "Skills")
    button(page, "Turn trust off").click()
    expect(page.get_by_text("not trusted")).to_be_visible()
    link(page, "Hello").click()
    expect(page.locator(".ended")).to_have_count(3)
    assert not reaches_the_model("limericks")
    expect(prompt).to_be_hidden()

    visit(page, "Settings", "Skills")
    button(page, "Turn trust on…").click()
    button(page, "Trust these files").click()
    expect(page.get_by_text("trusted", exact=True)).to_be_visible()


def test_a_lower_level_and_a_new_rule_hold_in_an_open_conversation(machine, app, page):
    machine.configure("approval_level = 2")
    machine.server.script("big", write("a", "1"), "Done.", write("secret/b", "2"), write("c", "3"))
    page.goto(app.url)
    send(page, "/runmode solo")
    expect(button(page, "solo")).to_be_visible()
    send(page, "Write")
    expect(page.locator(".ended")).to_be_visible()

    visit(page, "Settings", "Approvals")
    page.get_by_label("Ask about every change").click()
    expect(page.get_by_role("status")).to_contain_text("level 1 is saved")
    page.get_by_label("Matching").select_option("path")
    page.get_by_label("Value").fill("secret")
    button(page, "Add rule").click()
    expect(page.locator(".item", has_text=str(machine.project / "secret"))).to_be_visible()

    link(page, "Write").click()
    send(page, "Write more")
    expect(button(page, "Allow once")).to_be_visible()
    expect(page.locator(".step .badge")).to_have_text("refused")
    assert machine.tree() == {"a": "1"}

    visit(page, "Settings", "Approvals")
    button(page, "Remove this rule").click()
    button(page, "Remove").click()
    expect(page.get_by_text("No rules yet")).to_be_visible()


def test_models_skills_and_servers_are_saved_where_the_terminal_reads_them(machine, app, page):
    machine.server.script("tiny")
    machine.put({"tidy/SKILL.md": SKILL})
    page.goto(app.url)
    visit(page, "Settings", "Models")
    page.get_by_role("combobox", name="Planner").fill("nobody/knows")
    button(page, "Save").click()
    expect(page.get_by_role("alert")).to_contain_text("Unknown model nobody/knows")
    page.get_by_label("Name", exact=True).fill("bench")
    page.get_by_label("Address").fill(machine.server.url)
    button(page, "Add provider").click()
    button(page, "Models of bench").click()
    button(page, "Worker").click()
    expect(page.get_by_role("dialog")).to_be_hidden()
    assert (config(machine)["model"], config(machine)["workers"]) == ("lab/big", ["bench/tiny"])
    button(page, "Set the key for bench").click()
    page.get_by_label("API key").fill("sk-bench-key")
    button(page, "Save key").click()
    button(page, "Remove the key for bench").click()
    button(page, "Remove").click()
    expect(page.get_by_text("key saved")).to_be_hidden()

    link(page, "Skills").click()
    page.get_by_label("Folder or git URL").fill(str(machine.project / "tidy"))
    button(page, "Install").click()
    expect(page.get_by_text("Tidies up.")).to_be_visible()
    assert (machine.state / "skills/tidy/SKILL.md").read_text() == SKILL

    link(page, "MCP").click()
    page.get_by_label("Name", exact=True).fill("notes")
    page.get_by_label("Command or URL").fill("TOKEN=hidden notes-server 'two words'")
    button(page, "Add server").click()
    expect(page.locator(".item p")).to_have_text("notes-server two words")
    saved = {"command": "notes-server", "args": ["two words"], "env": {"TOKEN": "hidden"}}
    assert config(machine)["mcp"]["servers"] == {"notes": saved}

    button(page, "New conversation").click()
    expect(page.locator(".role")).to_have_text(["Planslab/big", "Writesbench/tiny"])


def test_memory_is_listed_and_a_task_runs_while_the_app_is_open(machine, app, page):
    machine.server.script("big", "All is well.")
    page.goto(app.url)
    send(page, "/remember I indent with tabs")
    expect(page.locator(".note")).to_be_visible()
    visit(page, "Manage", "Memory")
    expect(page.locator(".item p")).to_have_text("I indent with tabs")
    assert page.locator(".page").locator("button, input").count() == 0

    link(page, "Tasks").click()
    page.get_by_label("Request").fill("Look around")
    button(page, "Add task").click()
    button(page, "Run them while the app is open").click()
    link(page, "Last run").click()
    expect(page.locator(".reply")).to_have_text("All is well.")

    button(page, "Quit").click()
    page.get_by_role("dialog").get_by_role("button", name="Quit").click()
    assert app.process.wait(60) == 0
    assert machine.processes() == []


def test_the_worker_does_not_outlive_an_app_that_is_killed(machine, app):
    app.call("tasks/work")
    assert not app.call("tasks/listing")["unattended"]
    app.process.kill()
    app.process.communicate()
    until(lambda: not machine.processes())


def test_a_conversation_is_found_by_its_words_and_read_though_it_cannot_go_on(machine, app, page):
    machine.solo("The answer is Quokka.")
    machine.turn("--solo", prompt="Something else")
    machine.configure("colour = 1")
    page.goto(app.url)
    page.get_by_role("searchbox").fill("quokka")
    expect(link(page, "Something else")).to_be_hidden()
    link(page, "Do the job.").click()
    expect(page.locator(".reply")).to_have_text("The answer is Quokka.")
    expect(page.get_by_role("alert")).to_contain_text("colour")
    machine.configure()
    expect(editor(page)).to_be_visible()


def test_an_import_is_previewed_first(machine, app, page):
    skill = machine.home / ".claude/skills/tidy/SKILL.md"
    skill.parent.mkdir(parents=True)
    skill.write_text(SKILL)
    page.goto(app.url)
    visit(page, "Settings", "Import")
    expect(button(page, "Preview Codex")).to_be_disabled()
    button(page, "Preview Claude Code").click()
    expect(page.get_by_role("dialog").locator(".item")).to_have_text("Skills1 to import")
    assert not (machine.state / "skills").exists()
    button(page, "Import").click()
    expect(page.get_by_role("dialog").locator(".item")).to_have_text("Skills1 imported")
    assert (machine.state / "skills/tidy/SKILL.md").read_text() == SKILL


def test_an_import_shows_its_progress_and_does_not_hold_up_quitting(machine, app, page):
    chats = {f".claude/projects/p/{it}.jsonl": claude_chat(f"Hello {it}") for it in range(60)}
    put(machine.home, chats)
    page.goto(f"{app.url}#/settings/import")
    button(page, "Preview Claude Code").click()
    expect(button(page, "Import")).to_be_visible()
    with closing(Sessions(str(machine.state))) as sessions:
        with sessions.transaction():  # the import waits for it
            button(page, "Import").click()
            expect(page.get_by_role("progressbar", name="Conversations")).to_be_visible()
            app.process.terminate()
            until(lambda: app.databases() == 1)
        app.close()
        assert len(sessions.list()) < len(chats)


def test_every_screen_fits_800_pixels_and_names_its_controls(machine, app, page):
    page.set_viewport_size({"width": 800, "height": 600})
    page.goto(app.url)
    expect(editor(page)).to_be_visible()
    faults = """() => [...document.querySelectorAll("a, button, input, select, textarea")]
        .filter((it) => it.offsetWidth && (it.getBoundingClientRect().right > 800
            || !(it.ariaLabel || it.labels?.length || (it.matches("a, button") && it.innerText))))
        .map((it) => it.outerHTML)"""
    assert page.evaluate(faults) == []
    for screen, tabs in {
        "Settings": ["Models", "Local", "Approvals", "Skills", "MCP", "Import"],
        "Manage": ["Memory", "Tasks"],
    }.items():
        for tab in tabs:
            visit(page, screen, tab)
            expect(link(page, tab)).to_have_attribute("aria-current", "page")
            expect(page.locator(".list").first).to_be_visible()
            assert page.evaluate(faults) == [], tab
