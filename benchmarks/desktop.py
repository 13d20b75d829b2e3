"""The desktop app in Chromium: starting, opening, typing and streaming. The models are scripted."""

import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import psutil
from playwright.sync_api import sync_playwright

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.browser import launch_chromium
from support.desktop import Desktop, button, editor, send
from support.machine import Machine
from support.scripted import Say, Scripted, by_task, delegate, task, write

from atomic_agent.core import events as on
from atomic_agent.core.messages import Assistant
from atomic_agent.store.sessions import Session, Sessions

REPLY = "Step {0} is **done**.\n\n```python\ndef step_{0}(x):\n    return x + {0}\n```\n\n- a\n- b"
# From each key's own time to the frame after it.
WATCH_KEYS = """() => {
  window.lags = [];
  addEventListener("keydown", ({ timeStamp }) =>
    requestAnimationFrame(() => setTimeout(() => lags.push(performance.now() - timeStamp))));
}"""


def store(machine, name, turns):
    def events():
        for number in range(turns):
            yield on.TurnStarted(f"Do step {number}.")
            yield on.ModelReplied(Assistant(REPLY.format(number)))
            yield on.TurnFinished("ok", REPLY.format(number))

    session = Session(name, str(machine.project), name, 0, 0)
    with closing(Sessions(str(machine.state))) as sessions:
        sessions.insert(session, ((0.0, it) for it in events()))


def timed(label, action):
    began = time.perf_counter()
    result = action()
    print(f"{label}: {1000 * (time.perf_counter() - began):.0f} ms")
    return result


def measure(machine, page):
    for number in range(500):
        store(machine, f"old{number}", 1)
    store(machine, "short", 5)
    store(machine, "long", 1000)

    def start():
        app = Desktop(machine, "--no-window")
        page.goto(app.url)
        editor(page).wait_for()
        return app

    def show(name, turns):
        page.evaluate(f"location.hash = '#/chat/{name}'")
        page.wait_for_function(
            "text => document.querySelector('.transcript')?.textContent.includes(text)",
            arg=f"Step {turns - 1} is",
        )

    with closing(timed("From the command to the editor, 500 conversations", start)) as app:
        timed("Opening 10 messages", lambda: show("short", 5))
        timed("Opening 2,000 messages", lambda: show("long", 1000))

        names = [f"part{it}" for it in range(4)]
        source = "".join(f"def f{it}(x):\n    return x * {it}\n" for it in range(1500))
        slow = {it: [Say(calls=write(f"{it}.py", source).calls, pace=0.03)] for it in names}
        machine.server.scripts["small"] = by_task(**slow)
        machine.server.script("big", delegate(*(task(it, [f"{it}.py"]) for it in names)))
        send(page, "Write the parts.")
        page.get_by_text("writing").first.wait_for()
        page.evaluate(WATCH_KEYS)
        server, began = psutil.Process(app.process.pid), time.perf_counter()
        before = sum(server.cpu_times()[:2])
        page.keyboard.type("Typing while four workers stream, with 2,000 messages. " * 2, delay=30)
        load = (sum(server.cpu_times()[:2]) - before) / (time.perf_counter() - began)
        lags = page.evaluate("lags")
        print(
            f"Key to frame, four workers streaming: median {statistics.median(lags):.0f} ms, "
            f"95th percentile {statistics.quantiles(lags, n=20)[-1]:.0f} ms"
        )
        print(f"The server meanwhile, the turn included: {load:.0%} of a core")
        button(page, "Allow once").wait_for()
        timed(
            "Reloading, with a card of 12,000 lines",
            lambda: (page.reload(), button(page, "Allow once").wait_for()),
        )
        print(f"The server's memory: {server.memory_info().rss >> 20} MiB")


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Scripted()) as server,
        sync_playwright() as playwright,
    ):
        browser = launch_chromium(playwright)
        measure(Machine(Path(folder).resolve(), server), browser.new_page())


if __name__ == "__main__":
    main()
