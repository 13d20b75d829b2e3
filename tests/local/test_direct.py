"""The direct executor and the guided planner, with a scripted model."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.scripted import Say, delegate

from atomic_agent.fusion.direct.excerpts import definitions, entire, spliced

ADD = "def add(a, b):\n    return a - b\n"
FIXED = ADD.replace("-", "+")
MUL = "def mul(a, b):\n    return a * b\n"
CHECK = "python -B -c 'from calc import *; assert add(2, 3) == 5'"


def block(code):
    return f"```python\n{code}```"


def work(machine, *replies, goal="Fix add.", files=("calc.py",), checks=(CHECK,)):
    machine.configure(tables='[models."lab/small"]\nstyle = "direct"')
    task = {"id": "t", "goal": goal, "files": files, "checks": checks}
    machine.server.script("big", delegate(task, final=True))
    machine.server.script("small", *replies)
    return machine.turn().statuses["t"]


def asked(machine, number=0):
    return machine.server.sent("small")[number]["messages"][-1]["content"]


@pytest.mark.parametrize("reply", [FIXED, f"{FIXED}\n\n{MUL}"], ids=["function", "whole file"])
def test_only_the_named_function_is_shown_and_the_rest_is_kept(machine, reply):
    def saved(text):
        return b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode()

    machine.put({"calc.py": saved(f"{ADD}\n\n{MUL}")})
    assert work(machine, block(reply)) == "verified"
    assert (machine.project / "calc.py").read_bytes() == saved(f"{FIXED}\n\n{MUL}")
    assert ADD in asked(machine) and "mul" not in asked(machine)
    assert "Do the job." in asked(machine) and "tools" not in machine.server.sent("small")[0]


def test_bad_drafts_are_passed_over_and_leave_no_trace(machine):
    machine.put({"calc.py": ADD})
    bad = [
        Say(f"```python\n{FIXED}", finish="length"),
        block("def add(a, b):\n    return 5\n"),  # it would pass
        block("def add(a, b:\n    return a + b\n"),
        block(
            "def add(a, b):\n    if b == 3:\n        return 5\n    return a - b\n"
        ),  # so would it
        block("def add(a, b):\n    return a - b if a > b else 5\n"),  # and this
        block("def add(a, b):\n    return a + b\n    return a - b\n"),
        block("def add(a, b):\n    return a + b if a else nothing\n"),
        block(ADD),
        block("def add(a, b):\n    return a * b\n"),
    ]
    assert work(machine, *bad, block(FIXED)) == "verified"
    assert machine.tree() == {"calc.py": FIXED}


def test_a_worker_that_never_gets_it_fails_after_sixty_drafts(machine):
    machine.put({"calc.py": ADD})
    assert work(machine, *[block(ADD.replace("-", "*"))] * 70) == "failed"
    assert len(machine.server.sent("small")) == 60 and machine.tree() == {"calc.py": ADD}


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("calc.py", f"{ADD}\n\n{MUL}", FIXED),
        ("calc.py", f"import os\n\nos.umask(0)\n\n\n{ADD}", FIXED),
        ("notes.md", "# Title\n\nFirst.\nSecond.\n", "# Heading\n\nFirst.\n"),
    ],
)
def test_a_rewrite_that_drops_unrelated_code_is_refused(machine, name, old, new):
    machine.put({name: old})
    assert work(machine, *[block(new)] * 15, goal="Mend it.", files=[name], checks=[]) == "failed"
    assert machine.tree() == {name: old}
    assert "dropped unrelated code" in machine.server.results("big")[0]


@pytest.mark.parametrize("scope", ["**/*.py", "."])
def test_a_glob_leads_to_the_function_and_never_to_the_test(machine, scope):
    noise = {f"a{number}.py": MUL for number in range(30)}
    machine.put(noise | {"calc.py": ADD, "test_calc.py": "def add():\n    pass\n"})
    assert work(machine, block(FIXED), files=[scope]) == "verified"
    assert machine.tree()["calc.py"] == FIXED


@pytest.mark.parametrize(
    ("name", "old", "goal", "reply", "new"),
    [
        ("a.py", None, "Create it.", MUL, MUL),
        ("a.py", ADD, "Add a function mul.", MUL, f"{ADD}\n\n{MUL}"),
        (
            "a.py",
            "class Box:\n    def a(self):\n        return 1\n",
            "Add a method b to Box.",
            "def b(self):\n    return math.pi\n",
            "import math\n\n\nclass Box:\n    def a(self):\n        return 1\n\n"
            "    def b(self):\n        return math.pi\n",
        ),
        (
            "a.js",
            "function a() {\n}\n\nmodule.exports = { a };\n",
            "Add a function b.",
            "function b() {\n}\n",
            "function a() {\n}\n\nfunction b() {\n}\n\nmodule.exports = { a, b };\n",
        ),
        (
            "a.py",
            f"{ADD}\n\nadd(1, 2)\n",
            "Rename add to sub.",
            ADD.replace("add", "sub"),
            f"{ADD}\n\nadd(1, 2)\n".replace("add", "sub"),
        ),
        ("a.py", "X = 1\nY = 2\n", "Set Y to 3.", "Y = 3\n", "X = 1\nY = 3\n"),
        ("a.py", f"{ADD}\n\n{MUL}", "Remove mul.", ADD, ADD),
        ("a.md", "# Old\n\n```\nx\n```\n", "Retitle Old.", "# New\n", "# New\n\n```\nx\n```\n"),
    ],
    ids=["file", "function", "method", "export", "rename", "constant", "removal", "prose"],
)
def test_kinds_of_edit(machine, name, old, goal, reply, new):
    machine.put({name: old} if old else {})
    assert work(machine, block(reply), goal=goal, files=[name], checks=[]) == "unverified"
    assert machine.tree() == {name: new}


@pytest.mark.parametrize(
    "goal",
    ["Add a guard to add, so the function raises nothing.", "Write this function, add, anew."],
)
def test_a_word_beside_function_is_not_taken_for_a_new_name(machine, goal):
    machine.put({"calc.py": ADD})
    assert work(machine, block(FIXED), goal=goal) == "verified"
    assert ADD in asked(machine)


@pytest.mark.parametrize(
    "goal", ["Don't touch mul(). Fix add.", "Fix add and leave `mul` as it is."]
)
def test_a_function_that_the_goal_spares_is_not_shown(machine, goal):
    machine.put({"calc.py": f"{ADD}\n\n{MUL}"})
    assert work(machine, block(FIXED), goal=goal) == "verified"
    assert ADD in asked(machine) and len(machine.server.sent("small")) == 1


def test_a_draft_that_drops_a_case_waits_for_one_that_keeps_it(machine):
    guard = ":\n    if b is None:\n        return a\n"
    machine.put({"calc.py": ADD.replace(":\n", guard)})
    assert work(machine, block(FIXED), block(FIXED.replace(":\n", guard))) == "verified"
    assert machine.tree() == {"calc.py": FIXED.replace(":\n", guard)}


def test_a_file_that_cannot_be_rewritten_fails_with_the_cause(machine):
    machine.put({"calc.py": b"# coding: latin-1\n# caf\xe9\n" + ADD.encode()})
    assert work(machine, *[block(FIXED)] * 60) == "failed"
    assert "not UTF-8" in machine.server.results("big")[0]


def test_a_stub_is_not_filled_with_the_expected_value(machine):
    machine.put({"calc.py": "def add(a, b):\n    pass\n"})
    assert work(machine, block("def add(a, b):\n    return 5\n"), block(FIXED)) == "verified"
    assert machine.tree() == {"calc.py": FIXED}


def test_a_draft_that_never_ends_is_given_up_long_before_the_checks_time_out(machine):
    machine.put({"calc.py": ADD})
    endless = "import time\ndef add(a, b):\n    while a + b:\n        time.sleep(1)\n"
    assert work(machine, block(endless), block(FIXED)) == "verified"
    assert machine.tree() == {"calc.py": FIXED}


def test_a_key_in_the_code_is_neither_sent_nor_lost(machine):
    def keyed(code, key="sk-7Qz93kV41xW8mm"):
        return code.replace(":\n", f':\n    key = "{key}"\n')

    machine.env["OPENAI_API_KEY"] = "sk-7Qz93kV41xW8mm"
    machine.put({"calc.py": keyed(ADD)})
    hidden = keyed(FIXED, "[key withheld]")
    replies = [block(hidden.replace("key =", "token =")), block(FIXED), block(hidden)]
    assert work(machine, *replies) == "verified"
    assert machine.tree() == {"calc.py": keyed(FIXED)}
    assert "7Qz93" not in json.dumps(machine.server.requests)


@pytest.mark.parametrize(
    ("check", "name", "test"),
    [
        ("python -m pytest", "test_a.py", "def test():\n    n = 2\n    {0}\n    {1}\n"),
        ("python check.py", "check.py", "n = 2\n{0}\nassert max(1, 2)\n{1}\n"),
        (
            "python -m unittest",
            "test_a.py",
            "import unittest\nclass T(unittest.TestCase):\n    def test(self):\n        n = 2\n"
            "        self.assertEqual(add(n, 3), 5)\n        self.assertFalse(add(0, 0))\n",
        ),
        ("python -c 'from calc import *; n = 2; {0}; {1}'", "unused.py", ""),
    ],
)
def test_the_model_is_shown_the_assertions_of_any_kind_of_check(machine, check, name, test):
    lines = ["assert add(n, 3) == 5", "assert not add(0, 0)"]
    machine.put({"calc.py": ADD, name: f"from calc import add\n{test.format(*lines)}"})
    assert work(machine, block(FIXED), checks=[check.format(*lines)]) == "verified"
    assert "\n".join(["It must pass:", "n = 2", *lines, "This code"]) in asked(machine)


def test_a_question_is_shown_the_passage_that_it_names(machine):
    machine.put({"big.py": "".join(MUL.replace("mul", f"f{it}") for it in range(3000)) + ADD})
    assert (
        work(machine, "It subtracts.", goal="What does add do?", files=[], checks=[]) == "answered"
    )
    assert ADD in asked(machine) and len(asked(machine)) < 1000


def test_an_answer_draws_on_no_installed_package_and_ends_when_it_repeats(machine):
    machine.put({"node_modules/x/calc.py": FIXED, "calc.py": ADD})
    said = "It takes one number from the other. "
    work(machine, said * 3, goal="What does add do?", files=[], checks=[])
    assert ADD in asked(machine) and FIXED not in asked(machine)
    assert machine.server.results("big")[0].count("It takes") == 1


def test_a_small_planner_chooses_among_real_paths_and_named_checks(machine):
    def plan(request):
        schema = request["response_format"]["json_schema"]["schema"]
        fields = schema["properties"]["tasks"]["items"]["properties"]
        offered.append(fields["files"]["items"]["enum"])
        assert fields["checks"]["items"]["enum"] == ["@test"]
        task = {key: fields[key]["const"] for key in ("id", "goal")}
        task |= {"files": offered[-1][-1:], "checks": ["@test"]}
        return json.dumps({"tasks": [task], "final": True})

    offered = []
    machine.put({"calc.py": ADD, "main.py": "from calc import add\n", "test_calc.py": "add"})
    machine.configure(
        tables=f'[providers.cpp]\nkind = "llama.cpp"\nbase_url = "{machine.server.url}"\n'
        f'[models."cpp/tiny"]\nstyle = "direct"\n[checks.test]\ncommand = "{CHECK}"\n'
        "[fusion]\nattempts = 1"
    )
    machine.server.scripts["tiny"] = lambda it: block(FIXED) if "grammar" in it else plan(it)
    ended = machine.turn("--model", "cpp/tiny", "--solo", prompt="Fix add.")
    assert offered == [["calc.py", "main.py"], ["calc.py"]]
    assert (ended.code, ended.statuses) == (0, {"task1": "failed", "task2": "verified"})
    assert machine.tree()["calc.py"] == FIXED


def test_a_small_planner_never_just_says_that_it_made_a_change(machine):
    machine.configure(tables='[models."lab/small"]\nstyle = "direct"')
    machine.server.script("small", "I fixed it.")
    ended = machine.turn("--model", "lab/small", "--solo", prompt="Fix the login page.")
    assert ended.code == 1 and "Name it in the request" in ended.last["reason"]


@pytest.mark.parametrize(
    "source",
    [
        "async def f(\n    a,\n):\n    def inner():\n        pass\n\n    return a\n",
        "export const f = async (a) => {\n  return a;\n};\n",
        "exports.f = function (a) {\n  if (a) {\n    g();\n  }\n};\n",
        "static const char *f(int a)\n{\n\treturn 0;\n}\n",
        "    public static int f(int[] a) throws E {\n        return 0;\n    }\n",
        "pub(crate) fn f<T>(a: T) -> T {\n    a\n}\n",
        "func (s *S) f(a int) int {\n\treturn a\n}\n",
        '    def f(self):\n        return """\ntext\n"""\n',
        "def f\n  1\nend\n",
        "f() {\n  echo\n}\n",
    ],
)
def test_a_function_is_found_in_each_language(source):
    (found,) = definitions(entire("a", f"// about it\n{source}\nrun()\n"))
    assert (found.name, "".join(found.lines[found.first : found.last])) == ("f", source)


PIECES = ["def f(a):", "class C:", "x = 1", "int g() {", "}", "pass", "é\u2028\x0c", "'''"]
LINES = st.tuples(st.sampled_from(["", "    ", "\t"]), st.sampled_from(PIECES)).map("".join)


@given(st.lists(LINES | st.just(""), max_size=12))
def test_a_definition_put_back_unchanged_changes_nothing(lines):
    text = "".join(f"{line}\n" for line in lines)
    for excerpt in definitions(entire("a.py", text)):
        assert spliced([(excerpt, excerpt.text)]) == text
