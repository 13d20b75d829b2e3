"""Naming the extra that an optional package comes with, and the line that installs it."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from atomic_agent.core.errors import UsageError

NAME = "atomic-agent"


@contextmanager
def needs(extra: str) -> Iterator[None]:
    """Turn a missing package into the line that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (error.name or "").startswith("atomic_agent"):
            raise
        raise UsageError(
            f"This needs the {extra} extra ({error.name} is missing). "
            f"Install it with: {install_line(extra)}"
        ) from None


def install_line(extra: str) -> str:
    """The command that adds an extra to this installation, from where that came.

    It never gives the name alone: on an index, that may be a stranger's package.
    """
    import shlex
    import tomllib
    from importlib.metadata import Distribution, distributions

    installed = next(iter(distributions(name=NAME)), Distribution.at(os.devnull))
    origin = installed.read_text("direct_url.json")
    extras = [extra]
    if os.path.exists(receipt := os.path.join(sys.prefix, "uv-receipt.toml")):
        command = ["uv", "tool", "install"]
        with open(receipt, "rb") as file:  # uv removes the extras that are not named again
            extras = tomllib.load(file)["tool"]["requirements"][0].get("extras", []) + extras
    elif os.path.exists(os.path.join(sys.prefix, "pipx_metadata.json")):
        command = ["pipx", "runpip", os.path.basename(sys.prefix), "install"]
    elif (installed.read_text("INSTALLER") or "").strip() == "uv":
        command = ["uv", "pip", "install", "--python", sys.executable]
    else:
        command = [sys.executable, "-m", "pip", "install"]
    named = f"[{','.join(dict.fromkeys(extras))}]"
    if source := origin and _source(origin, named):
        return shlex.join([*command, *source])
    return f"{shlex.join([*command, f'.{named}'])}  # in a clone of the project"


def _source(origin: str, extras: str) -> list[str]:
    """What to install, by the installer's own record of it; nothing if that is gone."""
    import json
    from urllib.parse import urlsplit
    from urllib.request import url2pathname

    record = json.loads(origin)
    url, parts = record["url"], urlsplit(record["url"])
    if parts.scheme == "file" and not os.path.exists(url2pathname(parts.path)):
        return []
    if vcs := record.get("vcs_info"):
        revision = vcs.get("requested_revision")
        url = f"{vcs['vcs']}+{url}{f'@{revision}' if revision else ''}"
    elif parts.scheme == "file":
        flags = ["--editable"] if record.get("dir_info", {}).get("editable") else []
        return [*flags, url2pathname(parts.path) + extras]
    return [f"{NAME}{extras} @ {url}"]
