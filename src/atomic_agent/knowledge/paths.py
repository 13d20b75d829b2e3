"""Looking for files whose names people type in any letter case."""

import os
from operator import attrgetter


def entries(folder: str) -> dict[str, os.DirEntry[str]]:
    """What a folder holds, by name in lower case. Of two spellings, the upper-case one counts."""
    try:
        with os.scandir(folder) as found:
            ordered = sorted(found, key=attrgetter("name"), reverse=True)
    except OSError:
        return {}
    return {entry.name.lower(): entry for entry in ordered}
