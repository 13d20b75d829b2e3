"""What a trusted project adds to one turn, taken from the very text that was trusted."""

import os
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase

from atomic_agent.core.errors import UsageError
from atomic_agent.core.model import ModelInfo
from atomic_agent.core.text import line, listed
from atomic_agent.knowledge import rules
from atomic_agent.knowledge.blocks import RULES, block, fit
from atomic_agent.knowledge.trust import Item, Trust
from atomic_agent.store.config import McpServer, NamedCheck

MOST_ROOM = 100_000


def room(models: Iterable[ModelInfo]) -> int:
    """The characters of rules that each of the models can take: about an eighth of its window."""
    windows = (it.context or (16_000 if it.local else 128_000) for it in models)
    return min(MOST_ROOM, *(window // 2 for window in windows))


class Project:
    """Unless `local`, its rules are for cloud models only."""

    def __init__(self, state: str, root: str, local: bool, warn: Callable[[str], None]) -> None:
        self.root, self.warn = root, warn
        self._trust = Trust(state, root)
        self._local = local
        self._looked = {""}  # folders
        self.checks: dict[str, NamedCheck] = {}
        self.servers: dict[str, McpServer] = {}
        try:
            items = self._trust.current()
        except UsageError as error:
            items = []
            warn(f"Nothing here is trusted: {error}")
        self._skipped([it.id for it in items if not (it.trusted or it.problem)])
        for item in (it for it in items if it.problem):
            warn(f"Skipped: {item.problem}")
        trusted = [item for item in items if item.trusted]
        self.texts = {os.path.join(root, item.id): item.text for item in trusted}
        self._rules = [item for item in trusted if item.kind == "rules"]
        self.skills = self._trust.skills(trusted)
        for item in (it for it in trusted if it.kind == "settings"):
            self._add_settings(item)

    def rules(self, models: Sequence[ModelInfo]) -> list[Item]:
        return self._rules if self._local or not any(it.local for it in models) else []

    def rules_for(
        self, models: Sequence[ModelInfo], paths: Sequence[str], text: str = ""
    ) -> list[Item]:
        """The root's rules, and those of each folder that the paths reach or the text names."""
        for path in paths:
            self._look_above(path)
        return [it for it in self.rules(models) if _reached(rules.scope(it.id), paths, text)]

    def blocks(self, items: Sequence[Item], space: int) -> list[str]:
        """The files as a model gets them. Short ones stay whole, and long ones share the rest."""
        shares = {}
        for done, item in enumerate(sorted(items, key=lambda it: len(it.text))):
            shares[item.id] = min(len(item.text), space // (len(items) - done))
            space -= shares[item.id]
            if shares[item.id] < len(item.text):
                self.warn(
                    f"{item.id} was cut to {shares[item.id]:,} of its {len(item.text):,} "
                    "characters to fit a model's window: its middle was left out. Shorten it."
                )
        return [block(RULES, fit(it.text, shares[it.id]), label(it)) for it in items if it.text]

    def _add_settings(self, item: Item) -> None:
        from atomic_agent.knowledge.servers import project_settings

        try:
            settings = project_settings(item)
        except UsageError as error:
            return self.warn(f"Skipped: {error}")
        self.checks |= settings.checks
        self.servers = settings.mcp.servers | self.servers
        return None

    def _look_above(self, path: str) -> None:
        """Subfolders are searched only as trust is given, so new rules are met on the way."""
        parts = path.split("/")
        for depth, name in enumerate(parts, 1):
            if not rules.ours(name):
                return
            if (folder := "/".join(parts[:depth])) not in self._looked:
                self._looked.add(folder)
                trusted = {item.id for item in self._rules}
                self._skipped(sorted({*rules.winners(self.root, folder)} - trusted))

    def _skipped(self, names: list[str]) -> None:
        if names:
            self.warn(f"Skipped, as not trusted or changed: {listed(names, 4)}. {self._trust.cure}")


def label(item: Item) -> str:
    """What tells one version of one rules file from any other."""
    folder = rules.scope(item.id)
    under = f' only-for="{line(folder, 200)}/"' if folder else ""
    return f' file="{line(item.id, 200)}"{under} version="{item.digest[:8]}"'


def _reached(folder: str, paths: Sequence[str], text: str) -> bool:
    if not folder or f"{folder}/" in text:
        return True
    # As far as both go, a path or a glob has to agree with the folder.
    return any(_agree(path.removeprefix("./").rstrip("/"), folder) for path in paths)


def _agree(pattern: str, folder: str) -> bool:
    for wanted, name in zip(pattern.split("/"), folder.split("/"), strict=False):
        if wanted == "**":
            return True
        if wanted != name and not fnmatchcase(name, wanted):
            return False
    return True
