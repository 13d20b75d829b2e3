"""Oh-My-Pi."""

import os

from atomic_agent.importers import markdown, pi, reading
from atomic_agent.importers.home import Home
from atomic_agent.importers.reading import Records, config, files, named, part
from atomic_agent.importers.records import Secret
from atomic_agent.importers.secrets import credential


def folder(home: Home) -> str:
    moved = home.variable("PI_CODING_AGENT_DIR")
    if moved and os.path.exists(f"{moved}/agent.db"):  # else it is Pi's
        return moved
    base = home / (os.environ.get("PI_CONFIG_DIR") or ".omp")
    profile = f"{base}/profiles/{os.environ.get('OMP_PROFILE')}/agent"
    return profile if os.path.isdir(profile) else f"{base}/agent"


def read(home: Home, root: str) -> Records:
    shared = home.variable("XDG_DATA_HOME")
    data = [root, *([f"{shared}/omp"] if shared else [])]
    for place in data:
        yield from part("file", f"{place}/agent.db", _credentials, home)
    for place in (root, os.path.dirname(root)):
        yield from reading.dotenv(f"{place}/.env")
    for path in named(root, "models.yml", "models.yaml", "models.json"):
        yield from config(path, pi.provider_keys)
    for path in named(root, "mcp.json", ".mcp.json"):
        yield from config(path, pi.servers)
    yield from reading.skills(f"{root}/skills", f"{root}/managed-skills")
    rules = files(f"{root}/rules", ".md", ".mdc", depth=2)
    yield from markdown.rules(root, *named(root, "AGENTS.md", "RULES.md"), *rules)
    for place in data:
        for project in reading.folders(f"{place}/memories"):
            found = named(project, "learned.md", "MEMORY.md", "memory_summary.md")
            yield from markdown.memories(place, *found)
        yield from pi.sessions(f"{place}/sessions", home)


def _credentials(path: str, home: Home) -> Records:
    for row in reading.rows(home.database(path), "auth_credentials"):
        for it in credential(row["provider"], row["credential_type"], reading.record(row["data"])):
            yield Secret(it.name, it.value, "stray") if row.get("disabled_cause") else it
