"""Looking for files whose names people type in any letter case."""

import os


def entries(folder: str) -> dict[str, os.DirEntry[str]]:
    """What a folder holds, by name in lower case. Of two spellings, the upper-case one counts."""
    try:
        with os.scandir(folder) as found:
            ordered = sorted(found, key=lambda entry: entry.name, reverse=True)
    except OSError:
        return {}
    return {entry.name.lower(): entry for entry in ordered}
