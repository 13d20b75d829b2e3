"""Commands about change sets and background commands."""

import asyncio
import re

from atomic_agent.agent import Agent
from atomic_agent.commands.conversation import require_idle
from atomic_agent.commands.results import Action, Result, Row
from atomic_agent.commands.wording import ago
from atomic_agent.core.errors import UsageError
from atomic_agent.core.events import MessageAdded
from atomic_agent.core.text import line, listed

_NUMBER = re.compile("[1-9][0-9]{0,8}")


async def undo(agent: Agent, argument: str) -> Result:
    if argument and not _NUMBER.fullmatch(argument):
        raise UsageError("Write it as: /undo, or /undo 3 for the latest three turns.")
    return _undo(agent, int(argument or 1))


async def changes(agent: Agent, argument: str) -> Result:
    history = agent.folder.history
    match argument.split():
        case []:
            rows = [
                Row((it.title, it.state, ago(it.time), it.id), f"/changes {it.id}")
                for it in reversed(history.sets())
            ]
            return Result("" if rows else "This folder has none yet.", "Change sets", tuple(rows))
        case ["apply", name]:
            require_idle(agent)
            return _done(agent, "Applied", history.restore(name, agent.rules.current()).files)
        case ["undo", name]:
            return _undo(agent, 1, name)
        case [name]:
            record = history.get(name)
            verb = "Undo" if record.state == "applied" else "Apply"
            action = Action(verb, f"/changes {verb.lower()} {name}")
            words = f"{record.state.capitalize()} {ago(record.time)}."
            diff = await asyncio.to_thread(history.diff, record)
            return Result(words, record.title, diff=diff, actions=(action,))
    raise UsageError("Write it as: /changes, /changes ID, or /changes apply|undo ID")


async def ps(agent: Agent, argument: str) -> Result:
    background = agent.folder.background
    match argument.split():
        case []:
            rows = [
                Row((str(it.id), line(it.command), it.status), f"/ps {it.id}")
                for it in background.list()
            ]
            return Result("" if rows else "None was started.", "Background commands", tuple(rows))
        case ["stop", number] if _NUMBER.fullmatch(number):
            await background.stop(int(number))
            return Result(f"Stopped {line(background.get(int(number)).command)}")
        case [number] if _NUMBER.fullmatch(number):
            found = background.get(int(number))
            stop = (Action("Stop it", f"/ps stop {number}"),) * (found.status == "running")
            title = f"{line(found.command, 50)} ({found.status})"
            return Result(background.log(found.id).rstrip() or "No output.", title, actions=stop)
    raise UsageError("Write it as: /ps, /ps NUMBER, or /ps stop NUMBER")


def _undo(agent: Agent, steps: int, name: str | None = None) -> Result:
    require_idle(agent)
    records = agent.folder.history.undo(steps, name)
    if not records:
        return Result("There is nothing to undo.")
    return _done(agent, "Undid", sorted({path for record in records for path in record.files}))


def _done(agent: Agent, verb: str, files: list[str]) -> Result:
    if agent.log.turn():  # or the model would go on from files that are no longer there
        agent.log.append(MessageAdded(f"[The user {verb.lower()} changes to {listed(files, 20)}.]"))
    return Result(f"{verb} {listed(files)}.")
