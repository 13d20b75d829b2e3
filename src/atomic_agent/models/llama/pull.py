"""Getting a model's weights from Hugging Face."""

import asyncio
import os
import re
import shutil
import sys

from atomic_agent.core.errors import ModelError, UsageError
from atomic_agent.core.events import Notice
from atomic_agent.core.extras import needs
from atomic_agent.core.log import Log
from atomic_agent.models.llama import catalog
from atomic_agent.models.llama.catalog import Entry, size_text
from atomic_agent.models.llama.download import download, progress
from atomic_agent.models.llama.locks import locked
from atomic_agent.models.llama.programs import run
from atomic_agent.store.state import make_private

BESIDE = ("config.json", "tokenizer.json")  # what converting safetensors needs as well
CONVERTER = (sys.executable, "-P", "-m", f"{__package__}.convert")


async def pull(state: str, entry: Entry, log: Log) -> None:
    """Make the model's GGUF file exist. `log` gets a `Notice` of the size, then `Progress`."""
    if catalog.pulled(state, entry):
        return
    target = catalog.weights(state, entry)
    parts = f"{target}.parts"
    make_private(catalog.folder(state))
    async with locked(f"{target}.lock"):
        if catalog.pulled(state, entry):
            return
        make_private(parts)
        try:
            made = await _fetch(entry, entry.file, parts, log)
            if not entry.file.endswith(".gguf"):
                beside = [await _fetch(entry, name, parts, Log()) for name in BESIDE]
                log.append(Notice(f"Converting {entry.id} for llama.cpp."))
                sources, made = [made, *beside], os.path.join(parts, "converted")
                # In a process of its own, which gives its memory back and can be stopped at once.
                await run("converting it", *CONVERTER, *sources, made)
        except ModelError as error:
            smaller = [it.ref for it in catalog.CATALOG[::-1] if it.size < entry.size]
            cure = f", or `models use` a smaller model: {', '.join(smaller)}" if smaller else ""
            raise UsageError(
                f"{entry.ref} could not be downloaded: {error}. "
                f"Try again with `atomic-agent models pull {entry.id}`{cure}."
            ) from None
        os.replace(made, target)
        shutil.rmtree(parts)


async def _fetch(entry: Entry, name: str, parts: str, log: Log) -> str:
    url, version, size = await asyncio.to_thread(_locate, entry.repo, name)
    # Named by its content, so that a newer file never continues an older one.
    path = os.path.join(parts, re.sub(r"\W", "", version))
    here = os.path.getsize(path) if os.path.exists(path) else 0
    needed = size - here + (size if name.endswith(".safetensors") else 0)
    if needed > (free := shutil.disk_usage(parts).free):
        raise ModelError(f"it needs {size_text(needed)} of disk, and {size_text(free)} is free")
    resumed = f", of which {size_text(here)} is here already" if here else ""
    log.append(Notice(f"Downloading {entry.id} from {entry.repo}: {size_text(size)}{resumed}."))
    sha256 = version if len(version) == 64 else None
    await download(url, path, progress(log, f"Downloading {entry.id}"), sha256)
    return path


def _locate(repo: str, name: str) -> tuple[str, str, int]:
    with needs("local"):
        from huggingface_hub import constants, get_hf_file_metadata, hf_hub_url
    constants.HF_HUB_DISABLE_TELEMETRY = True  # or it reports which agent it is running under
    try:
        # The catalogue's models are public, so the user's token stays at home.
        found = get_hf_file_metadata(hf_hub_url(repo, name), token=False, timeout=15)
    except Exception as error:  # of the hub's client, or of whichever HTTP library it uses
        status = getattr(getattr(error, "response", None), "status_code", None)
        problem = f"answered HTTP {status}" if status else "cannot be reached"
        raise ModelError(f"{constants.ENDPOINT} {problem}") from None
    if not found.etag or found.size is None:
        raise ModelError(f"{constants.ENDPOINT} did not describe {name}")
    return found.location, found.etag, found.size
