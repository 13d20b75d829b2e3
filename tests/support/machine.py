"""A scratch home and project, and the installed command run in them."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

BIN = Path(sys.executable).parent
COMMAND = str(BIN / "atomic-agent")
LOCAL_SERVERS = ("OLLAMA_HOST", "LMSTUDIO_BASE_URL", "VLLM_BASE_URL", "LLAMACPP_BASE_URL")

CONFIG = """\
model = "lab/big"
workers = ["lab/small"]
{top}
[providers.lab]
base_url = "{url}"

[models."lab/big"]
input_price = 2.0
cached_price = 0.1
output_price = 10.0
{tables}
"""


@dataclass
class Ended:
    code: int
    out: str
    err: str

    @property
    def events(self):
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def last(self):
        return self.events[-1]

    @property
    def statuses(self):
        return {task["id"]: task["status"] for task in self.last["tasks"]}

    def of(self, kind):
        return [event for event in self.events if event["type"] == kind]


class Machine:
    """`lab/big` plans and `lab/small` writes, both on the scripted server."""

    def __init__(self, folder, server):
        self.server = server
        self.home = folder / "home"
        self.state = self.home / ".atomic-agent"
        self.project = self.home / "project"
        self.state.mkdir(0o700, parents=True)
        self.project.mkdir()
        self.env = {"HOME": str(self.home), "PATH": f"{BIN}:{os.defpath}", "LANG": "C.UTF-8"}
        # With a key and no model, local servers are looked for: never at their usual ports.
        self.env |= dict.fromkeys(LOCAL_SERVERS, f"{server.url}/absent")
        self.configure()

    def configure(self, top="", tables=""):
        text = CONFIG.format(url=self.server.url, top=top, tables=tables)
        (self.state / "config.toml").write_text(text)

    def rules(self, *rules):
        (self.state / "approval-rules.json").write_text(json.dumps({"version": 1, "rules": rules}))

    def put(self, files):
        for name, content in files.items():
            path = self.project / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def tree(self):
        """The project's files and their text, without git's own."""
        paths = [it for it in self.project.rglob("*") if it.is_file() and ".git" not in it.parts]
        return {str(it.relative_to(self.project)): it.read_text("latin-1") for it in paths}

    def git(self, *arguments):
        identity = ["-c", "user.name=Tester", "-c", "user.email=tester@example.com"]
        done = subprocess.run(
            ["git", *identity, *arguments], cwd=self.project, env=self.env, capture_output=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.decode()

    def start(self, *arguments, **more):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        settings = pipes | {"cwd": self.project, "env": self.env, "text": True} | more
        return subprocess.Popen([COMMAND, *map(str, arguments)], **settings)

    def cli(self, *arguments, stdin="", **more):
        return finish(self.start(*arguments, **more), stdin)

    def turn(self, *flags, prompt="Do the job.", mode="auto"):
        return self.cli("run", "--json", "--mode", mode, *flags, prompt)

    def solo(self, *replies, mode="bypass"):
        self.server.script("big", *replies)
        return self.turn("--solo", mode=mode)

    def running(self, name):
        return [it for it in self.processes() if it.info["name"] == name]

    def processes(self):
        """Those that are alive and were started with this machine's home."""
        return [
            it
            for it in psutil.process_iter(["cwd", "name", "status"])
            if (it.info["cwd"] or "").startswith(str(self.home)) and it.info["status"] != "zombie"
        ]


def finish(process, stdin=""):
    try:
        out, err = process.communicate(stdin, timeout=240)
    finally:
        process.kill()
    assert "Traceback" not in err, err
    return Ended(process.returncode, out, err)


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value
