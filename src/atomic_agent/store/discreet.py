"""Keeping keys out of a conversation."""

from collections.abc import Iterable

import msgspec

from atomic_agent.core.events import Event, WorkerEvent
from atomic_agent.core.log import Listener, Log

WITHHELD = "[key withheld]"


class DiscreetLog(Log):
    """A log into which no key gets, whichever file or command has shown it."""

    def __init__(
        self, events: Iterable[Event], save: Listener | None, secrets: Iterable[str]
    ) -> None:
        super().__init__(events, save)
        self._secrets: list[str] = []  # longest first, since one may hold another
        for secret in secrets:
            self.withhold(secret)

    def withhold(self, key: str) -> None:
        # Stand-ins such as "ollama" or "no-key-required" are ordinary words in a project's files.
        worded = key.islower() and len(key) < 24 and not any(map(str.isdigit, key))
        if len(key) >= 12 and not worded and key.isascii():
            # As JSON writes it. Plain text has the same form, unless the key holds a quote.
            forms = {*self._secrets, msgspec.json.encode(key)[1:-1].decode()}
            self._secrets[:] = sorted(forms, key=len, reverse=True)

    def withheld(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, WITHHELD)
        return text

    def branch(self, task: str) -> Log:
        log = DiscreetLog((), None, ())
        log._secrets = self._secrets
        log.subscribe(lambda event: self.append(WorkerEvent(task, event)))
        return log

    def append(self, event: Event) -> None:
        body = msgspec.json.encode(event).decode() if self._secrets else ""
        clean = self.withheld(body)
        super().append(event if clean == body else msgspec.json.decode(clean, type=type(event)))
