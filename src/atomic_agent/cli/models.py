"""`atomic-agent models`: the local models, and their servers."""

import argparse
import asyncio

from atomic_agent.cli.options import json_option
from atomic_agent.cli.output import say, say_json, say_table
from atomic_agent.cli.progress import Reporter
from atomic_agent.core.log import Log
from atomic_agent.models import registry
from atomic_agent.models.llama import catalog, managed
from atomic_agent.models.llama.install import find_server
from atomic_agent.models.llama.pull import pull
from atomic_agent.models.llama.service import Service
from atomic_agent.store.config import load_config
from atomic_agent.store.state import state_folder


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_subparsers(dest="action", metavar="ACTION", required=True).add_parser
    json_option(add("list", help="show the catalogue, and what fits this machine"))
    json_option(add("status", help="show llama-server, and the models that it serves now"))
    for action, text, default in [
        ("pull", "download a model", "the one in use, or else the best that fits"),
        ("start", "load a model ahead of a run", "the one in use, or else the best that fits"),
        ("stop", "stop a model's server", "all of them"),
    ]:
        add(action, help=text).add_argument("name", nargs="?", help=f"default: {default}")
    use = add("use", help="make a model the worker or, with no other planner, the only model")
    use.add_argument("name", help="as in `models list`")
    use.add_argument("--solo", action="store_true", help="make it the only model in any case")


def main(options: argparse.Namespace) -> None:
    state = state_folder()
    if options.action == "list":
        _list(state, options.json)
    elif options.action == "status":
        _status(state, options.json)
    elif options.action == "use":
        _use(state, options.name, options.solo)
    elif options.action == "stop":
        asyncio.run(_stop(state, options.name))
    else:
        log = Log()
        log.subscribe(Reporter().show)
        action = _pull if options.action == "pull" else _start
        asyncio.run(action(state, options.name or _in_use(state), log))


def _list(state: str, as_json: bool) -> None:
    models = managed.listing(state)
    if as_json:
        return say_json(models)
    rows = [("MODEL", "DOWNLOAD", "MEMORY", "", "")]
    for it in models:
        marks = {
            "default": it.recommended,
            "pulled": it.pulled,
            "running": it.running,
            "too large": not it.fits,
        }
        memory = f"{it.memory_gb} GB" if it.memory_gb else ""
        standing = ", ".join(mark for mark, holds in marks.items() if holds)
        rows.append((it.ref, catalog.size_text(it.size), memory, standing, it.summary))
    return say_table(rows, "")


def _status(state: str, as_json: bool) -> None:
    program = find_server(state)
    running = [it for it in managed.listing(state) if it.running]
    if as_json:
        return say_json({"server": program, "running": running})
    say(f"llama-server: {program or 'not installed; the first run installs it'}")
    return say_table([(it.ref, it.url or "loading") for it in running], "No model is running.")


def _use(state: str, name: str, solo: bool) -> None:
    planner = _configured(state)[0]
    as_worker = not solo and not planner.startswith("local/")
    ref = managed.use(state, name, as_worker)
    say(f"{planner} plans, and {ref} writes." if as_worker else f"{ref} is the only model.")


async def _pull(state: str, name: str, log: Log) -> None:
    entry = catalog.find(state, name)
    await pull(state, entry, log)
    say(f"{entry.ref} is in {catalog.weights(state, entry)}")


async def _start(state: str, name: str, log: Log) -> None:
    service = managed.service(state, name)
    was_running = service.running()
    try:
        say(f"{service.entry.ref} is running at {(await service.start(log)).url}")
    except asyncio.CancelledError:
        if not was_running:
            await service.stop()
        raise


async def _stop(state: str, name: str | None) -> None:
    entries = [catalog.find(state, name)] if name else catalog.entries(state)
    stopped = [it.ref for it in entries if await Service(state, it).stop()]
    say(f"Stopped {', '.join(stopped)}." if stopped else "Nothing was running.")


def _in_use(state: str) -> str:
    local = (ref for ref in reversed(_configured(state)) if ref.startswith("local/"))
    return next(local, managed.default_ref(state))


def _configured(state: str) -> list[str]:
    """The main model and the workers that a run would have."""
    main, workers = registry.choose(load_config(state), None, None, state, Log())
    return [main, *workers]
