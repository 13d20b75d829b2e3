"""Planted keys, looked for after each way of embedding the agent has been used."""

import asyncio
import json
from contextlib import closing

import pytest
from support.planted import KEYS, leaks, plant
from support.protocols import Acp, Api
from support.scripted import Say, by_task, call, delegate, in_turn, shell, task
from support.telegram import TOKEN, BotApi

from atomic_agent import Agent, Answer, Harness, HostTool, Provider, TurnError

WITHHELD = "[key withheld]"


@pytest.fixture
def ours(machine, server):
    """The keys. A turn reads and prints them, changes their file, and fails on a quote of them."""
    ours = plant(machine, server)
    machine.put({"notes.txt": f"{ours}\nend\n"})
    job = task("a", ["notes.txt"], checks=["cat notes.txt; grep -q END notes.txt"])
    work = [shell("env; cat notes.txt"), call("fs_edit", path="notes.txt", old="end", new="END")]
    server.scripts["small"] = by_task(a=work)
    server.scripts["big"] = in_turn(
        call("fs_read", path="notes.txt") + call("fs_search", pattern="."),
        delegate(job),
        Say(f"Bad request with {ours}", status=400),
    )
    return ours


def clean(machine, shown):
    assert "END" in machine.tree()["notes.txt"] and WITHHELD in shown
    assert leaks(machine, {"shown": shown}) == {}


async def test_the_agent_as_a_library(ours, inside):
    shown = []

    async def approve(card):
        return Answer("once")

    async with Agent(approve=approve) as agent:
        agent.log.subscribe(shown.append)
        shown.append(await agent.run(f"Use {ours}."))
    clean(inside, repr(shown))


def test_acp(ours, machine):
    with closing(Acp(machine)) as acp:
        acp.open()
        acp.turn(f"Use {ours}.")
        for command in ("/changes", "/mcp", "/skills", "/status"):
            acp.turn(command)
        acp.open("load", sessionId=acp.session)
        acp.ask("session/list")
    # A project's rules are shown as they are, to be trusted or not.
    heard = [it for it in map(json.dumps, acp.heard) if "Trust this project" not in it]
    clean(machine, "\n".join(heard))


@pytest.mark.parametrize("stream", [True, False])
def test_the_api(ours, machine, stream):
    api = Api(machine, "--mode", "auto")
    earlier = [{"role": "system", "content": f"Know {ours} and {api.key}."}]
    _, body = api.turn(f"Use {ours}.", earlier, stream=stream)
    ended = api.close()
    clean(machine, body + ended.out + ended.err)
    assert api.key not in json.dumps(machine.server.requests)


@pytest.fixture
def telegram(machine):
    (machine.state / "telegram.json").write_text('{"version": 1, "owner": 1001}')
    with closing(BotApi()) as api:
        machine.env |= {"TELEGRAM_API_URL": api.url, "TELEGRAM_BOT_TOKEN": TOKEN}
        yield api


def test_telegram(ours, machine, telegram):
    bot = machine.start("telegram")
    try:
        telegram.write(f"Use {ours} and {TOKEN}.")
        telegram.press(telegram.awaited("Approval needed"), "Allow")
        telegram.awaited("Bad request")
        telegram.press(telegram.awaited("Changed: "), "Show the diff")
        for command in ("/mcp", "/skills", "/sessions", "/status"):
            telegram.write(command)
        telegram.awaited("approval level")
    finally:
        bot.terminate()
    shown = json.dumps(telegram.calls) + "".join(bot.communicate())
    clean(machine, shown)
    assert TOKEN not in shown + json.dumps(machine.server.requests)


def test_a_task(ours, machine, telegram):
    order = ("--message", f"Use {ours}.", "--mode", "auto", "--notify", "telegram")
    id = machine.cli("task", "create", *order).out.strip()
    ended = [
        machine.cli("task", *it) for it in (["worker", "--until-idle"], ["show", id], ["list"])
    ]
    assert "Bad request" in telegram.sent()[0]["text"]
    clean(machine, f"{ended}{telegram.calls}")


def test_the_harness(ours, inside, server):
    key, other = KEYS["saved"], KEYS["literal"]

    def fetch(arguments):
        raise OSError(f"GET /?key={key}&also={other}")

    async def converse():
        tools, providers = [HostTool("fetch", "", {}, fetch)], {"other": Provider(api_key=other)}
        async with Harness(model="lab/big", auth="auto", providers=providers, tools=tools) as it:
            session, shown = it.session(), []
            with pytest.raises(TurnError) as failure:
                async for part in session.stream(f"Use {key}."):
                    shown.append(part)
            return repr([shown, failure.value.result, session.snapshot(), it.describe()])

    server.script("big", call("fetch"), Say(f"Bad request with {key} {other}", status=400))
    shown = asyncio.run(converse())
    assert WITHHELD in shown and leaks(inside, {"shown": shown}) == {}
