import os
import sys

import pytest
from support.browser import browser, page  # noqa: F401
from support.desktop import Desktop


@pytest.fixture
def launch(machine):
    """Starts the app. Downloads go to the test's own server, and notifications to a file."""
    started = []
    stubs = machine.home / "bin"
    stubs.mkdir()
    for name in ("notify-send", "osascript"):
        (stubs / name).write_text('#!/bin/sh\necho "$NOTICE_TITLE|$NOTICE_TEXT" >> ~/notices\n')
        (stubs / name).chmod(0o755)
    machine.env |= {
        "PATH": f"{stubs}:{machine.env['PATH']}",
        "HF_ENDPOINT": machine.server.url,
        "ATOMIC_AGENT_LLAMA_RELEASES": "",
        "PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring",
    }

    if sys.platform == "win32":
        machine.env |= {name: os.environ[name] for name in ("PATH", "SYSTEMROOT", "TEMP")}
        machine.env["USERPROFILE"] = str(machine.home)

    def start(*flags, **more):
        started.append(Desktop(machine, *flags, **more))
        return started[-1]

    yield start
    for desktop in started:
        desktop.close()


@pytest.fixture
def app(launch):
    return launch("--no-window")
