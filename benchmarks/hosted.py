"""The hosted Planner under load. The model and GitHub are scripted, so this is a simulation."""

import contextlib
import json
import signal
import statistics
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from support.github import GitHub
from support.hosted import Hosted, append
from support.machine import Machine, until
from support.postgres import Postgres, programs
from support.scripted import Scripted, call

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


def latencies(machine, hosted):
    def median(action):
        times = []
        for number in range(15):
            began = time.monotonic()
            action(number)
            times.append(time.monotonic() - began)
        return f"{1000 * statistics.median(times):.0f} ms"

    ada = hosted.sign_in()
    for blocks in (10, 1500):
        ada.create(
            "\n\n".join(f"Block {it}, with **bold**. " + "word " * 25 for it in range(blocks))
        )
        with ada.http.stream("GET", f"/documents/{ada.document}/state") as reply:
            frames = (json.loads(it[6:]) for it in reply.iter_lines() if it.startswith("data: "))

            def edit(number, frames=frames):
                ada.act("write", block=f"b{number}", text="More.")
                next(it for it in frames if f"block/b{number}" in it["put"])

            next(frames)
            shown = median(edit)
        print(f"{blocks} blocks: opening {median(lambda _: ada.state())}, edit to page {shown}")
    machine.server.script("big")
    fresh = [ada.at(hosted).create() for _ in range(15)]
    turn = median(lambda it: (fresh[it].act("say", text="@planner hello"), ended(fresh[it])))
    print(f"From a message to the end of a turn of one request: {turn}")


def main():
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:

        def own(thing):
            return stack.enter_context(contextlib.closing(thing))

        machine, github = Machine(Path(folder).resolve(), own(Scripted())), own(GitHub())
        began = time.monotonic()
        alone = own(Hosted(machine, github))
        print(f"Start-up: {time.monotonic() - began:.1f} s")
        latencies(machine, alone)
        crowd("SQLite, one process", machine, [alone])
        alone.close()
        if not programs():
            return print("PostgreSQL is not installed.")
        url = own(Postgres()).new_database()
        pair = [own(Hosted(machine, github, DATABASE_URL=url)) for _ in range(2)]
        crowd("PostgreSQL, two processes", machine, pair)
        return crowd("PostgreSQL, one of two killed in mid-turn", machine, pair, kill=True)


if __name__ == "__main__":
    main()
