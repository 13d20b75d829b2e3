"""One model's server, which all runs share: starting it, finding it and stopping it."""

import asyncio
import contextlib
import hashlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import AsyncIterator
from pathlib import Path

import msgspec
from msgspec import Struct

from atomic_agent.core.errors import ModelError, UsageError
from atomic_agent.core.log import Log
from atomic_agent.core.text import line
from atomic_agent.models.llama import catalog
from atomic_agent.models.llama.catalog import Entry
from atomic_agent.models.llama.install import home, install
from atomic_agent.models.llama.keeper import ADDRESS, IN_USE
from atomic_agent.models.llama.locks import locked, try_lock
from atomic_agent.models.llama.programs import environment, inspect
from atomic_agent.models.llama.pull import pull
from atomic_agent.store.state import make_private

IDLE = "ATOMIC_AGENT_LLAMA_IDLE"
IDLE_SECONDS = 900
# Such a build converts 16-bit floats one at a time. Only a small model's cache can afford 32.
FOR_SLOW_BUILDS = ("--flash-attn", "off", "--cache-type-k", "f32", "--cache-type-v", "f32")
PATIENCE = 30.0  # seconds for a server to save its caches and stop


class Address(Struct, frozen=True):
    url: str
    key: str


class Service:
    def __init__(self, state: str, entry: Entry) -> None:
        self.entry = entry
        self.folder = Path(home(state), "servers", entry.id)
        self.log_file = self.folder / "server.log"
        self._state = state
        self._alive = self.folder / "alive.lock"  # held while it runs; holds the keeper's pid

    def running(self) -> bool:
        """Whether it is loading, serving or stopping."""
        if not self._alive.exists():
            return False
        if (lock := try_lock(str(self._alive), shared=True)) is not None:
            os.close(lock)
        return lock is None

    def address(self) -> Address | None:
        """Where it serves, if it does."""
        with contextlib.suppress(FileNotFoundError):
            found = (self.folder / ADDRESS).read_bytes()
            return msgspec.json.decode(found, type=Address) if self.running() else None
        return None

    async def start(self, log: Log) -> Address:
        """Fetch whatever is missing, and wait until the server can be used."""
        if address := self.address():
            return address
        await pull(self._state, self.entry, log)
        command = [await install(self._state, log)]
        if self.entry.id == catalog.SMALLEST and (await inspect(command[0])).slow:
            command += FOR_SLOW_BUILDS
        make_private(str(self.folder))
        keeper = None
        while not (address := self.address()):
            if keeper is None and (lock := try_lock(str(self._alive))) is not None:
                keeper = self._launch(command, lock)
            elif keeper and not self.running():
                raise ModelError(
                    f"llama-server could not load {self.entry.ref}: {self._complaint()} "
                    f"See {self.log_file}."
                )
            await asyncio.sleep(0.02)
        return address

    async def stop(self) -> bool:
        """Returns whether it was running."""
        if not self.running():
            return False
        while not (pid := self._alive.read_text()) and self.running():
            await asyncio.sleep(0.02)
        deadline = time.monotonic() + PATIENCE
        try:
            os.kill(int(pid), signal.SIGTERM)
        except (ProcessLookupError, ValueError):
            deadline = 0
        while self.running() and self._alive.read_text() == pid:
            if time.monotonic() > deadline:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(int(pid), signal.SIGKILL)
            await asyncio.sleep(0.02)
        return True

    @contextlib.asynccontextmanager
    async def in_use(self) -> AsyncIterator[None]:
        """Keeps the server from stopping for idleness."""
        make_private(str(self.folder))
        async with locked(str(self.folder / IN_USE), shared=True):
            try:
                yield
            finally:
                (self.folder / IN_USE).touch()

    def claim_slot(self, slots: int, prefix: str) -> tuple[int, int] | None:
        """A slot that nobody has, and its lock. One that has read `prefix` before comes first.

        Left to itself, the server hands a new task the slot of one that waits for its checks.
        """
        mark = hashlib.sha256(prefix.encode()).hexdigest()
        paths = [self.folder / f"slot-{slot}.lock" for slot in range(slots)]
        marks = [path.read_text() if path.exists() else "" for path in paths]
        for slot in sorted(range(slots), key=lambda it: (marks[it] != mark, bool(marks[it]))):
            if (lock := try_lock(str(paths[slot]))) is not None:
                paths[slot].write_text(mark)
                return slot, lock
        return None

    def _launch(self, command: list[str], lock: int) -> subprocess.Popen[bytes]:
        try:
            os.ftruncate(lock, 0)
            (self.folder / ADDRESS).unlink(missing_ok=True)
            changed = os.path.getctime(catalog.weights(self._state, self.entry))
            for saved in self.folder.glob("slots/*"):
                if saved.stat().st_mtime < changed:  # other weights of that shape would accept it
                    saved.unlink()
            module = [sys.executable, "-P", "-m", f"{__package__}.keeper"]
            with open(self.log_file, "wb") as output:
                keeper = subprocess.Popen(
                    [*module, str(lock), str(_idle_seconds()), *command, *self._flags()],
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    cwd=self.folder,
                    env=environment(),
                    pass_fds=[lock],
                    start_new_session=True,
                )
            os.write(lock, str(keeper.pid).encode())
            return keeper
        finally:
            os.close(lock)

    def _flags(self) -> list[str]:
        entry = self.entry
        flags = {
            "--model": catalog.weights(self._state, entry),
            "--alias": entry.id,
            # Naming the number of slots gives each a window of its own, which others cannot fill.
            "--parallel": entry.slots,
            "--ctx-size": entry.slots * entry.context,
            "--cache-ram": catalog.memory() // 16 >> 20,
        }
        # It counts the machine's cores, and threads that share one spend their time waiting.
        if catalog.processors() < (os.cpu_count() or 1) and "LLAMA_ARG_THREADS" not in os.environ:
            flags["--threads"] = catalog.processors()
        return ["--jinja", "--no-webui", *(str(it) for pair in flags.items() for it in pair)]

    def _complaint(self) -> str:
        lines = self.log_file.read_text(errors="replace").splitlines() or ["It said nothing."]
        return line(next((it for it in lines if "error" in it.lower()), lines[-1]), 200)


def _idle_seconds() -> int:
    text = os.environ.get(IDLE) or str(IDLE_SECONDS)
    if not text.isdecimal():
        raise UsageError(f"{IDLE} is {text!r}. Set it to a whole number of seconds.")
    return int(text)
