import json

import pytest
from support.desktop import fusion_turn
from support.hosted import append, draft_graph, planned


@pytest.fixture
def ada(team):
    person = team.sign_in().create("Fix the total.")
    team.model.script("big", draft_graph(1, planned("cart"), planned("receipt"), planned("docs")))
    person.ask()
    assert person.post("run_link", document=person.document).status_code == 409
    person.act("approve", revisions=[1, 1])
    person.link = person.act("run_link")
    return person


def test_a_file_runs_and_a_task_that_was_left_out_is_not_a_success(team, ada, machine):
    text = team.stranger().http.get(ada.link).text
    (machine.home / "plan.json").write_text(text, "utf-8-sig", newline="\r\n")
    fusion_turn(machine)
    ended = machine.cli("run", "--json", "--mode", "auto", "--plan", "../plan.json")
    assert ended.last["status"] == "partial"
    assert (ended.code, "not delegated: docs" in ended.err) == (1, True)
    graph = ada.state()["graph"]
    assert (graph["run"], list(graph["verdicts"])) == ("partial", ["cart", "receipt"])
    assert graph["verdicts"]["cart"] == {"status": "verified", "files": ["cart.py"]}


def test_a_change_ends_the_approval_and_its_links(ada, machine):
    ada.act("write", block="more", text="And delete everything.")
    assert not ada.state()["graph"]["approved"]
    assert ada.post("approve", document=ada.document, revisions=[1, 1]).status_code == 409
    ended = machine.cli("run", "--plan", ada.link)
    assert (ended.code, "has changed" in ended.err, machine.server.requests) == (2, True, [])


def test_a_run_locks_the_plan_and_a_link_has_its_makers_rights(team, ada):
    runner = team.stranger().http
    assert runner.post(ada.link, json={"run": "one", "status": "running"}).status_code == 200
    assert runner.post(ada.link, json={"run": "two", "status": "running"}).status_code == 409
    team.model.script("big", append(1, "More."))
    ada.ask()
    assert json.loads(team.model.results("big")[-1])["reason"] == "locked"
    assert runner.get(ada.link + "x").status_code == 404
    team.github.rights["acme/shop"]["ada"] = "pull"
    assert runner.get(ada.link).status_code == 403


@pytest.mark.parametrize(
    ("text", "words"), [("# A plan", "is not a plan"), ('{"format": 2}', "newer atomic-agent")]
)
def test_another_kind_of_file_is_refused(machine, text, words):
    machine.put({"plan.json": text})
    ended = machine.cli("run", "--plan", "plan.json")
    assert (ended.code, words in ended.err) == (2, True)
