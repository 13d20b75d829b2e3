"""The hosted Planner under load. The model and GitHub are scripted, so this is a simulation.

Give `large` or `crowds` to run only that part.
"""

import contextlib
import signal
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
from playwright.sync_api import sync_playwright

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from support.browser import launch_chromium
from support.desktop import send
from support.github import GitHub
from support.hosted import Hosted, append
from support.large import CONVERSATIONS, FILES, STEPS
from support.machine import Machine, until
from support.postgres import Postgres, programs
from support.scripted import Scripted, call
from support.stopwatch import Stopwatch

from atomic_agent.core.events import MessageAdded
from atomic_agent.hosted.store import ROOM, Store

DOCUMENTS = 200


def ended(person):
    """Follow the page's stream until a turn has ended."""
    with person.http.stream("GET", f"/documents/{person.document}/state") as reply:
        next(it for it in reply.iter_lines() if '"kind":"end"' in it)


def crowd(label, machine, servers, kill=False):
    """Every turn reads and edits its document, and none may end until all have edited."""
    everyone, waiting = threading.Event(), set()

    def script(request):
        asked = request["messages"][1]["content"].rpartition(" ")[2]
        step = sum(it["role"] == "tool" for it in request["messages"])
        if step < 2:
            return [call("read_plan"), append(1, f"Added {asked}.")][step]
        waiting.add(asked)
        everyone.wait(300)
        return "Done."

    machine.server.scripts["big"] = script
    ada = servers[0].sign_in()
    people = [ada.at(servers[it % len(servers)]).create("Typed.") for it in range(DOCUMENTS)]
    processes = [psutil.Process(it.process.pid) for it in servers]
    began, used = time.monotonic(), -sum(sum(it.cpu_times()[:2]) for it in processes)
    with ThreadPoolExecutor(DOCUMENTS) as pool:
        list(pool.map(lambda it: it.act("say", text=f"@planner add {it.document}"), people))
        until(lambda: len(waiting) == DOCUMENTS, 300)
        memory = max(it.memory_info().rss for it in processes)
        if kill:
            used += sum(processes.pop().cpu_times()[:2])
            servers[-1].close(signal.SIGKILL)
            people = [it.at(servers[0]) for it in people]
        everyone.set()
        list(pool.map(ended, people))
    seconds = time.monotonic() - began
    used += sum(sum(it.cpu_times()[:2]) for it in processes)
    right = sum(
        it.source() == f"Typed.\n\nAdded {it.document}.\n"
        and [end["status"] for end in it.entries("end")] == ["ok"]
        for it in people
    )
    print(
        f"{label}: {right} of {DOCUMENTS} turns ended once, with one edit, in {seconds:.1f} s; "
        f"{1000 * used / DOCUMENTS:.0f} ms of server CPU a turn; "
        f"{memory >> 20} MiB in the largest process"
    )
    assert right == DOCUMENTS


def commit_many_files(machine):
    """The Planner reads commits, so they need not be on the disk."""
    lines = ["commit refs/heads/main", "committer A <a@example.com> 0 +0000", "data 0"]
    for number in range(FILES):
        text = f"value = {number}\n" * 20
        path = f"package{number // 2000}/part{number // 50}/module{number}.py"
        lines += [f"M 644 inline {path}", f"data {len(text)}", text]
    machine.git("init", "-q", "-b", "main")
    stream = "\n".join(lines).encode()
    subprocess.run(["git", "fast-import", "--quiet"], input=stream, cwd=machine.project, check=True)


def large(machine, own):
    commit_many_files(machine)
    browser = own(launch_chromium(own.enter_context(sync_playwright())))
    watch = Stopwatch(page := browser.new_page())
    with watch.timed("Start-up"):
        hosted = own(Hosted(machine, None, "--local", "."))
        watch.server = psutil.Process(hosted.process.pid)
    blocks = (f"Block {it}, with **bold**. " + "word " * 25 for it in range(1500))
    small = hosted.owner().create("One.", "local").document
    long = hosted.owner().create("\n\n".join(blocks), "local").document
    store = Store(str(next(machine.state.rglob("plans.sqlite"))))
    with contextlib.closing(store.sql):
        for number in range(CONVERSATIONS):
            store.create("local", f"Plan {number}")
        for number in range(STEPS):
            store.log(long, ROOM, MessageAdded(f"Message {number}. " * 10, "user"), "you")

    with watch.timed("The list of 10,000 plans"):
        page.goto(hosted.url)
        watch.shows("a.item")
    for name, document in (("one block", small), ("1,500 blocks and 5,000 messages", long)):
        with watch.timed(f"Opening {name}"):
            page.evaluate(f"location.hash = '#/d/{document}'")
            watch.shows(".block", "One." if document == small else "Block 1499")
        watch.keys(page.locator(".sheet textarea"), "in the plan")
        with watch.timed("Saving a block"):
            page.keyboard.press("Control+Enter")
            watch.shows(".block", "Typing goes on")
        watch.keys(page.locator("#message"), "in the chat")

    page.evaluate(f"location.hash = '#/d/{small}'")
    watch.shows(".ideas")
    turns = {
        "no tool": [],
        "a read": [call("read_repository_file", path="package0/part0/module0.py")],
        "a listing": [call("list_repository_tree", prefix="package99/")],
        "a search with no match": [call("search_repository", terms="quokka")],
        "a search that every file matches": [call("search_repository", terms="value")],
    }
    for number, (name, calls) in enumerate(turns.items()):
        machine.server.script("big", *calls, f"Seen {number}.")
        with watch.timed(f"A turn on 200,000 files, with {name}"):
            send(page, "@planner look")
            watch.shows(".reply", f"Seen {number}.")
        page.locator(".activity").wait_for(state="detached")
    print(f"  Memory: {watch.server.memory_info().rss >> 20} MiB")


def crowds(machine, own):
    github = own(GitHub())
    with contextlib.closing(Hosted(machine, github)) as alone:
        crowd("SQLite, one process", machine, [alone])
    if not programs():
        return print("PostgreSQL is not installed.")
    url = own(Postgres()).new_database()
    pair = [own(Hosted(machine, github, DATABASE_URL=url)) for _ in range(2)]
    crowd("PostgreSQL, two processes", machine, pair)
    return crowd("PostgreSQL, one of two killed in mid-turn", machine, pair, kill=True)


class Owner(contextlib.ExitStack):
    def __call__(self, thing):
        return self.enter_context(contextlib.closing(thing))


def main(wanted):
    for part in (large, crowds):
        if part.__name__ in wanted or not wanted:
            with tempfile.TemporaryDirectory() as folder, Owner() as own:
                part(Machine(Path(folder).resolve(), own(Scripted())), own)


if __name__ == "__main__":
    main(sys.argv[1:])
