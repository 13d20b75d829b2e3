"""`atomic-agent acp`: the Agent Client Protocol, for editors and for hosts."""

import argparse
import sys
from typing import Any

from atomic_agent.cli import options as shared
from atomic_agent.cli.output import note
from atomic_agent.cli.serving import until_stopped
from atomic_agent.core.errors import UsageError


def arguments(parser: argparse.ArgumentParser) -> None:
    shared.agent_options(parser)
    add = parser.add_argument
    text = "only the client's prompt and MCP tools, and nothing on disk; --budget is a session's"
    add("--sealed", action="store_true", help=text)
    text = "with --sealed, whose keys to use (default: auto, your own)"
    add("--auth", choices=("auto", "ai-gateway"), help=text)


def main(options: argparse.Namespace) -> None:
    if sys.stdin.isatty():
        note("This speaks to an editor, which should start it. Ctrl-C stops it.")
    if options.workspace:
        raise UsageError("The client names each session's folder. Leave out --workspace.")
    if options.sealed:
        from atomic_agent.bridges.acp.sealed import Sealed

        until_stopped(Sealed(_sealed(options)).serve())
    elif options.auth:
        raise UsageError("--auth is for --sealed. Pass both, or neither.")
    else:
        from atomic_agent.bridges.acp.editor import Editor

        until_stopped(Editor(shared.agent_settings(options)).serve())


def _sealed(options: argparse.Namespace) -> dict[str, Any]:
    if not options.model:
        raise UsageError("--sealed chooses no model by itself. Pass --model PROVIDER/MODEL.")
    if options.worker or options.mode != "default":
        raise UsageError("--sealed has no workers and no modes. Leave out --worker and --mode.")
    limits = {"budget": options.budget, "max_steps": options.max_steps}
    return {"model": options.model, "auth": options.auth or "auto"} | limits
