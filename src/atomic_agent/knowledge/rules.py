"""A project's rules files: which one counts in each folder, and what it says."""

import os
import re
from collections import deque
from collections.abc import Iterator

from atomic_agent.core.errors import UsageError
from atomic_agent.core.private import secret
from atomic_agent.core.workspace import shown, within
from atomic_agent.knowledge.paths import entries
from atomic_agent.store.text import read_text

# The first that a folder has is the only one that counts there.
NAMES = ("agents.md", "agent.md", "claude.md", ".claude/claude.md")
ROOT_NAMES = (*NAMES, "gemini.md", ".cursorrules", ".github/copilot-instructions.md")
SIZE_LIMIT = 1 << 20
IMPORT_DEPTH = 4
MOST_FOLDERS = 20_000
NOT_OURS = frozenset({"node_modules", "venv", "site-packages", "target", "dist", "__pycache__"})


def winners(root: str, folder: str = "") -> list[str]:
    """A folder's rules file, or Cursor's several. Both it and they are relative to the root."""
    here = entries(os.path.join(root, folder))
    for name in NAMES if folder else ROOT_NAMES:
        outer, _, inner = name.partition("/")
        entry = here.get(outer)
        if entry and inner:
            entry = entries(entry.path).get(inner)
        if entry and entry.is_file() and entry.stat().st_size:
            return [shown(entry.path, root)]
    if folder or ".cursor" not in here:
        return []
    found = sorted(entries(os.path.join(here[".cursor"].path, "rules")).items())
    return [shown(it.path, root) for _, it in found if it.is_file() and _always_on(it.path, root)]


def subfolders(root: str) -> Iterator[str]:
    """Those that may have rules of their own, nearest first."""
    waiting = deque([root])
    for _ in range(MOST_FOLDERS):
        for name, entry in entries(waiting.popleft()).items():
            if entry.is_dir(follow_symlinks=False) and name[0] != "." and name not in NOT_OURS:
                waiting.append(entry.path)
        if not waiting:
            return
        yield shown(waiting[0], root)


def scope(name: str) -> str:
    """The folder that a rules file governs, "" being the root."""
    return re.sub(r"(?i)(^|/)(\.claude/|\.github/|\.cursor/rules/)?[^/]+$", "", name)


def rules_text(root: str, name: str) -> str:
    path = os.path.join(root, name)
    text = project_text(path, root)
    if scope(name) == "" and name.lower().startswith(".cursor/"):
        from atomic_agent.knowledge.front_matter import split

        return split(text)[1]
    if os.path.basename(name).lower() in ("claude.md", "gemini.md"):
        return _with_imports(text, path, root, {os.path.realpath(path)}, IMPORT_DEPTH)
    return text


def project_text(path: str, root: str) -> str:
    """A file that came with the project, and so may be a link to anything."""
    if not within(os.path.realpath(path), root):
        raise UsageError(
            f"{shown(path, root)} is a link that leads out of the project. Copy it in."
        )
    if os.path.getsize(path) > SIZE_LIMIT:
        raise UsageError(f"{shown(path, root)} is over {SIZE_LIMIT >> 20} MiB. Shorten it.")
    if "\0" in (text := read_text(path) or ""):
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    return text.strip()


def _with_imports(text: str, path: str, root: str, seen: set[str], depth: int) -> str:
    """The text, followed by each file of the project that it names as @path outside code."""
    prose = re.sub(r"(?ms)^```.*?^```|`[^`\n]*`", "", text) if depth else ""
    for name in re.findall(r"(?<!\S)@([^\s\0]*[\w/])", prose):
        real = os.path.realpath(os.path.join(os.path.dirname(path), name))
        wanted = within(real, root) and os.path.isfile(real) and real not in seen
        if wanted and not secret(shown(real, root)):
            seen.add(real)
            more = _with_imports(project_text(real, root), real, root, seen, depth - 1)
            text += f"\n\n@{name}:\n{more}"
    return text


def _always_on(path: str, root: str) -> bool:
    from atomic_agent.knowledge.front_matter import split

    try:
        fields, _ = split(project_text(path, root))
    except UsageError:
        return True  # so that its problem is reported
    return (fields or {}).get("alwaysapply", "").lower() == "true"
