"""The variables that a confined command gets: only those that are named here."""

import contextlib
import os
import re
import sys
from collections.abc import Mapping

from atomic_agent.core.workspace import Grant, within
from atomic_agent.workspace import process
from atomic_agent.workspace.confine.sight import HOMES, Sight

PASSED = (
    *("PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "LC_CTYPE", "TZ"),
    *("PYENV_VERSION", "CARGO_HOME", "RUSTUP_TOOLCHAIN", "GOPATH", "DEVELOPER_DIR", *HOMES),
    *("SYSTEMROOT", "COMSPEC", "PATHEXT", "USERPROFILE", "APPDATA", "LOCALAPPDATA"),
)
WITH_NETWORK = (
    *("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"),
    *("PIP_INDEX_URL", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "NPM_CONFIG_REGISTRY", "GOPROXY"),
    "npm_config_registry",
)
# Named by their real paths: builds record them, and a stand-in home has a new one each time.
PLACES = {
    "PLAYWRIGHT_BROWSERS_PATH": "~/.cache/ms-playwright",
    "CARGO_HOME": "~/.cargo",
    "RUSTUP_HOME": "~/.rustup",
    "GOPATH": "~/go",
}


def confined(grant: Grant, named: Mapping[str, str], tmp: str) -> dict[str, str]:
    """`named` is where a named check's variables come from, and holds no provider's key."""
    usual = PASSED + (WITH_NETWORK if grant.network else ())
    env = {name: os.environ[name] for name in usual if name in os.environ}
    for name, place in PLACES.items():
        if os.path.isdir(place := os.path.expanduser(place)):
            env.setdefault(name, place)
    env |= dict.fromkeys(("TMPDIR", "TMP", "TEMP"), tmp)
    env |= {"XDG_CACHE_HOME": f"{tmp}/.cache", "npm_config_cache": f"{tmp}/.npm"}
    # Bytecode is matched by size and whole seconds, so after a quick edit it would be stale.
    env |= {"PYTHONDONTWRITEBYTECODE": "1", "GIT_OPTIONAL_LOCKS": "0"}
    return env | process.UNATTENDED | {it: named[it] for it in grant.variables if it in named}


def activated(env: dict[str, str], root: str, network: bool) -> dict[str, str]:
    """With the project's virtual environment active, unless the user has activated another."""
    found = [it for it in (f"{root}/.venv", f"{root}/venv") if os.path.isfile(f"{it}/pyvenv.cfg")]
    if not found:
        return env
    if not network:  # `uv run` would first try to bring it up to date
        env = env | {"UV_NO_SYNC": "1"}
    if env.get("VIRTUAL_ENV", sys.prefix) != sys.prefix:
        return env
    path = os.pathsep.join([f"{found[0]}/bin", env.get("PATH", os.defpath)])
    return env | {"VIRTUAL_ENV": found[0], "PATH": path}


def for_git(hidden: list[str], tmp: str, seen_at: str, confined: bool) -> dict[str, str]:
    # The user's own settings are out of sight, and what a repository runs is confined too.
    settings = {"safe.directory": "*"} if confined else {}
    if hidden:  # such a file looks deleted, so a plain `git diff` would print all that it held
        name = f"attributes-{os.urandom(4).hex()}"
        patterns = {re.sub(r"[^\w.-]", "*", os.path.basename(path)) for path in hidden}
        with open(os.path.join(tmp, name), "x", encoding="utf-8") as file:
            file.writelines(f"{pattern} -diff\n" for pattern in patterns)
        settings["core.attributesFile"] = f"{seen_at}/{name}"
    # The workspace is a mount, and its repository may begin above it.
    env = {"GIT_DISCOVERY_ACROSS_FILESYSTEM": "1", "GIT_CONFIG_COUNT": str(len(settings))}
    for number, (key, value) in enumerate(settings.items()):
        env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return env


def in_copy(env: dict[str, str], root: str, copy: str) -> dict[str, str]:
    """For a copy at another path, whose own code has to be the one that is run."""

    def moved(paths: str) -> list[str]:
        return [
            copy + it[len(root) :] if within(it, root) else it for it in paths.split(os.pathsep)
        ]

    env = env | {it: os.pathsep.join(moved(env[it])) for it in ("PATH", *HOMES) if it in env}
    sources = [*filter(os.path.isdir, [os.path.join(copy, "src")]), copy, env.get("PYTHONPATH")]
    return env | {
        "PYTHONPATH": os.pathsep.join(filter(None, sources)),
        "GIT_CEILING_DIRECTORIES": os.path.dirname(copy),
    }


def stand_in_home(sight: Sight, tmp: str) -> str:
    """A home of links to what can be read, where programs may keep their own files."""
    real, home = os.path.expanduser("~"), os.path.join(tmp, f"home-{os.urandom(4).hex()}")
    os.mkdir(home)
    linked: list[str] = []
    for path in (it for it, seen in sight.items() if seen and within(it, real) and it != real):
        if not any(within(path, it) for it in linked):
            linked.append(path)
            with contextlib.suppress(FileExistsError):
                os.makedirs(os.path.dirname(link := home + path[len(real) :]), exist_ok=True)
                os.symlink(path, link)
    # A suite that makes repositories of its own commits in them, and git wants a name for that.
    with contextlib.suppress(FileExistsError), open(f"{home}/.gitconfig", "x") as file:
        file.write("[user]\nname = Atomic Agent\nemail = agent@localhost\n")
    return home
