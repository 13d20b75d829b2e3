"""Another agent's skill as the files that we would install."""

import json
import os
import re
from collections.abc import Callable
from pathlib import Path

from atomic_agent.core.errors import AgentError
from atomic_agent.core.text import line
from atomic_agent.importers.reading import text
from atomic_agent.importers.records import Skill
from atomic_agent.knowledge.front_matter import split
from atomic_agent.knowledge.installing import Files, read_files
from atomic_agent.knowledge.skills import FILE, SIZE_LIMIT, parse_skill


def gather(skill: Skill) -> tuple[str, Files, set[str]]:
    """Its name, its files, and which of them are programs."""
    folder = os.path.dirname(skill.path)
    content, name = text(skill.path), skill.alone or os.path.basename(folder)
    fields, body = split(content)
    parsed, _ = parse_skill(content, name)
    if "\0" in content:
        raise AgentError("It is not text.")
    files, programs = ({}, set[str]()) if skill.alone else read_files(folder)
    files[FILE] = Path(skill.path).read_bytes()
    if parsed.problem or skill.manual:  # other agents ask less of the front matter
        fields = fields or {}
        name = re.sub(r"[\W_]+", "-", fields.get("name") or name).strip("-")[:64]
        description = fields.get("description") or line(body.partition("\n")[0].lstrip("# "), 200)
        manual = "disable-model-invocation: true\n" * skill.manual
        head = f"name: {name}\ndescription: {json.dumps(description, ensure_ascii=False)}\n{manual}"
        content = f"---\n{head}---\n\n{body}\n"
        parsed, files[FILE] = parse_skill(content, name)[0], content.encode()
    if parsed.problem or len(files[FILE]) > SIZE_LIMIT:
        raise AgentError(parsed.problem or f"Its {FILE} is over {SIZE_LIMIT // 1000} kB.")
    return parsed.id, files, programs


def censored(files: Files, censor: Callable[[str], str]) -> Files:
    """Without its .env files, and with no key in the others."""
    return {
        name: censor(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        for name, data in files.items()
        if not re.fullmatch(r"\.env(\.(?!example|sample|template).*)?", os.path.basename(name))
    }
