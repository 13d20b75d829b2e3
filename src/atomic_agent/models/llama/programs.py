"""Running the short commands that an install needs, and asking a server what it computes with."""

import contextlib
import os
import re
from pathlib import Path

from msgspec import Struct

from atomic_agent.core.errors import ModelError, UsageError
from atomic_agent.core.text import gist
from atomic_agent.store.discreet import keys_in
from atomic_agent.workspace import process

PATIENCE = 900  # seconds


class Build(Struct, frozen=True):
    gpu: str | None
    slow: bool  # it runs on the processor, without the vector instructions that are there


def environment() -> dict[str, str]:
    """Without the user's keys, which a server would hold long after the run that started it."""
    return {name: value for name, value in os.environ.items() if not any(keys_in({name: value}))}


async def output(*command: str) -> tuple[str, str]:
    """What a command prints, and why it failed, if it did."""
    try:
        ran = await process.run(command, "/", environment(), PATIENCE, tethered=True)
    except OSError as error:
        return "", str(error)
    ending = "it took too long" if ran.code is None else f"exit code {ran.code}"
    return ran.output, "" if ran.code == 0 else gist(ran.output) or ending


async def run(what: str, *command: str) -> None:
    if failure := (await output(*command))[1]:
        raise ModelError(f"{what} failed ({failure})")


async def unpack(archive: str, folder: str, *options: str) -> None:
    """The archive is used up, so that a damaged one is fetched again."""
    # Python's own tar keeps an archive inside its folder only from 3.11.4 on.
    tar = ("tar", "--no-same-owner", "-xzf", archive, "-C", folder, *options)
    try:
        await run(f"unpacking {os.path.basename(archive)}", *tar)
    finally:
        os.unlink(archive)


async def inspect(program: str) -> Build:
    devices, failure = await output(program, "--list-devices")
    if failure:
        raise UsageError(f"{program} does not start ({failure}). Remove it or install it again.")
    if gpu := re.search(r"^ +(?!BLAS)\w+: (.+?) \(\d+ MiB", devices, re.MULTILINE):
        return Build(gpu[1], False)
    # It describes itself as it starts, and then stops for want of a model.
    said, _ = await output(program, "--model", os.devnull, "--host", "127.0.0.1", "--port", "0")
    return Build(None, "avx2" in features() and "system_info" in said and "AVX2 = 1" not in said)


def features() -> list[str]:
    """Those of an x86 processor under Linux."""
    with contextlib.suppress(OSError), Path("/proc/cpuinfo").open() as lines:
        return next((it.split()[2:] for it in lines if it.startswith("flags")), [])
    return []
