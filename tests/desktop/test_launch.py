"""The window, the browser in its place, and launchers."""

import os
import plistlib
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.desktop import CART, fusion_turn
from support.machine import until

from atomic_agent.desktop.launcher import install

SYSTEM_BINDINGS = Path("/usr/lib/python3/dist-packages/gi")
linux = pytest.mark.skipif(sys.platform != "linux", reason="It is about Linux")


@linux
@pytest.mark.parametrize("installed", [True, False])
def test_without_a_web_view_the_browser_gets_an_address_that_works_once(machine, launch, installed):
    if not installed:
        (machine.home / "webview.py").write_text("raise ModuleNotFoundError(name='webview')")
        machine.env["PYTHONPATH"] = str(machine.home)
    opener = machine.home / "bin/opener"
    opener.write_text('#!/bin/sh\necho "$1" > ~/opening && mv ~/opening ~/opened\n')
    opener.chmod(0o755)
    machine.env["BROWSER"] = str(opener)
    app = launch()
    until((machine.home / "opened").exists)
    address = (machine.home / "opened").read_text().strip()
    assert app.secret not in address
    assert app.http.get(address, follow_redirects=True).url == app.url
    assert app.http.get(address).status_code == 401


@pytest.fixture
def screen(machine):
    """A virtual display, and the system's GTK bindings. Returns a function that runs xdotool."""
    bindings = machine.home / "bindings"
    bindings.mkdir()
    (bindings / "gi").symlink_to(SYSTEM_BINDINGS)
    machine.env |= {"PYTHONPATH": str(bindings), "GSETTINGS_BACKEND": "memory", "NO_AT_BRIDGE": "1"}
    probe = [sys.executable, "-c", "import gi; gi.require_version('WebKit2', '4.1')"]
    missing = subprocess.run(probe, env=machine.env, capture_output=True).returncode
    if missing or not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("It needs xvfb, xdotool, python3-gi and gir1.2-webkit2-4.1")
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1280x900x24", "-nolisten", "tcp"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as display:
        machine.env["DISPLAY"] = f":{display.stdout.readline().strip()}"
        yield lambda *words: subprocess.run(
            ["xdotool", *words], env=machine.env, capture_output=True, text=True
        ).stdout.strip()
        display.terminate()


@linux
def test_a_fusion_turn_in_the_real_window(machine, screen, launch):
    def typed(keys, done):
        screen("key", *keys)
        return done()

    fusion_turn(machine)
    app = launch()
    window = until(lambda: screen("search", "--onlyvisible", "--name", "^Atomic Agent$"))
    screen("mousemove", "600", "450", "windowfocus", window)
    until(lambda: typed(["g", "o", "Return"], lambda: machine.server.requests))
    # Typing goes on until the card is there: the arrow reaches it only from an empty editor.
    answer = ["ctrl+a", "BackSpace", "Up", "y"]
    until(lambda: typed(answer, lambda: machine.tree().get("cart.py") == CART))
    app.close()
    until(lambda: not machine.processes())


def starts_the_app(command, machine):
    """With none of the terminal's variables, as a launcher has it."""
    bare = {"HOME": str(machine.home)}
    done = subprocess.run([*command, "--help"], env=bare, capture_output=True, text=True)
    return "--no-window" in done.stdout


@linux
def test_the_linux_launcher_carries_path_and_state_whatever_they_hold(machine):
    state = machine.home / 'a "b" $c 100% \\d'
    machine.env["ATOMIC_AGENT_STATE_DIR"] = str(state)
    ended = machine.cli("desktop", "--install")
    entry = machine.home / ".local/share/applications/atomic-agent.desktop"
    assert (ended.code, ended.out) == (0, f"Added {entry}\n")
    if not shutil.which("gio"):
        pytest.skip("It needs gio, from libglib2.0-bin, to read the entry as a desktop does")
    subprocess.run(
        ["gio", "launch", entry], env={"HOME": str(machine.home)}, cwd=machine.home, check=True
    )
    try:
        until((state / "sessions.sqlite").exists)
        assert machine.env["PATH"] in {it.environ().get("PATH") for it in machine.processes()}
    finally:
        for process in machine.processes():
            process.terminate()
    until(lambda: not machine.processes())


@pytest.mark.skipif(os.name != "posix", reason="The bundle holds a shell script")
def test_the_mac_bundle_starts_this_installation(inside):
    bundle = install("darwin")
    about = plistlib.loads((bundle / "Contents/Info.plist").read_bytes())
    assert (bundle / "Contents/Resources" / about["CFBundleIconFile"]).exists()
    assert starts_the_app([bundle / "Contents/MacOS" / about["CFBundleExecutable"]], inside)
