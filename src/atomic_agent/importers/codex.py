"""Codex."""

import math
import os
import re
from collections.abc import Iterator
from datetime import datetime
from zoneinfo import ZoneInfo

from atomic_agent.importers import markdown, reading
from atomic_agent.importers.home import Home
from atomic_agent.importers.reading import Json, Records, config, files, named, part, table, words
from atomic_agent.importers.records import (
    Asked,
    Called,
    Chat,
    Job,
    Note,
    Returned,
    Said,
    Secret,
    Server,
    Skipped,
    Step,
)
from atomic_agent.importers.secrets import provider_key
from atomic_agent.store.schedule import Schedule

INJECTED = ("# AGENTS.md instructions", "<environment_context>", "<user_instructions>")


def folder(home: Home) -> str:
    return home.variable("CODEX_HOME") or home / ".codex"


def read(home: Home, root: str) -> Records:
    yield from config(f"{root}/auth.json", _auth)
    yield from reading.dotenv(f"{root}/.env")
    yield from config(f"{root}/config.toml", _config)
    yield from reading.skills(f"{root}/skills", home / ".agents/skills")
    written = [it for it in named(root, "AGENTS.override.md", "AGENTS.md") if os.path.getsize(it)]
    yield from markdown.rules(root, *written[:1])
    for place in (f"{root}/memories_v2", f"{root}/memories"):
        notes = files(f"{place}/extensions/ad_hoc/notes", ".md")
        for path in (*named(place, "memory_summary.md", "MEMORY.md"), *notes):
            yield from part("memory", path, _memory, root)
    for place in reading.folders(f"{root}/automations"):
        yield from config(f"{place}/automation.toml", _job, os.path.basename(place), home)
    titles: dict[str, str] = {}
    for path in files(root, ".sqlite"):
        if os.path.basename(path).startswith("state"):
            yield from part("file", path, _titles, home, titles)
    places = (f"{root}/sessions", f"{root}/archived_sessions")
    paths = [it for place in places for it in files(place, ".jsonl", ".jsonl.zst", depth=4)]
    for path in paths:
        yield from part("conversation", path, _chat, home, paths, titles)


def _auth(auth: Json) -> Records:
    yield from provider_key("openai", auth.get("OPENAI_API_KEY"))
    if auth.get("tokens"):
        yield Secret("ChatGPT", "", "login")


def _config(settings: Json) -> Records:
    for name, provider in table(settings, "model_providers").items():
        yield from provider_key(name, table(provider).get("experimental_bearer_token"))
    for name, entry in table(settings, "mcp_servers").items():
        entry = table(entry)
        headers = {key: f"${{{it}}}" for key, it in table(entry, "env_http_headers").items()}
        if token := entry.get("bearer_token_env_var"):
            headers["Authorization"] = f"Bearer ${{{token}}}"
        passed = {it: f"${{{it}:-}}" for it in entry.get("env_vars", []) if isinstance(it, str)}
        env, headers = passed | table(entry, "env"), table(entry, "http_headers") | headers
        yield Server(name, entry | {"env": env, "headers": headers})


def _memory(path: str, root: str) -> Records:
    content, name = reading.text(path), os.path.basename(path).lower()
    if name == "memory_summary.md":
        notes = list(markdown.entries(re.sub(r"\Av\d+\s*\n", "", content)))
    else:
        notes = re.split(r"^(?=# Task Group:)", content, flags=re.MULTILINE)
    return (Note(os.path.relpath(path, root), it) for it in notes)


def _job(job: Json, id: str, home: Home) -> Records:
    rule = str(job.get("rrule", "")).replace("\\n", "\n")
    found = re.search(r"(?:\w+=[^;\s]+;)*FREQ=\S+", re.sub(r"DTSTART\S*", "", rule))
    if not found:
        yield Skipped("task", str(job.get("name") or id), "It has no schedule.", error=True)
        return
    at, tz = reading.moment(job.get("created_at")) // 60 * 60 or None, None
    if start := re.search(r"DTSTART(?:;TZID=([^:]+))?[:=](\d{8}T\d{6})(Z?)", rule):
        tz = start[1] or ("UTC" if start[3] else None)
        at = (
            datetime.fromisoformat(start[2])
            .replace(tzinfo=ZoneInfo(tz) if tz else None)
            .timestamp()
        )
    remark = "It was paused." if job.get("status") == "PAUSED" else ""
    name, schedule = str(job.get("name") or ""), Schedule(at, rule=found[0], tz=tz)
    for place in job.get("cwds") or [""]:
        yield Job(
            f"{id} {place}",
            name,
            str(job.get("prompt") or ""),
            schedule,
            home.locate(place),
            remark,
        )


def _titles(path: str, home: Home, titles: dict[str, str]) -> Records:
    titles |= {
        it["id"]: it.get("name") or "" for it in reading.rows(home.database(path), "threads")
    }
    yield from ()


def _chat(path: str, home: Home, paths: list[str], titles: dict[str, str]) -> Records:
    meta, steps = _history(path, paths)
    id = str(meta.get("id") or os.path.basename(path))
    if table(meta, "source").keys() - {"custom"}:
        yield Skipped("conversation", path, "It is a subagent's.")
    else:
        yield Chat(id, home.locate(meta.get("cwd")), titles.get(id, ""), steps)


def _history(path: str, paths: list[str], end: float = math.inf) -> tuple[Json, list[Step]]:
    """Its header and its steps, with those of the conversation that it was forked from."""
    meta: Json = {}
    events: list[Step] = []
    items: list[Step] = []  # the same turns as the model saw them, for files that have no events
    for record in reading.lines(path):
        if record.get("ordinal", -1) >= end:
            break
        when, payload = reading.moment(record.get("timestamp")), table(record, "payload") or record
        if record.get("type") == "session_meta" and not meta:
            meta = payload
            base = table(meta, "history_base")
            rest = [it for it in paths if it != path] if base else []
            if parent := next((it for it in rest if str(base.get("thread_id")) in it), None):
                events += _history(parent, rest, base.get("end_ordinal_exclusive", math.inf))[1]
        elif payload.get("type") == "thread_rolled_back":
            asked = [at for at, step in enumerate(events) if isinstance(step, Asked)]
            if undone := asked[::-1][: payload.get("num_turns", 0)]:
                del events[undone[-1] :]
        elif record.get("type") == "event_msg":
            events += _event(payload, when)
        elif payload.get("type") == "message":
            items += _message(payload, when)
        else:
            used = list(_tool(payload, when))
            events += used
            items += used
    return meta, events if any(isinstance(step, Asked) for step in events) else items


def _event(payload: Json, when: float) -> Iterator[Step]:
    item = table(payload, "item") if payload.get("type") == "item_completed" else payload
    text = words(item.get("content") or item.get("message"))
    if item.get("type") in ("UserMessage", "user_message"):
        yield Asked(
            when, text.rpartition("## My request for Codex:\n")[2], not text.startswith(INJECTED)
        )
    elif item.get("type") in ("AgentMessage", "agent_message"):
        yield Said(when, text)


def _message(payload: Json, when: float) -> Iterator[Step]:
    text = words(payload.get("content"))
    if payload.get("role") == "user" and not text.lstrip().startswith(INJECTED):
        yield Asked(when, text)
    elif payload.get("role") == "assistant":
        yield Said(when, text)


def _tool(payload: Json, when: float) -> Iterator[Step]:
    kind, id = payload.get("type"), str(payload.get("call_id"))
    if kind in ("function_call", "custom_tool_call", "local_shell_call"):
        arguments = payload.get("arguments") or payload.get("input") or payload.get("action")
        yield Called(when, id, str(payload.get("name") or "shell"), arguments)
    elif kind in ("function_call_output", "custom_tool_call_output"):
        output = payload.get("output")
        yield Returned(when, id, words(table(output).get("content") or output))
