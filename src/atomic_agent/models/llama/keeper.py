"""The process that outlives a run: it watches over one llama-server and stops it when idle.

It starts in the server's folder, as `python -m … LOCK_DESCRIPTOR IDLE_SECONDS COMMAND...`.
"""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path
from typing import Any

from atomic_agent.models.llama.locks import try_lock

ADDRESS = "server.json"  # there only while the server can be used
IN_USE = "in-use.lock"  # shared by requests, and touched as each one ends


class Keeper:
    def __init__(self, lock: int, command: list[str]) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        # Any page in a browser can reach loopback, so the server wants a key.
        self._url, self._key = f"http://127.0.0.1:{port}", os.urandom(16).hex()
        self._stopping = False
        signal.signal(signal.SIGTERM, self._stop)
        os.makedirs("slots", exist_ok=True)
        self._server = subprocess.Popen(
            [*command, "--host", "127.0.0.1", "--port", str(port), "--slot-save-path", "slots"],
            env=os.environ | {"LLAMA_API_KEY": self._key},
            pass_fds=[lock],  # so that the server counts as running even if this process dies
        )

    def run(self, idle: float) -> None:
        try:
            while self._wanted(0.05) and not self._ask("/health"):
                pass
            if not self._wanted(0):
                return
            self._each_slot("restore")
            Path(IN_USE).touch()
            Path("draft").write_text(json.dumps({"url": self._url, "key": self._key}))
            os.replace("draft", ADDRESS)
            while self._wanted(0.2):
                if time.time() - os.path.getmtime(IN_USE) > idle and try_lock(IN_USE) is not None:
                    break
            os.unlink(ADDRESS)
            self._each_slot("save")
        finally:
            self._server.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._server.wait(5)
            self._server.kill()
            self._server.wait()

    def _stop(self, *_: object) -> None:
        self._stopping = True

    def _wanted(self, pause: float) -> bool:
        time.sleep(pause)
        return not self._stopping and self._server.poll() is None

    def _each_slot(self, action: str) -> None:
        """What the slots have read is kept over a restart. Failing at that only costs time."""
        for slot in range((self._ask("/props") or {}).get("total_slots", 0)):
            if action == "save" or os.path.exists(f"slots/{slot}.bin"):
                self._ask(f"/slots/{slot}?action={action}", {"filename": f"{slot}.bin"})

    def _ask(self, path: str, body: object = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        headers = {"authorization": f"Bearer {self._key}", "content-type": "application/json"}
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(
                urllib.request.Request(self._url + path, data, headers), None, 20
            ) as got:
                return json.load(got)
        except (OSError, ValueError):
            return None


if __name__ == "__main__":
    os.umask(0o077)
    Keeper(int(sys.argv[1]), sys.argv[3:]).run(float(sys.argv[2]))
