"""Where the state folder is, and keeping it private."""

import os

from atomic_agent.core.errors import UsageError

VARIABLE = "ATOMIC_AGENT_STATE_DIR"


def state_folder() -> str:
    """Its path. It is not made until something is stored."""
    folder = os.path.realpath(os.path.expanduser(os.environ.get(VARIABLE) or "~/.atomic-agent"))
    if os.path.isfile(folder):
        raise UsageError(f"{folder} is a file. Move it away, or set {VARIABLE} to a folder.")
    return folder


def make_private(folder: str) -> None:
    # makedirs would give the mode to the last folder only.
    if not os.path.isdir(parent := os.path.dirname(os.path.abspath(folder))):
        make_private(parent)
    os.makedirs(folder, 0o700, exist_ok=True)
