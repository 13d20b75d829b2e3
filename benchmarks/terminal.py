"""How soon the terminal UI takes typing, and how fast it echoes under load.

The installed command runs on a real pseudo-terminal of 120x40. A time ends when the typed
character is written back to that terminal. The models are scripted.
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

from support.machine import Machine
from support.scripted import Say, Scripted, delegate, task

from atomic_agent.core.events import ModelReplied, TurnFinished, TurnStarted
from atomic_agent.core.messages import Assistant
from atomic_agent.store.sessions import Session, Sessions

STARTS, KEYS, MESSAGES, WORKERS = 10, 200, 2000, 4
REPLY = "Step {0} is **done**.\n\n- one\n- two\n\n```python\ndef step_{0}():\n    return {0}\n```"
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

    def typing(self):
        times = []
        for number in range(KEYS):
            times.append(self.echo())
            self.wait(None, 0.05)
            if number % 50 == 49:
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


def main():
    with tempfile.TemporaryDirectory() as folder, closing(Scripted()) as server:
        machine = Machine(Path(folder).resolve(), server)
        print(f"Ready for typing: {starts(machine)}")
        long_conversation(machine)
        print(f"Ready for typing, {MESSAGES:,} messages: {starts(machine, '--continue')}")
        tasks = [task(f"t{number}", [f"t{number}.py"]) for number in range(WORKERS)]
        code = "```python\n" + "def step(ball, dt):\n    return ball.x + ball.v * dt\n" * 2000
        server.script("big", delegate(*tasks), Stream(code, pace=0.01))
        server.scripts["small"] = lambda _: Stream(code, pace=0.01)
        with opened(machine, "--continue") as terminal:
            terminal.echo()
            terminal.wait(None, 1)
            print(f"A key, {MESSAGES:,} messages, idle: {spread(terminal.typing())}")
            os.write(terminal.master, b"Go\r")
            terminal.wait(f"{WORKERS} working".encode())
            times = terminal.typing()
            assert len(server.sent("small")) == WORKERS and not server.hung_up.is_set()
            print(f"A key, and {WORKERS} workers at 100 tokens a second each: {spread(times)}")
            os.write(terminal.master, b"\x1b")
            terminal.wait(b"Stopped")
            os.write(terminal.master, b"Go\r")
            terminal.wait(b"Writing")
            print(f"A key, while a long block of code streams: {spread(terminal.typing())}")
            memory = psutil.Process(terminal.process.pid).memory_info().rss
            print(f"Memory at the end: {memory / 2**20:.0f} MiB")


if __name__ == "__main__":
    main()
