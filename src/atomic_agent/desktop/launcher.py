"""An entry among the system's applications, which starts this installation of the app."""

import os
import plistlib
import re
import shlex
import subprocess
import sys
from pathlib import Path

from atomic_agent.core.errors import AgentError
from atomic_agent.store.state import VARIABLE, state_folder

NAME = "Atomic Agent"
STATIC = Path(__file__).with_name("static")
ICON = str(STATIC / "icon.png")

# -P: a folder of the same name, where the app happens to start, is not imported.
ARGUMENTS = ["-P", "-m", "atomic_agent", "desktop"]

_SHORTCUT = """$link = (New-Object -ComObject WScript.Shell).CreateShortcut($env:LINK)
$link.TargetPath = $env:TARGET
$link.Arguments = $env:ARGUMENTS
$link.WorkingDirectory = $env:USERPROFILE
$link.IconLocation = $env:ICON
$link.Save()"""


def install(platform: str = sys.platform) -> Path:
    """Returns what it made. Doing it again replaces that."""
    return {"darwin": _bundle, "win32": _shortcut}.get(platform, _entry)()


def _command() -> list[str]:
    """A launcher gets none of a terminal's variables, and checks need the user's PATH."""
    variables = [f"PATH={os.environ.get('PATH', os.defpath)}"]
    if os.environ.get(VARIABLE):
        variables.append(f"{VARIABLE}={state_folder()}")
    return ["/usr/bin/env", *variables, sys.executable, *ARGUMENTS]


def _entry() -> Path:
    data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")
    quoted = " ".join('"' + re.sub(r'["`$\\]', r"\\\g<0>", it) + '"' for it in _command())
    fields = {
        "Type": "Application",
        "Name": NAME,
        "Comment": "A cloud model plans, and local models write",
        "Exec": quoted.replace("%", "%%"),
        "Icon": ICON,
        "Terminal": "false",
        "Categories": "Development;",
    }
    lines = [f"{key}={it}".replace("\\", r"\\").replace("\n", r"\n") for key, it in fields.items()]
    text = "\n".join(["[Desktop Entry]", *lines, ""])
    return _write(data / "applications/atomic-agent.desktop", os.fsencode(text))


def _bundle() -> Path:
    bundle = Path.home() / "Applications" / f"{NAME}.app"
    about = {
        "CFBundleName": NAME,
        "CFBundleIdentifier": "app.atomic-agent.desktop",
        "CFBundleExecutable": "atomic-agent",
        "CFBundleIconFile": "icon.icns",
        "CFBundlePackageType": "APPL",
    }
    _write(bundle / "Contents/Info.plist", plistlib.dumps(about))
    _write(bundle / "Contents/Resources/icon.icns", (STATIC / "icon.icns").read_bytes())
    script = f'#!/bin/sh\nexec {shlex.join(_command())} "$@"\n'
    _write(bundle / "Contents/MacOS/atomic-agent", os.fsencode(script)).chmod(0o755)
    return bundle


def _shortcut() -> Path:
    link = Path(os.environ["APPDATA"], "Microsoft/Windows/Start Menu/Programs", f"{NAME}.lnk")
    values = {
        "LINK": str(link),
        "TARGET": str(Path(sys.executable).with_name("pythonw.exe")),  # it opens no console
        "ARGUMENTS": " ".join(ARGUMENTS),
        "ICON": str(STATIC / "icon.ico"),
    }
    command = ["powershell", "-NoProfile", "-Command", _SHORTCUT]
    done = subprocess.run(command, env=os.environ | values, capture_output=True, text=True)
    if done.returncode:
        raise AgentError(f"{link} could not be made: {done.stderr.strip()}")
    return link


def _write(path: Path, data: bytes) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path
