"""`atomic-agent doctor`: try each thing that a turn depends on."""

import argparse
import asyncio
import os
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import closing
from importlib.util import find_spec

from msgspec import Struct

from atomic_agent.cli.options import json_option, workspace_option
from atomic_agent.cli.output import say_json, say_table
from atomic_agent.core.errors import AgentError
from atomic_agent.core.extras import install_line
from atomic_agent.core.log import Log
from atomic_agent.models import registry
from atomic_agent.models.llama.catalog import size_text
from atomic_agent.models.llama.managed import listing
from atomic_agent.store.approval_rules import RuleFiles
from atomic_agent.store.config import config_path, load_config
from atomic_agent.store.sessions import Sessions
from atomic_agent.store.state import state_folder
from atomic_agent.workspace import ripgrep
from atomic_agent.workspace.confine.ladder import NONE
from atomic_agent.workspace.confine.walls import Walls
from atomic_agent.workspace.folder import existing_folder


class Finding(Struct):
    id: str
    ok: bool
    detail: str


def arguments(parser: argparse.ArgumentParser) -> None:
    workspace_option(parser)
    json_option(parser)


def main(options: argparse.Namespace) -> int:
    findings = asyncio.run(_examine(state_folder(), existing_folder(options.workspace or ".")))
    healthy = all(finding.ok for finding in findings)
    if options.json:
        say_json({"ok": healthy, "checks": findings})
    else:
        say_table([("ok" if it.ok else "FAIL", it.id, it.detail) for it in findings], "")
    return 0 if healthy else 1


async def _examine(state: str, root: str) -> list[Finding]:
    findings = []
    for name, probe in PROBES.items():
        try:
            findings.append(Finding(name, True, await probe(state, root)))
        except (AgentError, OSError) as error:
            findings.append(Finding(name, False, str(error)))
    return findings


async def _state(state: str, root: str) -> str:
    with closing(Sessions(state)):
        return state


async def _config(state: str, root: str) -> str:
    load_config(state)
    return config_path(state) if os.path.exists(config_path(state)) else "the defaults"


async def _rules(state: str, root: str) -> str:
    rules = RuleFiles(state, root).current()
    if rules.broken or rules.warnings:
        raise AgentError(rules.broken or " ".join(rules.warnings))
    return f"{len(rules.rules)} in force"


async def _models(state: str, root: str) -> str:
    config = load_config(state)
    main, workers = registry.choose(config, None, None, state, Log())
    for ref in (main, *workers):
        await registry.open_model(ref, config, state, Log()).close()
    roles = f"{main} plans, and {', '.join(workers)} writes" if workers else f"{main}, solo"
    absent = [it for it in listing(state) if it.ref in (main, *workers) and not it.pulled]
    if absent and not find_spec("huggingface_hub"):
        raise AgentError(
            f"{absent[0].ref} needs the local extra. Choose a cloud model (`atomic-agent key set "
            f"PROVIDER`), or install it with: {install_line('local')}"
        )
    return roles + "".join(
        f"; {it.ref} downloads {size_text(it.size)} at first use" for it in absent
    )


async def _search(state: str, root: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        await ripgrep.files(folder)
    return "ripgrep runs"


async def _confinement(state: str, root: str) -> str:
    with closing(Walls(root, state, dict)) as walls:
        if await walls.rung() is NONE:
            raise AgentError(await walls.describe())
        return await walls.describe()


async def _llama(state: str, root: str) -> str:
    from atomic_agent.models.llama.health import examine

    return await examine(state)


PROBES: dict[str, Callable[[str, str], Awaitable[str]]] = {
    "state": _state,
    "config": _config,
    "rules": _rules,
    "models": _models,
    "llama.cpp": _llama,
    "search": _search,
    "confinement": _confinement,
}
