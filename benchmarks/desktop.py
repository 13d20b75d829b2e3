"""The desktop app in Chromium, at the usual size and at ten times that. The models are scripted.

Name parts to run only those.
"""

import sys
import tempfile
from contextlib import closing
from pathlib import Path

import psutil
from playwright.sync_api import sync_playwright

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support import large
from support.browser import launch_chromium
from support.desktop import Desktop, button, editor, link, send
from support.homes import claude_chat, put
from support.machine import Machine
from support.scripted import Say, Scripted, by_task, call, delegate, shell, task, write
from support.stopwatch import Stopwatch

from atomic_agent.core import events as on
from atomic_agent.core.messages import Assistant
from atomic_agent.store.sessions import Session, Sessions

REPLY = "Step {0} is **done**.\n\n```python\ndef step_{0}(x):\n    return x + {0}\n```\n\n- a\n- b"


class Bench(Stopwatch):
    def __init__(self, machine, page):
        super().__init__(page)
        self.machine, self.model, self.app = machine, machine.server, None

    def start(self, *flags):
        with self.timed("From the command to the editor"):
            self.app = Desktop(self.machine, "--no-window", *flags)
            self.server = psutil.Process(self.app.process.pid)
            self.page.goto(self.app.url)
            editor(self.page).wait_for()

    def close(self):
        if self.app:
            print(f"  Memory: {self.server.memory_info().rss >> 20} MiB")
            self.app.close()

    def open(self, name):
        self.page.evaluate(f"location.hash = '#/chat/{name}'")
        self.shows(".ended")

    def fusion_edit(self, path):
        edit = call("fs_edit", path=path, old="needle = 1", new="needle = 2")
        job = task("a", [path], checks=[f"grep -q 'needle = 2' {path}"])
        self.model.script("big", delegate(job, final=True))
        self.model.scripts["small"] = by_task(a=[edit])
        self.review("a verified Fusion edit")

    def review(self, what):
        with self.timed(f"To the card of {what}"):
            send(self.page, "Change it.")
            self.shows(".card.waiting .diff-file")
        with self.timed("Reloading with that card"):
            self.page.reload()
            self.shows(".card.waiting .diff-file")
        with self.timed("Applying it"):
            self.press(".card-foot button", "Allow once")
            self.shows(".ended")
        with self.timed("Its diff under Changes"):
            self.press(".tabs a", "Changes")
            self.shows(".viewer .diff-file")
        with self.timed("Undo"):
            self.press(".viewer-head button", "Undo")
            self.shows(".viewer-head .badge", "Undone")


def store(machine, name, turns):
    def events():
        for number in range(turns):
            yield on.TurnStarted(f"Do step {number}.")
            yield on.ModelReplied(Assistant(REPLY.format(number)))
            yield on.TurnFinished("ok", REPLY.format(number))

    session = Session(name, str(machine.project), name, 0, 0)
    with closing(Sessions(str(machine.state))) as sessions:
        sessions.insert(session, ((0.0, it) for it in events()))


def usual(bench):
    """500 conversations, one of 2,000 messages, and four workers"""
    for number in range(500):
        store(bench.machine, f"old{number}", 1)
    store(bench.machine, "long", 1000)
    bench.start()
    with bench.timed("Opening 2,000 messages"):
        bench.open("long")
    names = [f"part{it}" for it in range(4)]
    source = "".join(f"def f{it}(x):\n    return x * {it}\n" for it in range(1500))
    slow = {it: [Say(calls=write(f"{it}.py", source).calls, pace=0.03)] for it in names}
    bench.model.scripts["small"] = by_task(**slow)
    bench.model.script("big", delegate(*(task(it, [f"{it}.py"]) for it in names)))
    send(bench.page, "Write the parts.")
    bench.shows(".graph", "writing")
    bench.keys(editor(bench.page), "four workers streaming")
    bench.shows(".card.waiting")
    with bench.timed("Reloading with a card of 12,000 lines"):
        bench.page.reload()
        bench.shows(".card.waiting")


def conversations(bench):
    """10,000 conversations"""
    large.many_conversations(bench.machine, turns=1)
    bench.start()
    bench.model.script("big", Say(calls=call("fs_read", path="x" * 1999).calls * 30, pace=0.01))
    with bench.timed("A turn that streams for 4 s"):
        send(bench.page, "Read.")
        bench.shows(".ended")
    with bench.timed("More of the sidebar"):
        bench.press(".folder > button", "more")
        bench.shows(".folder li:nth-child(50)")
    with bench.timed("A search with no match"):
        bench.page.get_by_role("searchbox").fill("quokka")
        bench.shows(".folders > p")
    with bench.timed("A search with many"):
        bench.page.get_by_role("searchbox").fill("request")
        bench.shows(".folders li")
    with bench.timed("Cost and savings"):
        bench.press(".places a", "Cost and savings")
        bench.shows(".chart")


def steps(bench):
    """5,000 steps"""
    name = large.long_conversation(bench.machine)
    bench.machine.put({f"{it}.txt": f"line {it}\n" for it in range(990)})
    bench.start()
    with bench.timed("Opening it"):
        bench.open(name)
    with bench.timed("Earlier messages"):
        bench.press(".transcript > button", "earlier")
        bench.shows(".transcript > :nth-child(250)")
    bench.keys(editor(bench.page), "there")
    button(bench.page, "New conversation").click()
    bench.shows(".opening")
    bench.model.script("big", *(call("fs_read", path=f"{it}.txt") for it in range(990)))
    with bench.timed("Watching a turn of 990 steps"):
        send(bench.page, "Read them all.")
        bench.shows(".ended")
    bench.keys(editor(bench.page), "after it")


def reply(bench):
    """A reply of 90,000 characters"""
    bench.start()
    words = "\n\n".join(REPLY.format(it) for it in range(1000))
    pieces = [words[at : at + 200] for at in range(0, len(words), 200)]

    class Slow(Say):
        def events(self):
            yield from (next(Say(it).events()) for it in pieces)
            yield from Say().events()

    bench.model.script("big", Slow(pace=0.01))
    with bench.timed("Streaming it for 4.5 s"):
        send(bench.page, "Write at length.")
        bench.keys(editor(bench.page), "meanwhile")
        bench.shows(".ended")


def files(bench):
    """200,000 files"""
    path = large.many_files(bench.machine)
    bench.machine.put({"AGENTS.md": "Be brief."})
    bench.start()
    with bench.timed("From there to the trust prompt"):
        bench.shows(".card.trust")
    bench.press(".trust button", "Trust these files")
    bench.fusion_edit(path)


def file(bench):
    """A file of 100 MB"""
    path = large.large_file(bench.machine)
    bench.start()
    with bench.timed("Its refusal as an attachment"):
        bench.page.locator("[type=file]").set_input_files(bench.machine.project / path)
        bench.shows(".toast", "too large")
    bench.fusion_edit(path)


def diff(bench):
    """A change set of 1,000 new files, 40 MB"""
    bench.start()
    generate = "mkdir made; for n in $(seq 1000); do seq -f 'value_%g = 1' 2600 > made/$n.py; done"
    bench.model.script("big", delegate(task("a", ["made/**"]), final=True))
    bench.model.scripts["small"] = by_task(a=[shell(generate)])
    bench.review("that set")


def imports(bench):
    """Importing 5,000 conversations, 100 MB"""
    for number in range(5000):
        chat = claude_chat(*[f"Message of conversation {number}. " * 33] * 20)
        put(bench.machine.home, {f".claude/projects/p{number % 50}/{number}.jsonl": chat})
    bench.start()
    link(bench.page, "Settings").click()
    link(bench.page, "Import").click()
    with bench.timed("The preview"):
        button(bench.page, "Preview Claude Code").click()
        bench.shows("dialog", "to import")
    with bench.timed("The import"):
        bench.press("dialog button", "Import")
        bench.shows("dialog", "imported")


def main(wanted):
    with sync_playwright() as playwright:
        browser = launch_chromium(playwright)
        for part in (usual, conversations, steps, reply, files, file, diff, imports):
            if wanted and part.__name__ not in wanted:
                continue
            print(f"{part.__doc__} ({part.__name__})", flush=True)
            with (
                tempfile.TemporaryDirectory() as folder,
                closing(Scripted()) as server,
                browser.new_page() as page,
                closing(Bench(Machine(Path(folder).resolve(), server), page)) as bench,
            ):
                page.set_default_timeout(120_000)
                part(bench)


if __name__ == "__main__":
    main(sys.argv[1:])
