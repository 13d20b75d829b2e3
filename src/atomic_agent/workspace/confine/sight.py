"""What a confined command sees of the system. Every way of confining starts from this."""

import contextlib
import os
import sys
from collections.abc import Collection, Iterator, Mapping
from typing import Literal, NamedTuple

from atomic_agent.core.private import CREDENTIALS
from atomic_agent.core.workspace import within

Sight = dict[str, bool]  # whether each path, and what is below it, can be read

COVERED = ("/tmp", "/var/tmp", "/run", "/home", "/Users", "/mnt", "/media", "/Volumes")
SHARED = ("/", "/bin", "/sbin", "/usr/sbin", "/dev")  # what some service accounts have for a home
# In the home folder. Where a tool keeps a login beside its files, only the files are named.
TOOLCHAINS = """
    .pyenv .virtualenvs .local/bin .local/lib .local/pipx .local/share/pipx
    .local/share/uv/python .local/share/uv/tools .local/share/virtualenvs
    .cache/pypoetry/virtualenvs Library/Caches/pypoetry/virtualenvs .yarn/berry/cache
    miniconda3 anaconda3 miniforge3 micromamba .conda/envs .pixi
    .nvm .volta .fnm .local/share/fnm .local/share/pnpm .bun .deno .cache/node/corepack
    .cache/ms-playwright Library/Caches/ms-playwright .rustup go/bin go/pkg
    .asdf .local/share/mise .rbenv .rvm .gem/ruby .sdkman .m2/repository .gradle/caches
    .gradle/wrapper .dotnet .nuget/packages .ghcup .opam .nix-profile
""".split()  # noqa: SIM905
CARGO = ("bin", "registry", "git", "config.toml")
# Variables that name a toolchain's folder.
HOMES = (
    *("VIRTUAL_ENV", "CONDA_PREFIX", "PYENV_ROOT", "PYTHONPATH", "NVM_DIR", "NODE_PATH"),
    *("RUSTUP_HOME", "GOROOT", "JAVA_HOME", "LD_LIBRARY_PATH", "PLAYWRIGHT_BROWSERS_PATH"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"),
)


class Mount(NamedTuple):
    kind: Literal["overlay", "write", "read", "hide"]
    target: str
    sources: tuple[str, ...] = ()  # an overlay's: lower layers from the top down, upper, work


def homes() -> list[str]:
    """$HOME, and the account's own if that is another."""
    import pwd

    found = [os.path.expanduser("~")]
    with contextlib.suppress(KeyError):
        found.append(pwd.getpwuid(os.geteuid()).pw_dir)
    return [it for it in dict.fromkeys(found) if it not in SHARED and os.path.isdir(it)]


def outside(root: str, state: str, hidden: Collection[str], visible: Collection[str]) -> Sight:
    """The system around the workspace, outermost first."""
    private, real = homes(), os.path.realpath
    covered = [real(it) for it in (*COVERED, *private) if os.path.isdir(it)]
    keys = [f"{home}/{name}" for home in private for name in CREDENTIALS]
    secret = [it for it in map(real, filter(os.path.exists, [*keys, *hidden])) if it not in visible]
    sight = dict.fromkeys(covered, False)
    repository = [] if f"{root}/.git" in hidden else _repository(root)
    for path in _toolchains(root, private) + repository:
        target = real(path)
        closed = any(within(target, it) for it in (state, *secret))
        if not closed and not any(within(it, target) for it in covered):
            sight |= {path: True, target: True}
    sight |= dict.fromkeys(filter(os.path.exists, visible), True)
    sight |= dict.fromkeys([*secret, state], False)
    if os.path.isdir(skills := os.path.join(state, "skills")):
        sight.setdefault(skills, True)
    ordered = sorted(sight.items(), key=lambda item: item[0].rstrip("/").count("/"))
    needed: Sight = {}
    for path, readable in ordered:
        # A home folder in /tmp has to be read-only too, although /tmp can be written.
        forced = path in covered and within(root, path)
        if not within(path, root) and (readable != sees(needed, path) or forced):
            needed[path] = readable
    return needed


def sees(sight: Mapping[str, bool], path: str) -> bool:
    while path not in sight and path != "/":
        path = os.path.dirname(path)
    return sight.get(path, True)


def readable(sight: Sight, path: str = "/") -> Iterator[str]:
    """The trees that together are all that can be read, for Landlock, which can only allow."""
    prefix = path.rstrip("/") + "/"
    names = {it[len(prefix) :].partition("/")[0] for it in sight if it.startswith(prefix)}
    if sees(sight, path):
        if not names:
            yield path
        elif os.access(path, os.R_OK):
            names.update(os.listdir(path))
    for name in names:
        yield from readable(sight, prefix + name)


def _toolchains(root: str, private: list[str]) -> list[str]:
    found = [f"{home}/{name}" for home in private for name in TOOLCHAINS]
    cargo = [*(f"{home}/.cargo" for home in private), os.environ.get("CARGO_HOME", "")]
    found += [f"{folder}/{name}" for folder in filter(None, cargo) for name in CARGO]
    found += [it for name in HOMES for it in os.environ.get(name, "").split(os.pathsep)]
    # This very package too, whose own checks run confined.
    found += [sys.prefix, sys.base_prefix, os.path.join(__file__, "../../..")]
    found += [os.path.realpath("/etc/resolv.conf"), "/run/current-system"]
    for folder in os.environ.get("PATH", "").split(os.pathsep):
        prefix = os.path.dirname(folder.rstrip("/"))
        whole = os.path.isdir(f"{prefix}/lib") and os.path.basename(prefix) != ".local"
        found += [folder, prefix if whole else ""]
    # A command can change the workspace, so nothing there may lead anywhere else.
    paths = dict.fromkeys(os.path.normpath(it) for it in found if os.path.isabs(it))
    return [it for it in paths if not within(it, root) and os.path.exists(it)]


def _repository(root: str) -> list[str]:
    """Where the repository of a linked worktree or a submodule lies."""
    try:
        with open(f"{root}/.git", errors="surrogateescape") as file:
            folder = os.path.realpath(os.path.join(root, file.read(4096)[8:].strip()))
    except (OSError, ValueError):
        return []
    if os.path.basename(os.path.dirname(folder)) == "worktrees":
        folder = os.path.dirname(os.path.dirname(folder))
    return [folder] if os.path.isfile(f"{folder}/HEAD") else []
