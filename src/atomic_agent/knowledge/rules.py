"""A project's rules files: which one counts in each folder, and what it says."""

import os
import re
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress

from atomic_agent.core.errors import UsageError
from atomic_agent.core.workspace import shown, within
from atomic_agent.knowledge.paths import entries, real_path
from atomic_agent.store.text import SIZE_LIMIT, read_text

# The first that a folder has is the only one that counts there.
NAMES = ("agents.md", "agent.md", "claude.md", ".claude/claude.md")
ROOT_NAMES = (*NAMES, "gemini.md", ".cursorrules", ".github/copilot-instructions.md")
IMPORT_DEPTH = 4
MOST_FOLDERS = 100_000
NOT_OURS = frozenset({"node_modules", "venv", "site-packages", "target", "dist", "__pycache__"})


def winners(root: str, folder: str = "") -> list[str]:
    """A folder's rules file, or Cursor's several. Both it and they are relative to the root."""
    here = entries(os.path.join(root, folder))
    for name in NAMES if folder else ROOT_NAMES:
        outer, _, inner = name.partition("/")
        entry = here.get(outer)
        if entry and inner:
            entry = entries(entry.path).get(inner)
        if entry and entry.is_file() and not _blank(entry):
            return [shown(entry.path, root)]
    if folder or ".cursor" not in here:
        return []
    found = sorted(entries(os.path.join(here[".cursor"].path, "rules")).items())
    return [shown(it.path, root) for _, it in found if it.is_file() and _always_on(it.path, root)]


def subfolders(root: str) -> Iterator[str]:
    """Those that may have rules of their own, nearest first."""
    waiting, telling = deque([root]), {name.partition("/")[0] for name in NAMES}
    for _ in range(MOST_FOLDERS):
        if not waiting:
            return
        with suppress(OSError), os.scandir(folder := waiting.popleft()) as found:
            for entry in found:
                if (name := entry.name.lower()) in telling and folder != root:
                    yield shown(folder, root)
                elif entry.is_dir(follow_symlinks=False) and ours(name):
                    waiting.append(entry.path)


def ours(folder: str) -> bool:
    """Whether a folder of that name is the project's own work, and so may have rules."""
    return not folder.startswith(".") and folder.lower() not in NOT_OURS


def scope(name: str) -> str:
    """The folder that a rules file governs, "" being the root."""
    return re.sub(r"(?i)(^|/)(\.claude/|\.github/|\.cursor/rules/)?[^/]+$", "", name)


def rules_text(root: str, name: str, closed: Callable[[str], bool]) -> str:
    """`closed` tells of a real path whether it must not be brought in."""
    path = os.path.join(root, name)
    text = project_text(path, root)
    if scope(name) == "" and name.lower().startswith(".cursor/"):
        from atomic_agent.knowledge.front_matter import split

        return split(text)[1]
    if os.path.basename(name).lower() in ("claude.md", "gemini.md"):
        parts, size = [text], len(text)
        for part in _imports(text, path, root, closed, {os.path.realpath(path)}, IMPORT_DEPTH):
            parts.append(part)
            if (size := size + len(part)) > SIZE_LIMIT:
                raise UsageError(f"With its @ files, {name} is over 1 MiB. Name fewer.")
        return "\n\n".join(parts)
    return text


def project_text(path: str, root: str) -> str:
    """A file that came with the project, and so may be a link to anything."""
    if not within(real_path(path, root), root):
        raise UsageError(
            f"{shown(path, root)} is a link that leads out of the project. Copy it in."
        )
    return (read_text(path) or "").strip()


def _blank(entry: os.DirEntry[str]) -> bool:
    """Editors leave a line end or a BOM in a file that was emptied."""
    with suppress(UsageError):
        return entry.stat().st_size < 100 and not (read_text(entry.path) or "").strip()
    return False


def _imports(
    text: str, path: str, root: str, closed: Callable[[str], bool], seen: set[str], depth: int
) -> Iterator[str]:
    """Each file of the project that the text names as @path outside code, and theirs in turn."""
    prose = re.sub(r"(?ms)^```.*?^```|`[^`\n]*`", "", text) if depth else ""
    for name in dict.fromkeys(re.findall(r"(?<!\S)@(\S*[\w/])", prose)):
        named = os.path.join(os.path.dirname(path), name)
        real = os.path.realpath(named) if os.path.isfile(named) else path
        if real != path and within(real, root) and real not in seen and not closed(real):
            seen.add(real)
            more = project_text(real, root)
            yield f"@{name}:\n{more}"
            yield from _imports(more, real, root, closed, seen, depth - 1)


def _always_on(path: str, root: str) -> bool:
    from atomic_agent.knowledge.front_matter import split

    try:
        fields, _ = split(project_text(path, root))
    except UsageError:
        return True  # so that its problem is reported
    return (fields or {}).get("alwaysapply", "").lower() == "true"
