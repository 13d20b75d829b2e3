"""The SDK, the HTTP API and ACP, small and at ten times the usual size.

The model is scripted, so this is a simulation. Each row has the time that the client waited, and
the CPU time and the peak memory so far of the agent's process. Name parts (small, files, large,
conversations, steps, sealed) to run only those.
"""

import re
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support import large as inputs
from support.machine import Machine, finish
from support.protocols import Acp, Api
from support.scripted import Say, Scripted, call, delegate, task

# A host program that runs each line of its input.
HOST = """
import ast, asyncio, inspect, json, sys
from atomic_agent import Harness, HostTool, ModelSettings, Provider

async def main(names):
    print(flush=True)
    for line in sys.stdin:
        job = eval(compile(line, "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names)
        if inspect.isawaitable(job):
            await job
        print(flush=True)

asyncio.run(main(globals()))
"""
AUTO = ("--mode", "auto")
# So many files take longer to delete from a disk than all the rest, and are read from its cache.
MEMORY = "/dev/shm" if Path("/dev/shm").is_dir() else None


class Sdk:
    def __init__(self, machine):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        place = {"cwd": machine.project, "env": machine.env, "text": True}
        self.process = subprocess.Popen([sys.executable, "-c", HOST], **pipes, **place)
        self.process.stdout.readline()

    def do(self, line):
        print(line, file=self.process.stdin, flush=True)
        assert self.process.stdout.readline(), self.process.stderr.read()

    def open(self, **settings):
        self.do(f"from atomic_agent import Agent; agent = Agent(mode='auto', **{settings})")

    def turn(self, text):
        self.do(f"assert (await agent.run({text!r})).status == 'ok'")

    def close(self):
        finish(self.process)


def measure(label, client, job, *arguments, **keywords):
    """Without a client, the job starts one."""
    before, began = cpu(client) if client else 0, time.perf_counter()
    result = job(*arguments, **keywords)
    wall, client = time.perf_counter() - began, client or result
    status = Path(f"/proc/{client.process.pid}/status").read_text()
    peak = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) >> 10
    label = f"{type(client).__name__.upper()}: {label}"
    print(f"  {label:<46}{wall:7.3f} s{cpu(client) - before:6.2f} s CPU{peak:5} MiB", flush=True)
    return result


def cpu(client):
    return sum(psutil.Process(client.process.pid).cpu_times()[:4])


def turn(machine, client, label, *replies, small=(), text="Go.", **more):
    machine.server.script("big", *replies)
    machine.server.script("small", *small)
    machine.server.requests.clear()
    result = measure(label, client, client.turn, text, **more)
    if isinstance(client, Api):
        assert result[0] == 200 and '"error"' not in result[1], result[1][-2000:]
    elif isinstance(client, Acp):
        assert result["_meta"]["turn"]["status"] == "ok", result


def clients(machine):
    for kind, flags in ((Sdk, ()), (Api, AUTO), (Acp, AUTO)):
        with closing(measure("start", None, kind, machine, *flags)) as client:
            if kind is not Api:
                measure("open a conversation", client, client.open)
            yield client


def work(machine, path):
    """On a file that holds `needle = 1` once."""
    for number, client in enumerate(clients(machine), 1):
        new = f"needle = {number + 1}"
        edit = call("fs_edit", path=path, old=f"needle = {number}", new=new)
        job = delegate(task("t", [path], checks=[f"grep -q '{new}' {path}"]), final=True)
        turn(machine, client, "a first answer")
        turn(machine, client, "another")
        turn(machine, client, "a search", call("fs_search", pattern="needle"))
        turn(machine, client, "a read", call("fs_read", path=path))
        turn(machine, client, "a verified Fusion edit", job, small=[edit])
        assert new.encode() in (machine.project / path).read_bytes()
        if isinstance(client, Acp):
            measure("load it again", client, client.open, "load", sessionId=client.session)


def small(machine):
    """400 files"""
    work(machine, inputs.many_files(machine, 400))


def files(machine):
    """200,000 files, on tmpfs if there is one, where a durable write is free"""
    work(machine, inputs.many_files(machine))


def large(machine):
    """A 100 MB file"""
    work(machine, inputs.large_file(machine))


def conversations(machine):
    """10,000 conversations"""

    def every_page(acp):
        page, count = {}, 0
        while page.get("nextCursor") or not count:
            page = acp.ask("session/list", cursor=page.get("nextCursor"))
            count += len(page["sessions"])
        assert count >= inputs.CONVERSATIONS

    inputs.many_conversations(machine, steps=2)
    for client in clients(machine):
        turn(machine, client, "a first answer")
        if isinstance(client, Acp):
            measure("list a page", client, client.ask, "session/list")
            measure("list them all", client, every_page, client)


class Dribble(Say):
    def events(self):
        yield from [{"choices": [{"index": 0, "delta": {"content": "word "}}]}] * 10_000
        yield from super().events()


def steps(machine):
    """A conversation of 5,000 steps, and a reply of 10,000 pieces"""
    name = inputs.long_conversation(machine)
    machine.configure(tables="context = 4000000")  # so that all of it is sent
    for client in clients(machine):
        more = {"session": name} if isinstance(client, Api) else {}
        if isinstance(client, Sdk):
            measure("open the long one", client, client.open, session=name)
        elif isinstance(client, Acp):
            for how in ("load", "resume"):
                measure(f"{how} the long one", client, client.open, how, sessionId=name)
        turn(machine, client, "a turn in it", **more)
        turn(machine, client, "another", **more)
        assert len(machine.server.requests[0]["messages"]) > 2 * inputs.STEPS
        if isinstance(client, Api):
            roles = ("user", "assistant") * (inputs.STEPS // 2)
            earlier = [{"role": it, "content": "Some words. " * 100} for it in roles]
            turn(machine, client, "a request of 5,000 messages", earlier=earlier)
            turn(machine, client, "stream the reply", Dribble(), stream=True)
        else:
            client.open()
            turn(machine, client, "stream the reply", Dribble())


def sealed(machine):
    """The sealed harness"""
    server, left = machine.server, list(range(inputs.STEPS))

    def step(request):
        server.requests.clear()  # or they would all be kept
        if not (left and request.get("tools")):
            return "Done."
        reply = call("read", size=1200, step=left.pop())
        reply.usage = (sum(len(it["content"] or "") + 90 for it in request["messages"]) // 4, 0, 20)
        return reply

    settings = (
        f"providers={{'lab': Provider(base_url={server.url!r})}}, max_steps=10**6, "
        "models={'lab/big': ModelSettings(context=16_000)}, "
        "tools=[HostTool('read', 'Read.', {}, lambda it: 'word ' * (it['size'] // 5))]"
    )
    new, go = "session = harness.session()", "await session.run('Go.')"
    with closing(measure("start", None, Sdk, machine)) as sdk:
        for label, line, replies in [
            ("make a harness with a tool", f"harness = Harness(model='lab/big', {settings})", []),
            ("a first answer", f"{new}; {go}", []),
            ("a turn of 5,000 steps", f"{new}; {go}", [step] * 2 * inputs.STEPS),
            ("one more turn", go, []),
            ("its snapshot", "saved = session.snapshot()", []),
            ("a session from that", "session = harness.session(saved)", []),
            ("a turn in it", f"del saved; {go}", []),
            ("a tool result of 100 MB", f"{new}; {go}", [call("read", size=10**8)]),
            ("its snapshot", "saved = session.snapshot()", []),
            ("a session from that", "session = harness.session(saved)", []),
        ]:
            server.script("big", *replies)
            measure(label, sdk, sdk.do, line)
    assert not left
    with closing(measure("start", None, Acp, machine, "--sealed", "-m", "lab/big")) as acp:
        measure("open a conversation", acp, acp.open)
        turn(machine, acp, "a first answer")
        turn(machine, acp, "stream a reply of 10,000 pieces", Dribble())


for part in (small, files, large, conversations, steps, sealed):
    if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
        place = MEMORY if part is files else None
        with tempfile.TemporaryDirectory(dir=place) as scratch, closing(Scripted()) as scripted:
            print(part.__doc__, flush=True)
            part(Machine(Path(scratch).resolve(), scripted))
