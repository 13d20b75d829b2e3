"""How often the demo, and five requests through `run`, succeed with the 360M model alone."""

import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from support.local import MODEL, scratch, served

ROUNDS = int(sys.argv[1]) if sys.argv[1:] else 3
PROJECT = {
    "notes/__init__.py": "",
    "notes/text.py": "def shout(text):\n    return text.lower() + '!'\n\n\n"
    "def word_count(text):\n    return len(text.split())\n",
    "notes/dates.py": "DAYS_KEPT = 30\n\n\ndef weeks(days):\n    return days // 6\n",
}
# The request, the project's failing test if it has one, and a test that no model sees.
REQUESTS = [
    ("shout should use capital letters.", "shout('a') == 'A!'", "shout('hi yo') == 'HI YO!'"),
    ("Make the failing test pass.", "weeks(42) == 6", "weeks(13) == 1 and weeks(70) == 10"),
    ("Change DAYS_KEPT to 90.", None, "DAYS_KEPT == 90 and weeks(12) == 2"),
    (
        "Add a function last_word(text) to notes/text.py that returns the last word.",
        "last_word('a b') == 'b'",
        "last_word('x y z') == 'z' and word_count('a b') == 2",
    ),
    (
        "Create notes/maths.py with a function half(n) that returns n divided by 2.",
        None,
        "__import__('notes.maths').maths.half(8) == 4",
    ),
]


def test(condition):
    imports = "from notes.dates import *\nfrom notes.text import *\n"
    return f"{imports}\n\ndef test_it():\n    assert {condition}\n"


def demo():
    with scratch() as machine:
        (machine.state / "config.toml").unlink()
        return machine.cli("demo", "--json").code == 0, True


def request(text, shown, hidden):
    with scratch() as machine:
        machine.put(PROJECT | ({"test_notes.py": test(shown)} if shown else {}))
        ended = machine.turn("--model", MODEL, "--solo", prompt=text)
        command = [sys.executable, "-c", f"{test(hidden)}test_it()"]
        right = subprocess.run(command, cwd=machine.project, capture_output=True).returncode == 0
        return ended.code == 0, right


with served():
    for name, job, arguments in [("demo", demo, ()), *((it[0], request, it) for it in REQUESTS)]:
        began = time.monotonic()
        results = [job(*arguments) for _ in range(ROUNDS)]
        each = (time.monotonic() - began) / ROUNDS
        good, false = results.count((True, True)), results.count((True, False))
        print(f"{good} of {ROUNDS}, {false} false, {each:.0f} s each: {name}", flush=True)
