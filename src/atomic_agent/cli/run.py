"""`atomic-agent run`: one turn, for people and for scripts."""

import argparse
import asyncio
import os
import signal
import sys
from collections.abc import Sequence
from typing import Any

from atomic_agent.agent import PROMPT_LIMIT, Agent
from atomic_agent.cli import options as shared
from atomic_agent.cli.output import note, say, say_json
from atomic_agent.cli.progress import Reporter
from atomic_agent.core.errors import UsageError
from atomic_agent.core.events import Answer, ApprovalRequested, Event, TurnFinished
from atomic_agent.core.log import Listener

EXIT_CODES = {"ok": 0, "failed": 1, "partial": 1, "denied": 3, "over_budget": 4, "aborted": 130}


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("prompt", nargs="*", help="the request (default: standard input)")
    parser.add_argument("--plan", metavar="FILE_OR_URL", help="run the hosted Planner's tasks")
    shared.agent_options(parser)
    shared.session_options(parser)
    shared.json_option(parser, "print one event a line, the last being turn.finished")


def main(options: argparse.Namespace) -> int:
    settings = shared.agent_settings(options) | shared.session_settings(options)
    if options.plan is not None:
        from atomic_agent.cli.plan import carry_out

        remark = os.fsencode(" ".join(options.prompt)).decode(errors="replace")
        return asyncio.run(carry_out(options.plan, remark, settings, options.json))
    if options.prompt:
        typed = os.fsencode(" ".join(options.prompt))
    else:
        if sys.stdin.isatty():
            note("Type your request, then press Ctrl-D.")
        typed = sys.stdin.buffer.read(4 * PROMPT_LIMIT + 1)
    if typed.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise UsageError("The request is UTF-16 text. Save it as UTF-8.")
    prompt = typed.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").strip()
    if not prompt:
        raise UsageError("There is no request. Give it as an argument or on standard input.")
    return exit_code(asyncio.run(turn(prompt, settings, options.json)))


def exit_code(result: TurnFinished) -> int:
    return 2 if result.misconfigured else EXIT_CODES[result.status]


async def turn(
    prompt: str,
    settings: dict[str, Any],
    as_json: bool,
    listener: Listener | None = None,
    expect: Sequence[str] = (),
) -> TurnFinished:
    """Run a turn and show it. `settings` are the keyword arguments of `Agent`."""
    on_terminal = sys.stdin.isatty() and sys.stderr.isatty()
    settings.setdefault("approve", _ask if on_terminal else None)
    async with Agent(**settings) as agent:

        def emit(event: Event) -> None:
            try:
                say_json(event)
            except OSError:  # a closed pipe or a full disk
                agent.abort()

        agent.log.subscribe(Reporter(quiet=as_json).show)
        if listener:
            agent.log.subscribe(listener)
        if as_json:
            agent.log.subscribe(emit)
        if sys.platform != "win32":
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                asyncio.get_running_loop().add_signal_handler(number, agent.abort)
        result = await agent.run(prompt, expect=expect)
    if result.text and not as_json:
        say(result.text)
    return result


async def _ask(card: ApprovalRequested) -> Answer:
    from atomic_agent.cli.asking import ask

    return await ask(card)
