"""Where the state folder is, and keeping it private."""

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
