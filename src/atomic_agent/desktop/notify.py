"""The system's own notifications. A page's would need permission again at every launch."""

import asyncio
import contextlib
import html
import os
import subprocess
import sys

from atomic_agent.core.text import inert, line
from atomic_agent.desktop.launcher import NAME

# The words travel as data, in the environment or as arguments, and never inside a script.
_APPLESCRIPT = """on run words_
display notification (item 2 of words_) with title (item 1 of words_)
end run"""
_POWERSHELL = """Add-Type -AssemblyName System.Windows.Forms, System.Drawing
$icon = New-Object System.Windows.Forms.NotifyIcon
$icon.Icon = [System.Drawing.SystemIcons]::Information
$icon.Visible = $true
$icon.ShowBalloonTip(5000, $env:NOTICE_TITLE, $env:NOTICE_TEXT, 'None')
Start-Sleep 6
$icon.Dispose()"""


async def notify(news: str, about: str) -> None:
    """Where the system has no way to show one, the sidebar and the title still tell."""
    title, text = f"{NAME}: {news}", line(inert(about)) or NAME
    command = {
        "darwin": ["osascript", "-e", _APPLESCRIPT, title, text],
        "win32": ["powershell", "-NoProfile", "-WindowStyle", "Hidden", "-Command", _POWERSHELL],
    }.get(sys.platform, ["notify-send", "-a", NAME, "--", title, html.escape(text, quote=False)])
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        await asyncio.to_thread(
            subprocess.run,
            command,
            env=os.environ | {"NOTICE_TITLE": title, "NOTICE_TEXT": text},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=10,
        )
