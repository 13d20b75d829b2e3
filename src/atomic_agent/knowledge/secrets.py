"""Telling a password or a key from ordinary text."""

import re

# Keys that their issuers mark with a prefix.
KNOWN_KEY = re.compile(
    r"(?<![A-Za-z0-9])(?:"
    r"sk-(?=[\w-]{0,80}[0-9A-Z])[\w-]{16,}|[sr]k_(?:live|test)_\w{16,}"
    r"|gh[pousr]_\w{20,}|github_pat_\w{20,}|glpat-[\w-]{16,}|xox[a-z]-[\w-]{14,}"
    r"|(?:AKIA|ASIA)[0-9A-Z]{16}|AIza[\w-]{30,}|(?:hf_|gsk_|npm_|xai-|pplx-)[A-Za-z0-9]{24,}"
    r"|pypi-Ag[\w-]{30,}|\d{8,12}:AA[\w-]{30,}|(?<![_-])eyJ[\w-]{8,}\.eyJ[\w-]{16,}\.[\w-]{8,}"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY)",
    re.ASCII,
)
_KIND = (
    r"(?:pass(?:word|wd|phrase|code|wort)|pwd|pin(?: code)?|secret|token|credentials?|cvv"
    r"|(?:api|access|secret|private|license|licence) ?key|(?:seed|recovery) phrase)"
)
_NAMED = re.compile(rf"\b{_KIND}(?: \d+| (?:for|of|to) .*)?$")
_STATED = re.compile(
    rf"(?<![a-z]){_KIND.replace(' ?', '[ _-]?')}(?: (?:for|of|to)(?: \S{{1,40}}){{1,3}}?)?"
    r"""["']?(?: {0,4}([:=]) {0,4}| is:? )["'`]?([^\s"'`]{4,200})""",
    re.IGNORECASE,
)
_LOGIN = re.compile(r"://[^\s/:@]{0,100}:[^\s/@$<{*]{3,200}@|\b[Bb]earer [\w.~+/-]{20}")
_REFERENCE = re.compile(r"[$<{~/*(]|[A-Z]+(?:_[A-Z0-9]+)+\W*$|1[Pp]assword|\w+://|os\.|process\.")


def holds_secret(text: str) -> bool:
    """Whether prose has a key in it, or states a password."""
    return bool(KNOWN_KEY.search(text) or _LOGIN.search(text)) or any(
        _unwordly(found[2].rstrip(".,;)")) and not _REFERENCE.match(found[2])
        for found in _STATED.finditer(text)
    )


def is_secret(key: str, value: str) -> bool:
    """Whether a named value is one, by its name or by its look."""
    name = re.sub(r"[\W_]+", " ", key).casefold().strip()
    # Where a password is kept may be remembered.
    pointer = _REFERENCE.match(value) or re.match(r"(?i)(in|see|ask|kept|stored|from) ", value)
    random = re.fullmatch(r"[A-Za-z0-9+_=]{24,}", value) and _random(value, 6)
    commit = re.search(r"\b(commit|sha\d*|hash|rev|revision|id)\b", name)
    return bool((_NAMED.search(name) and not pointer) or (random and not commit)) or (
        holds_secret(key) or holds_secret(value)
    )


def random_words(text: str) -> list[str]:
    words = re.findall(r"(?<![\w+=-])[A-Za-z0-9+_=-]{20,}", text)
    return [word for word in words if _random(word, 4)]


def masked(command: str) -> str:
    """A command line or a URL, without whatever in it may be a key."""
    command = re.sub(r"(?<=://)[^/@\s]*(?=@)|(?<=\?)\S+", "…", KNOWN_KEY.sub("…", command))
    named = r"""(?i)((?:key|token|secret|password|authorization)["']?(?:=|: ?| )|bearer )"""
    command = re.sub(rf"{named}(?:(?:bearer|basic) )?\S+", r"\1…", command)
    for word in random_words(command):
        command = command.replace(word, "…")
    return command


def _random(word: str, switches: int) -> bool:
    """Whether it goes between digits and letters that often, or few of its letters spell words."""
    if len(re.findall(r"(?=\d[A-Za-z]|[A-Za-z]\d)", word)) >= switches:
        return True
    spelt = re.findall(r"[A-Z]?[a-z]{3,}|[A-Z][aeiouy][a-z]?|(?<![^_-])[A-Z\d]+(?![^_-])", word)
    cases = len(re.findall(r"[a-z]\d*[A-Z]", word))
    return cases >= 2 and sum(map(len, spelt)) < 0.7 * sum(map(str.isalpha, word))


def _unwordly(word: str) -> bool:
    return bool(re.search(r"[0-9!@#%^&+]", word)) and len(word) >= 4
