"""What the word at the cursor could become: a slash command, or a file after `@`."""

import heapq
import re
from collections.abc import Sequence

from atomic_agent.commands.registry import COMMANDS
from atomic_agent.commands.results import Row

OFFERED = 50
LOOKED_AT = 2000  # matches, of which the best are offered

COMMAND = re.compile(r"/[\w-]*")
_MENTION = re.compile(r"(?<!\S)@(\S*)$")


class Files:
    """A workspace's paths, the shallowest first."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._paths = sorted(paths, key=lambda path: (path.count("/"), path))
        self._folded = [path.casefold() for path in self._paths]

    def matching(self, word: str) -> list[str]:
        """Those with the word in their name first; failing any, with its letters in order."""
        word = word.casefold()
        found = [at for at, path in enumerate(self._folded) if word in path]
        if not found:
            letters = re.compile("".join(f"[^{it}]*+{it}" for it in map(re.escape, word))).match
            found = [at for at, path in enumerate(self._folded) if letters(path)]

        def rank(at: int) -> tuple[bool, bool, int]:
            name = self._folded[at].rpartition("/")[2]
            return not name.startswith(word), word not in name, at

        return [self._paths[at] for at in heapq.nsmallest(OFFERED, found[:LOOKED_AT], rank)]


def mention(before: str) -> str | None:
    """What follows the `@` that the cursor is in, if it is in one."""
    return found[1] if (found := _MENTION.search(before[-300:])) else None


def commands(text: str, skills: Sequence[Row]) -> list[Row]:
    typed = text.casefold()
    own = [
        Row((f"/{it.name} {it.arguments}", it.summary), f"/{it.name}") for it in COMMANDS.values()
    ]
    found = [row for row in (*own, *skills) if row.cells[0].casefold().startswith(typed)]
    return sorted(found, key=lambda row: row.command != typed)
