"""Downloads and the server's life, against a mock hub and a stand-in program."""

import io
import json
import os
import sys
import tarfile
import tomllib
import urllib.error
import urllib.request

import pytest
from support.machine import finish, until
from support.planted import leaks, plant

from atomic_agent.models.llama import catalog, install
from atomic_agent.models.llama.programs import features
from atomic_agent.models.llama.service import Service

FILE = "Qwen3.5-4B-Q4_K_M.gguf"
WEIGHTS = b"GGUF" + bytes(range(256)) * 2000


def running(machine):
    return json.loads(machine.cli("models", "status", "--json").out)["running"]


def hello(machine):
    return machine.cli("run", "--model", "local/mine", "--solo", "Hi")


def test_an_interrupted_download_resumes(machine, site):
    site.files[FILE], site.cut = WEIGHTS, 100_000
    target = machine.state / "models" / "qwen3.5-4b.gguf"
    first = machine.cli("models", "pull", "qwen3.5-4b")
    assert first.code == 2 and "models pull qwen3.5-4b" in first.err and not target.exists()
    site.cut = None
    second = machine.cli("models", "pull", "Local/Qwen3.5-4B")
    assert second.code == 0 and "here already" in second.err and "100%" in second.err
    assert site.starts[-1] == 100_000 and target.read_bytes() == WEIGHTS


def test_a_damaged_download_is_thrown_away(machine, site):
    site.files[FILE], site.spoil = WEIGHTS, lambda data: data[::-1]
    assert "damaged" in machine.cli("models", "pull", "qwen3.5-4b").err
    site.spoil = bytes
    assert machine.cli("models", "pull", "qwen3.5-4b").code == 0
    assert site.starts == [0, 0]


def test_a_model_that_cannot_be_had_names_the_smaller_ones(machine, site):
    ended = machine.cli("run", "--model", "local/qwen3.5-9b", "--solo", "Hi")
    assert ended.code == 2 and "HTTP 403" in ended.err
    assert "smaller model: local/qwen3.5-4b, local/smollm2-360m." in ended.err
    unknown = machine.cli("run", "--model", "local/nothing", "Hi")
    assert unknown.code == 2 and "qwen3.5-4b" in unknown.err


def test_the_makers_release_is_installed(machine, site, program):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        member = tarfile.TarInfo("llama-b9222/llama-server")
        member.size, member.mode = len(program), 0o755
        archive.addfile(member, io.BytesIO(program))
    site.files |= {FILE: WEIGHTS, install.asset(): packed.getvalue()}
    ended = machine.cli("run", "--model", "local/qwen3.5-4b", "--solo", "Hi")
    assert (ended.code, ended.out) == (0, "Hello.\n")
    assert f"{machine.state}/llama.cpp/" in machine.cli("models", "status").out


@pytest.mark.parametrize(
    ("gib", "here", "chosen"),
    [
        (1, [], "smollm2-360m"),
        (7.6, [], "qwen3.5-4b"),
        (15.4, ["smollm2-360m"], "qwen3.5-9b"),
        (64, [], "qwen3.6-35b-a3b"),
        (64, ["qwen3.5-4b"], "qwen3.5-4b"),
        (8, ["qwen3.6-35b-a3b"], "qwen3.5-4b"),
    ],
)
def test_the_default_fits_the_memory(tmp_path, monkeypatch, gib, here, chosen):
    monkeypatch.setattr(catalog, "memory", lambda: int(gib * 2**30))
    (tmp_path / "models").mkdir()
    for name in here:
        (tmp_path / "models" / f"{name}.gguf").touch()
    assert catalog.recommended(str(tmp_path)).id == chosen


def test_the_users_own_files_are_listed_however_they_are_named(machine, site):
    (folder := machine.state / "models").mkdir()
    (folder / "folder.gguf").mkdir()
    (folder / "unplugged.gguf").symlink_to(folder / "gone")
    for name in ("My Model.GGUF", "Qwen3.5-4B.gguf"):
        (folder / name).write_text("GGUF")
    listed = json.loads(machine.cli("models", "list", "--json").out)[len(catalog.CATALOG) :]
    assert [it["id"] for it in listed] == ["My Model", "Qwen3.5-4B"]
    assert "Qwen3.5-4B.gguf" in machine.cli("models", "pull", "local/Qwen3.5-4B").out


@pytest.mark.skipif(sys.platform != "linux" or os.cpu_count() < 2, reason="it needs two cores")
def test_the_server_gets_no_more_threads_than_it_may_run(own):
    one = {min(os.sched_getaffinity(0))}
    own.cli("models", "start", "mine", preexec_fn=lambda: os.sched_setaffinity(0, one))
    assert {" ".join(it.cmdline()).count("--threads 1") for it in own.processes()} == {1}


def test_runs_share_one_private_server_that_stays_warm(own):
    starts = [own.start("models", "start", "mine") for _ in range(3)]
    (said,) = {finish(it).out for it in starts}
    assert hello(own).out == "Hello.\n"
    (server,) = running(own)
    assert server["url"] in said and server["url"].startswith("http://127.0.0.1:")
    with pytest.raises(urllib.error.HTTPError, match="401"):
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(server["url"])
    assert "local/mine" in own.cli("models", "stop").out
    assert not running(own)
    until(lambda: not own.processes())


def test_an_idle_server_stops_and_comes_back(own):
    own.env["ATOMIC_AGENT_LLAMA_IDLE"] = "1"
    assert hello(own).code == 0
    until(lambda: not own.processes())
    assert hello(own).code == 0


@pytest.mark.parametrize("victim", ["keeper", "llama-server"])
def test_a_killed_process_leaves_nothing_stuck(own, victim):
    hello(own)
    keeper, server = sorted(own.processes(), key=lambda it: not it.children())
    (keeper if victim == "keeper" else server).kill()
    if victim == "llama-server":
        until(lambda: not own.processes())
    assert hello(own).code == 0
    own.cli("models", "stop")
    until(lambda: not own.processes())


def test_a_file_that_does_not_load_is_one_line(own):
    (own.state / "models" / "mine.gguf").write_text("<html>")
    ended = own.cli("models", "start", "mine")
    assert ended.code == 1 and "not a GGUF file" in ended.err and ended.err.count("\n") == 1
    until(lambda: not own.processes())


def test_caches_that_other_weights_made_are_not_restored(own):
    hello(own)
    own.cli("models", "stop")
    saved = own.state / "llama.cpp" / "servers" / "mine" / "slots" / "0.bin"
    saved.touch()
    assert hello(own).code == own.cli("models", "stop").code == 0 and saved.exists()
    (own.state / "models" / "mine.gguf").write_text("GGUF, tuned")
    assert hello(own).code == 0 and not saved.exists()


def test_no_key_reaches_the_server_or_what_is_shown(own, server):
    ours = plant(own, server)
    commands = [("models", "start", "mine"), ("run", "--model", "local/mine", "--solo", ours)]
    commands += [("models", "list"), ("models", "status"), ("doctor",), ("demo",)]
    own.env["TMPDIR"] = str(own.home)
    server.script("big", "No.")
    shown = {" ".join(it[:2]): repr(own.cli(*it)) for it in commands}
    shown["environments"] = repr([it.environ() for it in own.processes()])
    assert "LLAMA_API_KEY" in shown["environments"] and not leaks(own, shown)


def test_a_task_gets_a_slot_of_its_own_that_has_read_its_prefix(tmp_path):
    service = Service(str(tmp_path), catalog.CATALOG[0])
    service.folder.mkdir(parents=True)
    claims = [service.claim_slot(2, prefix) for prefix in ("planner", "worker", "worker")]
    assert [claim and claim[0] for claim in claims] == [0, 1, None]
    for _, lock in claims[:2]:
        os.close(lock)
    slot, lock = service.claim_slot(2, "worker")
    os.close(lock)
    assert slot == 1


def test_use_keeps_a_cloud_planner(machine):
    def saved():
        config = tomllib.loads((machine.state / "config.toml").read_text())
        return config["model"], config.get("workers")

    machine.cli("models", "use", "qwen3.5-9b")
    assert saved() == ("lab/big", ["local/qwen3.5-9b"])
    machine.cli("models", "use", "qwen3.5-4b", "--solo")
    assert saved() == ("local/qwen3.5-4b", None)


def test_doctor_says_when_the_build_is_slow(own):
    assert "slow build" not in own.cli("doctor").out
    own.env["FEATURES"] = "SSE3 = 1"
    assert ("slow build" in own.cli("doctor").out) == ("avx2" in features())
