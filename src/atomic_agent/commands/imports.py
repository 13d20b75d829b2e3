"""The command that imports from other agents."""

import asyncio

from atomic_agent.agent import Agent
from atomic_agent.commands.results import Action, Result, Row
from atomic_agent.core.errors import UsageError
from atomic_agent.core.events import Progress
from atomic_agent.importers import detect, run_import


async def imports(agent: Agent, argument: str) -> Result:
    """It previews first. Keys never move from here: that takes `--migrate-secrets`."""
    source, *rest = argument.casefold().split() or [""]
    if not source:
        rows = tuple(Row((name,), f"/import {name}") for name in await asyncio.to_thread(detect))
        return Result("" if rows else "No other agent was found.", "Import from", rows)
    if rest not in ([], ["now"]):
        raise UsageError("Write it as: /import SOURCE to preview, or /import SOURCE now")
    loop = asyncio.get_running_loop()

    def progress(event: Progress) -> None:
        loop.call_soon_threadsafe(agent.log.append, event)

    report = await asyncio.to_thread(
        run_import, source, agent.state, dry_run=not rest, progress=progress
    )
    if rest:
        return Result("\n".join(report.lines()), f"Imported from {source}")
    go = Action("Yes, import", f"/import {source} now")
    return Result("\n".join(report.lines()), f"Import from {source}?", actions=(go,))
