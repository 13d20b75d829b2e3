"""Where the state folder is."""

import os

VARIABLE = "ATOMIC_AGENT_STATE_DIR"


def state_folder() -> str:
    """Its path. It is not made until something is stored."""
    return os.path.realpath(os.path.expanduser(os.environ.get(VARIABLE) or "~/.atomic-agent"))


def make_private(folder: str) -> None:
    # makedirs would give the mode to the last folder only.
    if not os.path.isdir(parent := os.path.dirname(os.path.abspath(folder))):
        make_private(parent)
    os.makedirs(folder, 0o700, exist_ok=True)


def write_private(path: str, data: bytes) -> None:
    """Replace a file, whole or not at all, by one that only the user can read."""
    make_private(os.path.dirname(path))
    draft = f"{path}.{os.urandom(4).hex()}.tmp"
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    os.replace(draft, path)
