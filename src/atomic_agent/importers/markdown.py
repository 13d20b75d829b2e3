"""Rules files and free-form memory files, as notes."""

import os
import re
from collections.abc import Iterator

from atomic_agent.importers.reading import Records, part, text
from atomic_agent.importers.records import Note
from atomic_agent.knowledge.front_matter import split

ITEM = re.compile(r"(?:[-*+]|\d+[.)])\s+")
HEADING = re.compile(r"(#{1,6})\s+(.*\S)")


def rules(folder: str, *paths: str, stock: tuple[str, ...] = ()) -> Records:
    """One that starts as its vendor's `stock` text does is kept, but not told to every model."""
    for path in paths:
        yield from part("memory", path, _rule, folder, stock)


def _rule(path: str, folder: str, stock: tuple[str, ...]) -> Records:
    yield rule(os.path.relpath(path, folder), text(path), stock)


def rule(name: str, content: str, stock: tuple[str, ...] = ()) -> Note:
    fields, body = split(content)
    fields = fields or {}
    scope = re.sub(r"""["'\[\]]|(?<!\S)- """, "", fields.get("paths") or fields.get("globs") or "")
    always = fields.get("alwaysapply", "").lower()
    if scope and body and always != "true":
        body = f"For files that match {scope}:\n{body}"
    return Note(name, body, not body.startswith(stock) and (always != "false" or bool(scope)))


def memories(folder: str, *paths: str) -> Records:
    for path in paths:
        yield from part("memory", path, _memory, folder)


def _memory(path: str, folder: str) -> Records:
    return (Note(os.path.relpath(path, folder), it) for it in entries(text(path)))


def entries(content: str) -> Iterator[str]:
    """Each list item and paragraph under its headings, so that a longer file adds only its news."""
    headings: dict[int, str] = {}
    entry: list[str] = []
    fenced = False

    def finished() -> Iterator[str]:
        body = "\n".join(entry).strip()
        entry.clear()
        if re.search(r"\w", body):
            body = ITEM.sub("", body, 1) if ITEM.match(body) else body
            yield f"{' / '.join(headings.values())}: {body}" if headings else body

    for line in split(content)[1].split("\n"):
        fence = line.lstrip().startswith(("```", "~~~"))
        if not (fenced or fence):
            if heading := HEADING.match(line):
                yield from finished()
                level = len(heading[1])
                headings = {n: it for n, it in headings.items() if n < level} | {level: heading[2]}
                continue
            if line[:1].strip() and entry and (ITEM.match(line) or not entry[-1].strip()):
                yield from finished()
        fenced ^= fence
        entry.append(line)
    yield from finished()
