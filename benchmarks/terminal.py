"""How soon the terminal UI takes typing, and how fast it answers under load and at scale.

The installed command runs on a real pseudo-terminal of 120x40. A time ends when the typed
character, or the answer, is written back to that terminal. The models are scripted.

Name parts to run only those: echoes, files, conversations, steps, cards, paste.
`LARGE_PROJECT` may name a folder that `large.many_files` has filled, to save making one.
"""

import fcntl
import itertools
import os
import pty
import select
import statistics
import struct
import sys
import tempfile
import termios
import time
from contextlib import closing, contextmanager
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support import large
from support.machine import Machine
from support.scripted import Say, Scripted, call, delegate, shell, task, write

from atomic_agent.core.events import ModelReplied, TurnFinished, TurnStarted
from atomic_agent.core.messages import Assistant
from atomic_agent.store.sessions import Session, Sessions

STARTS, KEYS, MESSAGES, WORKERS = 5, 120, 2000, 4
REPLY = "Step {0} is **done**.\n\n- one\n- two\n\n```python\ndef step_{0}():\n    return {0}\n```"
END, PASTE = "\x1b[F", "\x1b[200~{}\x1b[201~"
LETTERS = (chr(point).encode() for point in itertools.count(0x4E00))  # each is typed only once


class Stream(Say):
    """Text, a token at a time."""

    def events(self):
        for at in range(0, len(self.text), 4):
            yield {"choices": [{"index": 0, "delta": {"content": self.text[at : at + 4]}}]}
        yield from Say(finish="stop").events()


class Terminal:
    def __init__(self, master, process):
        self.master, self.process = master, process

    def wait(self, wanted, seconds=60):
        seen, deadline = b"", time.perf_counter() + seconds
        while wanted is None or wanted not in seen:
            left = deadline - time.perf_counter()
            if left <= 0 or not select.select([self.master], [], [], left)[0]:
                assert wanted is None, f"{wanted} never came"
                return
            seen = seen[-100:] + os.read(self.master, 1 << 16)

    def echo(self):
        letter, began = next(LETTERS), time.perf_counter()
        os.write(self.master, letter)
        self.wait(letter)
        return 1000 * (time.perf_counter() - began)

    def time(self, keys, wanted):
        self.wait(None, 0.1)
        left, began = memoryview(keys.encode()), time.perf_counter()
        while left:
            left = left[os.write(self.master, left) :]
        self.wait(wanted.encode())
        return f"{1000 * (time.perf_counter() - began):,.0f} ms"

    @property
    def memory(self):
        return f"{psutil.Process(self.process.pid).memory_info().rss / 2**20:.0f} MiB"

    def typing(self, keys=KEYS):
        times = []
        for number in range(keys):
            times.append(self.echo())
            self.wait(None, 0.05)
            if number % 50 == 49:
                os.write(self.master, b"\x15")
        os.write(self.master, b"\x15")
        return times


@contextmanager
def opened(machine, *flags):
    master, slave = pty.openpty()
    fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 40, 120, 0, 0))
    modes = termios.tcgetattr(slave)
    modes[3] &= ~termios.ECHO  # so that only the program can write a key back
    termios.tcsetattr(slave, termios.TCSANOW, modes)
    env = machine.env | {"TERM": "xterm-256color"}
    process = machine.start(*flags, stdin=slave, stdout=slave, stderr=slave, env=env)
    terminal = Terminal(master, process)
    try:
        yield terminal
    finally:
        process.terminate()
        while process.poll() is None:
            terminal.wait(None, 0.05)
        os.close(master)
        os.close(slave)


def starts(machine, *flags):
    times, cpu = [], []
    for _ in range(STARTS + 1):
        began = time.perf_counter()
        with opened(machine, *flags) as terminal:
            terminal.echo()
            times.append(1000 * (time.perf_counter() - began))
            cpu.append(1000 * sum(psutil.Process(terminal.process.pid).cpu_times()[:2]))
    return f"{statistics.median(times[1:]):.0f} ms ({statistics.median(cpu[1:]):.0f} ms of CPU)"


def spread(times):
    p95 = statistics.quantiles(times, n=20)[-1]
    return f"median {statistics.median(times):.0f} ms, p95 {p95:.0f} ms, worst {max(times):.0f} ms"


def long_conversation(machine):
    events = []
    for number in range(MESSAGES // 2):
        text = REPLY.format(number)
        turn = TurnStarted(f"Do step {number}."), ModelReplied(Assistant(text)), TurnFinished("ok")
        events += [(0.0, event) for event in turn]
    with closing(Sessions(str(machine.state))) as store:
        store.insert(Session("long", str(machine.project), "Long", 0, 0), events)


def echoes(machine, server):
    print(f"Ready for typing: {starts(machine)}")
    long_conversation(machine)
    print(f"Ready for typing, {MESSAGES:,} messages: {starts(machine, '--continue')}")
    tasks = [task(f"t{number}", [f"t{number}.py"]) for number in range(WORKERS)]
    code = "```python\n" + "def step(ball, dt):\n    return ball.x + ball.v * dt\n" * 2000
    table = "|File|Lines|Verdict|\n|-|-|-|\n" + "|`ball.py`|120|It is **fine** as it is|\n" * 500
    server.script("big", delegate(*tasks), Stream(code, pace=0.01), Stream(table, pace=0.01))
    server.scripts["small"] = lambda _: Stream(code, pace=0.01)
    with opened(machine, "--continue") as terminal:
        terminal.echo()
        terminal.wait(None, 1)
        print(f"A key, {MESSAGES:,} messages, idle: {spread(terminal.typing(KEYS // 3))}")
        terminal.time("Go\r", f"{WORKERS} working")
        times = terminal.typing()
        assert len(server.sent("small")) == WORKERS and not server.hung_up.is_set()
        print(f"A key, and {WORKERS} workers at 100 tokens a second each: {spread(times)}")
        for name in ("block of code", "table"):
            terminal.time("\x1b", "Stopped")
            terminal.time("Go\r", "Writing")
            print(f"A key, while a long {name} streams: {spread(terminal.typing())}")
        print(f"Memory at the end: {terminal.memory}")


def files(machine, server):
    folder = os.environ.get("LARGE_PROJECT") or (large.many_files(machine) and machine.project)
    with opened(machine, "--workspace", folder) as terminal:
        terminal.echo()
        terminal.wait(None, 1)
        first = terminal.time("\x15@module19999", "module199990.py")
        terminal.time("\x15", "describe")
        os.write(terminal.master, b"@mod")
        keys = spread(terminal.typing(40))  # none matches, so every path is looked at each time
        print(f"{large.FILES:,} files: the first offer after @ {first}; a key after @: {keys}")


def conversations(machine, server):
    large.many_conversations(machine, turns=1, steps=1)
    with opened(machine) as terminal:
        terminal.echo()
        terminal.wait(None, 1)
        recall = terminal.time("\x15\x1b[A", "9999.")
        listed = terminal.time("\x1b[B/sessions\r", "Conversations")
        terminal.time("nonesuch", "Search all")
        searched = terminal.time("\r", "No conversation")
    print(f"{large.CONVERSATIONS:,} conversations: ↑ {recall}, /sessions {listed}, ", end="")
    print(f"a search of all {searched}")


def steps(machine, server):
    large.long_conversation(machine)
    print(f"{large.STEPS:,} steps: ready for typing {starts(machine, '--continue')}", end="")
    with opened(machine, "--continue") as terminal:
        terminal.echo()
        terminal.wait(None, 1)
        unfolded, top = terminal.time("\x0f", "some output"), terminal.time("\x1b[1;5H", "Atomic")
        print(f", unfolding all {unfolded}, to the top {top}, {terminal.memory}")


def cards(machine, server):
    path = large.large_file(machine)
    lines = "".join(f"value_{number} = {number}\n" for number in range(45_000))
    many = "mkdir out; for n in $(seq 2000); do seq 100 > out/$n.txt; done; echo LAST > out/z.txt"
    jobs = {
        f"An edit of {large.MEGABYTES} MB": call("fs_edit", path=path, old="needle", new="pin"),
        "A new file of 45,000 lines": write("lines.py", f"{lines}LAST\n"),
        "A new file of one 900 kB line": write("line.js", "var a=1; " * 100_000 + "LAST"),
        "2,000 new files of 100 lines": delegate(task("many", ["out/**"])),
    }
    server.script("small", shell(many))
    for name, reply in jobs.items():
        server.script("big", reply)
        with opened(machine, *["--solo"] * ("2,000" not in name)) as terminal:
            terminal.echo()
            terminal.wait(None, 1)
            card = terminal.time("\x15Go\r", "Allow once")
            end = "" if " MB" in name else f", its end {terminal.time(END, 'LAST')}"
            done = terminal.time("y", "changed")
            keys = max(terminal.typing(10))
            print(f"{name}: the card {card}{end}, applied {done}, ", end="")
            print(f"then the worst key {keys:.0f} ms, {terminal.memory}")


def paste(machine, server):
    server.script("big", "Got it.")
    with opened(machine, "--solo") as terminal:
        terminal.echo()
        text = "a line of a long log\n" * 50_000
        print(f"A paste of 1 MB: {terminal.time(PASTE.format(text), '50,000 lines')}")


def main():
    parts = {it.__name__: it for it in (echoes, files, conversations, steps, cards, paste)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder, closing(Scripted()) as server:
            parts[name](Machine(Path(folder).resolve(), server), server)


if __name__ == "__main__":
    main()
