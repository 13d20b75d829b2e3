"""Making conda-forge's slow server fast, with stand-ins. test_real.py compiles the real thing."""

import hashlib
import io
import os
import tarfile

import pytest

from atomic_agent.core.events import Notice
from atomic_agent.core.log import Log
from atomic_agent.models.llama import native
from atomic_agent.models.llama.health import examine
from atomic_agent.models.llama.install import find_server, install
from atomic_agent.models.llama.programs import features

pytestmark = pytest.mark.skipif("avx2" not in features(), reason="this processor has no AVX2")

SERVER = '#!/bin/sh\necho system_info: $(cat "${0%/*}"/../lib/libggml.so "${0%/*}"/../lib/libc.so)'
CMAKE = """#!/bin/sh
echo called >> "$HOME/calls"
test "$1" = --build || exit 0
test -n "$COMPILED" || { echo "error: no room"; exit 1; }
mkdir -p "$2/bin" && echo "$COMPILED" > "$2/bin/libggml.so"
"""


@pytest.fixture
def slow(machine, site, monkeypatch):
    """A state folder as an install from conda-forge leaves it."""
    conda = machine.state / "llama.cpp" / "conda-9222"
    files = {conda / "bin/llama-server": SERVER, conda / "conda-meta/llama.cpp-9222-cpu.json": ""}
    files |= {conda / "lib/libggml.so": "SSE3 = 1", conda / "lib/libc.so": "= 1"}
    files |= {machine.home / "bin" / name: CMAKE for name in ("cmake", "make", "c++")}
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o700)
    (conda.parent / "server-9222").symlink_to("conda-9222/bin/llama-server")
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo(f"{native.ARCHIVE}/vendor/llama.cpp/CMakeLists.txt"))
    site.files["source.tar.gz"] = packed.getvalue()
    monkeypatch.setattr(native, "SHA256", hashlib.sha256(packed.getvalue()).hexdigest())
    monkeypatch.setenv(native.MIRROR, machine.env[native.MIRROR])
    monkeypatch.setenv("HOME", str(machine.home))
    monkeypatch.setenv("PATH", f"{machine.home}/bin:{os.defpath}")
    monkeypatch.setenv("COMPILED", "AVX2")
    return str(machine.state)


async def installed(state):
    """Whether the program is the slow one, and the warnings."""
    log, events = Log(), []
    log.subscribe(events.append)
    program = await install(state, log)
    assert program == find_server(state)
    warnings = [it.text for it in events if isinstance(it, Notice) and it.level == "warning"]
    return "/conda-9222/" in program, "".join(warnings)


async def test_it_is_compiled_once_for_each_processor(slow, machine, monkeypatch):
    assert "compiled when a model next starts" in await examine(slow)
    assert await installed(slow) == await installed(slow) == (False, "")
    assert (await examine(slow)).endswith("on the processor")
    assert (machine.home / "calls").read_text().count("called") == 2
    os.rename(slow, moved := f"{slow} moved")
    assert (await examine(moved)).endswith("on the processor")
    monkeypatch.setattr(native, "features", lambda: ["avx2"])
    assert "slow build" in await examine(moved)


async def test_a_source_with_another_checksum_is_never_compiled(slow, machine, site):
    site.spoil = lambda data: data[:-1] + b"!"
    assert await installed(slow) == (
        True,
        "Using a slow build of llama.cpp, since the file arrived damaged.",
    )
    assert not (machine.home / "calls").exists()
    site.spoil = bytes
    assert await installed(slow) == (False, "")


@pytest.mark.parametrize(("made", "cause"), [("", "no room"), ("SSE3", "left AVX2 out")])
async def test_a_failed_build_is_told_and_not_tried_again(slow, machine, monkeypatch, made, cause):
    monkeypatch.setenv("COMPILED", made)
    stays, warning = await installed(slow)
    assert stays and cause in warning and cause in await examine(slow)
    monkeypatch.setenv("COMPILED", "AVX2")
    assert await installed(slow) == (True, "")
    (record,) = (machine.state / "llama.cpp").glob("conda-9222-*")
    assert f"delete {record}" in await examine(slow)
    record.unlink()
    assert await installed(slow) == (False, "")


async def test_another_version_of_the_server_is_left_alone(slow, machine, site):
    meta = machine.state / "llama.cpp/conda-9222/conda-meta"
    (meta / "llama.cpp-9222-cpu.json").rename(meta / "llama.cpp-9900-cpu.json")
    assert await installed(slow) == (True, "") and not site.starts
