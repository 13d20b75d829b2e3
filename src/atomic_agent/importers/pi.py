"""Pi. Oh-My-Pi and OpenClaw are built on it, and share these readers."""

import os
import re
from collections.abc import Iterable, Iterator

from atomic_agent.importers import markdown, reading
from atomic_agent.importers.home import Home
from atomic_agent.importers.reading import (
    Json,
    Records,
    config,
    files,
    named,
    part,
    table,
    tables,
    words,
)
from atomic_agent.importers.records import Asked, Called, Chat, Returned, Said, Server, Skill, Step
from atomic_agent.importers.secrets import credential, provider_key
from atomic_agent.knowledge.front_matter import split

# What a chat channel puts before the user's own words.
ENVELOPE = re.compile(r"\A(?:[^\n]*\(untrusted[^\n]*\):\n```json\n.*?\n```\s*)+", re.DOTALL)


def folder(home: Home) -> str:
    moved = home.variable("PI_CODING_AGENT_DIR")
    # Oh-My-Pi obeys that variable too, and only it has this database.
    return moved if moved and not os.path.exists(f"{moved}/agent.db") else home / ".pi/agent"


def read(home: Home, root: str) -> Records:
    yield from config(f"{root}/auth.json", _auth)
    yield from config(f"{root}/models.json", provider_keys)
    yield from config(f"{root}/mcp.json", servers)
    yield from reading.skills(f"{root}/skills", home / ".agents/skills")
    for path in files(f"{root}/skills", ".md"):
        yield from part("skill", path, _loose_skill)
    first = named(root, "AGENTS.override.md", "AGENTS.md", "CLAUDE.md")[:1]
    yield from markdown.rules(root, *first, *named(root, "APPEND_SYSTEM.md"))
    yield from markdown.memories(root, *named(root, "SYSTEM.md"))
    yield from sessions(f"{root}/sessions", home)
    yield from config(f"{root}/settings.json", _moved_sessions, home)
    if moved := home.variable("PI_CODING_AGENT_SESSION_DIR"):
        yield from sessions(moved, home)


def _auth(auth: Json) -> Records:
    for provider, entry in auth.items():
        yield from credential(provider, table(entry).get("type"), table(entry))


def _loose_skill(path: str) -> Records:
    if os.path.basename(path).upper() != "SKILL.MD" and split(reading.text(path))[0]:
        yield Skill(path, os.path.basename(path)[:-3])


def _moved_sessions(settings: Json, home: Home) -> Records:
    if settings.get("sessionDir") and os.path.isabs(moved := home.locate(settings["sessionDir"])):
        yield from sessions(moved, home)


def provider_keys(models: Json) -> Records:
    for provider, entry in table(models, "providers").items():
        yield from provider_key(provider, table(entry).get("apiKey"))


def servers(settings: Json) -> Records:
    for name, entry in table(settings, "mcpServers").items():
        off = {"enabled": False} if name in (settings.get("disabledServers") or ()) else {}
        yield Server(name, table(entry) | off, commands=True)


def sessions(place: str, home: Home) -> Records:
    """Deeper files are those of subagents."""
    for path in files(place, ".jsonl", depth=1):
        yield from part("conversation", path, session, home)


def session(path: str, home: Home) -> Records:
    yield chat(reading.lines(path), os.path.basename(path), home)


def chat(entries: Iterable[Json], id: str, home: Home, live: bool = False) -> Chat:
    """With `live`, the entries are one branch already."""
    parents: dict[str, str | None] = {}
    steps: dict[str, list[Step]] = {}
    cwd, title = None, ""
    for number, entry in enumerate(entries):
        kind = entry.get("type")
        if kind in ("session", "title", "title_change", "session_info"):
            title = str(entry.get("title") or entry.get("name") or title)
        if kind == "session":
            id, cwd = str(entry.get("id") or id), entry.get("cwd")
        elif kind != "title":
            name = str(entry.get("id") or number)
            parents[name] = "lost" if live else entry.get("parentId", "lost")
            steps[name] = list(_steps(entry)) if kind == "message" else []
    branch = [step for name in reading.live_branch(parents) for step in steps[name]]
    return Chat(id, home.locate(cwd), title, branch)


def _steps(entry: Json) -> Iterator[Step]:
    message = table(entry, "message")
    when = reading.moment(entry.get("timestamp") or message.get("timestamp"))
    role, content = message.get("role"), message.get("content")
    if role == "user":
        typed = not message.get("synthetic") and message.get("attribution") != "agent"
        yield Asked(when, ENVELOPE.sub("", words(content)), typed)
    elif role == "toolResult":
        yield Returned(
            when, str(message.get("toolCallId")), words(content), bool(message.get("isError"))
        )
    elif role == "assistant" and message.get("model") != "delivery-mirror":
        yield Said(when, words(content), str(message.get("model") or ""))
        for it in tables(content):
            if it.get("type") == "toolCall":
                yield Called(when, str(it.get("id")), str(it.get("name")), it.get("arguments"))
