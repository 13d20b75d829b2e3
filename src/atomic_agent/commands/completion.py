"""What the word at the cursor could become: a slash command, or a file after `@`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from atomic_agent.commands.registry import COMMANDS
from atomic_agent.commands.results import Row
from atomic_agent.core.text import inert

OFFERED = 50
SHARD = 2000  # paths that are searched between two chances for a key

COMMAND = re.compile(r"/[\w-]*")
_MENTION = re.compile(r"(?<!\S)@(\S*)$")


class Files:
    """A workspace's paths, the shallowest first."""

    def __init__(self, paths: Sequence[str]) -> None:
        folders = defaultdict[str, list[str]](list)
        for path in paths:
            if inert(path) == path and "\n" not in path:  # the editor shows escapes raw
                folders[path.rpartition("/")[0]].append(path)
        # Folder by folder, since one long sort would hold up the keys even from a thread.
        order = sorted(folders, key=lambda it: (bool(it), it.count("/"), it))
        ordered = [path for folder in order for path in sorted(folders[folder])]
        shards = (ordered[at : at + SHARD] for at in range(0, len(ordered), SHARD))
        self._shards = [(it, "\n".join(["", *it]).casefold()) for it in shards]

    def matching(self, word: str) -> Iterator[str | None]:
        """The best first, with a None after each shard, at which the caller can pause.

        Best are those whose name starts with the word, then has it; then those whose path has it;
        and failing any, those with its letters in order.
        """
        word, found = word.casefold(), set[str]()
        literal, name, letters = re.escape(word), r"[^/\n]*$", list(map(re.escape, word))
        for pattern in (rf"{literal}(?<=[/\n]{literal}){name}", literal + name, literal):
            yield from self._more(pattern, word, found)
        if word and not found:
            later = "".join(rf"[^{it}\n]*{it}" for it in letters[1:])
            yield from self._more(letters[0] + later, "", found)

    def _more(self, pattern: str, word: str, found: set[str]) -> Iterator[str | None]:
        """A shard without `word` is passed over."""
        search = re.compile(pattern, re.MULTILINE).finditer
        for paths, folded in self._shards:
            number, counted = -1, 0
            for match in search(folded) if word in folded else ():
                if len(found) == OFFERED:
                    return
                number += folded.count("\n", counted, match.start())
                counted = match.start()
                if paths[number] not in found:
                    found.add(paths[number])
                    yield paths[number]
            yield None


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
