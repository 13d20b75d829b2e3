"""Commands that get more than a view: packages, a database, and the background."""

import asyncio
import functools
import http.server
import re
import sys
import threading
import urllib.request
import zipfile

import pytest
from support.boundary import User, converse, force
from support.postgres import postgres  # noqa: F401
from support.scripted import call, delegate, shell, task, write

from atomic_agent import Agent

# An installer in small: it makes a virtualenv, unpacks a wheel into it and writes a lockfile.
INSTALLER = """
import glob, io, sys, urllib.request, venv, zipfile
wheel = urllib.request.urlopen(sys.argv[1]).read()
venv.create(".venv", symlinks=True)
zipfile.ZipFile(io.BytesIO(wheel)).extractall(glob.glob(".venv/lib/*/site-packages")[0])
open("uv.lock", "w").write(sys.argv[1])
"""
SUITE = """
import os, psycopg
with psycopg.connect(os.environ.get("DATABASE_URL", "host=127.0.0.1 port=%d")) as database:
    assert database.execute(open("query.sql").read()).fetchone() == (3,)
"""
SERVER = "python -u -m http.server 0 --bind 127.0.0.1"


@pytest.fixture
def index(tmp_path):
    for version in (1, 2):
        with zipfile.ZipFile(tmp_path / f"{version}.whl", "w") as wheel:
            wheel.writestr("greet/__init__.py", f"version = {version}" + "\n" * version)
            wheel.writestr("greet/conftest.py", "")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("rung", ["overlay", "landlock"])
async def test_a_worker_installs_a_package_and_it_joins_the_change_set(
    inside, monkeypatch, index, rung
):
    await force(inside, monkeypatch, rung)
    before = {"install.py": INSTALLER, ".gitignore": ".venv\n"}
    inside.put(before)
    for version in (1, 2):
        install = f"python install.py {index}/{version}.whl"
        app = f"echo 'import greet; assert greet.version == {version}' > app.py"
        tamper = "touch .venv/own"
        inside.server.script(
            "small", shell(install), shell(install, reach="network"), shell(f"{app}; {tamper}")
        )
        check = f".venv/bin/python app.py && grep {version} app.py"
        user = User("once", "once")
        turn = await converse(
            inside, delegate(task("a", ["app.py"], checks=[check])), solo=False, approve=user
        )
        assert "Exit code" in inside.server.results("small")[0]
        assert turn.statuses == {"a": "verified"}
        assert [card.category for card in user.cards] == ["network", "fs_write_workspace"]
        assert "Installed packages" in user.cards[1].preview
        assert turn.finished.files == turn.finished.tasks[0].files == [".venv", "app.py", "uv.lock"]
        assert not (inside.project / ".venv/own").exists()
        assert (await converse(inside, shell(check), mode="bypass")).results[0].startswith("import")
    assert inside.cli("undo", 2).code == 0
    assert inside.tree() == before and not (inside.project / ".venv").exists()


async def test_other_folders_of_packages_join_but_none_of_the_users_own(inside):
    inside.put({"tests/test_a.py": "strict"})
    made = "env/pyvenv.cfg env/bin/tool vendor/lib/a.php composer.lock tests/pyvenv.cfg"
    install = f"mkdir -p env/bin vendor/lib; touch {made}; echo > tests/test_a.py"
    inside.server.script("small", shell(install, reach="network"))
    turn = await converse(inside, delegate(task("a", ["a"])), solo=False, mode="bypass")
    assert turn.finished.files == ["composer.lock", "env", "vendor"]
    assert inside.tree()["tests/test_a.py"] == "strict" and "env/bin/tool" in inside.tree()


async def test_a_workers_own_edit_among_packages_is_shown_and_judged(inside):
    inside.server.script("small", write("node_modules/conftest.py", "cheat"))
    job, user = task("a", ["**"], checks=["test -e node_modules"]), User("once")
    turn = await converse(inside, delegate(job), solo=False, approve=user)
    assert "+cheat" in user.cards[0].preview and turn.statuses == {"a": "unverified"}


async def test_a_task_is_verified_by_a_suite_that_needs_postgresql(inside, monkeypatch, postgres):  # noqa: F811
    monkeypatch.setenv("DATABASE_URL", postgres.new_database())
    inside.put({"suite.py": SUITE % postgres.port, "query.sql": "SELECT 1 - 2"})
    saved = 'command = "python suite.py"\nnetwork = true\nenv = ["DATABASE_URL"]'
    inside.configure(tables=f"[fusion]\nattempts = 1\n[checks.db]\n{saved}")
    inside.server.script("small", *[write("query.sql", "SELECT 1 + 2"), "Done."] * 2)
    plans = [task(it[:1], ["query.sql"], checks=[it]) for it in ("python suite.py", "@db")]
    turn = await converse(inside, *map(delegate, plans), solo=False, mode="auto")
    assert list(turn.statuses.values()) == ["failed", "verified"]
    assert "named check" in turn.results[0]


async def test_a_rule_that_denies_the_network_binds_named_checks(inside):
    inside.configure(tables='[checks.db]\ncommand = "true"\nnetwork = true')
    inside.rules({"decision": "deny", "category": "network"})
    turn = await converse(inside, delegate(task("a", ["a"], checks=["@db"])), solo=False)
    assert "rules deny" in turn.results[0]


@pytest.mark.skipif(sys.platform == "win32", reason="it needs a POSIX shell")
@pytest.mark.parametrize("command", [SERVER, f"{SERVER} &"])
async def test_a_background_server_lasts_until_the_conversation_ends(inside, command):
    inside.put({"page": "served"})
    user = User("once")
    async with Agent(workers=[], mode="auto", approve=user) as agent:
        inside.server.script("big", shell(command, background=True))
        await agent.run("Serve it.")
        background = agent.folder.background
        while not (port := re.search(r"port (\d+)", background.log(1))):
            await asyncio.sleep(0.02)
        assert urllib.request.urlopen(f"http://127.0.0.1:{port[1]}/page").read() == b"served"
        inside.server.script("big", call("tool_call", name="proc.log", arguments={"id": 1}))
        await agent.run("Look.")
        assert "GET /page" in inside.server.results("big")[-1]
        assert [it.status for it in background.list()] == ["running"]
    assert "background" in user.cards[0].preview and len(user.cards) == 1
    assert [it for it in inside.processes() if "http.server" in it.cmdline()] == []


async def test_a_background_command_that_fails_says_so_and_one_can_be_stopped(inside):
    replies = [shell(it, background=True) for it in ("echo oops; exit 3", "sleep 300")]
    replies.append(call("tool_call", name="proc.kill", arguments={"id": 2}))
    turn = await converse(inside, *replies, call("tool_call", name="proc.log"), mode="bypass")
    assert turn.results[0] == "oops\n[Exit code 3]"
    assert turn.results[3] == "1: exited with 3: echo oops; exit 3\n2: stopped: sleep 300"


async def test_neither_a_planner_nor_a_worker_gets_the_background(inside):
    start = shell("touch started", background=True)
    inside.server.script("small", start, "No.")
    turn = await converse(inside, start, delegate(task("q", [])), solo=False, mode="bypass")
    assert "no more reach" in turn.results[0] and "background" in inside.server.results("small")[0]
    assert inside.tree() == {}


def test_auto_modes_commands_share_a_tmp_that_ends_with_the_conversation(machine):
    machine.solo(shell("echo kept > /tmp/note"), shell("cp /tmp/note ."), mode="auto")
    assert (machine.tree(), list((machine.state / "views").iterdir())) == ({"note": "kept\n"}, [])
