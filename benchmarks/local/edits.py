"""How often the real 360M worker gets a one-function edit verified, and how often wrongly.

    edits.py [held-out|later|development] [PATH...]

The planner is scripted. Each edit has a second test that no model sees.
"""

import statistics
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from edit_cases import load
from support.local import MODEL, replies, scratch, served
from support.scripted import delegate


def attempt(edit):
    """Returns the turn, its seconds, and whether the hidden test passes."""
    with scratch() as machine:
        check, tests = edit.check(edit.shown)
        machine.put(edit.files() | tests)
        task = {"id": "t", "goal": edit.goal, "files": [edit.glob or edit.path], "checks": [check]}
        machine.server.script("big", delegate(task, final=True))
        began = time.monotonic()
        ended = machine.turn("--worker", MODEL, prompt=edit.goal)
        seconds = time.monotonic() - began
        check, tests = edit.check(edit.hidden)
        machine.put(tests)
        hidden = subprocess.run(
            check, shell=True, cwd=machine.project, env=machine.env, capture_output=True
        )
        return ended, seconds, hidden.returncode == 0


def main(name="held-out", *paths):
    verified, false, times = 0, 0, []
    with served():
        for edit in load(name):
            if paths and edit.path not in paths:
                continue
            ended, seconds, right = attempt(edit)
            status, requests = ended.statuses["t"], len(replies(ended).get("t", []))
            wrong = status == "verified" and not right
            verified, false = verified + (status == "verified"), false + wrong
            times.append(seconds)
            said = f"{status}{' but WRONG' * wrong}, {requests} requests, {seconds:.0f} s"
            print(f"{edit.path}: {said}", flush=True)
    print(
        f"{verified} of {len(times)} verified; {false} false successes; "
        f"median {statistics.median(times):.0f} s, longest {max(times):.0f} s"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
