"""DBOS as this program runs it, and taking over the workflows of processes that have died."""

import logging
import os
import socket
import threading
import time

from dbos import DBOS, DBOSPortableJSONSerializer

from atomic_agent.store import presence
from atomic_agent.store.sql import SCHEMA, Sql

# DBOS's own version hashes our source and its release, so each upgrade would strand waiting work.
# Keep workflows compatible instead: the same names, arguments and steps.
VERSION = "1"
PATIENCE = 15.0  # seconds without a heartbeat, after which a process counts as dead
BEAT = 1.0
LEFT = -1
LIVE = ("DELAYED", "ENQUEUED", "PENDING")

MIGRATIONS = [["CREATE TABLE heartbeats (app TEXT, id TEXT, beat BIGINT, PRIMARY KEY (app, id))"]]

logger = logging.getLogger(__name__)


class Executor:
    """This process, among those of one `app` that share the database at `address`.

    Define workflows, then `launch`. A workflow that is taken over starts again elsewhere, and its
    first process may only have been slow, so workflows must fence their own writes. Processes that
    share a `locks` folder notice each other's end at once.
    """

    def __init__(
        self, address: str, app: str, locks: str | None = None, patience: float = PATIENCE
    ) -> None:
        self.id = f"{socket.gethostname()}-{os.urandom(4).hex()}"
        self._app = app
        self._locks = locks
        self._patience = patience
        self._sql = Sql(address, "heartbeats", MIGRATIONS)
        self._silences: dict[str, tuple[int | None, int]] = {}  # last beat, and our beats since
        self._stopped = threading.Event()
        self._heart = threading.Thread(target=self._live, daemon=True)
        DBOS(
            config={
                "name": app,
                "system_database_url": address if self._sql.shared else f"sqlite:///{address}",
                "dbos_system_schema": f"{SCHEMA}_{app.replace('-', '_')}",
                "application_version": VERSION,
                "executor_id": self.id,
                "serializer": DBOSPortableJSONSerializer(),  # the default, pickle, can run code
                "log_level": "WARNING",
            }
        )

    def launch(self) -> None:
        if self._locks:
            presence.announce(self._locks, self.id)
        self._beat(0)
        DBOS.launch()
        self._heart.start()

    def leave(self) -> None:
        """Let the others take over without waiting. Nothing of ours may run after this."""
        self._stopped.set()
        self._heart.join(BEAT)
        self._beat(LEFT)

    def _live(self) -> None:
        while not self._stopped.is_set():
            try:
                self._beat(time.time_ns())
                self._take_over()
            except Exception as error:
                self._silences.clear()  # the others cannot reach the database either
                logger.warning("The heartbeat failed: %s", error)
            self._stopped.wait(BEAT)

    def _beat(self, beat: int) -> None:
        self._sql(
            "INSERT INTO heartbeats VALUES (?, ?, ?)"
            " ON CONFLICT (app, id) DO UPDATE SET beat = excluded.beat",
            *(self._app, self.id, beat),
        )

    def _take_over(self) -> None:
        running = DBOS.list_workflows(status="PENDING", load_input=False, load_output=False)
        beats: dict[str, int | None] = {it.executor_id: None for it in running if it.executor_id}
        beats |= self._sql("SELECT id, beat FROM heartbeats WHERE app = ?", self._app)
        # Silence is counted in our own beats. Clocks differ, and jump when a laptop wakes.
        before = self._silences
        self._silences = {
            name: (beat, before[name][1] + 1 if name in before and before[name][0] == beat else 0)
            for name, beat in beats.items()
        }
        here = presence.roll_call(self._locks) if self._locks else {}
        dead = {name for name, alive in here.items() if not alive} | {
            name
            for name, (beat, silence) in self._silences.items()
            if beat == LEFT or silence * BEAT >= self._patience
        }
        for name in dead - {self.id}:
            if taken := DBOS.recover_workflows([name]):
                logger.info("%s has gone. Queued again what it was running: %d.", name, len(taken))
            self._sql("DELETE FROM heartbeats WHERE app = ? AND id = ?", self._app, name)
            if self._locks and here.get(name) is False:
                presence.forget(self._locks, name)


def sweep() -> set[str]:
    """Delete ended workflows, so that work left open can be queued again. Returns the others."""
    workflows = DBOS.list_workflows(load_input=False, load_output=False)
    if ended := [it.workflow_id for it in workflows if it.status not in LIVE]:
        DBOS.delete_workflows(ended)
    return {it.workflow_id for it in workflows if it.status in LIVE}
