"""Another agent's skill as the files that we would install."""

import json
import os
import re
import tempfile
from collections.abc import Callable
from pathlib import Path

from atomic_agent.core.errors import AgentError
from atomic_agent.core.text import line
from atomic_agent.importers.reading import text
from atomic_agent.importers.records import Skill
from atomic_agent.knowledge.front_matter import split
from atomic_agent.knowledge.installing import contents, install_skill
from atomic_agent.knowledge.skills import FILE, SIZE_LIMIT, parse_skill, read_skill

Files = dict[str, bytes]


def gather(skill: Skill) -> tuple[str, Files, set[str]]:
    """Its name, its files, and which of them are programs."""
    folder = os.path.dirname(skill.path)
    content, name = text(skill.path), skill.alone or os.path.basename(folder)
    fields, body = split(content)
    parsed, _ = parse_skill(content, name)
    if "\0" in body:
        raise AgentError("It is not text.")
    paths = {} if skill.alone else {it: path for it, path in contents(folder) if path != skill.path}
    files = {it: Path(path).read_bytes() for it, path in paths.items()}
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
    return parsed.id, files, {it for it, path in paths.items() if os.stat(path).st_mode & 0o100}


def censored(files: Files, censor: Callable[[str], str]) -> Files:
    """Without its .env files, and with no key in the others."""
    return {
        name: censor(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        for name, data in files.items()
        if not re.fullmatch(r"\.env(\.(?!example|sample|template).*)?", os.path.basename(name))
    }


def held(folder: str) -> Files:
    return {name: Path(path).read_bytes() for name, path in contents(folder)}


def install(state: str, name: str, files: Files, programs: set[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for file, data in files.items():
            path = Path(scratch, name, file)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
            path.chmod(0o700 if file in programs else 0o600)
        install_skill(state, read_skill(os.path.join(scratch, name, FILE)), overwrite=True)
