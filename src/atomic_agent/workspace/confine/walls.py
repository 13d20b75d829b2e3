"""Finding the best rung that works for one workspace, and running a program on it."""

import asyncio
import contextlib
import os
import re
import shutil
from collections.abc import Callable, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from atomic_agent.core.errors import Refusal
from atomic_agent.core.text import line
from atomic_agent.core.workspace import Grant, Ran, shown, within
from atomic_agent.workspace import process
from atomic_agent.workspace.confine import ladder, mounts, seatbelt, sight, variables
from atomic_agent.workspace.confine.ladder import NONE, Rung
from atomic_agent.workspace.confine.launching import HERE, Launcher, Order, entry
from atomic_agent.workspace.confine.sight import Mount, Sight
from atomic_agent.workspace.ignored import tracked
from atomic_agent.workspace.layer import Layer
from atomic_agent.workspace.overlay import overlaid
from atomic_agent.workspace.scratch import scratch

DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")
# Writes in its tree, which has to work; then reads and writes a file outside, which must not.
CANARY = 'echo x >"$1" && ! (read _ <"$2") 2>/dev/null && { (echo x >"$2") 2>/dev/null; exit 0; }'
PROBE_SECONDS = 30
MOST_COPIES = 4  # in use at once, since each takes as much disk as the workspace
STAGE = "/run/atomic-agent"


class Cell(Struct, frozen=True):
    """One command's surroundings."""

    grant: Grant
    tmp: str  # its own folder for temporary files
    tree: Sequence[Mount] = ()  # on a full rung, what stands at the workspace's path
    copy: str = ""  # on any other, the folder that it works in
    lasting: bool = False  # it works on the real files, so no write may merely seem to succeed
    limit: int = process.OUTPUT_LIMIT


class Walls:
    def __init__(self, root: str, state: str, environment: Callable[[], Mapping[str, str]]) -> None:
        self.root = root
        self.state = state
        self.found: Rung | None = None
        self.failures: dict[str, str] = {}  # why each better rung did not work
        self.copies = asyncio.Semaphore(MOST_COPIES)
        self._environment = environment
        self._launcher = Launcher()
        self._probing = asyncio.Lock()

    def close(self) -> None:
        self._launcher.close()

    async def rung(self) -> Rung:
        async with self._probing:
            self.found = self.found or await self._climb()
        return self.found

    async def describe(self) -> str:
        """The rung in a line, with what is missing and how to get it."""
        rung = await self.rung()
        if rung.full:
            return f"{rung.name}: {rung.summary}"
        causes = "; ".join(dict.fromkeys(self.failures.values()))
        return f"{rung.name}: {rung.summary}{f' ({causes})' if causes else ''}. {ladder.cure()}"

    @property
    def blank(self) -> str:
        """An empty file, to stand for one that is hidden."""
        os.makedirs(self.state, 0o700, exist_ok=True)
        os.close(os.open(path := os.path.join(self.state, "blank"), os.O_CREAT, 0o400))
        return path

    async def run(self, rung: Rung, argv: Sequence[str], cell: Cell, timeout: float) -> Ran:
        if any(within(self.root, path) for path in cell.grant.hidden):
            raise Refusal("The user's rules keep this whole workspace from being read.")
        if rung is NONE and not cell.grant.unconfined:
            raise Refusal(f"The command did not run. Confinement is {await self.describe()}")
        order = Order(argv, cell.copy, self._variables(rung, cell), cell.grant.network)
        if rung is not NONE:
            seen = sight.outside(self.root, self.state, cell.grant.hidden, cell.grant.visible)
            order = (self._in_namespaces if rung.full else self._in_copy)(rung, order, cell, seen)
        if rung.by in ("seatbelt", "nothing"):
            return await process.run(
                order.argv, order.cwd, order.env, timeout, cell.limit, tethered=True
            )
        return await self._launcher.run(order, timeout, cell.limit)

    def _variables(self, rung: Rung, cell: Cell) -> dict[str, str]:
        grant, tmp = cell.grant, "/tmp" if rung.full else cell.tmp
        hidden = [it for it in grant.hidden if within(it, self.root)]
        env = variables.confined(grant, self._environment(), tmp)
        env |= variables.for_git(hidden, cell.tmp, tmp, rung is not NONE)
        if rung is not NONE:  # where what was approved has to be the user's own program
            env = variables.activated(env, self.root, grant.network)
        return env if rung.full else variables.in_copy(env, self.root, cell.copy)

    def _in_namespaces(self, rung: Rung, order: Order, cell: Cell, seen: Sight) -> Order:
        env = dict(order.env)
        if not cell.lasting:
            home = variables.stand_in_home(seen | {self.root: True}, cell.tmp)
            env["HOME"] = f"/tmp/{os.path.basename(home)}"
        plan = mounts.system(seen, cell.tree, cell.tmp, self.blank)
        if rung.by == "bwrap":
            return Order([*_bwrap(plan, self.root, order.network), *order.argv], "/", env)
        return replace(order, cwd=self.root, env=env, mounts=plan)

    def _in_copy(self, rung: Rung, order: Order, cell: Cell, seen: Sight) -> Order:
        order = replace(order, env={**order.env, "HOME": variables.stand_in_home(seen, cell.tmp)})
        # The real workspace is closed, so that a check cannot pass on its code by mistake.
        git, writable = f"{self.root}/.git", [cell.copy, cell.tmp]
        seen = seen | {self.root: False, git: not any(within(it, git) for it in cell.grant.hidden)}
        if rung.by == "seatbelt":
            return replace(order, argv=seatbelt.command(order.argv, seen, writable, order.network))
        readable = list(sight.readable(seen | {"/dev": False}))
        return replace(order, access=([*writable, *DEVICES], readable))

    async def veiled(self, command: str, grant: Grant) -> list[str]:
        """An unconfined command, kept from the paths that rules deny where mounts can do that."""
        argv, hidden = process.shell(command), grant.hidden
        if re.search(r"\b(git|gh)\b", command):  # which would commit a hidden file as deleted
            hidden = tuple(path for path in hidden if not tracked(self.root, [path]))
        plan = mounts.guards(self.root, hidden, grant.locked, self.blank)
        by = (await self.rung()).by if plan else None
        if by == "launcher":
            return [*entry("veil", [tuple(mount) for mount in plan]), *argv]
        if by == "bwrap":
            return [_program(), "--dev-bind", "/", "/", *mounts.for_bwrap(plan), "--", *argv]
        return argv

    async def _climb(self) -> Rung:
        for rung in ladder.candidates(self.root):
            try:
                await self._probe(rung)
                return rung
            except (Refusal, OSError) as error:
                cause = str(error).removeprefix("The command could not be confined: ")
                self.failures[rung.name] = line(cause.rstrip("."), 120)
        return NONE

    async def _probe(self, rung: Rung) -> None:
        name = f".atomic-agent-probe-{os.urandom(4).hex()}"
        with scratch(self.state) as folder, contextlib.ExitStack() as stack:
            layer, canary = Layer(self.root, folder), os.path.join(folder, "canary")
            with open(canary, "w") as file:
                file.write("canary\n")
            tree = Mount("write", self.root, (layer.upper,))
            if rung.overlay:
                hidden = [shown(self.state, self.root)] if within(self.state, self.root) else []
                tree = stack.enter_context(overlaid(layer, hidden))
            argv = ["/bin/sh", "-c", CANARY, "sh", name, canary]
            ran = await self.run(
                rung, argv, Cell(Grant(), layer.tmp, [tree], layer.upper), PROBE_SECONDS
            )
            held = os.path.exists(f"{layer.upper}/{name}") and os.path.getsize(canary) > 2
            if ran.code != 0 or not held:
                raise Refusal(ran.output or "it let a command through")


def _program() -> str:
    # Never from PATH, which may lead into the workspace.
    if found := shutil.which("bwrap", path="/usr/bin:/usr/local/bin:/run/current-system/sw/bin"):
        return found
    raise Refusal("bubblewrap is not installed")


def _bwrap(plan: Sequence[Mount], root: str, network: bool) -> list[str]:
    words = [_program(), *mounts.BWRAP.split(), *([] if network else ["--unshare-net"])]
    writable = ["/dev", *(it.target for it in plan if it.kind in ("overlay", "write"))]
    # At a path of its own, since this package may lie in the very workspace.
    words += mounts.for_bwrap([*plan, Mount("read", STAGE, (HERE,))])
    return [*words, "--chdir", root, "--", *entry("stage", writable, here=STAGE)]
