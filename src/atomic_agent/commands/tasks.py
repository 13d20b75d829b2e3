"""The command about background tasks."""

import asyncio

from atomic_agent.agent import Agent
from atomic_agent.commands.results import Action, Result, Row
from atomic_agent.core.errors import UsageError
from atomic_agent.store.schedule import local_time
from atomic_agent.store.tasks import NO_WORKER, Task, Tasks


async def tasks(agent: Agent, argument: str) -> Result:
    # In a thread, since the database may be on another machine.
    return await asyncio.to_thread(_tasks, agent.state, argument.split())


def _tasks(state: str, words: list[str]) -> Result:
    with Tasks(state) as store:
        moves = {"cancel": store.cancel, "pause": store.pause, "resume": store.resume}
        match words:
            case []:
                found = store.list()
                rows = [
                    Row((it.title, it.status, str(it.schedule), it.id), f"/tasks {it.id}")
                    for it in found
                ]
                text = NO_WORKER if any(it.next_run for it in found) and store.unattended else ""
                text = text if rows else "None yet: see `atomic-agent task create`."
                return Result(text, "Background tasks", tuple(rows))
            case [name]:
                return _shown(store.get(name))
            case [verb, name] if verb in moves:
                task = moves[verb](name)
                return Result(f"{task.title}: {task.status}.")
    raise UsageError("Write it as: /tasks, /tasks ID, or /tasks cancel|pause|resume ID")


def _shown(task: Task) -> Result:
    lines = [f"{task.status.capitalize()}, {task.schedule}, in {task.workspace}"]
    lines += [f"Next run: {local_time(task.next_run)}"] if task.next_run else []
    lines += ["", task.message]
    if run := task.last:
        lines += ["", f"Last run, {local_time(run.ended)}: {run.status}", task.outcome(run)]
    live = task.next_run or task.status == "running"
    verbs = ["Resume", "Cancel"] if task.status == "paused" else ["Pause", "Cancel"] * bool(live)
    actions = tuple(Action(verb, f"/tasks {verb.lower()} {task.id}") for verb in verbs)
    return Result("\n".join(lines), task.title, actions=actions)
