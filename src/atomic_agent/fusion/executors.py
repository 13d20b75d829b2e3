"""Models as executors."""

import contextlib
from collections.abc import AsyncIterator
from functools import partial

from atomic_agent.core.errors import AgentError
from atomic_agent.core.events import MessageAdded, Role, TurnStarted
from atomic_agent.core.model import Model
from atomic_agent.fusion.roles import Assignment, Desk, Worker
from atomic_agent.fusion.scope import WILD
from atomic_agent.loop.steps import Loop, settle
from atomic_agent.models.pool import Pool

SYSTEM = (
    "You do one task in a software project, with the tools that you are given. "
    "Change only your own files. The host runs the checks when you finish, so make the change "
    "and then reply in one sentence, with no call. "
    "If your task is a question, change nothing and reply with a short answer."
)
SHOWN = 24_000  # characters of a task's files in its first message


@contextlib.asynccontextmanager
async def hire(pool: Pool, max_steps: int) -> AsyncIterator[Worker]:
    async with pool.lease() as model:
        execute = partial(_execute, model, max_steps)
        if model.info.style == "direct":
            from atomic_agent.fusion.direct.worker import Direct

            yield Worker(model.info.ref, Direct(model, execute))
        else:
            yield Worker(model.info.ref, execute)


async def _execute(model: Model, max_steps: int, assignment: Assignment, desk: Desk) -> str:
    if assignment.attempt == 1:
        room = min(SHOWN, model.info.context or SHOWN)  # about a quarter of the window
        text = await _first_message(assignment, desk, room)
        role: Role = "action" if assignment.task.kind == "action" else "worker"
        desk.log.append(TurnStarted(text, role=role, model=model.info.ref))
    else:
        settle(desk.log)
        desk.log.append(MessageAdded(f"That did not pass. Fix it.\n{assignment.feedback}"))
    return await Loop(model, desk.gate, desk.log, SYSTEM, desk.meter, max_steps).run()


async def _first_message(assignment: Assignment, desk: Desk, room: int) -> str:
    task = assignment.task
    # What tasks have in common comes first, so that a server's cache serves them all.
    parts = [f"The user asked:\n{assignment.request}", assignment.notes]
    parts.append(f"Your {'question' if task.kind == 'question' else 'task'}:\n{task.goal}")
    if task.files:
        parts.append(f"Your files: {', '.join(task.files)}")
    if assignment.feedback:
        parts.append(f"Failing now:\n{assignment.feedback}")
    for path in task.files or ():
        with contextlib.suppress(AgentError, OSError):  # the worker can still read it by tool
            if (text := await desk.read(path, room)) is not None:
                parts.append(f'<file path="{path}">\n{text}</file>')
                room -= len(text)
            elif not WILD.search(path):
                parts.append(f"{path} does not exist yet.")
    return "\n\n".join(filter(None, parts))
