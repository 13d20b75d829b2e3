"""Installing skills from a folder or a git repository, and removing them."""

import contextlib
import os
import re
import shutil
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path

from atomic_agent.core.errors import AgentError, UsageError
from atomic_agent.core.text import gist
from atomic_agent.core.workspace import within
from atomic_agent.knowledge.skills import (
    FILE,
    Skill,
    contents,
    installed,
    read_skill,
    skill_files,
    skills_folder,
)
from atomic_agent.store.state import make_private

CLONE_TIMEOUT = 300

Files = dict[str, bytes]  # by name within a skill's folder


class Shelf:
    """The user's skills. Changing one touches no folder but its own, and none behind a link."""

    def __init__(self, state: str) -> None:
        self._home = skills_folder(state)
        self._folders: dict[str, list[str]] = defaultdict(list)
        for skill in installed(state):
            self._folders[skill.id.lower()].append(skill.folder)

    def folders(self, name: str) -> list[str]:
        return self._folders[name.lower()]

    def check_ours(self, name: str) -> None:
        """Raises unless the skill of that name, if there is one, may be removed or replaced."""
        for folder in self.folders(name):
            if not within(os.path.realpath(os.path.dirname(folder)), os.path.realpath(self._home)):
                raise AgentError(f"{name} is kept behind a link. Remove {folder} by hand.")

    def put(self, name: str, files: Files, programs: Collection[str]) -> Skill:
        """Whole or not at all, in place of any skill of that name."""
        self.check_ours(name)
        make_private(self._home)
        with tempfile.TemporaryDirectory(prefix=".new-", dir=self._home) as draft:
            for file, data in files.items():
                path = Path(draft, "skill", file)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(data)
                path.chmod(0o700 if file in programs else 0o600)
            for number, folder in enumerate(self.folders(name)):
                os.rename(folder, os.path.join(draft, str(number)))
            os.rename(os.path.join(draft, "skill"), target := self._place(name))
        self._folders[name.lower()] = [target]
        return read_skill(os.path.join(target, FILE))

    def _place(self, name: str) -> str:
        """A free folder of that name, which is all the name that some skills have."""
        usual = os.path.join(self._home, name)
        if not os.path.lexists(usual):
            return usual
        # It holds a skill of another name, or is a folder of skills.
        return os.path.join(tempfile.mkdtemp(prefix=f"{name}-", dir=self._home), name)


def install(state: str, source: str, overwrite: bool = False) -> list[Skill]:
    """Install the skill in a folder or at a git URL, or all those under it.

    Returns each as installed, or with the `problem` that kept it out.
    """
    with _fetched(source) as (folder, boundary):
        paths = list(skill_files(folder, 4))
        for hidden in (".agents", ".claude"):
            paths += skill_files(os.path.join(folder, hidden, "skills"))
        if not paths:
            raise UsageError(f"{source} holds no {FILE}. Name a skill's folder.")
        shelf, results = Shelf(state), {}
        for skill in map(read_skill, paths):
            # A repository often has each skill once more for each agent.
            key = skill.path if skill.problem else skill.id.lower()
            if key not in results:
                try:
                    results[key] = _install(shelf, skill, overwrite, boundary)
                except AgentError as error:
                    results[key] = Skill(skill.id, path=skill.path, problem=str(error))
        return list(results.values())


def _install(shelf: Shelf, skill: Skill, overwrite: bool, boundary: str) -> Skill:
    if not within(os.path.realpath(skill.path), boundary):
        raise UsageError(f"{skill.id} is a link that leads out of its source. Name its target.")
    if skill.problem:
        raise UsageError(f"{os.path.relpath(skill.path, boundary)}: {skill.problem}")
    if shelf.folders(skill.id) and not overwrite:
        raise AgentError(f"{skill.id} is installed already. Pass --overwrite to replace it.")
    return shelf.put(skill.id, *read_files(skill.folder, boundary))


def uninstall(state: str, name: str) -> None:
    shelf = Shelf(state)
    if not shelf.folders(name):
        raise UsageError(f"No skill {name} is installed. See `atomic-agent skill list`.")
    shelf.check_ours(name)
    for folder in shelf.folders(name):
        # A link is the user's way to keep a skill elsewhere, and what it leads to stays.
        (os.unlink if os.path.islink(folder) else shutil.rmtree)(folder)


def read_files(folder: str, boundary: str = "") -> tuple[Files, set[str]]:
    """A skill's files, and which of them are programs."""
    paths = {
        FILE if it.upper() == FILE.upper() else it: path for it, path in contents(folder, boundary)
    }
    programs = {name for name, path in paths.items() if os.stat(path).st_mode & 0o100}
    return {name: Path(path).read_bytes() for name, path in paths.items()}, programs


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
