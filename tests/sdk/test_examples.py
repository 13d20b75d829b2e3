"""The examples, and the code in docs/sdk.md, run as a user would run them."""

import re
import subprocess
import sys
from ast import PyCF_ALLOW_TOP_LEVEL_AWAIT
from pathlib import Path

from support.scripted import call, delegate, task, write

ROOT = Path(__file__).parents[2]


def python(machine, *arguments):
    done = subprocess.run(
        [sys.executable, *arguments], cwd=machine.project, env=machine.env, capture_output=True
    )
    assert (done.returncode, done.stderr) == (0, b""), done.stdout
    return done.stdout.decode()


def example(machine, name, *arguments):
    return python(machine, ROOT / "examples" / f"{name}.py", *arguments)


def documented(words):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/sdk.md").read_text(), re.DOTALL)
    return next(block for block in blocks if words in block)


def test_harness(machine, server):
    server.script("big", call("read_plan"), call("submit_result", ship_day="Friday"), "Tuesday.")
    assert example(machine, "harness", server.url, "big") == "{'ship_day': 'Friday'}\nTuesday.\n"
    assert "test on Tuesday" in server.results("big")[0]


def test_suspend(machine):
    assert example(machine, "suspend") == "Which database?\nThen we use PostgreSQL.\n"


def test_functions(machine):
    out = example(machine, "functions")
    assert "+my color" in out and out.endswith("ok: a.txt verified, b.txt verified\n")


def test_agent(machine, server):
    server.script("big", delegate(task("t", ["a.md"], checks=["test -f a.md"]), final=True))
    server.script("small", write("a.md", "# A\n"))
    assert example(machine, "agent", "Write a.md.").startswith("ok ['a.md']\n")


async def test_the_first_block_of_the_docs(server):
    server.script("big", call("read_plan"), call("submit_result", summary="Short."))
    names = {"url": server.url, "key": "k", "json_schema": {"type": "object"}}
    names |= {"schema": {"type": "object"}, "read_plan": lambda arguments: "A plan."}
    await eval(compile(documented("Provider("), "", "exec", PyCF_ALLOW_TOP_LEVEL_AWAIT), names)
    assert (names["result"].output, names["saved"]["version"]) == ({"summary": "Short."}, 1)


def test_the_contract_runs_in_a_hosts_own_project(machine):
    machine.put(
        {
            "test_ours.py": documented("HarnessContract"),
            "our_app.py": "from atomic_agent import *\n"
            "def make_harness(model):\n"
            "    return Harness(model=model, tools=[HostTool('read_plan', '', {})])\n",
        }
    )
    machine.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    assert re.search(r"\b\d\d passed", python(machine, "-m", "pytest", "-q"))
