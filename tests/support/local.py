"""A scratch machine that has the real llama-server and the real model."""

import contextlib
import os
import re
import shutil
import tempfile
from pathlib import Path

from support.machine import Machine
from support.scripted import Scripted

MODEL = "local/smollm2-360m"
# What a download needs in order to find its way out, and what tunes the server.
PASSED = re.compile(r"HF_(HUB_|ENDPOINT)|SSL_|.*_CA_BUNDLE$|(?i:.*_proxy)$|LLAMA_ARG_|KMP_")


def store():
    """Where the downloads are kept from one run to the next."""
    default = Path(__file__).parents[2] / ".cache" / "local-models"
    return Path(os.environ.get("LOCAL_MODELS_CACHE") or default).resolve()


def equip(machine):
    """The product itself installs whatever is missing, from conda-forge and Hugging Face."""
    for name in ("models", "llama.cpp"):
        (store() / name).mkdir(parents=True, exist_ok=True)
        (machine.state / name).symlink_to(store() / name)
    machine.env |= {name: value for name, value in os.environ.items() if PASSED.match(name)}
    machine.env["ATOMIC_AGENT_LLAMA_RELEASES"] = ""
    machine.env["TMPDIR"] = str(machine.home)
    for program in filter(None, map(shutil.which, ("node", "llama-server"))):
        machine.env["PATH"] += f":{Path(program).parent}"
    return machine


@contextlib.contextmanager
def scratch():
    """For benchmarks. The model's server is left running."""
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Scripted()) as server:
        yield equip(Machine(Path(folder).resolve(), server))


@contextlib.contextmanager
def served(**variables):
    """A fresh server with empty caches, for as long as the block lasts."""
    with scratch() as machine:
        machine.env |= variables
        machine.cli("models", "stop")
        shutil.rmtree(store() / "llama.cpp" / "servers", ignore_errors=True)
        started = machine.cli("models", "start", MODEL)
        assert started.code == 0, started.err
        try:
            yield machine
        finally:
            machine.cli("models", "stop")


def replies(ended):
    """The usage of each of the workers' requests, by task."""
    found = {}
    for event in ended.of("task.event"):
        if event["event"]["type"] == "model.replied":
            found.setdefault(event["task"], []).append(event["event"]["usage"])
    return found
