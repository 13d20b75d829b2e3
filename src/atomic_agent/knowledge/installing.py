"""Installing skills from a folder or a git repository, and removing them."""

import contextlib
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator

from atomic_agent.core.errors import AgentError, UsageError
from atomic_agent.core.text import gist
from atomic_agent.core.workspace import within
from atomic_agent.knowledge.skills import (
    FILE,
    Skill,
    installed,
    read_skill,
    skill_files,
    skills_folder,
)
from atomic_agent.store.state import make_private

SIZE_LIMIT = 50 << 20
FILE_LIMIT = 5000
CLONE_TIMEOUT = 300
LEFT_OUT = frozenset({".git", "node_modules", "__pycache__", ".venv", ".DS_Store"})


def install(state: str, source: str, overwrite: bool = False) -> list[Skill]:
    """Install the skill in a folder or at a git URL, or all those under it.

    Returns each as installed, or with the `problem` that kept it out.
    """
    with _fetched(source) as (folder, boundary):
        found = [read_skill(path) for path in skill_files(folder, 4)]
        for hidden in (".agents", ".claude"):
            found += map(read_skill, skill_files(os.path.join(folder, hidden, "skills")))
        if not found:
            raise UsageError(f"{source} holds no {FILE}. Name a skill's folder.")
        results = []
        for skill in found:
            try:
                results.append(install_skill(state, skill, overwrite, boundary))
            except AgentError as error:
                results.append(Skill(skill.id, path=skill.path, problem=str(error)))
        return results


def install_skill(state: str, skill: Skill, overwrite: bool = False, boundary: str = "") -> Skill:
    """Copy one skill's folder, whole or not at all. No link is followed out of `boundary`."""
    if skill.problem:
        raise UsageError(f"{skill.path}: {skill.problem}")
    home = skills_folder(state)
    target = os.path.join(home, skill.id)
    old = [it.folder for it in installed(state) if it.id.lower() == skill.id.lower()]
    old += [target] if os.path.lexists(target) and target not in old else []
    if old and not overwrite:
        raise AgentError(f"{skill.id} is installed already. Pass --overwrite to replace it.")
    if boundary and not within(os.path.realpath(skill.path), boundary):
        raise UsageError(f"{skill.id} is a link that leads out of its source. Name its target.")
    make_private(home)
    with tempfile.TemporaryDirectory(prefix=".new-", dir=home) as draft:
        for name, path in contents(skill.folder, boundary):
            copy = os.path.join(draft, "skill", FILE if path == skill.path else name)
            os.makedirs(os.path.dirname(copy), exist_ok=True)
            shutil.copy(path, copy)
        for number, folder in enumerate(old):
            os.rename(folder, os.path.join(draft, str(number)))
        os.rename(os.path.join(draft, "skill"), target)
    return read_skill(os.path.join(target, FILE))


def uninstall(state: str, name: str) -> None:
    folders = [it.folder for it in installed(state) if it.id.lower() == name.lower()]
    if not folders:
        raise UsageError(f"No skill {name} is installed. See `atomic-agent skill list`.")
    for folder in folders:
        # A link is the user's way to keep a skill elsewhere, and what it leads to stays.
        if os.path.islink(folder):
            os.unlink(folder)
        elif os.path.realpath(folder).startswith(os.path.realpath(skills_folder(state)) + os.sep):
            shutil.rmtree(folder)
        else:
            raise AgentError(f"{name} was not installed by this program. Remove {folder} by hand.")


def contents(folder: str, boundary: str = "") -> list[tuple[str, str]]:
    """A skill's files, as names within it and paths. Links that dangle or loop are left out."""
    files, seen, size = [], set(), 0
    for place, folders, names in os.walk(folder, followlinks=True):
        real = os.path.realpath(place)
        if real in seen or (boundary and not within(real, boundary)):
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(set(folders) - LEFT_OUT)
        for path in (os.path.join(place, name) for name in sorted(set(names) - LEFT_OUT)):
            if os.path.isfile(path) and (not boundary or within(os.path.realpath(path), boundary)):
                files.append((os.path.relpath(path, folder), path))
                size += os.path.getsize(path)
        if size > SIZE_LIMIT or len(files) > FILE_LIMIT:
            raise UsageError(
                f"{folder} is too large for a skill: "
                f"over {FILE_LIMIT:,} files or {SIZE_LIMIT >> 20} MiB."
            )
    return files


@contextlib.contextmanager
def _fetched(source: str) -> Iterator[tuple[str, str]]:
    """The folder to look in, and the one that links may not leave."""
    local = os.path.realpath(os.path.expanduser(source))
    if os.path.isfile(local) and os.path.basename(local).upper() == FILE.upper():
        local = os.path.dirname(local)
    if os.path.isdir(local) and not os.path.isfile(os.path.join(local, "HEAD")):
        yield local, local
        return
    if not (os.path.isdir(local) or re.match(r"(https?|ssh|git|file)://|[\w.-]+@[\w.-]+:", source)):
        raise UsageError(f"{source} is neither a folder nor a git URL.")
    url, _, inside = source.partition("#")
    branch = []
    if page := re.fullmatch(r"(https?://.+?)(?:/-)?/tree/([^/]+)/?(.*)", url):
        url, branch, inside = page[1], [f"--branch={page[2]}"], page[3]
    with tempfile.TemporaryDirectory() as scratch:
        name = re.split("[/:]", url.rstrip("/"))[-1].removesuffix(".git").strip(".") or "skill"
        clone = os.path.join(os.path.realpath(scratch), name)
        try:
            done = subprocess.run(
                ["git", "clone", "--quiet", "--depth=1", *branch, "--", url, clone],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                env=os.environ | {"GIT_TERMINAL_PROMPT": "0"},
                timeout=CLONE_TIMEOUT,
            )
        except FileNotFoundError:
            raise UsageError("Installing from a URL needs git. Install it.") from None
        except subprocess.TimeoutExpired:
            raise AgentError(f"Cloning took over {CLONE_TIMEOUT} s. Clone it yourself.") from None
        if done.returncode:
            raise AgentError(
                f"git could not clone it: {gist(done.stderr.decode(errors='replace'))}"
            )
        yield os.path.join(clone, inside.strip("/")), clone
