import itertools
import json
import shutil
import sqlite3
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.homes import stored
from support.scripted import by_task, call, delegate, task, write

from atomic_agent import Agent
from atomic_agent.core.errors import AgentError
from atomic_agent.knowledge.memory import Memory

SAMPLES = Path(__file__).parent / "samples"


def remember(key, value):
    return call("memory_profile_set", key=key, value=value)


def unlisted(name, **arguments):
    return call("tool_call", name=name, arguments=arguments)


def said(request):
    return json.dumps(request["messages"], ensure_ascii=False)


@pytest.fixture
def memory(machine):
    with Memory(str(machine.state)) as opened:
        yield opened


def test_a_fact_is_saved_unasked_shown_and_told_after_an_unmoved_prefix(machine, server):
    saved = machine.solo(remember("City", "Lisbon"), mode="default")
    assert saved.code == 0 and not saved.of("approval.requested")
    assert "Remembered city: Lisbon" in saved.err
    machine.turn("--solo", "--continue")
    machine.turn("--solo", "--continue")
    machine.turn("--solo")
    *continued, fresh = server.sent("big")
    assert "city: Lisbon" in fresh["messages"][1]["content"]
    for before, after in itertools.pairwise(continued):
        assert after["messages"][: len(before["messages"])] == before["messages"]
        assert after["tools"] == fresh["tools"] and after["messages"][0] == fresh["messages"][0]
    assert said(continued[-1]).count("<user-profile>\\n") == 1


def test_a_fact_removed_in_chat_is_gone_from_the_next_request(machine, server, memory):
    memory.set("editor", "Helix")
    server.script("big", remember("city", "Lisbon"), "Lisbon it is.")
    machine.turn("--solo", prompt="I live in Lisbon.")
    server.script("big", unlisted("memory.profile.remove", key="city"))
    assert machine.turn("--solo", "--continue", prompt="Forget Lisbon.", mode="default").code == 0
    assert "Lisbon" not in said(server.sent("big")[-1])
    assert "editor: Helix" in said(server.sent("big")[-1])
    history = json.loads(machine.cli("memory", "history", "city", "--json").out)
    assert [it["value"] for it in history] == ["Lisbon", None]


def test_a_fact_removed_from_the_shell_leaves_the_new_request_alone(machine, server, memory):
    memory.set("language", "Elixir")
    machine.solo("Noted.")
    assert machine.cli("memory", "remove", "language").code == 0
    machine.turn("--solo", "--continue", prompt="Explain Elixir.")
    later = machine.turn("--solo", "--continue")
    assert said(server.sent("big")[-1]).count("Elixir") == 1
    assert not later.of("history.rewritten")


def test_the_planner_reads_memory_and_saves_by_an_action_and_workers_see_none(
    machine, server, memory
):
    memory.set("city", "Lisbon")
    memory.add_note("The job needs the staging host.")
    server.scripts["small"] = by_task(a=[write("a", "1")], save=[remember("pet", "Rex")])
    server.script(
        "big",
        remember("pet", "Tom"),
        delegate(task("spy", [], tools=["memory.notes.recall"])),
        delegate(task("a", ["a"]), task("save", [], tools=["memory.profile.set"])),
    )
    ended = machine.turn()
    assert ended.statuses == {"a": "unverified", "save": "done"}
    assert [(it.id, it.value) for it in memory.history("pet")] == [("pet", "Rex")]
    assert "Workers never get" in server.results("big")[1]
    assert "Lisbon" in said(server.sent("big")[0]) and "staging" in said(server.sent("big")[0])
    assert not any("Lisbon" in said(it) or "staging" in said(it) for it in server.sent("small"))


def test_a_fact_that_an_action_saved_is_removed_from_the_planners_history(machine, server, memory):
    server.scripts["small"] = by_task(save=[remember("pet", "Rex")])
    saving = task("save", [], tools=["memory_profile_set"], goal="<save> The dog is Rex.")
    server.script("big", delegate(saving, final=True))
    assert machine.turn(prompt="My dog is Rex.", mode="default").statuses == {"save": "done"}
    memory.remove("pet")
    machine.turn("--continue")
    assert "Rex" not in said(server.sent("big")[-1])


def test_plan_mode_saves_nothing(machine):
    machine.solo(remember("city", "Lisbon"), mode="plan")
    assert not (machine.state / "memory.sqlite").exists()


def test_facts_and_rules_survive_compaction(machine, server, memory):
    machine.configure(tables="context = 6000")
    machine.put({"AGENTS.md": "Use tabs."})
    machine.cli("skill", "project", "on")
    memory.set("city", "Lisbon")
    server.scripts["big"] = lambda request: "word " * 1500 if request.get("tools") else "Notes."
    machine.turn("--solo", prompt="First.")
    machine.turn("--solo", "--continue", prompt="Second.")
    ended = machine.turn("--solo", "--continue", prompt="Third.")
    last = said(server.sent("big")[-1])
    assert "Compacted" in ended.err and "First." not in last
    assert last.count("city: Lisbon") == last.count("Use tabs.") == 1


async def test_a_removed_fact_leaves_a_summary_too(inside, server, memory):
    memory.set("city", "Lisbon")
    server.scripts["big"] = lambda request: "word " * 500 if request.get("tools") else "In Lisbon."
    async with Agent(workers=[]) as agent:
        await agent.run("First.")
        await agent.run("Second.")
        assert await agent.compact()
        memory.remove("city")
        await agent.run("Third.")
    assert "In [removed]." in said(server.sent("big")[-1])


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("password", "correct horse"),
        ("db_password", "hunter2"),
        ("OpenAI API key", "abc"),
        ("wifi", "the password is Tr0ub4dor&3"),
        ("work", "sk-" + "ant-api03-Abc123def456ghi789jkl"),
        ("aws", "AKIA" + "IOSFODNN7EXAMPLE"),
        ("db", "postgres://me:s3cret@db/app"),
        ("thing", "a8Kd93jfL20sk3Jd82kSl29dK1"),
        ("thing", "kptNXlEsg820BvLZOMGPWFGM"),
        ("ssh", "-----BEGIN OPENSSH " + "PRIVATE KEY-----"),
    ],
)
def test_a_secret_is_refused(memory, key, value):
    with pytest.raises(AgentError, match="password or a key"):
        memory.set(key, value)
    assert memory.history() == []


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("password manager", "Bitwarden"),
        ("api key", "in the variable LAB_KEY"),
        ("token budget", "20000"),
        ("keyboard", "Dvorak"),
        ("style", "The token is refreshed hourly; use scikit-learn and task-runner-for-everything"),
        ("release commit", "3f2a9c1d8e7b6a5f4c3d2e1f0a9b8c7d6e5f4a3b"),
        ("site", "https://example.org/a1b2/c3d4?x=1"),
    ],
)
def test_an_ordinary_fact_is_not_taken_for_a_secret(memory, key, value):
    assert memory.set(key, value)


def test_a_refused_secret_is_not_printed(machine):
    ended = machine.cli("memory", "set", "password", "hunter2")
    assert ended.code == 1 and "hunter2" not in ended.out + ended.err


NOTES = {
    "build-cache": "Clear the build-cache on Fridays",
    "it's": "I think it’s flaky",
    "src/app.py": "The entry is src/app.py.",
    "50%": "Coverage fell to 50%",
    "迁移": "数据库迁移计划",
    "划": "数据库迁移计划",
    "ระบบ": "ทดสอบระบบใหม่",
    "데이터": "데이터베이스를 옮긴다",
    "हिन्दी": "यह हिन्दी में है",
    "ПРИВЕТ": "привет, мир",
    "cafe": "Meet at the Café",
    "deploying": "We deploy by hand",
    "kuber": "Kubernetes is staging only",
    "🚀": "Launch 🚀 soon",
    'NEAR("x" AND': "near x",
}


@pytest.mark.parametrize("query", NOTES)
def test_r4_each_query_finds_its_note(memory, query):
    for text in NOTES.values():
        memory.add_note(text)
    assert memory.recall(query)[0].text == NOTES[query]


def test_an_old_note_with_all_the_words_beats_new_ones_with_some(memory):
    with memory.transaction():
        wanted = memory.add_note("alpha beta")
        for number in range(300):
            memory.add_note(f"{('alpha', 'beta')[number % 2]} {number}")
    assert memory.recall("alpha beta")[0].id == wanted
    assert memory.recall("alpha", strict=True) == []
    memory.forget(wanted)
    assert wanted not in [it.id for it in memory.recall("alpha beta")]


def test_any_word_of_a_note_finds_it_and_no_query_fails(memory):
    @given(st.text(st.characters(categories=("Ll", "Lu", "Lo")), min_size=1, max_size=8), st.text())
    def check(word, query):
        number = memory.add_note(f"({word})")
        assert number in [it.id for it in memory.recall(word, 1000)]
        memory.recall(query)

    check()


def test_version_1_opens_and_a_newer_one_is_refused_untouched(machine):
    path = machine.state / "memory.sqlite"
    shutil.copy(SAMPLES / "memory-1.sqlite", path)
    with Memory(str(machine.state)) as memory:
        assert [(it.id, it.value) for it in memory.history()] == [
            ("name", "Zoë"),
            ("city", "Porto"),
            ("city", None),
        ]
        assert memory.recall("迁移")[0].text == "数据库迁移计划"
    database = sqlite3.connect(path)
    database.execute("PRAGMA user_version = 99")
    database.close()
    before = path.read_bytes()
    ended = machine.cli("memory", "set", "a", "b")
    assert ended.code == 2 and "newer" in ended.err and path.read_bytes() == before


def test_a_forgotten_note_is_gone_from_the_disk(machine, memory):
    for text in ("Zanzibar in March", "Oslo in May"):
        memory.add_note(text)
    assert machine.cli("memory", "forget", "1").code == 0
    assert b"anzibar" not in stored(machine.state)
    assert [it.id for it in memory.recall("Zanzibar or Oslo")] == [2]
