"""The models that `local/NAME` stands for, and which of them suits this machine."""

import glob
import os
import re
import sys
from typing import Literal

from msgspec import Struct

from atomic_agent.core.errors import UsageError
from atomic_agent.core.model import FREE, ModelInfo

GB = 10**9
SMALLEST = "smollm2-360m"


class Entry(Struct, frozen=True):
    id: str
    summary: str
    repo: str = ""  # on Hugging Face; empty for a file that the user put there
    file: str = ""  # a GGUF, or safetensors that are converted
    size: int = 0  # of the download, in bytes
    memory: int = 0  # the size of machine that it needs, in GB
    context: int = 16384  # of each slot
    slots: int = 2
    direct: bool = False  # too small to use tools
    automatic: bool = True  # may be picked when nothing is configured

    @property
    def ref(self) -> str:
        return f"local/{self.id}"

    @property
    def info(self) -> ModelInfo:
        style: Literal["tools", "direct"] = "direct" if self.direct else "tools"
        return ModelInfo(self.ref, True, FREE, self.context, style, self.slots)


# Weakest first.
CATALOG = (
    Entry(
        SMALLEST,
        "Edits one function at a time",
        "HuggingFaceTB/SmolLM2-360M-Instruct",
        "model.safetensors",
        723_674_912,
        memory=4,
        context=4096,
        slots=4,
        direct=True,
    ),
    Entry(
        "qwen3.5-4b",
        "The smallest that uses tools well",
        "unsloth/Qwen3.5-4B-GGUF",
        "Qwen3.5-4B-Q4_K_M.gguf",
        2_740_937_888,
        memory=8,
    ),
    Entry(
        "qwen3.5-9b",
        "A good worker for most laptops",
        "unsloth/Qwen3.5-9B-GGUF",
        "Qwen3.5-9B-Q4_K_M.gguf",
        5_700_000_000,
        memory=16,
        context=32768,
    ),
    Entry(
        "qwen3.8-27b",
        "Dense, so it wants a GPU",
        "ggml-org/Qwen3.8-27B-GGUF",
        "Qwen3.8-27B-Q4_K_M.gguf",
        19_000_000_000,
        memory=32,
        context=32768,
        automatic=False,
    ),
    Entry(
        "qwen3.6-35b-a3b",
        "Strong, and quick on a processor: 3B of it is active",
        "unsloth/Qwen3.6-35B-A3B-GGUF",
        "Qwen3.6-35B-A3B-UD-Q4_K_M.gguf",
        22_100_000_000,
        memory=32,
        context=32768,
        slots=4,
    ),
)


def folder(state: str) -> str:
    return os.path.join(state, "models")


def weights(state: str, entry: Entry) -> str:
    return os.path.join(folder(state), f"{entry.id}.gguf" if entry.repo else entry.file)


def pulled(state: str, entry: Entry) -> bool:
    return os.path.isfile(weights(state, entry))


def entries(state: str) -> list[Entry]:
    """The catalogue, then every other GGUF file in the models folder."""
    ours = {f"{entry.id}.gguf" for entry in CATALOG}
    names = sorted(set(glob.glob("*.[gG][gG][uU][fF]", root_dir=folder(state))) - ours)
    own = [Entry(name[:-5], "Your own file", file=name, automatic=False) for name in names]
    return [*CATALOG, *(entry for entry in own if pulled(state, entry))]


def find(state: str, name: str) -> Entry:
    known, wanted = entries(state), re.sub("(?i)^local/", "", name)
    for entry in sorted(known, key=lambda it: it.id != wanted):
        if entry.id.casefold() == wanted.casefold():
            return entry
    raise UsageError(
        f"There is no local model {name}. Choose from {', '.join(it.id for it in known)}, "
        f"or put NAME.gguf in {folder(state)}."
    )


def memory() -> int:
    """In bytes: the machine's, or its container's if that is less."""
    total = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    try:
        with open("/sys/fs/cgroup/memory.max") as file:
            return min(total, int(file.read()))
    except (OSError, ValueError):
        return total


def processors() -> int:
    """Those that this process may use, which in a container are fewer than it sees."""
    count = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    try:
        with open("/sys/fs/cgroup/cpu.max") as file:
            quota, period = map(int, file.read().split())
    except (OSError, ValueError):
        return count
    return max(min(count, quota // period), 1)


def fits(entry: Entry) -> bool:
    # Memory is sold in GiB, and the difference from GB covers what the firmware keeps.
    return entry.memory * GB <= memory()


def recommended(state: str) -> Entry:
    """The strongest that fits in memory. One that is here and uses tools wins over a download."""
    fitting = [entry for entry in CATALOG if fits(entry)]
    here = [entry for entry in fitting if pulled(state, entry) and not entry.direct]
    return (here or [entry for entry in fitting if entry.automatic] or [CATALOG[0]])[-1]


def size_text(size: int) -> str:
    return f"{size / GB:.1f} GB" if size >= GB else f"{size / 1e6:.0f} MB"
