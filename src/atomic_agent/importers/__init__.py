"""Moving in from another agent. Each source's module only reads; one writer stores it all."""

import os
from collections.abc import Callable
from contextlib import closing, nullcontext
from importlib import import_module
from typing import Any

from atomic_agent.core.errors import UsageError
from atomic_agent.core.events import Progress
from atomic_agent.importers.home import Home
from atomic_agent.importers.report import Report
from atomic_agent.store.files import exclusive

SOURCES = ("claude-code", "codex", "hermes", "openclaw", "pi", "oh-my-pi")


def detect(home: str | None = None) -> list[str]:
    """The sources that have a folder in this home, or else in the user's own."""
    return [source for source in SOURCES if os.path.isdir(_folder(source, Home(home)))]


def run_import(
    source: str,
    state: str,
    home: str | None = None,
    *,
    dry_run: bool = False,
    migrate_secrets: bool = False,
    overwrite: bool = False,
    progress: Callable[[Progress], None] | None = None,
) -> Report:
    from atomic_agent.importers.run import Run
    from atomic_agent.importers.writer import Writer

    if source not in SOURCES:
        raise UsageError(f"There is no source {source}. Choose from {', '.join(SOURCES)}.")
    with Home(home) as place:
        folder = _folder(source, place)
        if not os.path.isdir(folder):
            raise UsageError(f"{source} has no folder {folder}. Name the right home with --home.")
        with (
            nullcontext() if dry_run else exclusive(state, "import"),
            closing(Run(source, state, not dry_run, migrate_secrets, overwrite)) as run,
            closing(Writer(run, place.path)) as writer,
        ):
            return writer.write(_module(source).read(place, folder), progress or (lambda _: None))


def _module(source: str) -> Any:
    return import_module(f"{__name__}.{source.replace('-', '_')}")


def _folder(source: str, home: Home) -> str:
    return str(_module(source).folder(home))
