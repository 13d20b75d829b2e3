"""What a project ships for the agent, and which of it the user has seen and trusted."""

import os
from collections.abc import Iterable
from contextlib import suppress
from typing import Literal

import msgspec
from msgspec import Struct

from atomic_agent.core.errors import UsageError
from atomic_agent.core.private import secret
from atomic_agent.core.workspace import shown
from atomic_agent.gate.rules import Rule
from atomic_agent.knowledge import rules
from atomic_agent.knowledge.paths import real_path, stamp
from atomic_agent.knowledge.skills import (
    LEFT_OUT,
    MOST_FILES,
    Skill,
    contents,
    installed,
    parse_skill,
    skill_files,
    skills_folder,
)
from atomic_agent.store.approval_rules import RuleFiles
from atomic_agent.store.files import publish
from atomic_agent.store.versioned import read_versioned

VERSION = 1
SKILL_HOMES = (".atomic-agent", ".agents", ".claude", ".cursor", ".pi")
SETTINGS = (".atomic-agent/config.toml", ".mcp.json")

Kind = Literal["rules", "skill", "settings"]
Others = dict[str, bytes]  # the digest of each of a skill's files but its SKILL.md


class Item(Struct, frozen=True):
    """A file that counts only once it is trusted."""

    id: str  # its path in the project
    kind: Kind
    text: str = ""  # what to show the user
    digest: str = ""  # of that text and, for a skill, of its other files too
    trusted: bool = False
    problem: str | None = None  # why it cannot be read, and so not trusted


class Record(Struct, frozen=True):
    version: int
    folder: str
    digests: dict[str, str] = {}
    ask: bool = True


class Trust:
    """One folder's. Each call looks at the files again, since they change under us."""

    def __init__(self, state: str, root: str) -> None:
        self.root = os.path.realpath(root)
        self._state = state
        self._folder = os.path.join(state, "trust")
        self._rules = RuleFiles(state, self.root)
        self._hashed: dict[str, Others] = {}  # by the stamp of a skill's folder

    def items(self, deep: bool = True) -> list[Item]:
        """Everything, trusted or not. Unless `deep`, subfolders are not searched for new rules."""
        digests = self._record().digests
        return [self._item(name, digests, {}) for name in self._names(digests, deep)]

    def current(self) -> list[Item]:
        """For a turn, which has no time to search subfolders or to read what was never trusted."""
        digests = self._record().digests
        known = self._cached() if digests else {}
        items = [
            self._item(name, digests, known) if name in digests else Item(name, self._kind(name))
            for name in self._names(digests, deep=False)
        ]
        if self._hashed.keys() - known.keys():
            with suppress(OSError, ValueError):
                publish(self._cache, msgspec.json.encode(self._hashed))
        return items

    def pending(self) -> list[Item]:
        """What is new or has changed since the user trusted it."""
        return [it for it in self.items() if not (it.trusted or it.problem)]

    def to_ask(self) -> list[Item]:
        """What an interactive front end asks about as it opens: nothing, once told no."""
        waiting = any(not (it.trusted or it.problem) for it in self.items(deep=False))
        return self.pending() if waiting and self._record().ask else []

    def grant(self, items: Iterable[Item]) -> None:
        """Trust these as they were when they were shown."""
        digests = {item.id: item.digest for item in items}
        self._save(self._record().digests | digests, ask=True)

    def decline(self) -> None:
        """Ask no more. What was trusted stays so while it does not change."""
        self._save(self._record().digests, ask=False)

    def withdraw(self) -> None:
        """Trust nothing here, and ask no more."""
        self._record()  # which refuses one of a later version
        self._save({}, ask=False)

    def skills(self, items: Iterable[Item]) -> list[Skill]:
        """The skills among the items. One that is not trusted has that as its problem."""
        skills = []
        for item in (it for it in items if it.kind == "skill"):
            path = os.path.join(self.root, item.id)
            name = os.path.basename(os.path.dirname(path))
            skill, _ = parse_skill(item.text, name)
            waiting = None if item.trusted else f"It is not trusted. {self.cure}"
            problem = item.problem or skill.problem or waiting
            skills.append(msgspec.structs.replace(skill, path=path, project=True, problem=problem))
        return skills

    @property
    def cure(self) -> str:
        import shlex

        return f"To trust it: atomic-agent skill project on --workspace {shlex.quote(self.root)}"

    @property
    def _path(self) -> str:
        import hashlib  # slow to load, and most starts have nothing to hash

        name = hashlib.sha256(os.fsencode(self.root)).hexdigest()[:24]
        return os.path.join(self._folder, f"{name}.json")

    @property
    def _cache(self) -> str:
        return os.path.join(self._state, "cache", f"trust-1-{os.path.basename(self._path)}")

    def _cached(self) -> dict[str, Others]:
        with suppress(OSError, ValueError), open(self._cache, "rb") as file:
            return msgspec.json.decode(file.read(), type=dict[str, Others])
        return {}

    def _closed(self, path: str) -> bool:
        """Whether the user's approval rules keep models from reading a file."""
        denied = self._rules.current().paths("read", self.root, "deny")
        return secret(shown(path, self.root)) or any(
            Rule("deny", path=it).holds(path) for it in denied
        )

    def _names(self, digests: dict[str, str], deep: bool) -> list[str]:
        known = {rules.scope(name) for name in digests if self._kind(name) == "rules"}
        folders = {"", *known, *(rules.subfolders(self.root) if deep else ())}
        names = [name for it in sorted(folders) for name in rules.winners(self.root, it)]
        # In the home folder, these are the user's own settings and skills.
        own = (os.path.join(self._state, "config.toml"), skills_folder(self._state))
        for home in SKILL_HOMES:
            if (folder := os.path.join(self.root, home, "skills")) not in own:
                names += [shown(path, self.root) for path in skill_files(folder, 2)]
        paths = [os.path.join(self.root, name) for name in SETTINGS]
        names += [shown(it, self.root) for it in paths if it not in own and os.path.isfile(it)]
        return names

    def _kind(self, name: str) -> Kind:
        if name in SETTINGS:
            return "settings"
        return "skill" if name.lower().endswith("/skill.md") else "rules"

    def _item(self, name: str, digests: dict[str, str], known: dict[str, Others]) -> Item:
        import hashlib

        kind, path = self._kind(name), os.path.join(self.root, name)
        try:
            if kind != "settings" and self._closed(real_path(path, self.root)):
                raise UsageError(f"{name} is, or leads to, a file that models may not read.")
            if kind == "rules":
                text = rules.rules_text(self.root, name, self._closed)
            else:
                text = rules.project_text(path, self.root)
            others = self._others(path, known) if kind == "skill" else {}
        except (UsageError, OSError) as error:
            return Item(name, kind, problem=str(error))
        if others:
            text += f"\n\n[Its other files: {', '.join(others)}]"
        digest = hashlib.sha256(text.encode(errors="replace") + b"".join(others.values()))
        return Item(name, kind, text, digest.hexdigest(), digests.get(name) == digest.hexdigest())

    def _others(self, path: str, known: dict[str, Others]) -> Others:
        import hashlib

        folder = os.path.dirname(path)
        marks = stamp(folder, LEFT_OUT, MOST_FILES)
        key = hashlib.sha256(os.fsencode(marks)).hexdigest() if marks else ""
        if (digests := known.get(key)) is None:
            digests = {}
            for name, other in contents(folder, self.root):
                if other != path:
                    with open(other, "rb", buffering=0) as file:
                        digests[name] = hashlib.sha256(file.read()).digest()
        if key:
            self._hashed[key] = digests
        return digests

    def _record(self) -> Record:
        blank = Record(VERSION, self.root)
        if not os.path.isdir(self._folder):
            return blank
        return read_versioned(self._path, Record, VERSION, "Delete it.") or blank

    def _save(self, digests: dict[str, str], ask: bool) -> None:
        publish(self._path, msgspec.json.encode(Record(VERSION, self.root, digests, ask)))


def all_skills(state: str, root: str) -> list[Skill]:
    """A project's skills, then the user's. Of two usable ones with a name, the first counts."""
    trust = Trust(state, root)
    return [*trust.skills(trust.items(deep=False)), *installed(state)]
