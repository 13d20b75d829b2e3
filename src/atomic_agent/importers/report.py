"""What an import did, or would do."""

from collections import Counter
from typing import Literal, get_args

from msgspec import Struct

from atomic_agent.importers.records import Kind

Status = Literal["migrated", "skipped", "conflict", "error"]

KNOWN = "It was imported before."
TITLES: dict[Kind, str] = {
    "skill": "Skills",
    "memory": "Memory",
    "server": "MCP servers",
    "task": "Tasks",
    "key": "Keys",
    "conversation": "Conversations",
    "file": "Files",
}


class Item(Struct, frozen=True):
    kind: Kind
    name: str
    status: Status
    detail: str = ""


class Report(Struct, frozen=True):
    source: str
    dry_run: bool
    items: list[Item]

    def counts(self) -> dict[Kind, dict[Status, int]]:
        found = Counter((item.kind, item.status) for item in self.items)
        return {kind: {it: found[kind, it] for it in get_args(Status)} for kind in TITLES}

    def lines(self) -> list[str]:
        """By kind. Conversations are many, so only those that need attention are named."""
        lines = []
        for kind, counts in self.counts().items():
            if totals := ", ".join(
                f"{count} {status}" for status, count in counts.items() if count
            ):
                lines.append(f"{TITLES[kind]}: {totals}")
            shown = Counter(
                item
                for item in self.items
                if item.kind == kind
                and item.detail != KNOWN
                and (kind != "conversation" or item.status in ("conflict", "error"))
            )
            for item, count in shown.items():
                name = f"{item.name} ({count} entries)" if count > 1 else item.name
                lines.append(f"  {item.status:9} {name}{': ' * bool(item.detail)}{item.detail}")
        return lines or ["There is nothing to import."]
