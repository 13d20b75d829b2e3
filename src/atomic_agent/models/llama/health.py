"""What `doctor` says of the llama-server."""

from atomic_agent.models.llama.install import RELEASES, asset, find_server, upgrade
from atomic_agent.models.llama.programs import inspect


async def examine(state: str) -> str:
    if not (program := find_server(state)):
        return "not installed; the first run with a local/ model installs it"
    build = await inspect(program)
    if not build.slow:
        return f"{program}, on {build.gpu or 'the processor'}"
    slow = f"{program} is a slow build: it does not use this processor's AVX2."
    cure = f"unpack {asset()} from {RELEASES.removesuffix('/download')} onto your PATH."
    if not (native := upgrade(state, program)):
        return f"{slow} For a fast one, {cure}"
    if obstacle := native.obstacle():
        return f"{slow} A fast one cannot be compiled here: {obstacle}. Or {cure}"
    return f"{slow} A fast one is compiled when a model next starts."
