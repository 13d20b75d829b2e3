"""Another agent's MCP entry as one of ours, with a variable in place of each secret."""

import re
import shlex
from typing import Any

import msgspec

from atomic_agent.core.errors import AgentError
from atomic_agent.importers.reading import switched_off, table
from atomic_agent.importers.records import Secret, Server
from atomic_agent.importers.secrets import (
    NAME,
    PLAIN,
    Censor,
    inside,
    is_secret,
    plain,
    variable,
)
from atomic_agent.store.config import McpServer
from atomic_agent.store.discreet import WITHHELD

REFERENCE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")
OPEN_HEADER = re.compile(r"(?i)accept.*|content-type|user-agent|.*version|.*toolsets?|.*readonly")
GENERIC = re.compile(r"(API_?|AUTH_|ACCESS_|X_API_)?[A-Z]+|DATABASE_URL")


class Converter:
    """`known` has the source's variables. Secrets that turn up in entries are added to it."""

    def __init__(self, known: list[Secret], home: str) -> None:
        self._known = known
        self._home = home

    def convert(self, server: Server) -> McpServer:
        self._server, fields = server, server.fields
        command, args = fields.get("command") or [], fields.get("args") or []
        words = [command] if isinstance(command, str) else list(command)
        words += shlex.split(args) if isinstance(args, str) else map(_string, args)
        words = [self._home + word[1:] if word.startswith("~/") else word for word in words]
        flags = [it if it.startswith("-") and "=" not in it else "" for it in ["", *words]]
        words = [self._value(flag, word) for flag, word in zip(flags, words, strict=False)]
        url = fields.get("url") or fields.get("serverUrl")
        if not (words or url):
            raise AgentError("It has neither a command nor a URL.")
        entry: dict[str, Any] = {
            "enabled": not switched_off(fields.get("enabled"))
            and switched_off(fields.get("disabled", 0))
        }
        if command:
            entry |= {"command": words[0], "args": words[1:], "cwd": fields.get("cwd") or None}
            entry["env"] = {name: self._field(name, it) for name, it in _given(fields, "env")}
        else:
            entry["url"] = self._value("", _string(url))
            entry["sse"] = "sse" in (fields.get("type"), fields.get("transport"))
            entry["headers"] = {
                name: self._field(name, it, not OPEN_HEADER.fullmatch(name))
                for name, it in _given(fields, "headers")
            }
        return msgspec.convert(entry, McpServer)

    def _field(self, name: str, value: Any, secret: bool = False) -> str:
        if isinstance(value, dict) and value.get("source") == "env":
            return f"${{{value.get('id')}}}"
        text = _string(value)
        if isinstance(value, dict) or (self._server.commands and text.startswith("!")):
            return self._refer(name, text, "command")
        if self._server.commands:
            text = re.sub(r"\$([A-Za-z_]\w*)$", r"${\1}", text)
        return self._value(name, text, secret)

    def _value(self, name: str, text: str, secret: bool = False) -> str:
        text = text.replace("${env:", "${")
        for it in self._known:  # the source's .env does not come along, so its plain values do
            if it.kind == "setting" and (PLAIN.fullmatch(it.value) or "://" in it.value):
                text = text.replace(f"${{{it.name}}}", it.value)
        secret = secret or bool(NAME.search(name))
        for found in REFERENCE.finditer(text):
            if found[2] and is_secret("key" if secret else found[1], found[2]):
                self._known.append(Secret(found[1], found[2]))
                text = text.replace(found[0], f"${{{found[1]}}}")
        flag = name.startswith("-") and text.startswith("-")  # the one before it took no value
        if secret and text and not (flag or plain(name, text) or REFERENCE.search(text)):
            value = re.sub(r"(?i)^(?:bearer|basic|token) +", "", text)
            label = "TOKEN" if name.lower() == "authorization" else name
            return text.removesuffix(value) + self._refer(label, value)
        keys = [(it.name, it.value) for it in self._known if it.kind != "setting" and it.value]
        quoted = [it for it in keys if it[1] in text and Censor([it[1]])(it[1]) == WITHHELD]
        for label, value in [*quoted, *inside(REFERENCE.sub("$", text))]:
            if value in text and not value.startswith("$"):
                reference = self._refer(name if value == text and name else label, value)
                # From the right, as a password may be the same word as its user.
                text = reference.join(text.rsplit(value, 1 if len(value) < 12 else -1))
        return text

    def _refer(self, label: str, value: str, kind: Any = "key") -> str:
        taken = {it.name: it.value for it in self._known if it.kind in ("key", "setting")}
        own = [variable(self._server.name, label, *[str(n)][: n > 1]) for n in range(1, 100)]
        bare = [label] if label == variable(label) and not GENERIC.fullmatch(label) else []
        name = next(it for it in bare + own if taken.get(it, value) == value)
        self._known.append(Secret(name, value, kind))
        return f"${{{name}}}"


def left_out(server: Server) -> str:
    """A remark, if the source hid some of its tools."""
    lists = server.fields | table(server.fields, "tools")
    narrowed = any(
        lists.get(it) for it in ("enabled_tools", "disabled_tools", "include", "exclude")
    )
    return "All its tools are offered here; an approval rule can deny some." * narrowed


def needed(server: McpServer) -> list[str]:
    """The variables that it cannot start without."""
    found = REFERENCE.finditer(msgspec.json.encode(server).decode())
    return sorted({it[1] for it in found if it[2] is None})


def _given(fields: dict[str, Any], key: str) -> list[tuple[str, Any]]:
    return [(str(name), it) for name, it in table(fields, key).items() if it is not None]


def _string(value: Any) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()
