"""What a confined command sees: its mounts and its variables."""

import marshal
import os
import sys
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from atomic_agent.core.errors import Refusal
from atomic_agent.core.workspace import PROTECTED, Grant, Ran, within
from atomic_agent.workspace import process

LAUNCHER = os.path.join(os.path.dirname(__file__), "launcher.py")
MARK = "atomic-agent: cannot confine:"
CURE = "It needs Linux 5.12 or later with user namespaces; see `atomic-agent doctor`."

CREDENTIALS = (
    *(".ssh", ".gnupg", ".aws", ".docker", ".kube", ".config/gh"),
    *(".netrc", ".git-credentials"),
)
VARIABLES = (
    *("PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "LC_CTYPE", "TZ"),
    *("VIRTUAL_ENV", "CONDA_PREFIX", "PYENV_ROOT", "PYENV_VERSION", "PYTHONPATH", "NVM_DIR"),
    *("CARGO_HOME", "RUSTUP_HOME", "GOPATH", "GOROOT", "JAVA_HOME", "LD_LIBRARY_PATH"),
)
PRIVATE = {
    "TMPDIR": "/tmp",
    "XDG_CACHE_HOME": "/tmp/.cache",
    "npm_config_cache": "/tmp/.npm",
    # Bytecode is matched by size and whole seconds, so after a quick edit it would be stale.
    "PYTHONDONTWRITEBYTECODE": "1",
}


class Mount(Struct, frozen=True):
    kind: Literal["overlay", "write", "read", "hide"]
    target: str
    sources: tuple[str, ...] = ()


def mounts(tree: Mount, tmp: str, state: str, hidden: Sequence[str]) -> list[Mount]:
    """Everything that differs from a read-only host, outermost first."""
    root, home = tree.target, os.path.expanduser("~")
    secret = [state, *hidden, *(os.path.join(home, it) for it in CREDENTIALS)]
    secret = [os.path.realpath(path) for path in secret]
    covered = ("/tmp", "/var/tmp", "/run")
    made = [Mount("write", "/tmp", (tmp,)), Mount("hide", "/var/tmp"), Mount("hide", "/run"), tree]
    # Toolchains that happen to live in a covered folder have to stay.
    folders = [it for it in os.environ.get("PATH", "").split(os.pathsep) if os.path.isabs(it)]
    prefixes = [
        os.path.dirname(it) if os.path.exists(os.path.join(it, "../pyvenv.cfg")) else it
        for it in map(os.path.realpath, [sys.prefix, *folders])
    ]
    made += [
        Mount("read", path, (path,))
        for path in dict.fromkeys(prefixes)
        if any(within(path, it) and path != it for it in covered)
        and not any(within(path, it) for it in (root, *secret))
        and os.path.isdir(path)
    ]
    for name in PROTECTED:
        if os.path.exists(path := os.path.join(root, name)) and not os.path.islink(path):
            made.append(Mount("read", path, (path,)))
    made += [Mount("hide", path) for path in secret]
    return sorted(made, key=lambda mount: mount.target.count("/"))


async def run(
    argv: Sequence[str],
    tree: Mount,
    tmp: str,
    state: str,
    grant: Grant,
    timeout: float,
    limit: int = process.OUTPUT_LIMIT,
) -> Ran:
    """Run a program that can write only `tree` and its own /tmp."""
    if sys.platform != "linux":
        raise Refusal(f"Commands cannot be confined here. {CURE}")
    plan = [(it.kind, it.target, it.sources) for it in mounts(tree, tmp, state, grant.hidden)]
    spec = marshal.dumps((os.getpid(), tree.target, grant.network, plan)).hex()
    passed = {name: os.environ[name] for name in VARIABLES + grant.variables if name in os.environ}
    ran = await process.run(
        [sys.executable, "-I", "-S", LAUNCHER, spec, *argv],
        tree.target,
        passed | PRIVATE | process.UNATTENDED,
        timeout,
        limit,
    )
    if ran.code == 125 and ran.output.startswith(MARK):
        cause = ran.output.removeprefix(MARK).strip()
        raise Refusal(f"Commands cannot be confined here ({cause}). {CURE}")
    return ran
