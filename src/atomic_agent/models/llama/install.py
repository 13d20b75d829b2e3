"""Finding llama-server, or installing it into the state folder."""

import asyncio
import glob
import os
import platform
import shutil
from collections.abc import Sequence
from pathlib import Path

from atomic_agent.core.errors import ModelError, UsageError
from atomic_agent.core.events import Notice
from atomic_agent.core.extras import needs
from atomic_agent.core.log import Log
from atomic_agent.core.text import gist
from atomic_agent.models.llama.catalog import size_text
from atomic_agent.models.llama.download import download, progress
from atomic_agent.models.llama.locks import locked
from atomic_agent.store.state import make_private

BUILD = 9222  # the one that the server's flags and the adapter are tested with
RELEASES = "https://github.com/ggml-org/llama.cpp/releases/download"
MIRROR = "ATOMIC_AGENT_LLAMA_RELEASES"
LABEL = "Downloading llama.cpp"


def home(state: str) -> str:
    return os.path.join(state, "llama.cpp")


def find_server(state: str) -> list[str] | None:
    """The command that starts a server. The user's own wins."""
    if found := shutil.which("llama-server"):
        return [os.path.abspath(found)]
    link = os.path.join(home(state), f"server-{BUILD}")
    return [os.path.realpath(link)] if os.path.exists(link) else None


async def install(state: str, log: Log) -> list[str]:
    """The makers' own build chooses vector instructions as it starts, and conda-forge's uses few.

    So conda-forge's is taken only for CUDA, or where the other cannot be had or does not run.
    """
    if command := find_server(state):
        return command
    make_private(state)
    make_private(home(state))
    async with locked(os.path.join(home(state), "install.lock")):
        if command := find_server(state):
            return command
        problems = []
        for source in (_conda, _release) if _has_cuda() else (_release, _conda):
            try:
                program = await source(home(state), log)
                if failure := (await output([program, "--version"]))[1]:
                    raise ModelError(f"its build does not run here ({failure})")
            except ModelError as error:
                problems.append(str(error))
                continue
            # The link is made last: without it, a half-finished install is begun again.
            link = os.path.join(home(state), f"server-{BUILD}")
            os.symlink(os.path.relpath(program, home(state)), draft := f"{link}.{os.getpid()}")
            os.replace(draft, link)
            return [program]
    raise UsageError(
        f"llama.cpp could not be installed: {'; '.join(problems)}. Put llama-server on your PATH, "
        "for example with `brew install llama.cpp`, and try again."
    )


async def output(command: Sequence[str]) -> tuple[str, str]:
    """What a short command prints, and why it failed, if it did."""
    try:
        process = await asyncio.create_subprocess_exec(
            *command, stdout=asyncio.subprocess.PIPE, stderr=asyncio.subprocess.STDOUT
        )
    except OSError as error:
        return "", str(error)
    text = (await process.communicate())[0].decode(errors="replace")
    return text, (gist(text) or f"exit code {process.returncode}") if process.returncode else ""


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
    # Python's own tar keeps an archive inside its folder only from 3.11.4 on.
    _, failure = await output(["tar", "--no-same-owner", "-xzf", archive, "-C", target])
    os.unlink(archive)
    if failure:
        raise ModelError(f"{asset()} arrived damaged ({failure})")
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
            [f"llama.cpp >={BUILD} {'cuda*' if _has_cuda() else '*'}"],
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
