"""Where the state folder is."""

import os

VARIABLE = "ATOMIC_AGENT_STATE_DIR"


def state_folder() -> str:
    """Its path. It is not made until something is stored."""
    return os.path.realpath(os.path.expanduser(os.environ.get(VARIABLE) or "~/.atomic-agent"))


def make_private(folder: str) -> None:
    os.makedirs(folder, 0o700, exist_ok=True)
