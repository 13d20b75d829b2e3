"""In real Chromium."""

import signal

import psycopg
from playwright.sync_api import expect
from support.desktop import button, fusion_turn, link, send
from support.hosted import append, draft_graph, planned
from support.machine import until
from support.scripted import Say, call

SENTENCE = "Customers should see the right total."


def visit(page, hosted, person, login="ada"):
    """Follow a link to their document, by way of signing in."""
    hosted.github.visitor = login
    page.goto(f"{hosted.url}/#/d/{person.document}")
    link(page, "Sign in with GitHub").click()


def shown(page):
    expect(page.locator(".ended")).to_have_count(2)
    expect(page.locator(".activity")).to_have_count(0)
    return page.locator(".sheet").inner_text(), page.locator(".transcript").inner_text()


def test_from_signing_in_to_a_plan_that_outlives_a_restart(launch, page, github, machine):
    hosted, model = launch(), machine.server
    page.goto(hosted.url)
    link(page, "Sign in with GitHub").click()
    page.get_by_label("Repository").fill("https://github.com/acme/shop.git")
    button(page, "Add repository").click()
    button(page, "New plan").click()
    page.get_by_label("Title").fill("Checkout")
    button(page, "Create").click()
    page.get_by_label("New block").press_sequentially(SENTENCE)
    page.get_by_label("Message").click()
    expect(page.locator(".block .prose")).to_have_text(SENTENCE)

    model.script("big", call("read_plan"), call("list_pull_requests"), "One is <b>open</b>.")
    send(page, "@planner what is in flight?")
    expect(page.locator(".reply")).to_have_text("One is <b>open</b>.")
    plan, pulls = model.results("big")
    assert SENTENCE in plan and "Add coupons" in pulls
    ((headers, params),) = github.mcp_calls
    token = headers["authorization"].removeprefix("Bearer ")
    assert github.tokens[token] == "ada"
    assert (headers["x-mcp-readonly"], headers["x-mcp-toolsets"]) == ("true", "pull_requests")
    assert params["arguments"] == {"owner": "acme", "repo": "shop"}

    model.script("big", append(1, "- Sum\n- Print"), "Added.")
    send(page, "@planner list the steps")
    expect(page.locator(".block li")).to_have_text(["Sum", "Print"])
    before = shown(page)
    assert SENTENCE in before[0]
    page.reload()
    assert shown(page) == before
    hosted.close()
    expect(page.get_by_text("The connection is lost")).to_be_visible()
    launch(port=hosted.port)
    expect(page.get_by_text("The connection is lost")).to_be_hidden()
    page.reload()
    assert shown(page) == before

    stored = b"".join(it.read_bytes() for it in machine.state.rglob("*") if it.is_file())
    cookie = next(it for it in page.context.cookies() if it["name"] == "planner-session")
    assert SENTENCE.encode() in stored and cookie["httpOnly"]
    assert not any(it.encode() in stored for it in (token, *github.refresh_tokens, cookie["value"]))


def test_one_of_two_processes_is_killed_between_an_edit_and_its_result(
    launch, machine, postgres, page
):
    url, model = postgres.new_database(), machine.server
    first = launch(DATABASE_URL=url)
    ada = first.sign_in().create("One.")
    model.script("big", append(1, "Two."), "Added.")
    visit(page, first, ada)
    with psycopg.connect(url, autocommit=True) as database:
        # Holds the process just there, for as long as this connection has the lock.
        database.execute("""
            SELECT pg_advisory_lock(1);
            CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql
                AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NEW; END';
            CREATE TRIGGER pause BEFORE INSERT ON atomic_agent.document_events FOR EACH ROW
                WHEN (NEW.body LIKE '%tool.finished%') EXECUTE FUNCTION pause()""")
        send(page, "@planner add")
        until(lambda: database.execute("SELECT 1 FROM pg_locks WHERE NOT granted").fetchall())
        second = launch(DATABASE_URL=url)
        page.goto(f"{second.url}/#/d/{ada.document}")  # as a load balancer would send it
        expect(page.locator(".block .prose")).to_have_text(["One.", "Two."])
        expect(page.get_by_text("The Planner is working")).to_be_visible()
        first.close(signal.SIGKILL)
    expect(page.locator(".reply")).to_have_text("Added.")
    expect(page.locator(".activity")).to_have_count(0)
    expect(page.locator(".ended .badge")).to_have_text(["Done"])
    expect(page.locator(".step strong")).to_have_text(["Edit the plan"])
    expect(page.locator(".block .prose")).to_have_text(["One.", "Two."])
    assert (ada.at(second).source(), len(model.requests)) == ("One.\n\nTwo.\n", 2)
    assert model.results("big")[0].startswith('{"ok":true,"revision":2')


def test_a_stale_edit_is_refused_and_both_texts_survive(team, page):
    grace = team.sign_in("grace").create("One.")
    visit(page, team, grace)
    page.get_by_text("One.").click()
    page.keyboard.type(" Mine")
    grace.act("write", block="first", base="One.", text="Hers.")
    grace.act("write", block="second", text="Live.")
    expect(page.get_by_text("Live.")).to_be_visible()
    page.keyboard.type(".")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text("changed by grace")
    page.reload()
    expect(page.get_by_label("Block source")).to_have_value("One. Mine.")
    expect(page.get_by_role("alert")).to_contain_text("Hers.")
    button(page, "Keep both").click()
    expect(page.locator(".block .prose")).to_have_text(["Hers.", "One. Mine.", "Live."])
    link(page, "History").click()
    expect(page.locator(".change.removed pre")).to_have_text("One.")


def test_a_question_is_answered_and_approved_tasks_run(team, page, machine):
    ada = team.sign_in().create(SENTENCE)
    options = [{"label": "Cents"}, {"label": "Floats"}]
    asking = call(
        "ask", revision=1, questions=[{"header": "Money", "question": "How?", "options": options}]
    )
    graph = draft_graph(1, planned("cart"), planned("receipt", "", "cart"))
    team.model.script("big", asking, graph, Say("Still writing", pace=1))
    visit(page, team, ada, "grace")
    send(page, "@planner make tasks")
    page.get_by_label("Cents").check()
    button(page, "Answer").click()
    expect(page.locator(".decision")).to_contain_text("Money: Cents")
    expect(page.locator(".transcript > .prose")).to_have_text("Still writing")
    assert '"answers":["Cents"],"by":"grace"' in team.model.results("big")[0]
    link(page, "Tasks").click()
    button(page, "Approve").click()
    button(page, "Run").click()
    _, *command = page.locator(".command code").inner_text().split()
    button(page, "Close").click()
    fusion_turn(machine)
    ended = machine.cli(*command, "--mode", "auto")
    assert ended.code == 0, ended.err
    assert SENTENCE in machine.server.sent("big")[0]["messages"][1]["content"]
    assert "sum(prices)" in machine.tree()["cart.py"]
    expect(page.get_by_label("Task cart: verified")).to_be_visible()
    expect(page.get_by_label("Task receipt, after cart: unverified")).to_be_visible()


def test_a_long_chat_opens_at_its_end(team, page):
    ada = team.sign_in().create()
    for number in range(160):
        ada.act("say", text=f"Message {number}")
    visit(page, team, ada, "grace")
    expect(page.get_by_text("Message 159")).to_be_in_viewport()
    expect(page.locator(".said")).to_have_count(150)
    button(page, "Show earlier messages").click()
    expect(page.locator(".theirs .author")).to_have_text(["ada"] * 160)


def test_a_user_without_access_sees_nothing(team, page):
    visit(page, team, team.sign_in().create(SENTENCE), "outsider")
    expect(page.get_by_text("You cannot open this plan")).to_be_visible()
    assert SENTENCE not in page.content()


def test_local_needs_no_set_up(launch, page, machine):
    machine.put({"src/cart.py": "def total():\n    return 0\n", ".gitignore": "notes.txt\n"})
    machine.put({"notes.txt": "total: private\n"})
    machine.put({f"many/{it:0200}": "common\nword\n" for it in range(900)})
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Add a cart"]):
        machine.git(*command)
    hosted = launch("--local", ".", github=None, DATABASE_URL="mysql://the-projects-own")
    assert hosted.stranger().http.get("/").status_code == 401
    assert hosted.stranger().post("home").status_code == 401
    reads = [
        call("list_repository_tree", prefix="src"),
        call("read_repository_file", path="src/cart.py", start=2),
        call("search_repository", terms="TOTAL"),
        call("repository_history", path="src"),
        call("read_repository_file", path="notes.txt"),
        call("list_pull_requests"),
        call("search_repository", terms="word common", limit=1),
    ]
    machine.server.script("big", *reads, "Read.")
    page.goto(hosted.url)
    button(page, "New plan").click()
    button(page, "Create").click()
    button(page, "Draft the plan").click()
    button(page, "Send").click()
    expect(page.locator(".reply")).to_have_text("Read.")
    tree, file, hits, log, ignored, pulls, common = machine.server.results("big")
    assert tree == '{"entries":["src/cart.py"],"truncated":false}'
    assert file.startswith("2\t    return 0\n")
    assert hits == '[{"path":"src/cart.py","matches":["1: def total():"]}]'
    assert common == f'[{{"path":"many/{0:0200}","matches":["1: common","2: word"]}}]'
    assert "Add a cart" in log and "private" not in ignored and "local repository" in pulls
