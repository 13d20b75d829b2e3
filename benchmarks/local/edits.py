"""How often the real 360M worker gets a one-function edit verified, and how often wrongly.

The planner is scripted. Each edit has a second test that no model sees.
"""

import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from support.local import MODEL, replies, scratch, served
from support.scripted import delegate


def attempt(edit):
    """Returns the task's status, whether the hidden test passes, and the worker's requests."""
    with scratch() as machine:
        machine.put(edit.project(edit.shown))
        task = {"id": "edit", "goal": edit.goal, "files": edit.scope, "checks": [edit.check]}
        machine.server.script("big", delegate(task, final=True))
        ended = machine.turn("--worker", MODEL, prompt=edit.goal)
        machine.put(edit.test(edit.hidden))
        hidden = subprocess.run(
            edit.check, shell=True, cwd=machine.project, env=machine.env, capture_output=True
        )
        return ended.statuses["edit"], hidden.returncode == 0, len(replies(ended).get("edit", []))


def main():
    from edit_cases import EDITS

    verified = false = 0
    with served():
        for edit in EDITS:
            began = time.monotonic()
            status, right, requests = attempt(edit)
            verified += status == "verified"
            false += status == "verified" and not right
            wrongly = " but WRONG" if status == "verified" and not right else ""
            taken = time.monotonic() - began
            print(f"{edit.path}: {status}{wrongly}, {requests} requests, {taken:.0f} s", flush=True)
    print(f"{verified} of {len(EDITS)} verified; {false} false successes")


if __name__ == "__main__":
    main()
