"""The installed command in a real terminal."""

import re
import shutil
import subprocess
import tempfile

import pytest
from support.machine import COMMAND, until
from support.scripted import delegate, shell, task, write


@pytest.fixture
def tmux(machine):
    if not (program := shutil.which("tmux")):
        pytest.skip("tmux is not installed")
    with tempfile.TemporaryDirectory() as folder:  # a socket's path has to be short

        def run(*arguments):
            own = [program, "-u", "-f", "/dev/null", "-S", f"{folder}/socket", *arguments]
            done = subprocess.run(own, env=machine.env, cwd=machine.project, capture_output=True)
            return done.stdout.decode()

        run("new-session", "-d", "-x", "80", "-y", "24", "sh")
        yield run
        run("kill-server")


def sees(tmux, words):
    until(lambda: words in tmux("capture-pane", "-pJ"))


@pytest.mark.parametrize("colour", [True, False])
def test_a_fusion_turn(machine, server, tmux, colour):
    machine.put({"calc.py": "wrong\n"})
    server.script("big", delegate(task("fix", ["calc.py"], checks=["grep right calc.py"])), "Hi.")
    server.script("small", write("calc.py", "right\x1b]2;owned\x07\n"))
    tmux("send-keys", f"{'' if colour else 'NO_COLOR=1'} {COMMAND} --cwd .; echo left $?", "Enter")
    sees(tmux, "Ask, or describe")
    tmux("send-keys", "Fix itx", "BSpace", " now", "Enter")
    sees(tmux, "Allow once")
    codes = re.findall(r"\x1b\[([\d;]*)m", tmux("capture-pane", "-pe"))
    numbers = {int(it) for code in codes for it in code.split(";") if it}
    assert bool(numbers & set(range(30, 39))) == colour
    assert not numbers & {38, *range(40, 49), *range(100, 108)}, "only its own palette, as text"
    tmux("send-keys", "y")
    sees(tmux, "1 verified")
    sees(tmux, "Done")
    assert "owned" not in tmux("display-message", "-p", "#{pane_title}")
    tmux("send-keys", "BTab")
    sees(tmux, "auto")
    tmux("send-keys", "C-d")
    sees(tmux, "left 0")
    sees(tmux, "atomic-agent --session")
    sees(tmux, f"--workspace {machine.project}")
    assert server.sent("big")[0]["messages"][1]["content"].startswith("Fix it now\n")
    assert machine.tree()["calc.py"].startswith("right")


def test_an_outside_editor_and_a_window_closed_in_mid_turn(machine, server, tmux):
    machine.put({"edit": 'echo " outside" >> "$1"\n'})
    server.script("big", shell("sleep 300"))
    tmux("send-keys", f"EDITOR='sh edit' {COMMAND} --solo --mode bypass", "Enter")
    sees(tmux, "Ask, or describe")
    tmux("send-keys", "Written", "C-g")
    sees(tmux, "Written outside")
    tmux("send-keys", "Enter")
    until(lambda: machine.running("sleep"))
    tmux("kill-server")
    until(lambda: not machine.processes())


def test_the_message_outlasts_an_editor_that_cannot_start_and_a_stray_byte(machine, tmux):
    machine.put({"edit": "no first line that names a program"})
    (machine.project / "edit").chmod(0o755)
    tmux("send-keys", f"EDITOR=./edit {COMMAND}", "Enter")
    sees(tmux, "Ask, or describe")
    tmux("send-keys", "Written", "C-g")
    sees(tmux, "./edit failed")
    tmux("send-keys", " still")
    tmux("send-keys", "-H", "e9", "21")  # from a terminal that speaks Latin-1
    sees(tmux, "│ Written still\ufffd!")


def test_a_mistake_is_one_line(machine, tmux):
    ended = machine.cli()
    assert (ended.code, ended.err.count("\n")) == (2, 1) and "atomic-agent run" in ended.err
    tmux("send-keys", f"{COMMAND} --model nonesuch/x; echo left $?", "Enter")
    sees(tmux, "left 2")
    sees(tmux, "Unknown model nonesuch/x")


def test_neither_a_coloured_paste_nor_alt_enter_sends(machine, server, tmux):
    log = "\x1b[31mFAIL\x1b[0m a\n!touch ran\nthe last line, which is long enough"
    server.script("big", "Seen.")
    tmux("send-keys", f"{COMMAND} --solo", "Enter")
    sees(tmux, "Ask, or describe")
    tmux("send-keys", "Why", "M-Enter")
    tmux("set-buffer", log, ";", "paste-buffer", "-p")
    sees(tmux, "[Paste #1: 3 lines]")
    tmux("send-keys", "Enter")
    sees(tmux, "Seen.")
    assert server.sent("big")[0]["messages"][1]["content"].startswith(f"Why\n{log}")
