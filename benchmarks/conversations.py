"""Long conversations and many of them. The model is scripted, so the first part is a simulation."""

import asyncio
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.bare import Talk, calling
from support.wire import KINDS, Turn, Wire

from atomic_agent.core.events import ModelReplied, ToolFinished, TurnStarted
from atomic_agent.models.providers import build_model, make_price
from atomic_agent.store.sessions import Session, Sessions

STEPS, CONVERSATIONS = 500, 5000


async def steps(kind: str) -> None:
    """CPU time of the agent's own thread for each step, with 1 KB of tool output in each."""
    with closing(Wire()) as wire:
        wire.script = [Turn(calls=(("look", {"path": n, "size": 1000}),)) for n in range(STEPS)]
        settings = {"price": make_price(1, 1, 1), "context": 10**6}
        model = build_model("lab/m", kind=kind, base_url=wire.url(kind), **settings)
        talk, marks = Talk(model), []
        talk.log.subscribe(lambda it: type(it) is ToolFinished and marks.append(time.thread_time()))
        assert (await talk.say()).status == "ok"
        await model.close()
    early, late = ((marks[at + 50] - marks[at]) * 20 for at in (5, STEPS - 51))
    print(f"{kind}: {early:.2f} ms a step at first, {late:.2f} ms at step {STEPS}")


def conversation(number: int):
    for turn in range(5):
        yield number, TurnStarted(f"Request {turn} of conversation {number}. " * 8)
        for step in range(10):
            reply = calling("look", path=f"file{step}")
            yield number, ModelReplied(reply)
            yield number, ToolFinished(reply.calls[0].id, "look", "some output\n" * 300)


def store() -> None:
    with tempfile.TemporaryDirectory() as folder, closing(Sessions(folder)) as sessions:
        began = time.perf_counter()
        for number in range(CONVERSATIONS):
            sessions.insert(Session(str(number), "/", "", number, number), conversation(number))
        size = sum(it.stat().st_size for it in Path(folder).iterdir()) / 1e9
        print(f"{CONVERSATIONS} conversations, {size:.1f} GB: {time.perf_counter() - began:.1f} s")
        for name, job in {
            "list": lambda: sessions.list(limit=30),
            "open": lambda: sessions.open("17", "/"),
            "search with no match": lambda: sessions.search("absent"),
        }.items():
            began = time.perf_counter()
            job()
            print(f"{name}: {(time.perf_counter() - began) * 1000:.0f} ms")


for each in KINDS:
    asyncio.run(steps(each))
store()
