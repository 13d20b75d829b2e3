"""Claude Code."""

import os
import re
from collections.abc import Iterator
from datetime import datetime
from functools import partial
from glob import escape, glob

from atomic_agent.importers import markdown, reading
from atomic_agent.importers.home import Home
from atomic_agent.importers.reading import (
    Json,
    Records,
    config,
    files,
    folders,
    named,
    part,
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
    Server,
    Skill,
    Step,
)
from atomic_agent.importers.secrets import provider_key
from atomic_agent.knowledge.front_matter import split
from atomic_agent.store.schedule import Schedule

UNTYPED = re.compile(
    r"\s*(?:<(?:command-|local-command-|bash-(?:input|std)|task-notification|system-reminder)"
    r"|\[Request interrupted by user|Caveat: The messages below)"
)
# A command or skill that is put to the model. For a built-in one, the name comes first.
OWN_COMMAND = re.compile(
    r"<command-message>[^<]*</command-message>\s*<command-name>([^<]*)</command-name>\s*"
    r"(?:<command-args>(.*)</command-args>)?",
    re.DOTALL,
)
ADDED = re.compile(r"<(system-reminder|ide_opened_file|ide_selection)>.*?</\1>\s*", re.DOTALL)
LINK_ONLY = re.compile(r"^[ \t]*[-*] *\[[^\]\n]*\]\([^)\n]*\.md\).*$", re.MULTILINE)
INCLUDE = re.compile(r"(?<!\S)@((?:~/)?[\w./-]+\.(?:md|txt))\b", re.IGNORECASE)


def folder(home: Home) -> str:
    return home.variable("CLAUDE_CONFIG_DIR") or home / ".claude"


def read(home: Home, root: str) -> Records:
    yield from config(f"{root}/settings.json", _settings)
    yield from config(f"{root}/.credentials.json", _login)
    state = next(iter(named(root, ".claude.json")), home / ".claude.json")
    yield from config(state, _state, home)
    backups = glob(f"{escape(state)}.backup*") + glob(f"{escape(root)}/backups/.claude.json*")
    for path in (f"{root}/settings.local.json", *backups):
        yield from reading.secrets_in(path)
    yield from config(f"{root}/scheduled_tasks.json", _jobs, home.path)
    yield from reading.skills(f"{root}/skills")
    for path in files(f"{root}/commands", ".md", depth=4):
        yield Skill(path, os.path.relpath(path, f"{root}/commands")[:-3], manual=True)
    for path in named(root, "CLAUDE.md"):
        yield from part("memory", path, _rules, root, home, set())
    yield from markdown.rules(root, *files(f"{root}/rules", ".md", depth=4))
    for project in folders(f"{root}/projects"):
        for path in files(f"{project}/memory", ".md", depth=2):
            yield from part("memory", path, _memory, root)
        for path in files(project, ".jsonl"):
            yield from part("conversation", path, _chat, home)


def _settings(settings: Json) -> Records:
    yield from reading.variables(
        {name: it for name, it in table(settings, "env").items() if "OAUTH" not in name}
    )
    if settings.get("apiKeyHelper"):
        yield Secret("ANTHROPIC_API_KEY", "", "command")


def _login(credentials: Json) -> Records:
    return (Secret(name, "", "login") for name in credentials)


def _state(state: Json, home: Home) -> Records:
    yield from provider_key("anthropic", state.get("primaryApiKey"))
    entries = dict(table(state, "mcpServers"))
    yield from reading.servers(entries.copy())
    for path, project in table(state, "projects").items():
        for name, fields in table(project, "mcpServers").items():
            if name in (project.get("disabledMcpServers") or ()):
                fields = table(fields) | {"enabled": False}
            if entries.setdefault(name, fields) != fields:
                name = f"{name}-{os.path.basename(path)}"
            yield Server(
                name, table(fields), f"It was only for {path}, and is now for all folders."
            )
        if (place := home.locate(path)) != home.path:
            yield from config(f"{place}/.claude/scheduled_tasks.json", _jobs, place)


def _jobs(jobs: Json, workspace: str) -> Records:
    for job in tables(jobs.get("tasks")):
        yield Part("task", str(job.get("prompt")), partial(_job, job, workspace))


def _job(job: Json, workspace: str) -> Records:
    cron, prompt = str(job.get("cron")), str(job.get("prompt") or "")
    schedule = Schedule(cron=cron)
    once = not job.get("recurring") and re.fullmatch(r"(\d+) (\d+) (\d+) (\d+) \S+", cron)
    if once and (created := reading.moment(job.get("createdAt"))):
        minute, hour, day, month = map(int, once.groups())
        start = datetime.fromtimestamp(created)
        year = start.year + ((month, day) < (start.month, start.day))
        schedule = Schedule(datetime(year, month, day, hour, minute).timestamp())
    remark = "It was to run only once." if schedule.cron and job.get("recurring") is False else ""
    yield Job(str(job.get("id") or prompt), "", prompt, schedule, workspace, remark)


def _rules(path: str, root: str, home: Home, seen: set[str]) -> Records:
    if (real := os.path.realpath(path)) not in seen:
        seen.add(real)
        content = reading.text(path)
        yield markdown.rule(os.path.relpath(path, root), content)
        for name in INCLUDE.findall(re.sub(r"```.*?```|`[^`\n]*`", "", content, flags=re.DOTALL)):
            places = {os.path.join(os.path.dirname(it), home.locate(name)) for it in (path, real)}
            for place in sorted(places):
                yield from part("memory", place, _rules, root, home, seen)


def _memory(path: str, root: str) -> Records:
    name, content = os.path.relpath(path, root), reading.text(path)
    if os.path.basename(path).upper() == "MEMORY.MD":
        yield from (Note(name, it) for it in markdown.entries(LINK_ONLY.sub("", content)))
    else:
        fields, body = split(content)
        yield Note(name, f"{(fields or {}).get('description', '')}\n{body}".strip())


def _chat(path: str, home: Home) -> Records:
    parents: dict[str, str | None] = {}
    steps: dict[str, list[Step]] = {}
    titles: dict[str, str] = {}
    cwd = None
    for number, record in enumerate(reading.lines(path)):
        said = record.get("type") in ("user", "assistant")
        if not said:
            titles |= {it: record[it] for it in ("customTitle", "aiTitle") if record.get(it)}
        if (record.get("uuid") or said) and not record.get("isSidechain"):
            name, cwd = str(record.get("uuid") or number), cwd or record.get("cwd")
            parent = record.get("parentUuid", "") or record.get("logicalParentUuid")
            linear = "parentUuid" not in record or (
                not parent and record.get("subtype") == "compact_boundary"
            )
            parent = parents.pop(name, "lost" if linear else parent)  # a resume may write it again
            parents[name] = parent
            steps[name] = list(_steps(record) if said else _queued(record))
    live = [step for name in reading.live_branch(parents) for step in steps.pop(name)]
    # The results of calls that were made at once hang beside the branch.
    live += [step for rest in steps.values() for step in rest if isinstance(step, Returned)]
    title = titles.get("customTitle") or titles.get("aiTitle") or ""
    yield Chat(os.path.basename(path)[:-6], home.locate(cwd), str(title), live)


def _queued(record: Json) -> Iterator[Step]:
    """What the user typed while a turn was under way."""
    added = table(record, "attachment")
    if added.get("type") == "queued_command" and added.get("commandMode", "prompt") == "prompt":
        yield _asked(reading.moment(record.get("timestamp")), added.get("prompt"), added)


def _asked(when: float, content: object, record: Json) -> Asked:
    text = ADDED.sub("", words(content))
    if command := OWN_COMMAND.match(text):
        return Asked(when, " ".join(filter(None, command.groups())), not record.get("isMeta"))
    return Asked(when, text, not (record.get("isMeta") or UNTYPED.match(text)))


def _steps(record: Json) -> Iterator[Step]:
    when, message = reading.moment(record.get("timestamp")), table(record, "message")
    content = message.get("content")
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else tables(content)
    if record["type"] == "user":
        results = [it for it in blocks if it.get("type") == "tool_result"]
        for it in results:
            yield Returned(
                when, str(it.get("tool_use_id")), words(it.get("content")), bool(it.get("is_error"))
            )
        if not record.get("isCompactSummary"):
            yield _asked(when, content, record)
    elif message.get("model") != "<synthetic>" and not record.get("isApiErrorMessage"):
        for it in blocks:
            if it.get("type") == "text":
                yield Said(when, words(it), str(message.get("model") or ""))
            elif it.get("type") == "tool_use":
                yield Called(when, str(it.get("id")), str(it.get("name")), it.get("input"))
