import asyncio
import contextlib
import signal
import sqlite3
import threading
from pathlib import Path

import psycopg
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


def test_one_of_two_processes_is_killed_between_an_edit_and_its_result(launch, machine, postgres):
    url, model = postgres.new_database(), machine.server
    first = launch(DATABASE_URL=url)
    ada = first.sign_in().create("One.")
    model.script("big", append(1, "Two."), "Added.")
    with psycopg.connect(url, autocommit=True) as database:
        # Holds the process just there, for as long as this connection has the lock.
        database.execute("""
            SELECT pg_advisory_lock(1);
            CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql
                AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NEW; END';
            CREATE TRIGGER pause BEFORE INSERT ON atomic_agent.document_events FOR EACH ROW
                WHEN (NEW.body LIKE '%tool.finished%') EXECUTE FUNCTION pause()""")
        ada.act("say", text="@planner add")
        until(lambda: database.execute("SELECT 1 FROM pg_locks WHERE NOT granted").fetchall())
        ada = ada.at(launch(DATABASE_URL=url))
        assert ada.source() == "One.\n\nTwo.\n"
        first.close(signal.SIGKILL)
    ada.settled()
    assert [it["status"] for it in ada.entries("end")] == ["ok"]
    assert (ada.source(), len(model.requests)) == ("One.\n\nTwo.\n", 2)
    assert model.results("big")[0].startswith('{"ok":true,"revision":2')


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
