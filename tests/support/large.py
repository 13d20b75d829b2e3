"""Inputs of ten times the usual size, for the benchmarks of every interface."""

from contextlib import closing

from atomic_agent.core.events import ModelReplied, ToolFinished, TurnFinished, TurnStarted
from atomic_agent.core.messages import Assistant
from atomic_agent.store.sessions import Session, Sessions
from support.bare import calling

FILES, MEGABYTES, CONVERSATIONS, STEPS = 200_000, 100, 10_000, 5_000


def many_files(machine, count=FILES):
    """Returns the path of the one file that holds `needle = 1`."""
    for number in range(count):
        folder = machine.project / f"package{number // 2000}" / f"part{number // 50}"
        if number % 50 == 0:
            folder.mkdir(parents=True)
        (folder / f"module{number}.py").write_text(f"value = {number}\n" * 20)
    machine.put({"package0/target.py": "value = 0\nneedle = 1\n"})
    machine.git("init", "-q")
    return "package0/target.py"


def large_file(machine, megabytes=MEGABYTES):
    """Returns the path of a file with `needle = 1` in its middle."""
    half = "".join(f"value_{number:09} = 1234567\n" for number in range(megabytes * 10**6 // 52))
    machine.put({"data.txt": f"{half}needle = 1\n{half}"})
    return "data.txt"


def many_conversations(machine, count=CONVERSATIONS, turns=2, steps=10):
    """Returns their ids, the newest last."""

    def events(number):
        for turn in range(turns):
            yield number, TurnStarted(f"Request {turn} of conversation {number}. " * 8)
            for step in range(steps):
                reply = calling("fs.read", path=f"file{step}")
                yield number, ModelReplied(reply)
                yield number, ToolFinished(reply.calls[0].id, "fs.read", "some output\n" * 100)
            yield number, ModelReplied(Assistant("Done."))
            yield number, TurnFinished("ok", "Done.", ids[number])

    ids = [f"{number:012x}" for number in range(count)]
    with closing(Sessions(str(machine.state))) as sessions, sessions.transaction():
        for number, id in enumerate(ids):
            session = Session(id, str(machine.project), "Title", number, number)
            sessions.insert(session, events(number))
    return ids


def long_conversation(machine, steps=STEPS):
    """Returns its id."""
    return many_conversations(machine, 1, turns=steps // 50, steps=50)[0]
