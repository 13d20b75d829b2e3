"""Skills: folders with a SKILL.md, which a model is told of and loads when it needs one."""

import contextlib
import os
from collections.abc import Iterator
from stat import S_ISREG

import msgspec
from msgspec import Struct

from atomic_agent.core.errors import UsageError
from atomic_agent.core.workspace import within
from atomic_agent.knowledge.paths import entries, resolved
from atomic_agent.store.files import publish
from atomic_agent.store.text import read_text

FILE = "SKILL.md"
SIZE_LIMIT = 200_000  # bytes of one SKILL.md
DEPTH = 3  # skills may be sorted into folders
FOLDER_LIMIT, MOST_FILES = 50 << 20, 5000  # of a whole skill
LEFT_OUT = frozenset({".git", "node_modules", "__pycache__", ".venv", ".DS_Store"})


class Skill(Struct, frozen=True):
    id: str  # its name
    description: str = ""
    path: str = ""  # of its SKILL.md
    project: bool = False
    manual: bool = False  # only the user invokes it
    problem: str | None = None  # why it cannot be used

    @property
    def folder(self) -> str:
        return os.path.dirname(self.path)


def parse_skill(text: str, name: str) -> tuple[Skill, str]:
    """A SKILL.md's fields and its body. `name` stands if it gives none. There is no I/O here."""
    from atomic_agent.knowledge.front_matter import split

    fields, body = split(text)
    if fields is None:
        problem = "It has no front matter. Start it with name and description between --- lines."
        return Skill(name, problem=problem), body
    given = "-".join((fields.get("name") or name).split())
    if len(given) > 64 or not given[:1].isalnum() or not given.translate(_MARKS).isalnum():
        problem = f"Its name, {given[:80]}, must be at most 64 letters, digits and dashes."
        return Skill(name, problem=problem), body
    if not fields.get("description"):
        return Skill(given, problem="Its front matter has no description. Add one."), body
    manual = fields.get("disable-model-invocation", "").lower() in ("true", "yes", "on")
    return Skill(given, fields["description"][:1024], manual=manual), body


_MARKS = str.maketrans("", "", "-_.:")


def skill_text(path: str) -> str:
    return read_text(path, SIZE_LIMIT) or ""


def read_skill(path: str) -> Skill:
    """The skill whose SKILL.md this is. A broken one has a `problem`."""
    name = os.path.basename(os.path.dirname(path))
    try:
        skill, _ = parse_skill(skill_text(path), name)
    except (UsageError, OSError) as error:
        skill = Skill(name, problem=str(error))
    return msgspec.structs.replace(skill, path=path)


def instructions(skill: Skill, text: str | None = None) -> str:
    """What a model is given when the skill is loaded. `text` stands in for its SKILL.md."""
    if skill.problem:
        raise UsageError(f"The skill {skill.id} cannot be used. {skill.path}: {skill.problem}")
    _, body = parse_skill(text or skill_text(skill.path), skill.id)
    where = f"\nIts files are in {skill.folder}." if len(os.listdir(skill.folder)) > 1 else ""
    return f'<skill name="{skill.id}"{" project" * skill.project}>\n{body}{where}\n</skill>'


def skill_files(folder: str, depth: int = DEPTH) -> Iterator[str]:
    """The SKILL.md of each skill in or under a folder."""
    return (path for path, _ in _found(folder, depth))


def _found(folder: str, depth: int) -> Iterator[tuple[str, os.stat_result]]:
    # One system call for each skill, since this runs as every turn starts.
    try:
        if S_ISREG((info := os.stat(usual := f"{folder}{os.sep}{FILE}")).st_mode):
            yield usual, info
        return
    except OSError:
        found = entries(folder)
    if (other := found.get(FILE.lower())) and other.is_file():
        yield other.path, other.stat()
    elif depth:
        for name, entry in sorted(found.items()):
            if name[0] != "." and name != "node_modules" and entry.is_dir():
                yield from _found(entry.path, depth - 1)


def contents(folder: str, boundary: str = "") -> list[tuple[str, str]]:
    """A skill's files, as names within it and paths.

    Links that dangle, loop or lead out of `boundary` are left out.
    """
    files, seen, size, top = [], set(), 0, os.path.join(folder, "")
    waiting = [(top, os.path.realpath(folder))]
    while waiting:
        place, real = waiting.pop()
        if real in seen:
            continue
        seen.add(real)
        found = [
            (entry, target)
            for entry, target in resolved(place, real)
            if entry.name not in LEFT_OUT and (not boundary or within(target, boundary))
        ]
        waiting += [(entry.path, target) for entry, target in reversed(found) if entry.is_dir()]
        for entry in (entry for entry, _ in found if entry.is_file()):
            files.append((entry.path.removeprefix(top), entry.path))
            size += entry.stat().st_size
        if size > FOLDER_LIMIT or len(files) > MOST_FILES:
            raise UsageError(
                f"{folder} is too large for a skill: "
                f"over {MOST_FILES:,} files or {FOLDER_LIMIT >> 20} MiB."
            )
    return files


def skills_folder(state: str) -> str:
    return os.path.join(state, "skills")


def installed(state: str, cache: bool = False) -> list[Skill]:
    """The user's own skills, broken ones too. With `cache`, only changed files are parsed."""
    paths = dict(_found(skills_folder(state), DEPTH))
    if not (cache and paths):
        return [read_skill(path) for path in paths]
    place = os.path.join(state, "cache", "skills-1.json")
    known: dict[str, Skill] = {}
    with contextlib.suppress(OSError, ValueError), open(place, "rb") as file:
        known = msgspec.json.decode(file.read(), type=dict[str, Skill])
    current = {}
    for path, info in paths.items():
        stamp = f"{info.st_ctime_ns} {info.st_size} {path}"
        current[stamp] = known.get(stamp) or read_skill(path)
    if current.keys() != known.keys():
        with contextlib.suppress(OSError, ValueError):
            publish(place, msgspec.json.encode(current))
    return list(current.values())
