"""Fusion turns with faults thrown in, and what has to be true after each of them.

Each turn sets two files to a new value, in two tasks that only pass together.
"""

import contextlib
import json
import random
import threading
import time
from collections import Counter

from atomic_agent.core.events import TurnStarted
from atomic_agent.store.sessions import Sessions
from support.machine import Machine, finish, until
from support.scripted import Say, Scripted, call, delegate, in_turn, shell, task, write

FAULTS = ["none", "stream", "stream", "nonsense", "nonsense", "server", "kill", "kill", "twin"]
BROKEN_STREAMS = [
    Say("half a sen", finish=None),
    Say("late", delay=1.5),
    Say("slow down", status=429),
    Say(status=500),
]
NONSENSE = [
    Say(),
    Say("Everything is done and verified."),
    Say(calls=(("fs_write", '{"path": "a", "content": "PLANN'),), finish="length"),
    Say(calls=(("fusion_delegate", "[1, 2"),)),
    Say(calls=(("", ""),)),
    call("fusion_delegate", tasks=[{"id": 5}]),
    call("tool_call", name="fs.write", arguments={"path": "planner", "content": "x"}),
    write("planner", "x"),
    shell("echo x > planner; rm a"),
    Say('<tool_call>{"name": "fs_write", "arguments": {"path": "planner", "content": "x"}}'),
]


class Soak:
    def __init__(self, folder, seed, fill_disk=None):
        self.random = random.Random(seed)
        self.machine = Machine(folder, Scripted())
        self.machine.put({"a": "0", "b": "0"})
        self.fill_disk = fill_disk  # a context manager that leaves so many bytes free
        self.tally = Counter()
        self.started = 0

    def run(self, turns):
        for number in range(1, turns + 1):
            fault = self.random.choice(FAULTS + ["disk"] * bool(self.fill_disk))
            try:
                self._turn(str(number), fault)
            except AssertionError as error:
                raise AssertionError(f"turn {number}, fault {fault}: {error}") from error
        with contextlib.closing(Sessions(str(self.machine.state))) as sessions:
            events = [event for it in sessions.list() for event in sessions.events(it.id)]
        assert sum(isinstance(event, TurnStarted) for event in events) >= self.started
        return self.tally

    def _turn(self, value, fault):
        machine, chance = self.machine, self.random
        server = machine.server = self._server(fault)
        machine.configure()
        config = machine.state / "config.toml"
        config.write_text(config.read_text().replace("base_url", "timeout = 1\nbase_url"))
        values = [value, f"{value}-twin"] if fault == "twin" else [value]
        going_on = (
            ["--continue"] if self.started and fault != "twin" and chance.random() < 0.5 else []
        )
        free = chance.randrange(200_000)
        with self.fill_disk(free) if fault == "disk" else contextlib.nullcontext():
            flags = ["run", "--json", "--mode", "auto", *going_on]
            processes = [machine.start(*flags, f"Set ={it}=") for it in values]
            if fault in ("kill", "server"):
                wanted = chance.randrange(1, 6)
                until(lambda: len(server.requests) >= wanted or processes[0].poll() is not None)
                time.sleep(chance.random() * 0.08)
                processes[0].kill() if fault == "kill" else server.close()
            endings = [finish(process) for process in processes]
        server.close()
        assert machine.cli("config", "path").code == 0  # any command repairs
        self._check(values, endings, fault)

    def _check(self, values, endings, fault):
        tree = self.machine.tree()
        assert tree.keys() == {"a", "b"}, f"a stray or missing file: {sorted(tree)}"
        assert tree["a"] == tree["b"], f"a mixed tree: {tree}"
        until(lambda: not self.machine.processes(), 10)
        for value, ended in zip(values, endings, strict=True):
            kinds = [json.loads(it)["type"] for it in ended.out.splitlines(True) if it[-1] == "\n"]
            self.started += "turn.started" in kinds
            if ended.code == 0 and "delegation.started" in kinds:
                assert tree["a"] in values and "changes.applied" in kinds, f"a false ok: {tree}"
            if fault == "none":
                assert (ended.code, tree["a"]) == (0, value), ended.err
            assert ended.code in (0, 1) or fault == "kill", ended.err
            self.tally[fault, ended.code] += 1

    def _server(self, fault):
        server, lock, scripts = Scripted(), threading.Lock(), {}
        odd = {"stream": BROKEN_STREAMS, "nonsense": NONSENSE}.get(fault)
        chance = random.Random(self.random.random())

        def answer(request):
            said = [it["content"] for it in request["messages"] if "Set =" in (it["content"] or "")]
            value = said[-1].split("=")[1]
            name = "plan" if request["model"] == "big" else "a" if "<a>" in said[-1] else "b"
            with lock:
                if odd and chance.random() < 0.4:
                    return chance.choice(odd)
                check = f"grep -qx {value} a && grep -qx {value} b"
                plan = delegate(task("a", ["a"]), task("b", ["b"]), checks=[check], final=True)
                script = in_turn(plan if name == "plan" else write(name, value))
                return scripts.setdefault((value, name), script)(request)

        server.scripts = {"big": answer, "small": answer}
        return server
