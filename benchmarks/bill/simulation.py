"""Scripted models that solve every job at the first try, in as few steps as a good model could.

Tokens are characters / 4, and whatever repeats an earlier request's start counts as cached.
Nothing is spent on reasoning, wrong turns or retries, on either side.
"""

import json
import os
import re
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from jobs import HERE, SUITE, Job
from support.scripted import Say, Scripted, call, delegate, in_turn, shell, write

CONFIG = """\
model = "simulated/planner"
workers = ["simulated/worker"]
[providers.simulated]
base_url = "{url}"
[models."simulated/planner"]
input_price = {input}
cached_price = {cached}
output_price = {output}
"""


class Simulation:
    def __init__(self, state: Path, priced_as: str) -> None:
        self._server = Scripted()
        state.mkdir()
        (state / "config.toml").write_text(CONFIG.format(url=self._server.url, **_price(priced_as)))

    def script(self, job: Job, tree: Path, solo: bool) -> None:
        checks = [job.python()] + ([] if job.kind == "game" else [SUITE])
        files = sorted({path for path, _, _ in job.edits}) or [f"{job.id}.py"]
        functions = "|".join(re.findall(r"(\w+)\(\)", job.request))
        find = call("fs_search", pattern=rf"def ({functions})\(")
        named = job.kind == "game" or all(path in job.request for path in files)
        looking = [] if named else [find]
        if job.kind == "question":
            reply = "It is " + job.answer.partition("|")[0].replace("\\", "")
            main = [find, _read(tree, job.look, f"def {job.name}("), reply]
            work = []
        else:
            work = _work(job, tree)
            goal = {"id": job.id, "goal": "Do what the user asked.", "files": files}
            main = [*looking, delegate(goal | {"checks": checks}, final=True)]
            if solo:
                main = [*looking, *work, shell(" && ".join(checks)), "Done, and the tests pass."]
        self._server.scripts = {"planner": _metered(main), "worker": _metered(work)}


def _work(job: Job, tree: Path) -> list[Say]:
    if job.kind == "game":
        return [write(f"{job.id}.py", (HERE / "games" / f"{job.id}.py").read_text())]
    reads = {path: _read(tree, path, old) for path, old, _ in job.edits}
    edits = [call("fs_edit", path=path, old=old, new=new, all=True) for path, old, new in job.edits]
    return [sum(reads.values(), Say()), sum(edits, Say())]


def _read(tree: Path, path: str, near: str) -> Say:
    text = (tree / path).read_text()
    return call(
        "fs_read", path=path, offset=max(text.count("\n", 0, text.index(near)) - 30, 1), limit=100
    )


def _metered(replies: list[Say | str]):
    script, earlier = in_turn(*replies), [""]

    def answer(request: dict) -> Say:
        reply = script(request)
        reply = Say(reply) if isinstance(reply, str) else reply
        sent = json.dumps([request["tools"], request["messages"]])
        cached = max(len(os.path.commonprefix([sent, it])) for it in earlier)  # noqa: RUF071
        earlier.append(sent)
        made = len(reply.text) + sum(len(name + arguments) for name, arguments in reply.calls)
        return Say(reply.text, reply.calls, usage=(len(sent) // 4, cached // 4, made // 4))

    return answer


def _price(ref: str) -> dict[str, float]:
    from genai_prices import Usage, calc_price

    provider, _, name = ref.partition("/")

    def per_million(**tokens: int) -> float:
        return float(calc_price(Usage(**tokens), name, provider_id=provider).total_price) * 1000

    return {
        "input": per_million(input_tokens=1000),
        "cached": per_million(input_tokens=1000, cache_read_tokens=1000),
        "output": per_million(output_tokens=1000),
    }
