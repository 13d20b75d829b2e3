"""The operator's keys are planted, every feature is used, and then they are looked for."""

from support import github as fake
from support.homes import stored
from support.hosted import append, draft_graph, environment, planned
from support.machine import until
from support.planted import KEYS, leaks, plant
from support.scripted import Say, call

READS = [
    call("read_plan"),
    call("read_repository_file", path="notes.txt"),
    call("search_repository", terms="7Qz"),
    call("repository_history"),
    call("list_pull_requests"),
]


def use_everything(hosted, person, model, text, repository):
    """With `text` wherever a person, a repository or a provider can put it."""
    person.create(f"Deploy with {text}.", repository, title=text)
    asking = call("ask", revision=1, questions=[{"header": "Keys", "question": "Which?"}])
    research = call("create_research_workspace", question="Where?")
    edits = append(1, "More."), draft_graph(2, planned("a"))
    report = call("submit_result", summary="Here.", report="In notes.txt.")
    refusal = Say(f"Bad key: {text}", status=400)
    model.script("big", *READS, asking, *edits, research, refusal, READS[1], report)
    person.act("say", text=f"@planner use {text}")
    (card,) = until(lambda: person.state()["questions"])
    person.act("answer", question=card["id"], answers=[text])
    assert "[key withheld]" in person.settled()["reason"]
    until(lambda: [it for it in person.state()["research"] if it["status"] == "ok"])
    assert "[key withheld]" in model.results("big")[0]
    person.act("approve", revisions=[2, 1])
    shown = {
        "page": person.state(),
        "home": person.call("home"),
        "history": person.act("history"),
        "plan.md": person.source(),
        "plan.json": hosted.stranger().http.get(person.act("run_link")).text,
    }
    hosted.close()
    return {name: str(it) for name, it in shown.items()} | {"log": hosted.log}


def test_one_persons_own_keys(machine, server, launch):
    ours = plant(machine, server)
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", f"Add {KEYS['provider']}"]):
        machine.git(*command)
    hosted = launch("--local", ".", github=None)
    assert leaks(machine, use_everything(hosted, hosted.owner(), server, ours, "local")) == {}


def test_a_teams_gateway_key_and_github_secrets(machine, server, launch, github, monkeypatch):
    sealing = environment(github)["SESSION_ENCRYPTION_KEY"]
    keys = [KEYS["provider"], fake.CLIENT_SECRET, sealing]
    monkeypatch.setitem(fake.FILES, "notes.txt", " ".join(keys).encode())
    hosted = launch(
        HARNESS_AUTH="ai-gateway",
        MODEL="vercel-ai-gateway/big",
        AI_GATEWAY_API_KEY=KEYS["provider"],
        AI_GATEWAY_BASE_URL=server.url,
        MODEL_INPUT_PRICE="2",
        MODEL_OUTPUT_PRICE="10",
    )
    shown = use_everything(hosted, hosted.sign_in(), server, " ".join(keys), "101")
    everything = f"{shown}{server.requests}".encode() + stored(machine.state)
    assert [it for it in (*keys, *github.tokens) if it.encode() in everything] == []
