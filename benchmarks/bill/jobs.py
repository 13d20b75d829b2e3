"""The jobs: the tree that each starts from, and the tests that judge it afterwards."""

import asyncio
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path

from atomic_agent.core.log import Log
from atomic_agent.core.workspace import Grant
from atomic_agent.workspace.folder import Folder

HERE = Path(__file__).parent
NAMES = "import inspect; from toolz import *; from toolz import dicttoolz, itertoolz, recipes"
MORE_NAMES = "import itertools; from collections import OrderedDict; from toolz.utils import raises"
SUITE = "python -m pytest -q " + " ".join(
    f"toolz/tests/test_{name}.py" for name in ("itertoolz", "dicttoolz", "recipes")
)


@dataclass
class Job:
    id: str
    kind: str
    request: str
    name: str = ""
    example: str = ""
    plant: tuple[tuple[str, str, str], ...] = ()
    solve: tuple[tuple[str, str, str], ...] = ()
    hidden: str = ""
    look: str = ""
    answer: str = ""

    @property
    def prompt(self) -> str:
        return self.request + (f"\nFor example: {self.example}" if self.example else "")

    @property
    def edits(self) -> list[tuple[str, str, str]]:
        return [*self.solve] or [(path, new, old) for path, old, new in self.plant]

    def python(self, more: str = "") -> str:
        """A command that asserts the example, and then runs `more`."""
        names = "" if self.kind == "game" else f"{NAMES}; "
        return f"python -c {shlex.quote(f'{names}assert {self.example}{more}')}"

    def prepare(self, library: Path, tree: Path) -> None:
        if self.kind == "game":
            tree.mkdir(exist_ok=True)
            return
        shutil.copytree(library / "toolz", tree / "toolz")
        for path, old, new in self.plant:
            text = (tree / path).read_text()
            assert text.count(old) == 1, f"{self.id}: {old!r} is not in {path} once"
            (tree / path).write_text(text.replace(old, new))
        if self.plant:
            its_tests = re.compile(rf"^( *)def test_{self.name}\w*\(.*\n(?:\1 .*\n|\n)*", re.M)
            for test in tree.glob("toolz/tests/test_*.py"):
                test.write_text(its_tests.sub("", test.read_text()))

    def passed(self, library: Path, tree: Path, answer: str, state: Path) -> bool:
        if self.kind == "question":
            return bool(re.search(self.answer, answer))
        command = self.python(f"\n{self.hidden}")
        if self.kind != "game":
            shutil.copytree(library / "toolz/tests", tree / "toolz/tests", dirs_exist_ok=True)
            command = self.python(f"\n{MORE_NAMES}\n{self.hidden}") + f" && {SUITE}"
        # A model wrote this code, so it runs confined.
        folder = Folder(str(tree), str(state), Log(), dict)
        return asyncio.run(folder.run(command, 120, Grant(commands="throwaway"))).code == 0


def load() -> list[Job]:
    return [Job(id, **it) for id, it in tomllib.loads((HERE / "jobs.toml").read_text()).items()]


def fetch(library: Path) -> None:
    install = ["uv", "pip", "install", "--quiet", "--no-config", "--python", sys.executable]
    subprocess.run([*install, "--target", library, "toolz==1.0.0"], check=True)
