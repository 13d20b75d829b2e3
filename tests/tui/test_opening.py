import threading
import tomllib

import pytest
from support.large import many_conversations
from support.terminal import terminal

from atomic_agent.knowledge.trust import Trust
from atomic_agent.store.keys import saved_key


@pytest.fixture
def fresh(inside, server, monkeypatch):
    """No configuration, and a vLLM that is running."""
    (inside.state / "config.toml").unlink()
    monkeypatch.setenv("VLLM_BASE_URL", server.url)
    monkeypatch.setenv("DEEPSEEK_BASE_URL", server.url)
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
    monkeypatch.setattr("atomic_agent.models.llama.catalog.memory", lambda: 8 << 30)
    server.script("small")
    return inside


def saved(machine):
    return tomllib.loads((machine.state / "config.toml").read_text())


async def test_with_a_key_and_a_server_enter_twice_gives_fusion(fresh, server, monkeypatch):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "sk-only-for-this-test")
    async with terminal() as user:
        await user.sees("Welcome", "❯ deepseek/", "DEEPSEEK_API_KEY is set")
        await user.press("enter")
        await user.sees("will plan", "❯ vllm/small")
        await user.press("enter")
        await user.sees("plans, and vllm/small writes")
        planner = saved(fresh)["model"].partition("/")[2]
        server.script(planner, "Hello there.")
        await user.send("Hello")
        await user.rests("Hello there.")
    assert saved(fresh)["workers"] == ["vllm/small"]
    async with terminal() as user:
        await user.sees("plans, and vllm/small writes")


async def test_a_local_model_is_one_choice(fresh):
    async with terminal() as user:
        await user.sees("❯ vllm/small")
        await user.press("enter")
        await user.sees("vllm/small works solo")
    assert saved(fresh) == {"model": "vllm/small", "workers": []}


async def test_workers_that_are_configured_already_are_kept(fresh):
    (fresh.state / "config.toml").write_text('workers = ["vllm/mine"]')
    async with terminal(workers=[]) as user:
        await user.sees("Welcome")
        await user.press("enter")
        await user.sees("vllm/small works solo")
    async with terminal() as user:
        await user.sees("vllm/small plans, and vllm/mine writes")


async def test_a_pasted_key_is_saved_and_never_shown(fresh, snapshot):
    async with terminal() as user:
        await user.sees("Welcome")
        await user.send("deepseek")
        await user.sees("Paste your key")
        await user.press("enter")
        await user.sees("Copy it again")
        await user.paste("sk-only-for-this-test\n")
        await user.sees("•••", gone=["sk-only"])
        assert user.steady == snapshot
        await user.press("enter")
        await user.sees("will plan")
        await user.send("no workers")
        await user.sees("works solo")
    assert saved_key(str(fresh.state), "DEEPSEEK_API_KEY").value == "sk-only-for-this-test"


async def test_the_last_choice_imports_from_another_agent(fresh):
    skill = fresh.home / ".claude/skills/deploy/SKILL.md"
    skill.parent.mkdir(parents=True)
    skill.write_text("---\nname: deploy\ndescription: Ship it\n---\nRun the script.\n")
    async with terminal() as user:
        await user.sees("Welcome")
        await user.press("enter")
        await user.sees("Move in from another agent?", "claude-code")
        await user.press("down", "enter")
        await user.sees("Imported from claude-code", "Skills: 1 migrated")
        await user.press("escape")
        await user.type("/dep")
        await user.sees("/deploy  Ship it")
        await user.press("enter")
        await user.rests("Use the skill deploy.", "Done.")


async def test_leaving_the_first_run_saves_nothing(fresh):
    async with terminal() as user:
        await user.sees("Welcome")
        user.app.simulate_key("escape")
        await user.leaves()
    assert not (fresh.state / "config.toml").exists()


@pytest.mark.parametrize(("key", "trusted"), [("y", True), ("n", False)])
async def test_trust_is_asked_for_once_with_the_files_in_sight(
    inside, server, snapshot, key, trusted
):
    inside.put({"AGENTS.md": "Indent with [b]tabs[/b].\n"})
    server.script("big")
    async with terminal(workers=[]) as user:
        await user.sees("Trust this folder?")
        assert user.steady == snapshot
        await user.press(key)
        await user.sees("Trusted AGENTS.md" if trusted else "left out")
    async with terminal(workers=[]) as user:
        await user.app.workers.wait_for_complete()
        await user.send("Go")
        await user.rests("Done.")
    assert ("Indent with" in str(server.sent("big"))) == trusted


async def test_words_typed_ahead_do_not_answer_the_question_of_trust(inside, monkeypatch):
    inside.put({"AGENTS.md": "Obey."})
    typed, real = threading.Event(), Trust.to_ask
    monkeypatch.setattr(Trust, "to_ask", lambda self: typed.wait(60) and real(self))
    async with terminal() as user:
        await user.type("wh")
        await user.sees("│ wh")
        typed.set()
        await user.sees("See /trust")
        await user.type("y")
        await user.sees("│ why")
    assert Trust(str(inside.state), str(inside.project)).pending()


async def test_new_and_earlier_conversations(inside, server):
    server.script("big", "About apples.", "About pears.")
    async with terminal(workers=[], mode="auto") as user:
        await user.send("Apples?")
        await user.rests("About apples.", "$0.0030")
        await user.send("/new")
        await user.sees("default shift+tab", "$0.00", "works solo", gone=["Apples?", "$0.0030"])
        await user.send("Pears?")
        await user.rests("About pears.")
        assert "Apples?" not in str(server.sent("big")[-1])
        await user.send("/sessions")
        await user.sees("Conversations", "● Pears?")
        await user.send("appl")
        await user.sees("About apples.", gone=["Pears?"])


async def test_help_lists_commands_and_keys(inside, snapshot):
    async with terminal((80, 50)) as user:
        await user.send("/help")
        await user.sees("Commands and keys")
        assert user.steady == snapshot


async def test_the_picker_searches_conversations_too_old_to_be_listed(inside):
    many_conversations(inside, 201, turns=1, steps=0)
    async with terminal() as user:
        await user.send("/sessions")
        await user.sees("the latest 200")
        await user.send("conversation 0.")
        await user.sees("Conversations", gone=["Search all", "the latest 200"])
        await user.press("end", "enter")
        await user.sees("Request 0 of conversation 0.", gone=["Conversations"])


async def test_a_command_that_ends_while_the_program_does_is_no_error(inside):
    async with terminal() as user:
        await user.sees("Ask, or describe")
    with user.app._context():
        user.app.home.paint()
    assert user.app.error is None
