"""The edits in `cases/`, each made into a project with a check.

A condition is an expression, `SETUP; EXPRESSION`, or `SomeError: EXPRESSION`.
"""

import ast
import re
import shlex
import tomllib
from dataclasses import dataclass
from pathlib import Path

CHECKS = {
    "pytest": "python -m pytest -q -p no:cacheprovider",
    "pytest-each": "python -m pytest -p no:cacheprovider tests/test_it.py",
    "unittest": "python -m unittest -q",
    "script": "python check.py",
    "js": "node --test",
    "c": "cc -o /tmp/t$$ test_it.c && /tmp/t$$",
    "sh": "bash -ex test_it.sh",
}
NOUNS = "user order item invoice ticket message report event product session group note"
NEIGHBOURS = '''\
def load_{0}(rows, key):
    """The first {0} with that key, or None."""
    for row in rows:
        if row["kind"] == "{0}" and row["key"] == key:
            return row
    return None


def {0}_total(rows):
    return sum(row["value"] for row in rows if row["kind"] == "{0}")
'''


def load(name):
    text = (Path(__file__).parent / "cases" / f"{name}.toml").read_text()
    return [Edit(**it) for it in tomllib.loads(text)["edit"]]


@dataclass
class Edit:
    path: str
    goal: str
    shown: list[str]  # conditions that the check asserts
    hidden: list[str]
    source: str | None = None  # None: a new file
    style: str = "pytest"  # of a Python check
    long: bool = False  # the source lies among 24 other functions
    glob: str | None = None

    def files(self):
        if self.source is None:
            return {}
        others = [NEIGHBOURS.format(it) for it in NOUNS.split()] if self.long else []
        return {self.path: "\n\n".join([*others[:7], self.source, *others[7:]])}

    def check(self, conditions):
        """The command that asserts them, and its files."""
        language = self.path.rpartition(".")[2]
        if language == "py":
            return self._python(conditions)
        name, opening, form, ending = {
            "js": (
                "it.test.js",
                "const assert = require('assert');\n"
                f"Object.assign(globalThis, require('./{self.path}'));\n",
                "assert({});\n",
                "",
            ),
            "c": (
                "test_it.c",
                f'#include <assert.h>\n#include "{self.path}"\nint main(void) {{\n',
                "    assert({});\n",
                "}\n",
            ),
            "sh": ("test_it.sh", f". ./{self.path}\n", "test {}\n", ""),
        }[language]
        return CHECKS[language], {name: opening + "".join(map(form.format, conditions)) + ending}

    def _python(self, conditions):
        style = self.style
        opening = f"from {self.path[:-3].replace('/', '.')} import *"
        blocks = [_statements(it, style) for it in conditions]
        lines = [line for block in blocks for line in block]
        if style == "command":
            return f"python -c {shlex.quote('; '.join([opening, *lines]))}", {}
        if style == "script":
            name, parts = "check.py", [*lines, 'print("ok")']
        elif style == "unittest":
            name, parts = "test_it.py", ["import unittest", "class Test(unittest.TestCase):"]
            parts += ["    def test_it(self):", *(f"        {it}" for it in lines)]
        else:
            name = "tests/test_it.py" if style == "pytest-each" else "test_it.py"
            apart = style == "pytest-each" and not any("; " in it for it in conditions)
            parts = ["import pytest"]
            for number, block in enumerate(blocks if apart else [lines]):
                parts += [f"\n\ndef test_{number}():", *(f"    {it}" for it in block)]
        return CHECKS[style], {name: "\n".join([opening, *parts, ""])}


def _statements(condition, style):
    *setup, last = condition.split("; ")
    if raised := re.match(r"(\w+Error): (.*)", last):
        error, call = raised.groups()
        if style == "script":
            failing = f'    raise AssertionError("no {error}")'
            return ["try:", f"    {call}", f"except {error}:", "    pass", "else:", failing]
        context = "self.assertRaises" if style == "unittest" else "pytest.raises"
        return [f"with {context}({error}):", f"    {call}"]
    if style != "unittest":
        return [*setup, f"assert {last}"]
    match ast.parse(last, mode="eval").body:
        case ast.Compare(left, [ast.Eq()], [right]):
            return [*setup, f"self.assertEqual({ast.unparse(left)}, {ast.unparse(right)})"]
        case ast.UnaryOp(ast.Not(), operand):
            return [*setup, f"self.assertFalse({ast.unparse(operand)})"]
    return [*setup, f"self.assertTrue({last})"]
