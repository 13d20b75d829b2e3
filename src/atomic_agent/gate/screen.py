"""Noticing, while a call still streams, that one of its strings has grown too long."""

import re

LIMIT = 2000
TOO_LONG = (
    f"You plan; workers write. Keep each command, goal and check under {LIMIT:,} characters: "
    "say what to change, not the code."
)

_SPECIAL = re.compile(r'["\\]')


class StringWatch:
    """Measures the strings of a JSON text that arrives in pieces."""

    def __init__(self) -> None:
        self._length: int | None = None  # of the open string
        self._escaped = False

    def too_long(self, piece: str) -> bool:
        at = 0
        while at < len(piece):
            if self._escaped:
                # The four digits of \uXXXX will be counted, and stand for one character.
                self._length = (self._length or 0) + (-3 if piece[at] == "u" else 1)
                self._escaped, at = False, at + 1
                continue
            found = _SPECIAL.search(piece, at)
            end = found.start() if found else len(piece)
            if self._length is not None:
                self._length += end - at
                if self._length > LIMIT:
                    return True
            if found and found[0] == '"':
                self._length = 0 if self._length is None else None
            elif found:
                self._escaped = True
            at = end + 1
        return False
