"""The real server's time for rewriting code, with and without n-gram speculation."""

import asyncio
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

import psutil
from support.local import MODEL, served

from atomic_agent.core.log import Log
from atomic_agent.fusion.direct import prompts
from atomic_agent.fusion.direct.excerpts import definitions, entire
from atomic_agent.models.llama.managed import open_local, service
from atomic_agent.store.config import ModelSettings

CODE = '''\
def double(number):
    return number + 2


def parse_row(text):
    """The name and the numbers of one row."""
    name, _, rest = text.partition(":")
    numbers = []
    for piece in rest.split(","):
        piece = piece.strip()
        if not piece:
            continue
        if piece.startswith("#"):
            break
        numbers.append(int(piece))
    if not name:
        raise ValueError("the row has no name")
    return name.strip(), numbers
'''
GOALS = ["double should multiply by two.", "parse_row should use float, not int."]


async def rewrite(state):
    model = open_local(MODEL, state, Log(), ModelSettings())
    keeper = int((service(state, MODEL).folder / "alive.lock").read_text())
    (server,) = psutil.Process(keeper).children()
    for excerpt, goal in zip(definitions(entire("rows.py", CODE)), GOALS, strict=True):
        for _ in range(2):  # the second has its prompt cached, so that only the reply is timed
            began, cpu = time.monotonic(), sum(server.cpu_times()[:2])
            *_, reply = [
                it async for it in model.stream(prompts.request(excerpt, prompts.Job(goal), 0))
            ]
        wall, cpu = time.monotonic() - began, sum(server.cpu_times()[:2]) - cpu
        print(f"  {reply.usage.output} tokens: {wall:.1f} s, {cpu:.1f} s of CPU", flush=True)
    await model.close()


for kind in sys.argv[1:] or ("none", "ngram-simple"):
    print(kind)
    with served(LLAMA_ARG_SPEC_TYPE=kind) as machine:
        asyncio.run(rewrite(str(machine.state)))
