"""Turns that are run in this process with scripted answers, and rungs that are forced."""

import os
import sys

import pytest

from atomic_agent import Agent
from atomic_agent.core.events import Answer, ApprovalRequested, Notice
from atomic_agent.workspace.confine.walls import Walls

FULL = ["overlay", "bwrap-overlay", "copy", "bwrap-copy"]
CONFINING = [*FULL, "landlock"]


class User:
    """Gives these answers in order, then rejects. A function is called for its answer."""

    def __init__(self, *answers):
        self.cards = []
        self._answers = list(answers)

    async def __call__(self, card):
        self.cards.append(card)
        answer = self._answers.pop(0) if self._answers else "reject"
        answer = answer() if callable(answer) else answer
        return Answer(answer) if isinstance(answer, str) else answer


class Turn:
    def __init__(self, agent, finished, results):
        self.finished = finished
        self.results = results  # of the main model's calls
        self.session = agent.session
        self.statuses = {task.id: task.status for task in finished.tasks}
        self.cards = [it for it in agent.log.turn() if isinstance(it, ApprovalRequested)]
        self.notices = [it.text for it in agent.log.events if isinstance(it, Notice)]


async def converse(machine, *replies, solo=True, **settings):
    machine.server.script("big", *replies)
    async with Agent(workers=[] if solo else None, **settings) as agent:
        finished = await agent.run("Do the job.")
    return Turn(agent, finished, machine.server.results("big"))


async def force(machine, monkeypatch, rung):
    """Overlays have to work on Linux. The other rungs need what a machine may lack."""
    monkeypatch.setenv("ATOMIC_AGENT_CONFINEMENT", rung)
    machine.env["ATOMIC_AGENT_CONFINEMENT"] = rung
    if rung not in _working:
        walls = Walls(str(machine.project), str(machine.state), dict)
        _working[rung] = (await walls.rung()).name == rung or await walls.describe()
        walls.close()
    if _working[rung] is not True:
        assert rung != "overlay" or sys.platform != "linux", _working[rung]
        pytest.skip(_working[rung])


def snapshot(folder):
    """Every path below a folder, with its kind, its content and its mode."""
    found = {}
    for parent, folders, files in os.walk(folder):
        for path in (os.path.join(parent, name) for name in folders + files):
            name = os.path.relpath(path, folder)
            if os.path.islink(path):
                found[name] = ("link", os.readlink(path))
            elif os.path.isdir(path):
                found[name] = ("folder",)
            else:
                with open(path, "rb") as file:
                    found[name] = ("file", file.read(), os.stat(path).st_mode & 0o777)
    return found


_working = {}
