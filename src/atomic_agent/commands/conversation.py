"""Commands about the conversation itself."""

import asyncio
from collections.abc import Sequence
from contextlib import closing

from atomic_agent.agent import Agent
from atomic_agent.commands.board import Boards
from atomic_agent.commands.results import Result, Row
from atomic_agent.commands.status import Tally, lineup
from atomic_agent.commands.wording import ago, tokens
from atomic_agent.core.errors import UsageError
from atomic_agent.core.events import Mode
from atomic_agent.core.text import dollars, line, listed
from atomic_agent.store.sessions import Session, Sessions, new_id

MODES: dict[Mode, str] = {
    "default": "Asks before it changes anything",
    "plan": "Reads and runs checks, and changes nothing",
    "auto": "Changes this folder unasked, with commands confined",
    "bypass": "Never asks; only deny rules hold",
}
LISTED = 200
BAR = 30


def next_mode(mode: Mode) -> Mode:
    """What a mode switch goes to. It never goes to `bypass`, which has to be named."""
    cycle: dict[Mode, Mode] = {"default": "auto", "auto": "plan"}
    return cycle.get(mode, "default")


def require_idle(agent: Agent) -> None:
    if agent.busy:
        raise UsageError("A turn is running. Wait for it, or stop it first.")


async def mode(agent: Agent, argument: str) -> Result:
    if not argument:
        rows = [Row((it, says), f"/mode {it}", it == agent.mode) for it, says in MODES.items()]
        return Result(title="Mode", rows=tuple(rows))
    for name, says in MODES.items():
        if name == argument.casefold():
            agent.mode = name
            return Result(f"Mode {name}. {says}.")
    raise UsageError(f"There is no mode {argument}. Choose from {', '.join(MODES)}.")


async def new(agent: Agent, argument: str) -> Result:
    require_idle(agent)
    return Result(session=new_id())


async def sessions(agent: Agent, argument: str) -> Result:
    try:
        named = agent.sessions.get(argument)
    except UsageError:
        pass  # no id, so words to look for
    else:
        require_idle(agent)
        return Result(session=named.id)
    found = await asyncio.to_thread(_found, agent, argument)
    rows = [
        Row((it.title, ago(it.updated), it.id), f"/sessions {it.id}", it.id == agent.session)
        for it in found[:LISTED]
    ]
    if argument and not rows:
        raise UsageError(
            f"No conversation of this folder has the id or the words {line(argument)}."
        )
    if len(found) > LISTED:
        words = f"These are the latest {LISTED}. /sessions WORDS searches all."
        return Result(words, "Conversations", tuple(rows), search=f"/sessions {argument}".strip())
    return Result("" if rows else "This folder has none yet.", "Conversations", tuple(rows))


def _found(agent: Agent, words: str) -> Sequence[Session]:
    with closing(Sessions(agent.state)) as store:  # a thread needs its own connection
        if words:
            return store.search(words, agent.root, LISTED + 1)
        return store.list(agent.root, LISTED + 1)


async def context(agent: Agent, argument: str) -> Result:
    use = agent.context()
    share = f" of {use.window:,} ({use.used / use.window:.0%})" if use.window else ""
    whole = max(sum(use.parts.values()), 1)
    rows = [
        Row((name, tokens(size).rjust(6), "■" * round(BAR * size / whole)))
        for name, size in use.parts.items()
    ]
    words = f"About {use.used:,} tokens{share}. The parts are estimates."
    return Result(words, "Context", tuple(rows))


async def compact(agent: Agent, argument: str) -> Result:
    before = agent.context().used
    if not await agent.compact():
        return Result("The history is as short as it can be.")
    return Result(f"The context went from about {before:,} to {agent.context().used:,} tokens.")


async def status(agent: Agent, argument: str) -> Result:
    tally = Tally()
    for event in agent.log.events:
        tally.take(event)
    now = tally.status(agent)
    facts = {
        "Folder": agent.root,
        "Conversation": agent.session + (", running" if agent.busy else ""),
        "Models": lineup(agent),
        "Mode": f"{now.mode}, approval level {agent.config.approval_level}",
        "Cost": dollars(now.cost_usd),
    }
    if now.saved_usd > 0:
        facts["Saved"] = f"about {dollars(now.saved_usd)}, against the planner alone"
    return Result(title="Status", rows=tuple(map(Row, facts.items())))


async def abort(agent: Agent, argument: str) -> Result:
    if not agent.busy:
        return Result("No turn is running.")
    if not argument:
        agent.abort()
        return Result("Stopping the turn.")
    boards = Boards()
    for event in agent.log.turn():
        boards.take(event)
    running = [name for board in boards for name, row in board.rows.items() if row.open]
    if argument not in running:
        names = listed(running) or "none"
        raise UsageError(f"No task {line(argument)} is running. Those that are: {names}.")
    agent.stop_task(argument)
    return Result(f"Stopping {argument}.")
