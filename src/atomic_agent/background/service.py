"""Installing the worker as a service of the user's, with systemd or launchd."""

import os
import plistlib
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence

from atomic_agent.core.errors import AgentError
from atomic_agent.core.text import line
from atomic_agent.store.files import publish

NAME = "atomic-agent-worker"
UNIT = """\
[Unit]
Description=Atomic Agent's background tasks

[Service]
ExecStart={command}
{environment}
Restart=always
RestartSec=5

[Install]
WantedBy=default.target
"""


def install(arguments: Sequence[str], environment: Mapping[str, str]) -> str:
    """Write the service's file, which only the user can read, and start it. Returns its path."""
    # -P, or a random.py in the home folder, where services start, would be imported.
    command, path = [sys.executable, "-P", "-m", "atomic_agent", *arguments], _path()
    if sys.platform == "darwin":
        service = {"Label": NAME, "ProgramArguments": command, "KeepAlive": True}
        content = plistlib.dumps(service | {"EnvironmentVariables": dict(environment)})
        steps = [["launchctl", "load", "-w", path]]
    else:
        content = UNIT.format(
            command=" ".join(_quoted(word).replace("$", "$$") for word in command),
            environment="\n".join(
                f"Environment={_quoted('='.join(it))}" for it in environment.items()
            ),
        ).encode()
        steps = [
            _systemctl("daemon-reload"),
            _systemctl("enable", NAME),
            _systemctl("restart", NAME),
        ]
    publish(path, content)
    for step in steps:
        _run(step, f"{path} is written, but the service did not start")
    return path


def uninstall() -> str:
    path = _path()
    if not os.path.exists(path):
        raise AgentError("The worker is not installed as a service.")
    mac = sys.platform == "darwin"
    try:
        stop = ["launchctl", "unload", "-w", path] if mac else _systemctl("disable", "--now", NAME)
        _run(stop, f"{path} is removed, but the service may still be running")
    finally:
        os.unlink(path)
    return path


def _path() -> str:
    if sys.platform == "darwin":
        return os.path.expanduser(f"~/Library/LaunchAgents/{NAME}.plist")
    config = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    return os.path.join(config, "systemd", "user", f"{NAME}.service")


def _systemctl(*arguments: str) -> list[str]:
    return ["systemctl", "--user", *arguments]


def _quoted(word: str) -> str:
    escapes = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "%": "%%"}
    return f'"{word.translate(str.maketrans(escapes))}"'


def _run(command: list[str], failure: str) -> None:
    if not shutil.which(command[0]):
        raise AgentError(f"{failure}: there is no {command[0]} here.")
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise AgentError(f"{failure}: `{' '.join(command)}` says: {line(done.stderr, 300)}")
