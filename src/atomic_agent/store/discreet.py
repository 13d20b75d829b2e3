"""Finding the user's keys in their settings, and keeping them out of a conversation."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import pairwise
from urllib.parse import parse_qsl

import msgspec

from atomic_agent.core.events import Event, WorkerEvent
from atomic_agent.core.log import Listener, Log
from atomic_agent.store.config import McpServer

WITHHELD = "[key withheld]"
SECRET_NAMES = ("KEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "_PAT", "AUTHORIZATION")


def keys_in(settings: Mapping[str, str]) -> Iterator[str]:
    """The values whose names say that they are keys, and the passwords of URLs."""
    for name, value in settings.items():
        if "${" in value or value.startswith(("/", "~", ".")):
            continue  # it tells where a key is
        if name.upper().endswith(SECRET_NAMES):
            yield value.strip().removeprefix("Bearer ")
        if "://" in value:
            login = value.partition("://")[2].partition("/")[0].rpartition("@")[0]
            yield login.partition(":")[2]


def server_keys(server: McpServer) -> Iterator[str]:
    url = server.url or ""
    flags = dict(pairwise(("", *server.args))), dict(it.partition("=")[::2] for it in server.args)
    query = dict(parse_qsl(url.partition("?")[2]))
    for settings in (server.env, server.headers, *flags, query, {"url": url}):
        yield from keys_in(settings)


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


def withholding(keys: Iterable[str]) -> Callable[[str], str]:
    """Takes these keys out of text that passes through no conversation."""
    return DiscreetLog((), None, keys).withheld
