"""Cutting definitions out of a source file, and putting their new text back.

It goes by indentation, so it works in any language that is laid out in the usual way.
"""

import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct

_KEYWORD = r"(?:def|function\*?|func(?: \([^)]*\))?|fn|fun|sub)"
_STATEMENT = r"(?:if|else|elif|for|while|switch|catch|return|with|do|case|match|await|new)\b"
_MODIFIERS = r"[ \t]*+(?:\w+(?:\(\w+\))? ){0,4}"
Kind = Literal["function", "class", "constant", "text", "addition"]
HEADINGS: tuple[tuple[Kind, re.Pattern[str]], ...] = (
    ("function", re.compile(rf"{_MODIFIERS}{_KEYWORD} +(?:self\.)?(\w+)(?= *[(<{{\[]|\s*$)")),
    (
        "class",
        re.compile(rf"{_MODIFIERS}(?:class|struct|enum|interface) +(\w+) *(?:[(<{{:]|$|ext)"),
    ),
    (  # name = (a) =>
        "function",
        re.compile(
            rf"{_MODIFIERS}(?:\w+\.)*(\w+) *[=:] *(?:async *)?"
            r"(?:function\b|(?:\([^)]*\)[^=]*|\w+ *)=>)"
        ),
    ),
    (  # int name(a) {
        "function",
        re.compile(
            rf"[ \t]*+(?!{_STATEMENT})(?:[\w:<>,\[\]]+[ *&]+)*(\w+) *\([^;]*\)[\w :<>,\[\]]*\s*\{{"
        ),
    ),
    ("constant", re.compile(r"(?:\w+ ){0,3}(\w+) *(?::[^=]+)?=(?!=)")),
)
IMPORT = re.compile(r"(?:import|from \S+ import|#include|use) .*[^({\s]\s*")
QUOTES = re.compile("\"{3}|'{3}")
CLOSING = re.compile(r"[)\]}]|end\b|\{$")
KEYWORDS = dict.fromkeys(("js", "cjs"), "function ") | dict.fromkeys(
    ("mjs", "ts"), "export function "
)
LONGEST_HEADING = 300


class Excerpt(Struct, frozen=True, eq=False):
    """The lines of a file from `first` up to `last`."""

    path: str
    lines: Sequence[str]  # of the whole file
    first: int
    last: int
    kind: Kind = "text"
    name: str = ""
    indent: str = ""  # which the model does not see
    opening: str = ""  # how an addition has to start

    @property
    def whole(self) -> bool:
        return self.kind == "text" and (self.first, self.last) == (0, len(self.lines))

    @property
    def text(self) -> str:
        return "".join(it.removeprefix(self.indent) for it in self.lines[self.first : self.last])

    def overlaps(self, other: "Excerpt") -> bool:
        return self.path == other.path and (
            self.whole or other.whole or (self.first < other.last and other.first < self.last)
        )


def entire(path: str, text: str) -> Excerpt:
    lines = re.findall(r".*\n", text if text.endswith("\n") or not text else f"{text}\n")
    return Excerpt(path, lines, 0, len(lines))


def definitions(file: Excerpt) -> Iterator[Excerpt]:
    """Each function, method, class and constant, but nothing from inside a function."""
    lines, inside = file.lines, 0
    for first, line in enumerate(lines):
        if first < inside:
            continue
        brace = "{" if "".join(lines[first + 1 : first + 2]).strip() == "{" else ""
        heading = line[:LONGEST_HEADING].rstrip() + brace
        for kind, pattern in HEADINGS:
            if match := pattern.match(heading):
                last = _end(lines, first)
                inside = 0 if kind == "class" else last
                # Shifting lines back and forth must not touch those of a long string.
                even = all(it.startswith(_indent(line)) for it in lines[first:last] if it != "\n")
                yield Excerpt(file.path, lines, first, last, kind, match[1], _indent(line) * even)
                break


def addition(file: Excerpt, name: str, owner: Excerpt | None) -> Excerpt:
    """The place for a new function, or a new method of `owner`: after the last of its like."""
    outer = owner.indent if owner else None
    peers = [
        it
        for it in definitions(file)
        if it.kind != "constant"
        and (owner.first < it.first < owner.last if owner else not it.indent)
    ]
    at = max((it.last for it in peers), default=(owner or file).last)
    indent = "" if outer is None else peers[0].indent if peers else f"{outer}    "
    before = [it.text.partition(it.name)[0] for it in peers if it.kind == "function"]
    # A return type would have to be guessed, but a keyword is the same for all.
    keywords = [it for it in before if re.fullmatch(rf"(export |pub )?{_KEYWORD} |exports\.", it)]
    usual = KEYWORDS.get(file.path.rpartition(".")[2], "")
    if file.path.endswith(".py"):
        opening = f"def {name}({'self' if owner else ''}"
    else:
        opening = "".join(keywords[-1:]) or ("" if owner else usual)
        opening = opening and opening + name
    return Excerpt(file.path, file.lines, at, at, "addition", name, indent, opening)


def spliced(changes: Sequence[tuple[Excerpt, str]]) -> str:
    """One file with new text for some excerpts. Imports that open such a text move up."""
    lines, imports = list(changes[0][0].lines), []
    for excerpt, text in sorted(changes, key=lambda change: -change[0].first):
        if excerpt.kind != "text":
            shifted = _indent(text) and not _indent(excerpt.text)
            new = (textwrap.dedent(text) if shifted else text).strip("\n").split("\n")
            while new and (IMPORT.fullmatch(new[0]) or not new[0].strip()):
                imports.append(new.pop(0).strip())
            text = "".join(f"{excerpt.indent}{it}\n" if it else "\n" for it in new)
        if excerpt.kind == "addition" and excerpt.lines:
            text = ("\n\n" if excerpt.path.endswith(".py") and not excerpt.indent else "\n") + text
        lines[excerpt.first : excerpt.last] = [text]
    whole = importing("".join(lines), imports)
    for excerpt, _ in changes:
        if excerpt.kind == "addition" and excerpt.opening.startswith("function"):
            whole = _exporting(whole, excerpt)
    return whole


def _exporting(text: str, added: Excerpt) -> str:
    """CommonJS lists its exports apart from the function, where the model is not looking."""
    if not added.lines and "exports" not in text:
        return f"{text}\nmodule.exports = {{ {added.name} }};\n"
    listing = re.compile(r"^(module\.exports *= *\{\s*[^}]*?\w)(,?\s*\})", re.MULTILINE)
    return listing.sub(rf"\1, {added.name}\2", text, 1)


def importing(text: str, imports: Sequence[str]) -> str:
    lines = re.findall(r".*\n", text)
    new = [f"{it}\n" for it in dict.fromkeys(imports) if it and it not in map(str.strip, lines)]
    if not new:
        return text
    if old := [number for number, line in enumerate(lines) if IMPORT.fullmatch(line)]:
        return "".join([*lines[: old[-1] + 1], *new, *lines[old[-1] + 1 :]])
    opening = re.match(r'(?:#.*\n|package .*\n|"""(?s:.*?)"""\n)*\n*', text)
    at = opening.end() if opening else 0
    return f"{text[:at]}{''.join(new)}\n\n{text[at:]}"


def _end(lines: Sequence[str], first: int) -> int:
    depth, last = len(_indent(lines[first])), first
    quoted = False  # inside a string of several lines, which may be indented anyhow
    for number in range(first + 1, len(lines)):
        quoted ^= len(QUOTES.findall(lines[number - 1])) % 2 == 1
        if not (line := lines[number].strip()):
            continue
        level = len(_indent(lines[number]))
        if not quoted and (level < depth or (level == depth and not CLOSING.match(line))):
            break
        last = number
    return last + 1


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]
