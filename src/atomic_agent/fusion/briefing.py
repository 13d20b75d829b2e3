"""What a planner is given beside the request, so that its first call can be the delegation."""

import asyncio
import os
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from atomic_agent.core.text import line
from atomic_agent.core.tool import Intent
from atomic_agent.gate.dispatch import Gate
from atomic_agent.store.config import NamedCheck
from atomic_agent.workspace import ripgrep

ROLE = "[You are the planner for this turn.]"
OUTLINE = 1000
LISTING_SECONDS = 3
SHALLOW = "Files, of which only two levels are counted"
NAMED_FILE = 4000
NAMED_FILES = 8000


async def briefing(
    request: str, root: str, gate: Gate, checks: Mapping[str, NamedCheck], earlier: Iterable[str]
) -> str:
    """Parts that one of the `earlier` briefings already holds are left out."""
    search = gate.decide("fs.search", Intent("read", paths=(root,)))
    heading, files = "Files", []
    if search.verdict == "allow":
        try:
            async with asyncio.timeout(LISTING_SECONDS):
                files = await ripgrep.files(root, search.grant.hidden)
        except TimeoutError:  # as in a home folder
            heading, files = SHALLOW, await ripgrep.files(root, search.grant.hidden, depth=2)
    saved = [f"@{name} ({line(check.command, 60)})" for name, check in checks.items()]
    parts = [f"{heading}:\n{outline(files)}"]
    parts += [f"Named checks: {', '.join(saved)}"] if saved else []
    told = "\n".join(earlier)
    parts = [part for part in parts if part not in told]
    room = NAMED_FILES
    for path in named(request.replace(os.path.join(root, ""), " "), files):
        real = os.path.realpath(os.path.join(root, path))
        if gate.decide("fs.read", Intent("read", paths=(real,))).verdict != "allow":
            continue
        try:
            with open(real, encoding="utf-8-sig", errors="replace") as file:
                text = file.read(NAMED_FILE + 1)
        except OSError:
            continue
        if len(text) <= min(NAMED_FILE, room) and "\0" not in text:
            parts.append(f'<file path="{path}">\n{text}</file>')
            room -= len(text)
    return "\n".join([ROLE, *parts])


def named(request: str, files: Sequence[str]) -> list[str]:
    """The files that a request names, by path or by a name that only one of them has."""
    words = {word.strip(".").removeprefix("/") for word in re.findall(r"[\w./-]+", request)}
    words |= set(re.findall(r"\.\w(?:[\w./-]*\w)?", request))
    words |= {word.rstrip(".?!") for word in re.findall(r"[^\s'\"`,:@]+", request)}
    spaced = [it for it in files if " " in it and it.rpartition(" ")[2] in words]
    words.update(it for it in spaced if it in request)
    found = [path for path in files if path in words or path.rpartition("/")[2] in words]
    names = Counter(path.rpartition("/")[2] for path in found)
    return sorted(it for it in found if it in words or names[it.rpartition("/")[2]] == 1)


def outline(files: Sequence[str]) -> str:
    """As much of the tree as fits, shallowest first; a folder left closed shows its count."""
    ordered, shown, closed, size = sorted(files), [], [""], 0
    for prefix in closed:
        names = sorted(_children(ordered, prefix), key=lambda name: not name.endswith("/"))
        cost = sum(len(name) + (7 if name.endswith("/") else 1) for name in names)
        if prefix and size + cost > OUTLINE:
            shown.append(f"{prefix}({_past(ordered, prefix) - bisect_left(ordered, prefix)})")
            continue
        for number, name in enumerate(names):
            if size > OUTLINE:
                shown.append(f"…({len(names) - number} more)")
                break
            size += len(name) + (7 if name.endswith("/") else 1)
            (closed if name.endswith("/") else shown).append(name)
    return " ".join(sorted(shown)) or "none"


def _children(ordered: list[str], folder: str) -> Iterator[str]:
    """What a folder holds, in order. The paths of folders end in a slash."""
    at = bisect_left(ordered, folder)
    while at < len(ordered) and ordered[at].startswith(folder):
        end = ordered[at].find("/", len(folder)) + 1
        yield ordered[at][: end or None]
        at = _past(ordered, ordered[at][:end]) if end else at + 1


def _past(ordered: list[str], folder: str) -> int:
    return bisect_left(ordered, folder[:-1] + chr(ord("/") + 1))
