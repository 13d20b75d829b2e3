"""A Fusion turn with no model: one function plans and another writes, in a scratch folder."""

import asyncio
import tempfile
from pathlib import Path

from atomic_agent import (
    Agent,
    Answer,
    ApprovalRequested,
    Assignment,
    Brief,
    Desk,
    PlannerDesk,
    Task,
)


async def plan(brief: Brief, desk: PlannerDesk) -> str:
    names = (await desk.run("grep -l colour *.txt")).split()
    tasks = [Task(it, brief.request, files=(it,), checks=(f"! grep colour {it}",)) for it in names]
    report = await desk.delegate(*tasks)
    return ", ".join(f"{task.id} {task.status}" for task in report.tasks)


async def respell(assignment: Assignment, desk: Desk) -> None:
    for path in assignment.task.files:
        await desk.write(path, (await desk.read(path)).replace("colour", "color"))


async def approve(card: ApprovalRequested) -> Answer:
    print(card.preview)
    return Answer("once")


async def main() -> None:
    with tempfile.TemporaryDirectory() as project, tempfile.TemporaryDirectory() as state:
        for name in ("a.txt", "b.txt"):
            Path(project, name).write_text("my colour\n")
        roles = {"orchestrator": plan, "executor": respell}
        async with Agent(project, **roles, approve=approve, state=state) as agent:
            result = await agent.run("Use American spelling.")
        print(f"{result.status}: {result.text}")


asyncio.run(main())
