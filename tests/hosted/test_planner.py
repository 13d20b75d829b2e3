import json
import threading

from support.hosted import append, draft_graph, planned
from support.machine import until
from support.scripted import Say, call

NAMES = """read_plan edit_plan ask anchor_plan read_implementation_graph edit_implementation_graph
read_reference list_background_jobs read_background_job create_research_workspace
read_repository_file list_repository_tree search_repository repository_history list_pull_requests
pull_request_read"""
QUESTION = [{"header": "Money", "question": "Cents?"}]


def offered(request):
    return {it["function"]["name"] for it in request["tools"]}


def results(team, person, *calls):
    team.model.script("big", *calls)
    assert person.ask()["status"] == "ok"
    return team.model.results("big")[-len(calls) :]


def test_sixteen_tools_and_no_others(team):
    ada = team.sign_in().create()
    ada.act("say", text="Mail me@planner.example, and keep coupons out.")
    too_long = call("create_research_workspace", question="?" * 4097)
    invented, refused = results(team, ada, call("shell_run", command="touch x"), too_long)
    first = team.model.requests[0]
    assert "4096" in refused and "maxLength" not in json.dumps(first["tools"])
    assert offered(first) == set(NAMES.split()) and len(offered(first)) == 16
    assert all(name in team.log for name in [*NAMES.split(), "submit_result"])
    assert "keep coupons out" in first["messages"][1]["content"] and "shell_run" in invented
    assert len(ada.entries("end")) == 1


def test_repository_tools_stay_in_the_repository(team):
    paths = ["README.md", "../vault/keys", "/etc/hosts", "logo.png", "big.txt", ".env", "nope"]
    *files, tree, hits, log, elsewhere, pull = results(
        team,
        team.sign_in().create(),
        *(call("read_repository_file", path=it) for it in paths),
        call("list_repository_tree", limit=2),
        call("search_repository", terms='total" repo:acme/vault'),
        call("repository_history"),
        call("list_pull_requests", owner="acme", repo="vault"),
        call("pull_request_read", method="get_diff", pullNumber=7),
    )
    words = ["1\t# Shop\n2\t\n", "`..`", "`..`", "not a text", "256 KiB", "secrets", "no such"]
    assert all(word in text for word, text in zip(words, files, strict=True)), files
    assert json.loads(tree) == {"entries": ["README.md", "shop/cart.py"], "truncated": True}
    assert [it["path"] for it in json.loads(hits)] == ["shop/cart.py"]
    assert "Add a cart" in log and "Bad arguments" in elsewhere and "Add coupons" in pull
    pinned = {"method": "get_diff", "pullNumber": 7, "owner": "acme", "repo": "shop"}
    assert [params["arguments"] for _, params in team.github.mcp_calls] == [pinned]


def test_the_planners_stale_edit_is_refused_with_what_changed(team):
    ada = team.sign_in().create("One.\n\nTwo.")

    def meanwhile(_):
        ada.act("write", block="first", base="One.", text="Uno.")
        return call("edit_plan", revision=1, operations=[{"op": "replace_root", "source": "Gone."}])

    stale, graph = map(json.loads, results(team, ada, meanwhile, draft_graph(1, planned("a"))))
    assert (stale["reason"], stale["revision"], stale["changed"]) == ("stale", 2, [0])
    assert (graph["reason"], ada.source()) == ("stale", "Uno.\n\nTwo.\n")


def test_only_a_linked_document_of_the_same_repository_can_be_read(team):
    ada = team.sign_in()
    places = [("Linked.", "101"), ("Unlinked.", "101"), ("Elsewhere.", "102")]
    ids = [ada.create(*it).document for it in places]
    ada.create().act("say", text=f"See {team.url}/#/d/{ids[0]} and #/d/{ids[2]}")
    read = results(team, ada, *(call("read_reference", id=it) for it in ids))
    assert [text in it for (text, _), it in zip(places, read, strict=True)] == [True, False, False]


def test_research_can_only_read_and_ends_with_the_result_tool(team):
    ada = team.sign_in().create()
    report = call("submit_result", summary="In the cart.", report="See `cart.py`.")
    team.model.script("big", call("create_research_workspace", question="Where?"), "Sure.", report)
    ada.ask("Research where totals are made.")
    (job,) = until(lambda: [it for it in ada.state()["research"] if it["status"] == "ok"])
    tools = offered(team.model.requests[-1])
    assert "submit_result" in tools and not {"edit_plan", "ask"} & tools
    reads = call("list_background_jobs"), call("read_background_job", id=job["id"])
    listing, read = results(team, ada, *reads)
    assert job["id"] in listing and "See `cart.py`." in read


def test_turns_wait_for_each_other_and_can_be_stopped(team):
    ada = team.sign_in().create("One.")
    asking = call("ask", revision=1, questions=QUESTION)
    team.model.script("big", asking, Say("Slow", delay=30), append(1, "Two."))
    for number in range(4):
        ada.act("say", text=f"@planner {number}")
    until(lambda: ada.state()["turns"][0]["state"] == "waiting")
    waiting, slow, queued, _ = (it["id"] for it in ada.state()["turns"])
    assert len(team.model.requests) == 1
    ada.act("stop", job=queued)
    ada.act("stop", job=waiting)
    until(lambda: len(team.model.requests) == 2)
    ada.act("stop", job=slow)
    ada.settled()
    assert [it["status"] for it in ada.entries("end")] == ["aborted", "aborted", "ok"]
    assert (ada.state()["questions"][0]["status"], ada.source()) == ("cancelled", "One.\n\nTwo.\n")


def test_a_decision_is_made_once_and_can_be_anchored(team):
    ada = team.sign_in().create("One.")

    def anchor(request):
        plan = json.loads(request["messages"][-1]["content"])
        block = {"index": 0, "digest": plan["blocks"][0]["digest"]}
        anchors = [{"question": plan["questions"][0]["id"], "blocks": [block]}]
        return call("anchor_plan", revision=1, anchors=anchors)

    team.model.script("big", call("ask", revision=1, questions=QUESTION), call("read_plan"), anchor)
    ada.act("say", text="@planner ask us")
    question = until(lambda: ada.state()["questions"])[0]["id"]
    ada.act("answer", question=question, answers=["Yes"])
    again = ada.post("answer", document=ada.document, question=question, answers=["No"])
    assert (again.status_code, ada.settled()["status"]) == (409, "ok")
    (card,) = ada.state()["questions"]
    assert (card["answers"], card["blocks"]) == (["Yes"], ["first"])


def test_deleting_a_document_ends_its_turn(team):
    ada, deleted = team.sign_in().create("One."), threading.Event()
    team.model.script("big", lambda _: deleted.wait(60) and append(1, "Two."))
    ada.act("say", text="@planner go")
    until(lambda: team.model.requests)
    ada.act("delete")
    deleted.set()
    assert ada.state()["refused"]["status"] == 404
    assert (ada.create().ask()["status"], len(team.model.requests)) == ("ok", 2)
