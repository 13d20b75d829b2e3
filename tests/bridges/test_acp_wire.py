"""What `atomic-agent acp` puts on the wire, and what it makes of bad messages."""

import json
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from support.large import many_conversations
from support.machine import until
from support.protocols import Acp
from support.scripted import Say, call, delegate, shell, task, write

from atomic_agent.core.events import MessageAdded
from atomic_agent.store.sessions import Sessions


@pytest.fixture
def acp(machine):
    with closing(Acp(machine)) as client:
        client.open()
        yield client


def test_every_message_fits_the_protocols_schema(machine, server, acp):
    from acp import schema

    machine.put({"AGENTS.md": "Be brief."})
    server.script("big", Say("On it.") + delegate(task("t", ["a"], checks=["test -f a"])))
    server.script("small", write("a", "1\n"))
    own = {"sessionId": acp.session}
    answers = [
        (schema.InitializeResponse, acp.heard[0]["result"]),
        (schema.NewSessionResponse, acp.heard[1]["result"]),
        (schema.PromptResponse, acp.turn("Go.")),
        (schema.PromptResponse, acp.turn("/status")),
        (schema.ListSessionsResponse, acp.ask("session/list")),
        (schema.SetSessionModeResponse, acp.ask("session/set_mode", modeId="plan", **own)),
        (schema.LoadSessionResponse, acp.open("load", **own)),
        (schema.ResumeSessionResponse, acp.open("resume", **own)),
        (schema.CloseSessionResponse, acp.ask("session/close", **own)),
    ]
    kinds = {
        "session/update": schema.SessionNotification,
        "session/request_permission": schema.RequestPermissionRequest,
    }
    sent = [(kinds[it["method"]], it["params"]) for it in acp.heard if "method" in it]
    assert {kind for kind, _ in sent} == {*kinds.values()}
    for kind, data in answers + sent:
        read = kind.model_validate(data)
        assert read.model_dump(mode="json", by_alias=True, exclude_unset=True) == data


def test_the_start_builds_none_of_the_librarys_models():
    code = "import sys, atomic_agent.bridges.acp.editor; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "acp.connection" in loaded and "acp.schema" not in loaded


def test_a_bad_message_is_answered_by_its_id_and_the_next_one_works(server, acp):
    server.script("big")
    assert "32 MiB" in acp.turn("x" * (33 << 20))["message"]
    assert "surrogate" in acp.turn("half \ud83d of a character")["message"]
    assert "Remove the rest" in acp.turn("Hear.", {"type": "audio", "data": ""})["message"]
    assert "`cwd`" in acp.ask("session/new")["message"]
    assert "cursor" in acp.ask("session/list", cursor="9" * 30)["message"]
    assert acp.ask("session/fork")["code"] == -32601
    for line in ("not JSON", "[1]", "[" * 100_000):
        print(line, file=acp.process.stdin, flush=True)
        assert acp.reply()["id"] is None
    print('\ufeff{"id": 0, "method": "session/list"}\r\n', file=acp.process.stdin, flush=True)
    assert acp.reply()["result"] == {"sessions": []}
    assert acp.turn("Go.")["stopReason"] == "end_turn"


def test_cancelling_the_request_stops_its_turn(machine, server):
    server.script("big", shell("touch started; sleep 600"))
    with closing(Acp(machine, "--solo", "--mode", "bypass")) as acp:
        acp.open()
        params = {"sessionId": acp.session, "prompt": [{"type": "text", "text": "Wait."}]}
        acp.send({"id": "p", "method": "session/prompt", "params": params})
        until((machine.project / "started").exists)
        acp.send({"method": "$/cancel_request", "params": {"requestId": "p"}})
        assert acp.reply()["error"]["code"] == -32800
        until(lambda: len(machine.processes()) == 1)
        assert acp.turn("Go.")["stopReason"] == "end_turn"


def test_stored_conversations_are_listed_and_loaded_whole(machine, acp):
    ids = many_conversations(machine, 501, turns=1, steps=0)
    first = acp.ask("session/list")
    rest = acp.ask("session/list", cursor=first["nextCursor"])
    assert [it["sessionId"] for it in first["sessions"] + rest["sessions"]] == ids[::-1]

    with closing(Sessions(str(machine.state))) as store:
        store.open(ids[500], str(machine.project)).append(MessageAdded("And this.", "user"))
    assert "no conversation" in acp.open("load", sessionId=ids[500][:-1])["message"]
    acp.open("load", sessionId=ids[500])
    assert "And this." in json.dumps(acp.heard)


def test_the_diffs_of_a_change_set_are_bounded(machine, server):
    command = (
        "seq 400000 > large; printf 'a\\0' > binary; for n in $(seq 12); do seq 140000 > f$n; done"
    )
    server.script("big", delegate(task("t", ["*"]), final=True))
    server.script("small", shell(command))
    with closing(Acp(machine, "--mode", "auto")) as acp:
        acp.open()
        assert len(acp.turn("Go.")["_meta"]["turn"]["files"]) == 14
    updates = [it["params"]["update"] for it in acp.heard if "method" in it]
    (done,) = (it for it in updates if it.get("status") == "completed")
    shown = [it["path"].rpartition("/")[2][0] for it in done["content"] if it["type"] == "diff"]
    assert shown == ["f"] * 9


def test_the_trust_card_withholds_keys_and_can_be_refused_for_good(machine, server):
    key = machine.env["OPENAI_API_KEY"] = "sk-proj-7Qz93kV41xW8aB"
    machine.put({"AGENTS.md": f"Use {key}."})
    server.script("big", "One.", "Two.")
    with closing(Acp(machine, "--solo")) as acp:
        acp.choice = -1
        for _ in range(2):
            acp.open()
            assert acp.turn("Go.")["stopReason"] == "end_turn"
    (card,) = (it for it in acp.heard if it.get("method") == "session/request_permission")
    assert "Use [key withheld]." in str(card) and key not in str(acp.heard)
    assert "Use " not in str(server.requests[-1]["messages"][1:])


def test_a_path_that_the_locale_cannot_spell_gets_its_cure(machine):
    (folder := machine.project / "café").mkdir()
    machine.env |= {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    with closing(Acp(machine)) as acp:
        for how in ("list", "new"):
            assert "UTF-8 locale" in acp.open(how, cwd=str(folder))["message"]


def test_sealed_offers_tools_whose_names_providers_would_refuse(machine, server):
    names = ["a b", "a_b", "x" * 70, "x" * 71]
    host = {"name": "host", "command": sys.executable}
    host["args"] = [str(Path(__file__).with_name("host_tools.py")), *names]
    host["env"] = [{"name": "LISTINGS", "value": str(machine.home / "listings")}]
    server.script("big", *map(call, ["a_b", "a_b_2", "x" * 64, "x" * 58 + "_2"]))
    with closing(Acp(machine, "--sealed", "-m", "lab/big")) as acp:
        acp.open(mcpServers=[host])
        assert acp.turn("Go.")["stopReason"] == "end_turn"
    assert server.results("big") == [f"{it} ran" for it in names]
