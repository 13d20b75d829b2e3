import asyncio
import contextlib
import signal
import sqlite3
import threading
from pathlib import Path

import pytest
from support.hosted import append
from support.machine import until
from support.scripted import call

from atomic_agent.core.errors import UsageError
from atomic_agent.core.events import Notice
from atomic_agent.hosted.document import Operation
from atomic_agent.hosted.handoff import PlanFile
from atomic_agent.hosted.jobs import Jobs, Superseded
from atomic_agent.hosted.store import TURNS, Store

HERE = Path(__file__).parent


def test_a_question_and_a_request_in_flight_outlive_a_restart(launch, machine):
    first, model, killed = launch(), machine.server, threading.Event()
    asker, writer = first.sign_in().create(), first.sign_in().create("One.")
    asking = call("ask", revision=0, questions=[{"header": "Money", "question": "Cents?"}])
    model.script("big", asking, append(1, "Two."), lambda _: killed.wait(60) and "Lost.")
    asker.act("say", text="@planner ask")
    until(lambda: asker.state()["turns"][0]["state"] == "waiting")
    writer.act("say", text="@planner add")
    until(lambda: len(model.requests) == 3)
    first.close(signal.SIGKILL)
    killed.set()
    second = launch()
    asker, writer = asker.at(second), writer.at(second)
    assert (writer.settled()["status"], writer.source()) == ("ok", "One.\n\nTwo.\n")
    (card,) = asker.state()["questions"]
    asker.act("answer", question=card["id"], answers=["Yes"])
    assert asker.settled()["status"] == "ok" and '["Yes"]' in model.results("big")[0]


@pytest.fixture
def store(tmp_path):
    opened = Store(str(tmp_path / "plans.sqlite"))
    with contextlib.closing(opened.sql):
        yield opened


async def test_a_write_by_another_process_wakes_a_page(store, tmp_path):
    other, document = Store(str(tmp_path / "plans.sqlite")), store.create("101", "Plan")
    changes, pulse = store.changes(document), asyncio.create_task(store.pulse())
    for _ in range(2):  # the first look at a document always wakes it
        changed = changes.watch()
        other.log(document, TURNS, Notice("Hello."))
        await asyncio.wait_for(changed.wait(), 60)
    pulse.cancel()
    other.sql.close()


def test_a_process_that_was_only_slow_can_write_nothing_more(store):
    jobs, document = Jobs(store, 5), store.create("101", "Plan")
    id = jobs.add(document, "turn", "s", "ada", "Go.")
    slow, _ = jobs.claim(id, 0), jobs.claim(id, 0)
    with pytest.raises(Superseded):
        slow.once(0, "", lambda it: it.apply([Operation("insert_root", source="Late.")]))
    with pytest.raises(Superseded):
        slow.save(Notice("Late."))
    assert (store.document(document).source, store.events(document, TURNS)) == ("", [])


def test_jobs_that_run_at_once_share_one_cap(store):
    jobs, document = Jobs(store, 4), store.create("101", "Plan")
    ids = [jobs.add(document, kind, "s", "ada", "Go.") for kind in ("research", "research", "turn")]
    allowances = []
    for id in ids:
        assert {it for it, _ in jobs.ready()} == set(ids[: len(allowances) + 1])
        allowances.append(jobs.claim(id, 0).job.allowance)
    assert allowances == [2, 1, 1]


def test_format_1_opens_and_a_newer_one_is_left_alone(tmp_path):
    path = tmp_path / "plans.sqlite"
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.executescript((HERE / "plans-1.sql").read_text())
    store = Store(str(path))
    (heading,) = store.headings("101")
    document = store.document(heading.id)
    assert (heading.title, document.source, document.approved) == ("Checkout", "One.\n", True)
    assert (document.questions[0].answers, document.tasks[0].id) == (["Yes"], "cart")
    assert store.events(heading.id, TURNS)[-1][2].status == "ok"
    store.sql("PRAGMA user_version = 99")
    store.sql.close()
    before = path.read_bytes()
    with pytest.raises(UsageError, match="newer"):
        Store(str(path))
    assert path.read_bytes() == before
    assert "## cart" in PlanFile.parse((HERE / "plan-1.json").read_text(), "").request()
