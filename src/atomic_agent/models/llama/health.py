"""What `doctor` says of llama.cpp: whether there is one, and whether it is a slow build."""

import os
import re
from pathlib import Path

from atomic_agent.core.errors import AgentError
from atomic_agent.models.llama.install import RELEASES, asset, find_server, output


async def examine(state: str) -> str:
    if not (command := find_server(state)):
        return "not installed; the first run with a local/ model installs it"
    # It describes itself as it starts, and then stops for want of a model.
    said, failure = await output([*command, "--model", os.devnull, "--port", "0"])
    if not (features := re.search(r"system_info:.*", said)):
        raise AgentError(f"{command[0]} does not start: {failure} Install llama.cpp again.")
    devices, _ = await output([*command, "--list-devices"])
    if gpu := re.search(r"^ +(?!BLAS)\w+: (.+?) \(\d+ MiB", devices, re.MULTILINE):
        return f"{command[0]}, on {gpu[1]}"
    if _has_avx2() and "AVX2 = 1" not in features[0]:
        return (
            f"{command[0]} is a slow build: it does not use this processor's AVX2. For a fast "
            f"one, unpack {asset()} from {RELEASES.removesuffix('/download')} onto your PATH."
        )
    return f"{command[0]}, on the processor"


def _has_avx2() -> bool:
    info = Path("/proc/cpuinfo")
    return info.exists() and "avx2" in info.read_text().split()
