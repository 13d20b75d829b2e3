"""Options that several commands share."""

import argparse
import math
from contextlib import closing, suppress
from typing import Any, get_args

from atomic_agent.core.events import Mode
from atomic_agent.loop.steps import MAX_STEPS


def workspace_option(parser: argparse.ArgumentParser) -> None:
    text = "the project's folder (default: the current one)"
    parser.add_argument("--workspace", "--cwd", metavar="DIR", help=text)


def json_option(parser: argparse.ArgumentParser, text: str = "print JSON") -> None:
    parser.add_argument("--json", action="store_true", help=text)


def agent_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-m", "--model", metavar="REF", help="the planner, or the only model, as provider/model")
    crew = parser.add_mutually_exclusive_group().add_argument
    crew("--worker", action="append", metavar="REF", help="a model that writes; repeat for more")
    crew("--solo", action="store_true", help="use no workers")
    text = "default asks first, plan changes nothing, auto works in the project unasked, "
    text += "and bypass never asks"
    add("--mode", type=str.lower, choices=get_args(Mode), default="default", help=text)
    text = "the same as --mode bypass"
    add("--no-approval", action="store_const", const="bypass", dest="mode", help=text)
    workspace_option(parser)
    add("--budget", type=dollars, metavar="USD", help="a hard limit on each turn's cost")
    text = f"the most requests to the model in one turn (default: {MAX_STEPS})"
    add("--max-steps", type=count, default=MAX_STEPS, metavar="N", help=text)


def agent_settings(options: argparse.Namespace) -> dict[str, Any]:
    """The keyword arguments of `Agent` that `agent_options` stand for."""
    return {
        "workspace": options.workspace or ".",
        "model": options.model,
        "workers": [] if options.solo else options.worker,
        "mode": options.mode,
        "budget": options.budget,
        "max_steps": options.max_steps,
    }


def session_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group().add_argument
    text = "go on with this folder's latest conversation"
    add("-c", "--continue", action="store_true", dest="latest", help=text)
    add("--session", "--resume", metavar="ID", help="go on with this conversation")


def session_settings(options: argparse.Namespace) -> dict[str, Any]:
    """The keyword arguments of `Agent` that `session_options` stand for."""
    if not options.latest and options.session is None:
        return {}
    from atomic_agent.core.errors import UsageError
    from atomic_agent.store.sessions import Sessions
    from atomic_agent.store.state import state_folder
    from atomic_agent.workspace.folder import existing_folder

    root = existing_folder(options.workspace or ".")
    with closing(Sessions(state_folder())) as sessions:
        found = sessions.latest(root) if options.latest else sessions.get(options.session)
    if not found:
        raise UsageError(f"{root} has no conversation to continue. Leave out --continue.")
    return {"session": found.id}


def dollars(text: str) -> float:
    with suppress(ValueError):
        if 0 <= (amount := float(text.removeprefix("$"))) < math.inf:
            return amount
    raise argparse.ArgumentTypeError(f"{text!r} is not an amount of dollars, such as 0.50")


def count(text: str) -> int:
    with suppress(ValueError):
        if 1 <= (number := int(text)) < 2**63:
            return number
    raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 up")
