"""The real server's tokens a second as it rewrites code: by build, and with n-gram speculation."""

import asyncio
import os
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

import psutil
from support.local import MODEL, served, store

from atomic_agent.core.log import Log
from atomic_agent.core.model import Request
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

    async def timed(messages, most):
        request = Request(prompts.SYSTEM, messages, max_output=most, temperature=0)
        began, cpu = time.monotonic(), sum(server.cpu_times()[:2])
        *_, reply = [it async for it in model.stream(request)]
        wall, cpu = time.monotonic() - began, sum(server.cpu_times()[:2]) - cpu
        tokens = reply.usage.output if most > 1 else reply.usage.input - reply.usage.cached
        return f"{tokens} tokens at {tokens / wall:.0f} a second ({tokens / cpu:.0f} by CPU time)"

    for excerpt, goal in zip(definitions(entire("rows.py", CODE)), GOALS, strict=True):
        messages = prompts.messages(excerpt, prompts.Job(goal), "mend")
        print(
            f"  reads {await timed(messages, 1)}; writes {await timed(messages, 200)}", flush=True
        )
    await model.close()


CONDA = store() / "llama.cpp" / "conda-9222" / "bin"
SETTINGS = {
    "as installed": {},
    "with n-gram speculation": {"LLAMA_ARG_SPEC_TYPE": "ngram-simple"},
    "conda-forge's build as it comes": {"PATH": f"{CONDA}:{os.defpath}"},
}
for name, variables in SETTINGS.items():
    print(name)
    with served(**variables) as machine:
        asyncio.run(rewrite(str(machine.state)))
