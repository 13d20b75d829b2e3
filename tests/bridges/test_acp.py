"""`atomic-agent acp`, driven by the official TypeScript client."""

import base64
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.machine import COMMAND, finish, until
from support.scripted import Say, call, delegate, shell, task, write

HERE = Path(__file__).parent
NODE = shutil.which("node")

pytestmark = pytest.mark.skipif(
    not (NODE and (HERE / "acp_client/node_modules").exists()),
    reason="needs node, and: npm ci --prefix tests/bridges/acp_client",
)


class Seen:
    def __init__(self, lines):
        self.lines = lines
        self.results = [it["result"] for it in lines if "result" in it]
        self.permissions = [it["permission"] for it in lines if "permission" in it]

    def of(self, kind):
        updates = [it["update"] for it in self.lines if "update" in it]
        return [it for it in updates if it["sessionUpdate"] == kind]

    def text(self, kind="agent_message"):
        return "".join(it["content"]["text"] for it in self.of(f"{kind}_chunk"))


def drive(machine, *steps, flags=()):
    command = [NODE, HERE / "acp_client/client.js", COMMAND, "acp", *flags]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    client = subprocess.Popen(command, cwd=machine.home, env=machine.env, text=True, **pipes)
    ended = finish(client, json.dumps(steps))
    assert (ended.code, ended.err) == (0, "")
    return Seen(ended.events)


def step(method, **params):
    return {"method": f"session/{method}", "params": params}


def new(machine, method="new", **params):
    return step(method, **{"cwd": str(machine.project), "mcpServers": []} | params)


def prompt(text, *blocks, meta=None, **behaviour):
    blocks = [{"type": "text", "text": text}, *blocks]
    return step("prompt", prompt=blocks, _meta=meta) | behaviour


def host_tools(machine):
    env = [{"name": "LISTINGS", "value": str(machine.home.parent / "listings")}]
    env.append({"name": "HOST_TOKEN", "value": "host-7Qz93kV41xW8"})
    arguments = [str(HERE / "host_tools.py")]
    return [{"name": "host", "command": sys.executable, "args": arguments, "env": env}]


def test_a_fusion_turn_has_a_plan_one_card_and_diffs_and_can_be_loaded(machine, server):
    machine.put({"a.txt": "one\ntwo\n"})
    server.script("big", delegate(task("t", ["*.txt"], checks=["grep -q 2 a.txt"]), final=True))
    server.script(
        "small", call("fs_edit", path="a.txt", old="two", new="2") + write("b.txt", "b\n")
    )
    seen = drive(machine, new(machine), prompt("Use a digit.", answers=["once"]))
    assert seen.results[1]["stopReason"] == "end_turn"
    assert seen.results[1]["_meta"]["turn"]["status"] == "ok"
    assert machine.tree() == {"a.txt": "one\n2\n", "b.txt": "b\n"}
    diffs = [
        (str(machine.project / "a.txt"), "one\ntwo\n", "one\n2\n"),
        (str(machine.project / "b.txt"), None, "b\n"),
    ]
    (card,) = (it["toolCall"] for it in seen.permissions)
    done = seen.of("tool_call_update")[-1]
    for content in (card["content"], done["content"]):
        assert [(it["path"], it.get("oldText"), it["newText"]) for it in content[:2]] == diffs
    assert "passed: grep -q 2 a.txt" in card["content"][2]["content"]["text"]
    assert card["toolCallId"] == done["toolCallId"] == seen.of("tool_call")[0]["toolCallId"]
    states = [it["entries"][0]["status"] for it in seen.of("plan")]
    assert states == ["pending", "in_progress", "completed"]
    assert "t: verified" in seen.text()

    name = seen.results[0]["sessionId"]
    loading = new(machine, "load", sessionId=name)
    again = drive(machine, step("list", cwd=str(machine.project)), loading, prompt("/undo"))
    assert [it["sessionId"] for it in again.results[0]["sessions"]] == [name]
    assert again.text("user_message") == "Use a digit."
    assert again.text().startswith(seen.text())
    assert machine.tree() == {"a.txt": "one\ntwo\n"}


def test_approvals_and_modes(machine, server):
    replies = [(write(f"{name}.txt", name), "Done.") for name in "abcde"]
    server.script("big", *replies[0], *replies[1], replies[2][0], *replies[3], *replies[4])
    seen = drive(
        machine,
        new(machine),
        prompt("Rejected.", answers=["reject"]),
        prompt("Not an option.", answers=["allow-everything"]),
        prompt("Cancelled."),
        step("set_mode", modeId="plan"),
        prompt("Refused."),
        step("set_config_option", configId="mode", value="auto"),
        prompt("Unasked."),
        step("set_mode", modeId="wild"),
        flags=["--solo"],
    )
    turns = [it["_meta"]["turn"]["status"] for it in seen.results if "stopReason" in it]
    assert turns == ["denied", "denied", "aborted", "ok", "ok"]
    assert (len(seen.permissions), machine.tree()) == (3, {"e.txt": "e"})
    assert [it["currentModeId"] for it in seen.of("current_mode_update")] == ["plan", "auto"]
    assert "no mode wild" in seen.results[-1]["error"]
    assert "undo" in [
        it["name"] for it in seen.of("available_commands_update")[0]["availableCommands"]
    ]


def test_cancel_and_failure_leave_the_session_usable(machine, server):
    server.script("big", shell("sleep 600"), Say("No credit.", status=400), "Here.")
    file = {"uri": (machine.project / "my file.py").as_uri(), "text": "unsaved = 1"}
    image = {"type": "image", "mimeType": "image/png", "data": base64.b64encode(b"png").decode()}
    seen = drive(
        machine,
        new(machine),
        prompt("Wait.", cancelOn="tool_call"),
        prompt("Fail."),
        prompt("Look at", {"type": "resource", "resource": file}, image),
        new(machine, cwd="project"),
        new(machine, "load", sessionId="nobody"),
        flags=["--solo", "--mode", "bypass"],
    )
    _, cancelled, failed, fine, relative, unknown = seen.results
    assert (cancelled["stopReason"], fine["stopReason"]) == ("cancelled", "end_turn")
    assert "No credit." in failed["error"]
    assert "absolute" in relative["error"] and "no conversation" in unknown["error"]
    sent = json.dumps(server.requests[-1]["messages"][-1])
    assert all(it in sent for it in ("my file.py", "unsaved = 1", "data:image/png"))
    until(lambda: not machine.processes())


def test_an_editor_is_asked_for_trust_and_brings_its_mcp_servers(machine, server):
    machine.put({"AGENTS.md": "Always write haiku."})
    server.script("big", call("tool_call", name="mcp.host.read_plan", arguments={}), "Read.")
    opening = new(machine, mcpServers=host_tools(machine))
    seen = drive(machine, opening, prompt("Go.", answers=["rule", "once"]), flags=["--solo"])
    assert "Always write haiku." in json.dumps(seen.permissions[0])
    assert "Always write haiku." in json.dumps(server.requests[0])
    assert "read_plan ran" in server.results("big")[0]


def test_sealed_has_only_the_hosts_prompt_and_tools(machine, server):
    machine.put({"AGENTS.md": "planted"})
    before = {it: it.stat().st_mtime_ns for it in machine.home.rglob("*")}
    slow = Say("Grown.", delay=0.3)  # time for the listing that the notification asks for
    server.script("big", shell("touch x"), call("grow", by=1), slow)
    server.script("small", call("submit_result", title="A"))
    seen = drive(
        machine,
        new(machine, mcpServers=host_tools(machine), _meta={"systemPrompt": "Only this."}),
        prompt("/undo"),
        step("set_config_option", configId="model", value="lab/typo"),
        step("set_config_option", configId="model", value="lab/small"),
        prompt(
            "Title of host-7Qz93kV41xW8?",
            meta={"outputSchema": {"type": "object", "required": ["title"]}},
        ),
        flags=["--sealed", "--model", "lab/big"],
    )
    assert server.requests[0]["messages"] == [
        {"role": "system", "content": "Only this."},
        {"role": "user", "content": "/undo"},
    ]
    offered = [" ".join(it["function"]["name"] for it in sent["tools"]) for sent in server.requests]
    assert offered == ["read_plan grow"] * 3 + ["read_plan grow edit_plan submit_result"]
    assert (machine.home.parent / "listings").read_text().count("edit_plan") == 2
    calls = [(it["_meta"]["tool"], it["rawInput"]) for it in seen.of("tool_call")]
    assert calls == [("mcp__host__grow", {"by": 1})]
    assert server.requests[-1]["messages"][-1]["content"] == "Title of [key withheld]?"
    assert "Unknown model lab/typo" in seen.results[2]["error"]
    assert seen.text() == 'Grown.{"title":"A"}'
    assert {it: it.stat().st_mtime_ns for it in machine.home.rglob("*")} == before


def test_an_editor_that_quits_in_mid_turn_leaves_nothing_running(machine, server):
    server.script("big", shell("touch started; sleep 600"))
    agent = machine.start("acp", "--solo", "--mode", "bypass")

    def ask(number, request):
        print(json.dumps({"jsonrpc": "2.0", "id": number} | request), file=agent.stdin, flush=True)

    ask(1, new(machine))
    asking = prompt("Wait.")
    asking["params"]["sessionId"] = json.loads(agent.stdout.readline())["result"]["sessionId"]
    ask(2, asking)
    until((machine.project / "started").exists)
    assert finish(agent).code == 0
    until(lambda: not machine.processes())


def test_it_ends_with_its_input_and_answers_first(machine):
    assert finish(machine.start("acp", stdin=subprocess.DEVNULL), None).code == 0
    ended = machine.cli("acp", stdin='{"id": 1, "method": "session/list"}\n' * 3)
    assert (ended.code, [it["result"] for it in ended.events]) == (0, [{"sessions": []}] * 3)
