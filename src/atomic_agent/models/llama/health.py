"""What a llama-server computes with, and what `doctor` says of it."""

import os
import re
from pathlib import Path

from msgspec import Struct

from atomic_agent.core.errors import UsageError
from atomic_agent.models.llama.install import RELEASES, asset, find_server, output


class Build(Struct, frozen=True):
    gpu: str | None
    slow: bool  # it runs on the processor, without the vector instructions that are there


async def inspect(command: list[str]) -> Build:
    devices, failure = await output([*command, "--list-devices"])
    if failure:
        raise UsageError(f"{command[0]} does not start ({failure}). Remove it or install it again.")
    if gpu := re.search(r"^ +(?!BLAS)\w+: (.+?) \(\d+ MiB", devices, re.MULTILINE):
        return Build(gpu[1], False)
    # It describes itself as it starts, and then stops for want of a model.
    said, _ = await output([*command, "--model", os.devnull, "--host", "127.0.0.1", "--port", "0"])
    return Build(None, has_avx2() and "system_info" in said and "AVX2 = 1" not in said)


def has_avx2() -> bool:
    info = Path("/proc/cpuinfo")
    return info.exists() and "avx2" in info.read_text().split()


async def examine(state: str) -> str:
    if not (command := find_server(state)):
        return "not installed; the first run with a local/ model installs it"
    build = await inspect(command)
    if build.slow:
        return (
            f"{command[0]} is a slow build: it does not use this processor's AVX2. For a fast "
            f"one, unpack {asset()} from {RELEASES.removesuffix('/download')} onto your PATH."
        )
    return f"{command[0]}, on {build.gpu or 'the processor'}"
