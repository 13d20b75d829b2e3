"""Finding llama-server, or installing it into the state folder."""

import asyncio
import glob
import os
import platform
import shutil
from pathlib import Path

from atomic_agent.core.errors import ModelError, UsageError
from atomic_agent.core.events import Notice
from atomic_agent.core.extras import needs
from atomic_agent.core.log import Log
from atomic_agent.core.text import gist
from atomic_agent.models.llama.catalog import size_text
from atomic_agent.models.llama.download import download, progress
from atomic_agent.models.llama.locks import locked
from atomic_agent.models.llama.native import Native
from atomic_agent.models.llama.programs import inspect, run, unpack
from atomic_agent.store.state import make_private

BUILD = 9222  # the one that the server's flags and the adapter are tested with
RELEASES = "https://github.com/ggml-org/llama.cpp/releases/download"
MIRROR = "ATOMIC_AGENT_LLAMA_RELEASES"
LABEL = "Downloading llama.cpp"


def home(state: str) -> str:
    return os.path.join(state, "llama.cpp")


def find_server(state: str) -> str | None:
    """The program. The user's own wins."""
    if found := shutil.which("llama-server"):
        return os.path.abspath(found)
    if not os.path.exists(_link(state)):
        return None
    native = upgrade(state, program := os.path.realpath(_link(state)))
    return native.program if native and os.path.exists(native.program) else program


def upgrade(state: str, program: str) -> Native | None:
    """The faster build that can be made from `program`, if it is conda-forge's of our version."""
    conda = os.path.realpath(os.path.join(home(state), f"conda-{BUILD}"))
    ours = program == os.path.join(conda, "bin", "llama-server")
    matching = ours and glob.glob(f"conda-meta/llama.cpp-{BUILD}-*", root_dir=conda)
    return Native(conda) if matching else None


async def install(state: str, log: Log) -> str:
    """The program: installed if there is none, and made fast if it is slow and can be."""
    make_private(home(state))
    async with locked(os.path.join(home(state), "install.lock")):
        program = find_server(state) or await _fetch(state, log)
        native = upgrade(state, program)
        if not native or native.obstacle() or not (await inspect(program)).slow:
            return program
        try:
            await native.make(log)
        except (ModelError, OSError) as error:
            log.append(Notice(f"Using a slow build of llama.cpp, since {error}.", "warning"))
            return program
        return native.program


async def _fetch(state: str, log: Log) -> str:
    """The makers' build chooses vector instructions as it starts, but has no CUDA for Linux."""
    problems = []
    for source in (_conda, _release) if _has_cuda() else (_release, _conda):
        try:
            program = os.path.realpath(await source(home(state), log))
            await run("starting its build", program, "--version")
        except ModelError as error:
            problems.append(str(error))
            continue
        # The link is made last: without it, a half-finished install is begun again.
        draft = f"{_link(state)}.{os.getpid()}"
        os.symlink(os.path.relpath(program, os.path.realpath(home(state))), draft)
        os.replace(draft, _link(state))
        return program
    raise UsageError(
        f"llama.cpp could not be installed: {'; '.join(problems)}. Put llama-server on your PATH, "
        "for example with `brew install llama.cpp`, and try again."
    )


def _link(state: str) -> str:
    return os.path.join(home(state), f"server-{BUILD}")


def asset() -> str:
    """The name of the release for this machine. Those for macOS have Metal."""
    processor = {"x86_64": "x64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())
    gpu = glob.glob("/dev/dri/renderD*") or _has_cuda()
    system = "macos" if platform.system() == "Darwin" else "ubuntu-vulkan" if gpu else "ubuntu"
    return f"llama-b{BUILD}-bin-{system}-{processor}.tar.gz"


def _has_cuda() -> bool:
    return os.path.exists("/dev/nvidiactl")


async def _release(folder: str, log: Log) -> str:
    if not (releases := os.environ.get(MIRROR, RELEASES)):
        raise ModelError(f"{MIRROR} is empty")
    archive, target = os.path.join(folder, asset()), os.path.join(folder, f"release-{BUILD}")
    await download(f"{releases}/b{BUILD}/{asset()}", archive, progress(log, LABEL))
    shutil.rmtree(target, ignore_errors=True)
    os.mkdir(target)
    await unpack(archive, target)
    for program in glob.glob(f"{glob.escape(target)}/**/llama-server", recursive=True):
        return program
    raise ModelError(f"{asset()} holds no llama-server")


async def _conda(folder: str, log: Log) -> str:
    with needs("local"):
        import rattler

    target, cache = os.path.join(folder, f"conda-{BUILD}"), os.path.join(folder, "cache")
    loop, advance, received = asyncio.get_running_loop(), progress(log, LABEL), [0]

    class Reporter(rattler.InstallerReporter):
        def on_download_start(self, cache_entry: int) -> int:
            received.append(0)
            return len(received) - 1

        def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
            received[download_idx] = progress
            loop.call_soon_threadsafe(advance, sum(received), size)

    try:
        records = await rattler.solve(
            ["conda-forge"],
            [f"llama.cpp >={BUILD} cuda*" if _has_cuda() else f"llama.cpp =={BUILD}"],
            rattler.Gateway(cache_dir=Path(cache, "index")),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        size = sum(record.size or 0 for record in records)
        log.append(Notice(f"Installing llama.cpp from conda-forge: {size_text(size)}."))
        shutil.rmtree(target, ignore_errors=True)
        reporter = Reporter()  # type: ignore[abstract]  # its other methods rightly do nothing
        await rattler.install(
            records, target, Path(cache, "packages"), show_progress=False, reporter=reporter
        )
    except Exception as error:  # rattler's errors have no common base
        raise ModelError(f"conda-forge: {gist(str(error))}") from None
    shutil.rmtree(cache)
    return os.path.join(target, "bin", "llama-server")
