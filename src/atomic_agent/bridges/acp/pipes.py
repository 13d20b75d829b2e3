"""Standard input and output as the transport of the protocol's library, with a limit on size."""

import asyncio
import contextlib
import json
import os
import re
import sys
import threading
from importlib.util import find_spec, module_from_spec
from queue import SimpleQueue

import msgspec

from atomic_agent.core.messages import Json

# The package's __init__ builds a pydantic model for every message of the protocol, which takes
# several times as long as all the rest of the start. Its JSON-RPC needs none of them.
if spec := find_spec("acp"):
    sys.modules.setdefault("acp", module_from_spec(spec))

from acp.connection import Connection
from acp.exceptions import RequestError

__all__ = ["Connection", "Pipes", "RequestError"]

MESSAGE_LIMIT = 32 << 20
PARSE_ERROR = -32700
REQUEST_ID = re.compile(rb'\s*\{(?=[^{]*"method")[^{]*?"id"\s*:\s*(0|[1-9]\d*|"[\w.:-]*")')


class Pipes:
    """A thread for each direction, so that a slow client never holds up a turn."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._inbox = asyncio.Queue[Json | None]()
        self._outbox = SimpleQueue[bytes]()
        self._owed = 0  # requests without an answer
        self._writer = threading.Thread(target=self._write, args=[os.dup(1)], daemon=True)
        os.dup2(2, 1)  # so that nothing else that prints can break the protocol
        self._writer.start()
        threading.Thread(target=self._read, daemon=True).start()

    def post(self, message: Json) -> None:
        """Messages arrive in the order of these calls."""
        self._outbox.put(f"{json.dumps(message)}\n".encode())

    async def send(self, message: Json) -> None:
        self._owed -= "method" not in message
        self.post(message)

    async def receive(self) -> Json | None:
        if (message := await self._inbox.get()) is not None:
            self._owed += "method" in message and "id" in message
            return message
        for _ in range(20):  # the end cancels every request, so let the quick ones be answered
            await asyncio.sleep(0.01 if self._owed > 0 else 0)
        return None

    async def close(self) -> None:
        self._outbox.put(b"")
        self._writer.join(2)

    def _write(self, descriptor: int) -> None:
        with contextlib.suppress(OSError), open(descriptor, "wb") as file:
            while line := self._outbox.get():
                file.write(line)
                if self._outbox.empty():
                    file.flush()

    def _read(self) -> None:
        with contextlib.suppress(OSError), open(0, "rb", 1 << 16, closefd=False) as file:
            while line := file.readline(MESSAGE_LIMIT + 1):
                self._take(line)
                while line and not line.endswith(b"\n"):  # the rest of one that is too long
                    line = file.readline(1 << 20)
        self._deliver(None)

    def _take(self, line: bytes) -> None:
        if len(line) > MESSAGE_LIMIT:
            self._refuse(line, f"A message can have {MESSAGE_LIMIT >> 20} MiB. Attach less.")
        elif (line := line.removeprefix(b"\xef\xbb\xbf")).strip():
            try:
                self._deliver(msgspec.json.decode(line, type=Json))
            except (ValueError, RecursionError) as error:
                self._refuse(line, f"A message is a JSON object on one line ({error}).")

    def _refuse(self, line: bytes, reason: str) -> None:
        """By the request's id where that shows, or the client would wait for ever."""
        found = REQUEST_ID.match(line[:300])
        error = {"code": PARSE_ERROR, "message": reason}
        self.post({"jsonrpc": "2.0", "id": found and json.loads(found[1]), "error": error})

    def _deliver(self, message: Json | None) -> None:
        with contextlib.suppress(RuntimeError):  # the loop has ended
            self._loop.call_soon_threadsafe(self._inbox.put_nowait, message)
