"""Hermes."""

import os
import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

from atomic_agent.importers import markdown, reading
from atomic_agent.importers.home import Home
from atomic_agent.importers.reading import (
    Json,
    Records,
    config,
    named,
    part,
    rows,
    table,
    tables,
    words,
)
from atomic_agent.importers.records import (
    Asked,
    Called,
    Chat,
    Job,
    Note,
    Part,
    Returned,
    Said,
    Secret,
    Skill,
    Skipped,
    Step,
)
from atomic_agent.importers.secrets import credential, provider_key
from atomic_agent.knowledge.skills import read_skill, skill_files
from atomic_agent.store.schedule import Schedule

STOCK = ("You are Hermes Agent", "# Hermes Agent Persona")
SUMMARY = "[CONTEXT COMPACTION"


def folder(home: Home) -> str:
    usual = [home / ".hermes", home / "AppData/Local/hermes"]
    return home.variable("HERMES_HOME") or next(filter(os.path.isdir, usual), usual[0])


def read(home: Home, top: str) -> Records:
    for root in (top, *reading.folders(f"{top}/profiles")):
        yield from reading.dotenv(f"{root}/.env")
        yield from config(f"{root}/auth.json", _auth)
        yield from config(f"{root}/config.yaml", _config)
        yield Part("skill", f"{root}/skills", partial(_skills, f"{root}/skills"))
        yield from markdown.rules(top, *named(root, "SOUL.md"), stock=STOCK)
        for path in named(f"{root}/memories", "USER.md", "MEMORY.md"):
            yield from part("memory", path, _memory, top)
        yield from config(f"{root}/cron/jobs.json", _jobs, home)
        yield from part("file", f"{root}/state.db", _sessions, home)


def _auth(auth: Json) -> Records:
    for provider, pool in table(auth, "credential_pool").items():
        for entry in tables(pool):
            yield from credential(provider, entry.get("auth_type"), entry)
    yield from (Secret(provider, "", "login") for provider in table(auth, "providers"))


def _config(settings: Json) -> Records:
    model = table(settings, "model")
    yield from provider_key(str(model.get("provider") or "custom"), model.get("api_key"))
    yield from reading.servers(table(settings, "mcp_servers"))


def _skills(place: str) -> Records:
    manifest = "".join(map(reading.text, named(place, ".bundled_manifest")))
    bundled = {line.partition(":")[0].strip() for line in manifest.splitlines()}
    return (Skill(path) for path in skill_files(place, 5) if read_skill(path).id not in bundled)


def _memory(path: str, top: str) -> Records:
    entries = [it.strip() for it in re.split(r"^[ \t]*§[ \t]*$", reading.text(path), flags=re.M)]
    name = os.path.relpath(path, top)
    if os.path.basename(path).upper() == "USER.MD":  # Hermes tells it to every conversation
        yield Note(name, "\n".join(filter(None, entries)), pinned=True)
    else:
        yield from (Note(name, it) for it in entries)


def _jobs(jobs: Json, home: Home) -> Records:
    for job in tables(jobs.get("jobs") or jobs.get("")):
        yield Part("task", str(job.get("name") or job.get("id")), partial(_job, job, home))


def _job(job: Json, home: Home) -> Records:
    name, when, prompt = str(job.get("name") or ""), job["schedule"], str(job.get("prompt") or "")
    if job.get("skills"):
        prompt = f"{prompt}\n\nUse these skills: {', '.join(job['skills'])}.".strip()
    if job.get("no_agent") or not prompt:
        yield Skipped("task", name, "It only runs a script.")
        return
    if when["kind"] == "cron":
        schedule = Schedule(cron=str(when["expr"]))
    elif when["kind"] == "interval":
        schedule = Schedule(every=float(when["minutes"]) * 60)
    else:
        schedule = Schedule(reading.moment(when["run_at"]))
    times = table(job, "repeat").get("times") if schedule.repeats else None
    remarks = [
        "It was disabled." if reading.switched_off(job.get("enabled")) else "",
        "Its script is left out." if job.get("script") else "",
        f"Its limit of {times} runs is left out." if times else "",
    ]
    workspace, remark = home.locate(job.get("workdir")), " ".join(filter(None, remarks))
    yield Job(str(job.get("id") or name), name, prompt, schedule, workspace, remark)


def _sessions(path: str, home: Home) -> Records:
    database = home.database(path)
    sessions: dict[str, Json] = {}
    for it in rows(database, "sessions", "ORDER BY started_at"):
        helper = it.get("source") in ("cron", "subagent") or "_delegate_from" in str(
            it.get("model_config")
        )
        if not helper:
            kept = ("id", "title", "cwd", "parent_session_id", "end_reason")
            sessions[it["id"]] = {key: it.get(key) for key in kept}
    # Older versions went on in a child session after each compaction.
    chains: dict[str, list[Json]] = defaultdict(list)
    roots: dict[str, str] = {}
    for id, session in sessions.items():
        parent = session["parent_session_id"]
        goes_on = parent in roots and sessions[parent]["end_reason"] == "compression"
        roots[id] = roots[parent] if goes_on else id
        chains[roots[id]].append(session)
    stamps = reading.stamps(database, "messages", "id")
    for id, chain in chains.items():
        stamp = " ".join(stamps.get(it["id"], "") for it in chain)
        yield Part("conversation", f"{path}: {id}", partial(_chat, database, chain, home), stamp)


def _chat(database: sqlite3.Connection, chain: list[Json], home: Home) -> Records:
    messages = [
        message
        for session in chain
        for message in rows(database, "messages", "WHERE session_id = ? ORDER BY id", session["id"])
        if message.get("active") != 0 or message.get("compacted")  # else it was undone
    ]
    steps = [step for message in _without_copies(messages) for step in _steps(message)]
    first = chain[0]
    yield Chat(first["id"], home.locate(first["cwd"]), first["title"] or "", steps)


def _without_copies(messages: list[Json]) -> list[Json]:
    """Compaction writes the first turns again, then its summary, then the last turns again."""
    keys = [
        (
            it["role"],
            it.get("tool_call_id") or _content(it),
            [call.get("id") for call in _calls(it)],
        )
        for it in messages
    ]
    kept: list[int] = []
    at = 0
    while at < len(messages):
        if messages[at]["role"] == "tool" or SUMMARY not in _content(messages[at]):
            kept.append(at)
            at += 1
            continue
        past, at = [keys[it] for it in kept], at + 1
        head = _overlap(past, past[: len(past) // 2])
        del kept[len(kept) - head :], past[len(past) - head :]
        tail = _overlap(past, keys[at : at + len(past)])
        at += tail
        rest = iter(past)
        while not tail and at < len(keys) and keys[at] in rest:  # it kept only some of them
            at += 1
    return [messages[it] for it in kept]


def _overlap(before: Sequence[object], after: Sequence[object]) -> int:
    """The length of the longest end of `before` with which `after` starts."""
    sizes = (n for n in range(len(after), 0, -1) if before[-n] == after[0])
    return next((n for n in sizes if before[-n:] == after[:n]), 0)


def _content(message: Json) -> str:
    content = message.get("content") or ""
    content = content.decode(errors="replace") if isinstance(content, bytes) else str(content)
    if content.startswith("\0json:"):
        return words(reading.record(f'{{"": {content[6:]}}}').get(""))
    return content


def _calls(message: Json) -> list[Json]:
    calls = message.get("tool_calls")
    return tables(reading.record(f'{{"": {calls}}}').get("")) if calls else []


def _steps(message: Json) -> Iterator[Step]:
    when, text = reading.moment(message.get("timestamp")), _content(message)
    if message["role"] == "user":
        yield Asked(when, text)
    elif message["role"] == "tool":
        yield Returned(when, str(message.get("tool_call_id")), text)
    elif message["role"] == "assistant":
        yield Said(when, text)
        for call in _calls(message):
            function = table(call, "function") or call
            yield Called(
                when, str(call.get("id")), str(function.get("name")), function.get("arguments")
            )
