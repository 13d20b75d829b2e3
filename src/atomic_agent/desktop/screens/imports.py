"""Settings: importing from other agents."""

import asyncio

from atomic_agent import importers
from atomic_agent.core.errors import AgentError
from atomic_agent.core.events import Progress
from atomic_agent.desktop.desk import Desk
from atomic_agent.importers.report import KNOWN, TITLES

NAMES = {"openclaw": "OpenClaw", "pi": "pi", "oh-my-pi": "oh-my-pi"}
REMARKS = 200


async def sources(desk: Desk) -> object:
    found = await asyncio.to_thread(importers.detect)
    return [
        {"id": it, "title": NAMES.get(it, it.replace("-", " ").title()), "found": it in found}
        for it in importers.SOURCES
    ]


async def run(desk: Desk, source: str, dry_run: bool, secrets: bool) -> object:
    loop = asyncio.get_running_loop()

    def tell(progress: Progress) -> None:
        if desk.closed:  # or the process would wait for this thread
            raise AgentError("The app has quit.")
        if progress.done % 20 == 0:
            desk.importing = progress
            loop.call_soon_threadsafe(desk.changes)

    try:
        report = await asyncio.to_thread(
            importers.run_import,
            *(source, desk.state),
            dry_run=dry_run,
            migrate_secrets=secrets,
            progress=tell,
        )
    finally:
        desk.importing = None
    if not dry_run:
        desk.reconfigure()
    remarks = [it for it in report.items if it.detail not in ("", KNOWN)]
    return {
        "counts": {TITLES[kind]: it for kind, it in report.counts().items() if any(it.values())},
        "remarks": sorted(remarks, key=lambda it: it.status != "error")[:REMARKS],
    }
