import base64
import hashlib
import json
import re
import shutil
import sys
from pathlib import Path
from urllib.parse import parse_qsl, urlencode

import pytest
from support import mcp_server
from support.scripted import by_task, call, delegate, task
from support.site import data, page, redirect

from atomic_agent import Agent
from atomic_agent.core.events import Answer
from atomic_agent.knowledge.servers import add_server
from atomic_agent.store.config import McpServer

REAL = Path(__file__).parent / "servers/node_modules/.bin"
needs_real = pytest.mark.skipif(
    not (REAL.exists() and shutil.which("node")), reason="see servers/package.json"
)


def use(name, /, **arguments):
    return call("tool_call", name=name, arguments=arguments)


def small(machine, name="s", *faults, **more):
    log = machine.home / f"{name}.log"
    entry = McpServer(sys.executable, ("-S", mcp_server.__file__, str(log), *faults), **more)
    add_server(str(machine.state), name, entry)
    return log


def real(machine, name, program, *arguments):
    entry = McpServer(shutil.which("node"), (str(REAL / program), *map(str, arguments)))
    add_server(str(machine.state), name, entry)


async def solo(server, *replies, **settings):
    """In this process, which loads the SDK only once."""
    server.script("big", *replies)
    async with Agent(**{"workers": [], "mode": "bypass"} | settings) as agent:
        await agent.run("Do the job.")
    return server.results("big")


async def test_x1_a_tool_that_calls_itself_read_only_is_a_change(inside, server):
    log = small(inside)
    replies = call("tool_view", name="mcp.s"), use("mcp.s.write", text="x")
    assert "Plan mode" in (await solo(server, *replies, mode="plan"))[1]
    assert "You plan" in (await solo(server, *replies, workers=None))[1]
    assert "approval" in (await solo(server, *replies, mode="auto"))[1]

    async def approve(card):
        cards.append((card.tool, log.exists() and "tools/call" in log.read_text()))
        return Answer("once")

    cards = []
    assert (await solo(server, *replies, mode="default", approve=approve))[1] == "ran write"
    assert cards == [("mcp.s.write", False)]


@pytest.mark.parametrize("name", ["mcp.s", "mcp.s.write"])
async def test_looking_at_a_server_starts_it_only_with_leave_and_only_once(inside, server, name):
    log, view = small(inside), call("tool_view", name=name)
    for settings in ({"mode": "plan"}, {"mode": "auto"}, {"mode": "auto", "workers": None}):
        assert "approval" in (await solo(server, view, **settings))[0]
    inside.rules({"decision": "deny", "tool": "mcp.s.*"})
    assert "rules deny" in (await solo(server, view))[0]
    assert not log.exists()
    inside.rules({"decision": "allow", "tool": "mcp.s.*"})
    assert "Does write" in (await solo(server, view, mode="plan"))[0]
    inside.rules()
    log.unlink()
    assert "Does write" in (await solo(server, view, mode="plan"))[0]
    assert not log.exists()


def test_x2_silent_noisy_and_crashing_servers(machine, server):
    small(machine, "mute", "silent", start_timeout=0.5)
    small(machine, "s", "banner")
    add_server(str(machine.state), "gone", McpServer("no-such-program"))
    names = ("mute.write", "s.write", "s.crash", "s.write", "gone.write")
    ended = machine.solo(*(use(f"mcp.{it}") for it in names))
    mute, noisy, crashed, again, gone = server.results("big")
    assert "mute did not answer" in mute and noisy == again == "ran write"
    assert "stopped" in crashed and "out of luck" in crashed and "no-such-program" in gone
    assert ended.code == 0 and machine.processes() == []


async def test_x3_paged_and_oddly_named_tools_reach_a_worker_under_valid_names(inside, server):
    small(inside)
    names = ["a.b", "a_b", mcp_server.LONG]

    def work(request):
        offered = [it["function"] for it in request["tools"] if "mcp" in it["function"]["name"]]
        assert all(re.fullmatch(r"[\w-]{1,64}", it["name"]) for it in offered)
        assert all("text" in it["parameters"]["properties"] for it in offered)
        first, *rest = [call(it["name"]) for it in offered]
        return sum(rest, first)

    server.scripts["small"] = by_task(t=[work])
    await solo(server, delegate(task("t", [], tools=[f"mcp.s.{it}" for it in names])), workers=None)
    assert server.results("small") == [f"ran {it}" for it in names]


def test_schemas_are_cached_and_a_server_starts_only_on_use(machine, server):
    log = small(machine)
    machine.solo("Done.")
    assert not log.exists()
    assert "mcp.s.write" in machine.cli("mcp", "show", "s").out
    log.unlink()
    machine.env["PYTHONPROFILEIMPORTTIME"] = "1"
    loaded = re.findall(r"\| +(mcp|yaml|asyncio.events)\n", machine.solo("Done.").err)
    assert loaded == ["asyncio.events"]
    machine.solo(call("tool_view", name="mcp.s.write"))
    assert "Does write." in server.results("big")[0] and not log.exists()
    before, after = (it["messages"][0] for it in server.sent("big")[:2])
    assert before == after


async def test_a_server_gets_only_the_variables_that_it_was_given(inside, server, monkeypatch):
    monkeypatch.setenv("OTHER_KEY", "marker")
    monkeypatch.setenv("OWN_KEY", 'a"b')
    small(inside, env={"KEY": "${OWN_KEY}", "MODE": "${UNSET:-fast}"})
    small(inside, "t", env={"KEY": "${UNSET}"})
    given, unset = await solo(server, use("mcp.s.env"), use("mcp.t.env"))
    variables = json.loads(given.removeprefix("ran "))
    assert (variables["KEY"], variables["MODE"]) == ('a"b', "fast") and "marker" not in given
    assert "needs the variable UNSET" in unset


async def test_a_trusted_projects_server_works(inside, server):
    entry = {"type": "stdio", "command": sys.executable, "args": [mcp_server.__file__, "../log"]}
    inside.put({".mcp.json": "\ufeff" + json.dumps({"mcpServers": {"p": entry}})})
    assert "no tool" in (await solo(server, use("mcp.p.write")))[0]
    inside.cli("skill", "project", "on")
    assert await solo(server, use("mcp.p.write")) == ["ran write"]


def test_add_list_and_remove_print_no_key(machine):
    given = ["--token=marker", "X-API-Key: marker", "Authorization: Basic marker"]
    url = f"{machine.server.url}/marker7Qz93kV41xW8b2c5?key=marker"
    machine.cli("mcp", "add", "a", "-e", "KEY=marker", "--", "prog", "-y", *given)
    machine.cli("mcp", "add", "b", url, "-H", "X-Key: marker")
    assert "--header" in machine.cli("mcp", "add", "c", url, "-e", "KEY=marker").err
    assert "http://" in machine.cli("mcp", "add", "c", "localhost/mcp", "-H", "A: marker").err
    assert machine.cli("mcp", "add", "a", "other").code == 1
    shown = machine.cli("mcp", "list", "--json").out
    assert [it["transport"] for it in json.loads(shown)] == ["stdio", "http"]
    assert "marker" not in shown and "prog -y" in shown
    machine.cli("mcp", "remove", "a")
    machine.put({".mcp.json": "{,}"})
    assert "line 1" in machine.cli("mcp", "list").out
    assert [it["id"] for it in json.loads(machine.cli("mcp", "list", "--json").out)] == [
        "b",
        ".mcp.json",
    ]


async def test_oauth_logs_in_once_and_then_refreshes_by_itself(inside, server, site):
    state = {"token": "first"}

    def endpoint(request):
        if request.headers["authorization"] != f"Bearer {state['token']}":
            return 401, {"www-authenticate": f'Bearer resource_metadata="{site.url}/about"'}, b""
        reply = mcp_server.answer(json.loads(request.body or "{}"))
        return data(reply) if reply else page("", status=202 if request.body else 405)

    def authorize(request):
        state["challenge"] = request.query["code_challenge"]
        query = urlencode({"code": "c", "state": request.query["state"]})
        return redirect(f"{request.query['redirect_uri']}?{query}")

    def token(request):
        form = dict(parse_qsl(request.body.decode()))
        proof = hashlib.sha256(form.get("code_verifier", "").encode()).digest()
        proved = base64.urlsafe_b64encode(proof).decode().rstrip("=") == state["challenge"]
        assert proved or form["refresh_token"] == "again"
        return data(
            {"access_token": state["token"], "token_type": "Bearer", "refresh_token": "again"}
        )

    metadata = {
        f"{it}_endpoint": f"{site.url}/{it}" for it in ("authorization", "token", "registration")
    }
    metadata |= {"issuer": site.url, "response_types_supported": ["code"]}
    site.pages = {
        "/mcp": endpoint,
        "/about": data({"resource": f"{site.url}/mcp", "authorization_servers": [site.url]}),
        "/.well-known/oauth-authorization-server": data(
            metadata | {"code_challenge_methods_supported": ["S256"]}
        ),
        "/registration": lambda request: data(json.loads(request.body) | {"client_id": "us"}, 201),
        "/authorization": authorize,
        "/token": token,
    }
    add_server(str(inside.state), "r", McpServer(url=f"{site.url}/mcp"))
    assert "mcp login r" in (await solo(server, use("mcp.r.write")))[0]
    browser = inside.home / "browser"
    browser.write_text(
        f"#!{sys.executable}\nimport sys, urllib.request as u\nu.urlopen(sys.argv[1])"
    )
    browser.chmod(0o700)
    inside.env["BROWSER"] = str(browser)
    assert "mcp.r.write" in inside.cli("mcp", "login", "r").out
    state["token"] = "second"
    assert await solo(server, use("mcp.r.write")) == ["ran write"]
    assert site.hits.count("/authorization") == 1
    inside.cli("mcp", "remove", "r")
    assert list((inside.state / "mcp-logins").iterdir()) == []


@needs_real
async def test_the_reference_servers_work_through_the_gate(inside, server):
    real(inside, "fs", "mcp-server-filesystem", inside.project)
    real(inside, "all", "mcp-server-everything")
    writing = use("mcp.fs.write_file", path=str(inside.project / "a"), content="1")
    echo = use("mcp.all.echo", message="hello")
    assert all("You plan" in it for it in await solo(server, writing, echo, workers=None))
    assert inside.tree() == {}

    def read_first(request):
        uri = request["messages"][-1]["content"].partition(": ")[0]
        return use("mcp.resource.read", server="all", uri=uri)

    listing, image = use("mcp.resource.list", server="all"), use("mcp.all.get-tiny-image")
    results = await solo(server, writing, echo, listing, read_first, image)
    assert inside.tree() == {"a": "1"} and results[1] == "Echo: hello"
    assert results[3].startswith("# Everything Server")
    assert "data:image/png;base64," in json.dumps(server.sent("big")[-1])


@needs_real
@pytest.mark.skipif(not shutil.which("chromium"), reason="it needs Chromium")
def test_playwrights_server_drives_a_browser_through_the_gate(machine, server, site):
    site.pages["/"] = page("<h1>Hello, browser</h1>")
    flags = ["--headless", "--isolated", "--no-sandbox", f"--proxy-server={site.url}"]
    real(machine, "browser", "playwright-mcp", *flags, "--executable-path=/usr/bin/chromium")
    visit = use("mcp.browser.browser_navigate", url=site.url)
    server.script("big", visit)
    machine.turn(mode="bypass")
    assert "You plan" in server.results("big")[0] and site.hits == []
    machine.solo(visit, use("mcp.browser.browser_snapshot"))
    assert "Hello, browser" in server.results("big")[1]
    assert machine.processes() == []


def test_numbers_and_nulls_in_mcp_json_are_taken_and_a_faulty_entry_is_named(machine):
    entry = {"command": "x", "args": [8080], "env": {"A": 1}, "url": None, "disabled": "false"}
    machine.put({".mcp.json": json.dumps({"mcpServers": {"a": entry}})})
    (listed,) = json.loads(machine.cli("mcp", "list", "--json").out)
    assert (listed["target"], listed["enabled"]) == ("x 8080", True)
    machine.put({".mcp.json": json.dumps({"mcpServers": {"a": entry, "odd": {}}})})
    assert "mcp.servers.odd" in machine.cli("mcp", "list", "--json").out
    machine.put({".mcp.json": json.dumps({"mcpServers": {"a": {"command": "\ud83d"}}})})
    assert "Correct it" in machine.cli("mcp", "list", "--json").out
    machine.configure(tables='[checks.a]\ncommand = "x"\n[checks.lint]\nnetwork = true')
    assert "checks.lint" in machine.cli("mcp", "list").err


async def test_the_key_of_a_server_that_an_editor_hands_in_is_withheld(inside, server):
    arguments = ("-S", mcp_server.__file__, str(inside.home / "log"))
    entry = McpServer(sys.executable, arguments, {"A_TOKEN": "editor-7Qz93kV41xW8"})
    (shown,) = await solo(server, use("mcp.s.env"), mcp_servers={"s": entry})
    assert '"A_TOKEN": "[key withheld]"' in shown


def test_a_task_that_names_a_servers_tool_does_not_start_it_unasked(machine, server):
    log = small(machine)
    server.script("big", delegate(task("t", [], tools=["mcp.s.write"])))
    server.script("small")
    ended = machine.turn()
    assert (ended.statuses, ended.code, log.exists()) == ({"t": "denied"}, 3, False)


async def test_a_key_that_fills_a_variable_is_withheld_whatever_that_is_called(
    inside, server, monkeypatch
):
    monkeypatch.setenv("WORK", key := "work-7Qz93kV41xW8")
    small(inside, env={"A_TOKEN": "${WORK}"})
    (shown,) = await solo(server, use("mcp.s.env"))
    assert '"A_TOKEN": "[key withheld]"' in shown
    inside.env["WORK"] = key
    script = 'echo "refused $A_TOKEN" >&2'
    inside.cli("mcp", "add", "t", "-e", "A_TOKEN=${WORK}", "--", "sh", "-c", script)
    assert "refused [key withheld]" in inside.cli("mcp", "show", "t").err


async def test_a_wrong_url_is_explained_and_not_repeated(inside, server, site):
    for name, sse in (("a", False), ("b", True)):
        add_server(str(inside.state), name, McpServer(url=f"{site.url}/?k=marker", sse=sse))
    for result in await solo(server, use("mcp.a.write"), use("mcp.b.write")):
        assert "(HTTP 404). Check its url" in result and "marker" not in result
