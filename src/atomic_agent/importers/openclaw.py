"""OpenClaw."""

import os
import sqlite3
from functools import partial
from typing import Any

from atomic_agent.importers import markdown, pi, reading
from atomic_agent.importers.home import Home
from atomic_agent.importers.reading import (
    Json,
    Records,
    config,
    files,
    named,
    part,
    rows,
    table,
    tables,
)
from atomic_agent.importers.records import Job, Part, Skipped
from atomic_agent.importers.secrets import credential, strays
from atomic_agent.store.schedule import Schedule

STOCK = tuple(
    f"# {it}"
    for it in ("AGENTS.md - Your", "SOUL.md - Who", "IDENTITY.md - Who", "USER.md - About")
)


def folder(home: Home) -> str:
    base = home.variable("OPENCLAW_HOME") or home.path
    profile = f".openclaw-{os.environ.get('OPENCLAW_PROFILE')}"
    usual = [f"{base}/{name}" for name in (profile, ".openclaw", ".clawdbot")]
    return home.variable("OPENCLAW_STATE_DIR") or next(filter(os.path.isdir, usual), usual[1])


def read(home: Home, root: str) -> Records:
    workspaces = [f"{root}/workspace"]
    workspaces += [it for it in reading.folders(root) if it.startswith(f"{root}/workspace-")]
    found = named(root, "openclaw.json", "clawdbot.json")
    path = home.variable("OPENCLAW_CONFIG_PATH") or next(iter(found), f"{root}/openclaw.json")
    yield from reading.dotenv(f"{root}/.env")
    yield from config(path, _config, os.path.dirname(path), home, workspaces)
    for backup in files(root, ""):
        if ".json." in os.path.basename(backup):
            yield from reading.secrets_in(backup)
    agents = reading.folders(f"{root}/agents")
    # By now the configuration has been read, and has added those that it names.
    for place in dict.fromkeys(map(os.path.realpath, workspaces)):
        yield from reading.skills(f"{place}/skills")
        told = named(place, "AGENTS.md", "SOUL.md", "IDENTITY.md", "USER.md")
        yield from markdown.rules(os.path.dirname(place), *told, stock=STOCK)
        notes = [*named(place, "MEMORY.md"), *files(f"{place}/memory", ".md", depth=2)]
        yield from markdown.memories(os.path.dirname(place), *notes)
    workshops = (f"{agent}/agent/workshop-skills" for agent in agents)
    yield from reading.skills(home / ".agents/skills", f"{root}/skills", *workshops)
    yield from part("file", f"{root}/state/openclaw.sqlite", _state, home, workspaces[0])
    yield from config(f"{root}/cron/jobs.json", _job_file, workspaces[0])
    for agent in agents:
        yield from part("file", f"{agent}/agent/openclaw-agent.sqlite", _agent, home)
        yield from config(f"{agent}/agent/auth-profiles.json", _profiles)
        others: set[str] = set()
        yield from config(f"{agent}/sessions/sessions.json", _index, others)
        for path in files(f"{agent}/sessions", ".jsonl", ".jsonl.zst", depth=1):
            name = os.path.basename(path)
            if name.partition(".")[0] not in others and ".trajectory." not in name:
                yield from part("conversation", path, pi.session, home)


def _config(written: Json, place: str, home: Home, workspaces: list[str]) -> Records:
    settings = _included(written, place, 10)
    yield from pi.provider_keys(table(settings, "models"))
    yield from reading.variables(table(settings, "env") | table(settings, "env", "vars"))
    token = table(settings, "channels", "telegram").get("botToken")
    yield from reading.variables({"TELEGRAM_BOT_TOKEN": token})
    yield from strays(repr(settings))
    yield from reading.servers(table(settings, "mcp", "servers"))
    agents = table(settings, "agents")
    listed = [table(agents, "defaults"), *tables(agents.get("entries") or agents.get("list"))]
    places = [home.locate(it["workspace"]) for it in listed if it.get("workspace")]
    workspaces[:0] = filter(os.path.isdir, places)


def _included(value: Any, place: str, depth: int) -> Any:
    """With each `$include` replaced by what its files hold."""
    if not isinstance(value, dict):
        return value
    names = value.get("$include") or []
    merged: Json = {}
    for name in ([names] if isinstance(names, str) else names) if depth else []:
        if os.path.isfile(path := os.path.join(place, name)):
            merged = _merged(
                merged, _included(reading.document(path), os.path.dirname(path), depth - 1)
            )
    own = {key: _included(it, place, depth) for key, it in value.items() if key != "$include"}
    return _merged(merged, own)


def _merged(base: Json, over: Json) -> Json:
    return base | {
        key: _merged(table(base, key), it) if isinstance(it, dict) else it
        for key, it in over.items()
    }


def _profiles(store: Json) -> Records:
    for profile in tables(store.get("profiles")):
        yield from credential(str(profile.get("provider")), profile.get("type"), profile)


def _state(path: str, home: Home, workspace: str) -> Records:
    database = home.database(path)
    for row in rows(database, "config_machine_state", "WHERE state_key = 'authProfiles.store'"):
        yield from _profiles(reading.record(row["value_json"]))
    jobs = [reading.record(row["job_json"]) for row in rows(database, "cron_jobs")]
    yield from _job_file({"jobs": jobs}, workspace)


def _job_file(jobs: Json, workspace: str) -> Records:
    for job in tables(jobs.get("jobs")):
        if not job.get("declarationKey"):  # which OpenClaw's own jobs have
            yield Part("task", str(job.get("name") or job.get("id")), partial(_job, job, workspace))


def _job(job: Json, workspace: str) -> Records:
    name, when, payload = str(job.get("name") or ""), job["schedule"], table(job, "payload")
    prompt = payload.get({"agentTurn": "message", "systemEvent": "text"}.get(payload["kind"], ""))
    if not prompt or when["kind"] not in ("cron", "every", "at"):
        yield Skipped("task", name, "It runs or watches a command.")
        return
    if when["kind"] == "cron":
        schedule = Schedule(cron=str(when["expr"]), tz=when.get("tz"))
    elif when["kind"] == "every":
        schedule = Schedule(when.get("anchorMs", 0) / 1000 or None, max(when["everyMs"] / 1000, 1))
    else:
        schedule = Schedule(reading.moment(when.get("at") or when["atMs"]))
    remark = "It was disabled." if reading.switched_off(job.get("enabled")) else ""
    yield Job(str(job.get("id") or name), name, str(prompt), schedule, workspace, remark)


def _is_chat(key: object) -> bool:
    return "cron:" not in str(key) and "subagent:" not in str(key)


def _index(index: Json, others: set[str]) -> Records:
    others |= {str(table(it).get("sessionId")) for key, it in index.items() if not _is_chat(key)}
    yield from ()


def _agent(path: str, home: Home) -> Records:
    database = home.database(path)
    for row in rows(database, "auth_profile_store"):
        yield from _profiles(reading.record(row["store_json"]))
    stamps = reading.stamps(database, "transcript_events", "seq")
    for window in rows(database, "session_windows"):
        if _is_chat(window.get("session_key")):
            id, title = window["session_id"], window.get("display_name")
            read = partial(_chat, database, id, title, home)
            yield Part("conversation", f"{path}: {id}", read, stamps.get(id, ""))


def _chat(database: sqlite3.Connection, id: str, title: str | None, home: Home) -> Records:
    where = "WHERE session_id = ? ORDER BY"
    active = rows(database, "session_transcript_active_events", f"{where} active_position", id)
    order = [row["event_seq"] for row in active]
    events = {
        row["seq"]: reading.record(row["event_json"] or reading.unpacked(row["event_zstd"]))
        for row in rows(database, "transcript_events", f"{where} seq", id)
        if row["event_json"] or row.get("event_zstd")
    }
    headers = [it for it in events.values() if it.get("type") == "session"]
    entries = (
        [*headers, *(events[seq] for seq in order if seq in events)] if order else events.values()
    )
    chat = pi.chat(entries, id, home, live=bool(order))
    chat.title = title or chat.title
    yield chat
