import asyncio
import tomllib

import pytest
from support.large import many_conversations
from support.scripted import Say, shell, write

from atomic_agent.agent import Agent
from atomic_agent.commands.live import Live
from atomic_agent.commands.registry import COMMANDS, execute, parse
from atomic_agent.core.errors import AgentError
from atomic_agent.store.tasks import Spec, Tasks

SKILL = "---\nname: deploy\ndescription: Ship it\n---\nRun the blue script.\n"


@pytest.fixture
async def agent(inside):
    async with Agent(workers=[], mode="bypass") as agent:
        yield agent


async def said(agent, line):
    return (await execute(agent, line)).plain()


def test_what_counts_as_a_command():
    assert parse(" /Mode  plan\n") == ("mode", "plan")
    assert parse("/cancel") == ("abort", "")
    assert parse("/etc/hosts is odd") is parse("see /help") is parse("/") is None


@pytest.mark.parametrize(
    "argument", ["", "zz zz zz", "²", "0", "../x", pytest.param("9" * 5000, id="huge")]
)
async def test_any_argument_gets_an_answer_or_a_message(agent, server, argument):
    for name in COMMANDS:
        try:
            result = await execute(agent, f"/{name} {argument}")
        except AgentError as error:
            assert str(error)
        else:
            assert result.plain() or result.session, name
    assert not server.requests


async def test_remember_needs_no_model_and_loses_no_fact(agent, server):
    for fact in (
        "I like to work in the morning",
        "I like to work in the dark",
        "name: Ada",
    ):
        assert "replaces" not in await said(agent, f"/remember {fact}")
    assert "It replaces: Ada" in await said(agent, "/remember Name = Eve")
    with pytest.raises(AgentError):
        await execute(agent, "/remember my password is hunter2!Xq9")
    panel = await execute(agent, "/memory")
    assert not (server.requests or panel.actions or panel.rows)
    assert sorted(it.partition(": ")[2] for it in panel.text.split("\n")) == [
        "Eve",
        "I like to work in the dark",
        "I like to work in the morning",
    ]
    server.script("big")
    await agent.run("Hello")
    assert "in the dark" in str(server.requests)


async def test_trust_covers_only_what_was_shown(agent, inside):
    inside.put({".agents/skills/deploy/SKILL.md": SKILL})
    with pytest.raises(AgentError, match="not trusted"):
        await execute(agent, "/deploy")
    assert "Review and trust this folder: /trust" in await said(agent, "/skills")
    shown = await execute(agent, "/trust")
    inside.put({".agents/skills/deploy/SKILL.md": SKILL.replace("blue", "red")})
    again = await execute(agent, shown.actions[0].command)
    assert "red script" in again.text
    assert "Trusted" in await said(agent, again.actions[0].command)
    prompt = (await execute(agent, "/deploy to staging")).prompt
    assert "to staging" in prompt and "red script" in prompt
    await execute(agent, "/trust off")
    assert "0 of 1 file trusted" in await said(agent, "/skills")


async def test_models_change_for_now_and_are_saved_when_asked(agent, inside, server):
    server.script("big")
    server.script("other", "From the other.")
    assert "lab/other" in await said(agent, "/model lab")
    await execute(agent, "/model lab/other")
    assert (await agent.run("Hello")).text == "From the other."
    assert "lab/other plans, and lab/small writes" in await said(agent, "/runmode fusion")
    assert "lab/small plans, and lab/other writes" in await said(agent, "/runmode swap")
    with pytest.raises(AgentError, match="Unknown model"):
        await execute(agent, "/model nonesuch/x")
    config = inside.state / "config.toml"
    assert tomllib.loads(config.read_text())["model"] == "lab/big"
    await execute(agent, "/model save")
    saved = tomllib.loads(config.read_text())
    assert (saved["model"], saved["workers"]) == ("lab/small", ["lab/other"])


async def test_undo_several_turns_but_not_in_mid_turn(agent, inside, server):
    server.script("big", write("a", "a"), "Done.", write("b", "b"), "Done.", Say("x", delay=60))
    await agent.run("One")
    await agent.run("Two")
    turn = asyncio.create_task(agent.run("Three"))
    await asyncio.sleep(0.01)
    with pytest.raises(AgentError, match="A turn is running"):
        await execute(agent, "/undo")
    with pytest.raises(AgentError, match="No task typo is running"):
        await execute(agent, "/abort typo")
    await execute(agent, "/abort")
    assert (await turn).status == "aborted"
    assert (await said(agent, "/undo 2"), inside.tree()) == ("Undid a, b.", {})


async def test_ps_shows_a_log_and_stops_the_command(agent, inside, server):
    server.script("big", shell("echo listening; sleep 300", background=True))
    await agent.run("Serve")
    (row,) = (await execute(agent, "/ps")).rows
    shown = await execute(agent, row.command)
    assert shown.text.startswith("listening")
    await execute(agent, shown.actions[0].command)
    assert not inside.running("sleep")


async def test_tasks_and_mcp(agent, inside):
    inside.configure(tables='[mcp.servers.notes]\ncommand = "notes-server"')
    assert "notes · on · stdio · notes-server" in await said(agent, "/mcp")
    with Tasks(agent.state) as store:
        store.create(Spec("Tidy up", agent.root))
    (row,) = (await execute(agent, "/tasks")).rows
    pause, _ = (await execute(agent, row.command)).actions
    assert await said(agent, pause.command) == "Tidy up: paused."


async def test_import_previews_before_it_writes(agent, inside):
    skill = inside.home / ".claude/skills/deploy/SKILL.md"
    skill.parent.mkdir(parents=True)
    skill.write_text(SKILL)
    (row,) = (await execute(agent, "/import")).rows
    preview = await execute(agent, row.command)
    assert "deploy" in preview.text and "deploy" not in await said(agent, "/skills")
    await execute(agent, preview.actions[0].command)
    assert "deploy" in await said(agent, "/skills")


async def test_compact_shortens_the_context_and_holds_the_conversation_meanwhile(inside, server):
    long = Say("word " * 4000, usage=(6000, 0, 5000))
    server.script("big", long, long, Say("A summary.", delay=0.2))
    live = Live(lambda _: None, workers=[])
    await live.agent.run("One")
    await live.agent.run("Two")
    assert "About 11,0" in await said(live.agent, "/context")
    compacting = asyncio.create_task(live.command("/compact"))
    await asyncio.sleep(0)
    live.send("Too early")
    assert "went from about 11,0" in (await compacting).text
    assert live.unsent == ["Too early"] and live.status.context < 8000
    assert live.status.cost_usd == pytest.approx(2 * 0.062 + 0.003)
    await live.close()


async def test_a_conversation_too_old_to_be_listed_is_found_by_its_words(agent, inside):
    ids = many_conversations(inside, 205, turns=1, steps=0)
    latest = await execute(agent, "/sessions")
    assert [it.cells[-1] for it in latest.rows] == ids[:4:-1] and "searches all" in latest.text
    (row,) = (await execute(agent, f"{latest.search} CONVERSATION 204.")).rows
    assert (await execute(agent, row.command)).session == ids[204]
    assert (await execute(agent, "/sessions conversation 3.")).rows[-1].cells[-1] == ids[3]
    with pytest.raises(AgentError, match="No conversation"):
        await execute(agent, "/sessions nonesuch")


async def test_the_users_own_command_holds_the_conversation_until_it_is_stopped(inside):
    live = Live(lambda _: None, workers=[])
    live.shell("!sleep 300")
    for line in ("/new", "/undo", "/model lab/small", "/compact"):
        with pytest.raises(AgentError, match="is running"):
            await live.command(line)
    with pytest.raises(AgentError, match="4,000,000 characters"):
        live.send("x" * 4_000_001)
    assert "Mode plan" in (await live.command("/mode plan")).text
    await live.command("/abort")
    async with asyncio.timeout(60):
        while live.busy:
            await asyncio.sleep(0.01)
    await live.close()
