"""Finding a source's secrets, and keeping them out of text."""

import json
import re
import string
from collections.abc import Iterable, Iterator
from typing import Any

from atomic_agent.importers.records import Secret
from atomic_agent.knowledge.secrets import KNOWN_KEY, random_words
from atomic_agent.store.discreet import WITHHELD

NAME = re.compile(
    r"(?:key|token|secret|pass(?:word|wd|phrase)?|pwd|credentials?|auth|authorization|cookies?"
    r"|signature|dsn|(?<![a-z])(?:pat|pw|sig|access|refresh))s?[_-]?\d*$",
    re.IGNORECASE,
)
# A switch, a small number or a path. A key in Base64 may start with a slash too.
PLAIN = re.compile(
    r"(?i:true|false|yes|no|on|off|none|null)|\d{1,5}"
    r"|(?:~|\.\.?|/[A-Z]?[a-z]+|[A-Z]:)[/\\][\w./\\ -]*"
)
PAIR = re.compile(
    r"""(?<![\w-])([\w-]{1,80})\\?["']?[ \t]*[:=][ \t]*\\?["']?(?:(?:Bearer|Basic|Token) )?"""
    r"""(?=([^\s"'\\,&;]{1,4000}))"""
)
VARIABLE = re.compile(r"\$.*|[A-Z][A-Z0-9]*(?:_[A-Z][A-Z0-9]*)+")
LOGIN = re.compile(r"://(?:[^\s/:@\"']{0,200}:([^\s/\"']{1,400})|([^\s/:@\"']{16,400}))@")
PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]*-----[\w\s+/=\\:,]*(?:-----END [A-Z ]*-----)?"
)

_WORD_CHARACTERS = (string.ascii_letters + string.digits + "_-").encode()
_SHAPE = bytes(ord("w") if byte in _WORD_CHARACTERS else ord(" ") for byte in range(256))
_LONG = b"w" * 19  # every marked key has such a word
_KEY_PIECE = re.compile(f"{KNOWN_KEY.pattern}|eyJ|AA", re.ASCII)


def plain(name: str, value: str) -> bool:
    """Whether the value is harmless, whatever its name suggests."""
    return bool(PLAIN.fullmatch(value)) and not (value.isdigit() and "pass" in name.lower())


def is_secret(name: str, value: str) -> bool:
    """By its name or its look."""
    if plain(name, value) or value.startswith("$"):
        return False
    return bool(NAME.search(name)) or any(True for _ in inside(value))


def inside(text: str, guess: bool = True) -> Iterator[tuple[str, str]]:
    """The secrets in a setting, each with a name. With `guess`, whatever looks random too."""
    for found in LOGIN.finditer(text):
        if not (value := found[1] or found[2]).startswith("$"):
            yield "PASSWORD", value
    for name, value in PAIR.findall(text):
        if NAME.search(name) and not plain(name, value) and not re.match(r"[${\[!]|.*\$\{", value):
            yield name.lstrip("-"), value
    for found in KNOWN_KEY.finditer(text):
        yield "KEY", found[0]
    if guess and not PLAIN.fullmatch(text):
        yield from (("KEY", word) for word in random_words(text))


def strays(text: str) -> Iterator[Secret]:
    found = inside(text, guess=False)
    return (Secret(name, it, "stray") for name, it in found if not VARIABLE.fullmatch(it))


def variable(*words: str) -> str:
    name = re.sub(r"[^A-Z0-9]+", "_", "_".join(words).upper()).strip("_")
    return name if name[:1].isalpha() else f"MCP_{name}"


def provider_key(provider: str, value: Any) -> Iterator[Secret]:
    """A provider's key, unless it only names the variable that holds it."""
    from atomic_agent.models.presets import PRESETS

    if isinstance(value, str) and value and not VARIABLE.fullmatch(value):
        preset = PRESETS.get({"google": "gemini"}.get(provider, provider))
        name = preset.keys[0] if preset and preset.keys else variable(provider, "API_KEY")
        yield Secret(name, value, "command" if value.startswith("!") else "key")


def credential(provider: str, kind: Any, fields: dict[str, Any]) -> Iterator[Secret]:
    """A stored credential, which is a key or else a login."""
    if kind == "api_key":
        yield from provider_key(provider, fields.get("key") or fields.get("access_token"))
    else:
        yield Secret(provider, "", "login")
    yield from strays(json.dumps(fields))


class Censor:
    """Replaces the secrets that it was told, and keys that their issuers mark as such."""

    def __init__(self, secrets: Iterable[str]) -> None:
        # A short word, such as "postgres" or "ollama", is more often something else.
        telling = {it for it in secrets if len(it) >= (16 if it.isalpha() else 8)}
        forms = telling | {json.dumps(it, ensure_ascii=False)[1:-1] for it in telling}
        self._secrets = [(it, _long_words(it)) for it in sorted(forms, key=len, reverse=True)]

    def __call__(self, text: str) -> str:
        # Looking in the long words first is many times faster than in all of the text.
        words = _long_words(text)
        for secret, its_words in self._secrets:
            if (not its_words or its_words in words) and secret in text:
                words = _long_words(text := text.replace(secret, WITHHELD))
        if "PRIVATE KEY" in text:
            text = PRIVATE_KEY.sub(WITHHELD, text)
        return KNOWN_KEY.sub(WITHHELD, text) if words and _KEY_PIECE.search(words) else text


def _long_words(text: str) -> str:
    shape, words, end = text.encode("ascii", "replace").translate(_SHAPE) + b" ", [], 0
    while (start := shape.find(_LONG, end)) >= 0:
        end = shape.index(b" ", start)
        words.append(text[start:end])
    return " ".join(words)
