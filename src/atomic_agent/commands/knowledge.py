"""Commands about memory, skills, trust and MCP servers."""

import asyncio
import hashlib
import re

from atomic_agent.agent import Agent
from atomic_agent.commands.results import Action, Result, Row
from atomic_agent.commands.wording import ago, counted
from atomic_agent.core.errors import UsageError
from atomic_agent.core.text import line, listed
from atomic_agent.knowledge.memory import Memory, fact_key
from atomic_agent.knowledge.servers import list_servers
from atomic_agent.knowledge.skills import instructions
from atomic_agent.knowledge.trust import Item, Trust, all_skills

NOTES = 100
KEY_WORDS = 6
_KEYED = re.compile(r"([\w.-]+)\s*(?:=|:\s)\s*(.+)", re.DOTALL)


async def memory(agent: Agent, argument: str) -> Result:
    with Memory(agent.state) as store:
        facts = store.facts()
        notes = store.recall(argument, NOTES) if argument else store.notes(NOTES)
    lines = [f"{fact.id}: {fact.value}" for fact in facts]
    lines = lines or ["No facts yet. Pin one with /remember."]
    if notes:
        lines += ["", "Notes:", *(f"- {line(it.text, 300)} ({ago(it.time)})" for it in notes)]
    return Result("\n".join(lines), "Memory")


async def remember(agent: Agent, argument: str) -> Result:
    """`KEY: VALUE` replaces that key's fact. Without a key, nothing is ever replaced."""
    if not argument:
        raise UsageError("Write it as: /remember FACT, or /remember KEY: VALUE")
    if agent.log.withheld(argument) != argument:
        raise UsageError("That holds one of your keys, and facts go to every model. Leave it out.")
    with Memory(agent.state) as store:
        known = {fact.id: fact.value or "" for fact in store.facts()}
        if keyed := _KEYED.fullmatch(argument):
            key, value = fact_key(keyed[1]), keyed[2]
        else:
            taken = {key for key, value in known.items() if value != argument}
            stem = fact_key("_".join(re.findall(r"\w+", argument)[:KEY_WORDS])[:40] or "fact")
            names = (f"{stem}_{it}" if it > 1 else stem for it in range(1, len(taken) + 2))
            key, value = next(name for name in names if name not in taken), argument
        store.set(key, value, "user")
    replaced = f"\nIt replaces: {line(known[key], 200)}" if known.get(key, value) != value else ""
    return Result(f"Remembered {key}: {line(value, 200)}{replaced}")


async def skills(agent: Agent, argument: str) -> Result:
    found = await asyncio.to_thread(all_skills, agent.state, agent.root)
    items = await asyncio.to_thread(Trust(agent.state, agent.root).items)
    rows = [
        Row(
            (it.id, "project" if it.project else "yours", line(it.problem or it.description, 200)),
            None if it.problem else f"/skill {it.id}",
        )
        for it in found
    ]
    words = "" if rows else "No skills yet. Add one with: atomic-agent skill install FOLDER\n"
    trusted = sum(it.trusted for it in items)
    words += f"This folder: {trusted} of {counted(len(items), 'file')} trusted." if items else ""
    actions = [Action("Review and trust this folder", "/trust")] * (trusted < len(items))
    actions += [Action("Withdraw this folder's trust", "/trust off")] * bool(trusted)
    return Result(words.strip(), "Skills", tuple(rows), actions=tuple(actions))


async def skill(agent: Agent, argument: str) -> Result:
    name, *request = argument.split(maxsplit=1) or [""]
    found = await asyncio.to_thread(all_skills, agent.state, agent.root)
    named = [it for it in found if it.id.casefold() == name.casefold()]
    if not named:
        raise UsageError(f"There is no command or skill /{name}. See /help and /skills.")
    chosen = min(named, key=lambda it: bool(it.problem))
    if chosen.problem:
        raise UsageError(f"The skill {name} cannot be used. {chosen.problem}")
    asked = " ".join([f"Use the skill {chosen.id}.", *request])
    return Result(prompt=f"{asked}\n\n{instructions(chosen)}")


async def trust(agent: Agent, argument: str) -> Result:
    folder = Trust(agent.state, agent.root)
    if argument.casefold() == "off":
        folder.withdraw()
        return Result("Nothing in this folder is trusted now.")
    if argument.casefold() == "no":
        folder.decline()
        return Result("Those files are left out. To change that, use /trust.")
    if argument == "once":  # as a front end opens: nothing is said, unless there is a question
        items = await asyncio.to_thread(folder.to_ask)
        return _question(items) if items else Result()
    pending = await asyncio.to_thread(folder.pending)
    if not pending:
        return Result("Nothing in this folder is waiting for trust.")
    if argument != _fingerprint(pending):  # not shown yet, or changed since
        return _question(pending)
    folder.grant(pending)
    return Result(f"Trusted {listed([item.id for item in pending])}.")


async def mcp(agent: Agent, argument: str) -> Result:
    rows = []
    for it in list_servers(agent.state, agent.root):
        state = (
            "off" if not it.enabled else "not trusted" if it.project and not it.trusted else "on"
        )
        rows.append(Row((it.id, state, it.transport, it.target)))
    words = (
        "Each starts when it is first used." if rows else "None yet: see `atomic-agent mcp add`."
    )
    return Result(words, "MCP servers", tuple(rows))


def _question(items: list[Item]) -> Result:
    intro = (
        f"It has {listed([item.id for item in items])}. Once trusted, rules and skills reach the "
        "model, and MCP servers and named checks can run. A file that changes needs trust again."
    )
    files = [f"── {item.id} ({item.kind}) ──\n{item.text.strip()}" for item in items]
    actions = (
        Action("Yes, trust them", f"/trust {_fingerprint(items)}"),
        Action("No", "/trust no"),
    )
    return Result("\n\n".join([intro, *files]), "Trust this folder?", actions=actions)


def _fingerprint(items: list[Item]) -> str:
    return hashlib.sha256(repr([(it.id, it.digest) for it in items]).encode()).hexdigest()[:32]
