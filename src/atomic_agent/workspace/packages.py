"""Installed packages: what a command with the network may add to a change set."""

import os
from functools import cache

from msgspec import Struct

from atomic_agent.core.private import PACKAGES
from atomic_agent.workspace.layer import Layer, walk

FOLDERS = PACKAGES | {"vendor", ".yarn", ".pixi", "Pods", "bower_components", "__pypackages__"}
LOCKFILES = frozenset(
    {"package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "pnpm-lock.yaml", "bun.lock"}
    | {".pnp.cjs", ".pnp.loader.mjs", "deno.lock"}
    | {"uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock", "pylock.toml", "pixi.lock"}
    | {"Cargo.lock", "go.sum", "Gemfile.lock", "composer.lock", "Podfile.lock"}
)


class Installed(Struct, frozen=True):
    path: str
    folder: str  # the outermost folder of packages that holds it; none for a lockfile
    time: int  # of its latest change; 0 if it was deleted


def installed(layer: Layer) -> set[Installed]:
    """What a layer has changed among the paths that package managers write."""

    @cache
    def holder(folder: str) -> str:
        above, _, name = folder.rpartition("/")
        if outer := above and holder(above):
            return outer
        return folder if name in FOLDERS or (folder and _virtualenv(layer, folder)) else ""

    times = {path: 0 for path in layer.deleted() if not layer.locate(path)}
    for path, entry in walk(layer.upper):
        if not entry.is_dir(follow_symlinks=False):
            times[path] = entry.stat(follow_symlinks=False).st_ctime_ns
    found = (Installed(path, holder(os.path.dirname(path)), time) for path, time in times.items())
    return {it for it in found if it.folder or os.path.basename(it.path) in LOCKFILES}


def _virtualenv(layer: Layer, folder: str) -> bool:
    """A folder of the user's does not become one by a worker putting that file in it."""
    side = layer.root if os.path.lexists(f"{layer.root}/{folder}") else layer.upper
    return os.path.isfile(f"{side}/{folder}/pyvenv.cfg")
