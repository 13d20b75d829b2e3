"""The share of workers' prompt tokens that the real server takes from its cache.

Three tasks run at once. Their checks cannot pass, so each is tried again. Then the server is
restarted, and a new task shows how much of the shared prefix it still has.
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from support.local import MODEL, replies, served
from support.scripted import delegate

SOURCES = {
    "sums": ("def total(values):\n    return max(values)\n", "total should add the values."),
    "names": ("def title(name):\n    return name\n", "title should capitalize the name."),
    "halves": ("def half(number):\n    return number\n", "half should divide by two."),
    "signs": ("def negate(number):\n    return number\n", "negate should change the sign."),
}


def share(usages):
    cached, sent = (sum(it[key] for it in usages) for key in ("cached", "input"))
    return f"{cached / sent:.0%} of {sent:,} tokens in {len(usages)} requests"


def turn(machine, names, style, checks):
    settings = f'[models."{MODEL}"]\nstyle = "{style}"\n[fusion]\nattempts = 2\nmax_steps = 2'
    machine.configure(tables=settings)
    machine.put({f"{name}.py": SOURCES[name][0] for name in names})
    tasks = [
        {"id": name, "goal": SOURCES[name][1], "files": [f"{name}.py"], "checks": checks}
        for name in names
    ]
    machine.server.script("big", delegate(*tasks))
    return replies(machine.turn("--worker", MODEL, prompt="Fix the helpers.")).values()


for style in ("direct", "tools"):
    # The 360M model rambles in a tool loop, and only its prompts matter here.
    with served(LLAMA_ARG_N_PREDICT="40") as machine:
        tasks = turn(machine, ["sums", "names", "halves"], style, ["false"])
        print(f"{style}, after each first request: {share([it for t in tasks for it in t[1:]])}")
        machine.cli("models", "stop")
        (task,) = turn(machine, ["signs"], style, [])
        print(f"{style}, a new task's first request after a restart: {share(task[:1])}", flush=True)
