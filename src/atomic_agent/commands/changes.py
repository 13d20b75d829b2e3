"""Commands about change sets."""

from atomic_agent.agent import Agent
from atomic_agent.commands.conversation import require_idle
from atomic_agent.commands.results import Action, Result, Row
from atomic_agent.commands.wording import ago
from atomic_agent.core.text import listed
from atomic_agent.workspace.diff import of_changes


async def undo(agent: Agent, argument: str) -> Result:
    require_idle(agent)
    files = sorted({path for record in agent.folder.history.undo() for path in record.files})
    return Result(f"Undid {listed(files)}." if files else "There is nothing to undo.")


async def changes(agent: Agent, argument: str) -> Result:
    history = agent.folder.history
    match argument.split():
        case []:
            rows = [
                Row((it.title, it.state, ago(it.time), it.id), f"/changes {it.id}")
                for it in reversed(history.sets())
            ]
            return Result("" if rows else "This folder has none yet.", "Change sets", tuple(rows))
        case ["apply", name]:
            require_idle(agent)
            record = history.get(name)
            history.apply(record)
            return Result(f"Applied {listed(record.files)}.")
        case [*_, name]:
            record = history.get(name)
    apply = () if record.state == "applied" else (Action("Apply", f"/changes apply {name}"),)
    diff = of_changes(record.changes, history.blobs)
    return Result(f"{record.state}, {ago(record.time)}", record.title, diff=diff, actions=apply)
