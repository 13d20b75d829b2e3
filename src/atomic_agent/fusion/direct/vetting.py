"""Taking the code out of a reply, and refusing what does harm that a check might not notice."""

import ast
import difflib
import json
import re
import sys
import tomllib
import warnings
from collections import Counter
from collections.abc import Callable

from atomic_agent.core.errors import ToolError
from atomic_agent.core.events import ModelReplied
from atomic_agent.core.text import line, listed
from atomic_agent.fusion.direct.excerpts import Excerpt, definitions, entire, importing
from atomic_agent.fusion.direct.finding import RENAME, telling, words

BLOCK = re.compile(r"^(`{3,})[^\n]*\n(.*?)^\1[ \t]*$", re.MULTILINE | re.DOTALL)
REMOVES = re.compile(r"\b(remove|delete|drop|rename|replace|move|inline|rewrite)", re.IGNORECASE)
PARSERS: dict[str, Callable[[str], object]] = {
    "py": ast.parse,
    "json": json.loads,
    "toml": tomllib.loads,
}


def change(excerpt: Excerpt, reply: ModelReplied, goal: str) -> tuple[Excerpt, str]:
    """What the reply replaces, and its new text."""
    block = BLOCK.search(reply.message.text.replace("\r\n", "\n"))
    if not block or reply.stop != "end":
        raise ToolError(f"The reply for {excerpt.path} held no complete code block.")
    file, text = Excerpt(excerpt.path, excerpt.lines, 0, len(excerpt.lines)), block[2]
    written = _names(text)
    others = (_names(file.text) - _names(excerpt.text)).keys()
    if excerpt.kind != "line" and written.keys() & others:
        excerpt = file  # it wrote more of the file than it was shown
    if excerpt.kind == "addition" and excerpt.name not in written:
        raise ToolError(f"The new code for {excerpt.path} does not define {excerpt.name}.")
    spared = set(words(goal)) if REMOVES.search(goal) else set()
    lost = (
        [] if excerpt.kind == "line" else sorted((_names(excerpt.text) - written).keys() - spared)
    )
    if lost := lost or (_lost_lines(excerpt, text, goal) if excerpt.kind == "text" else []):
        raise ToolError(f"The rewrite of {excerpt.path} dropped unrelated code: {listed(lost, 3)}")
    if excerpt.kind == "text" and _repeats(excerpt.text, text):
        raise ToolError(f"The rewrite of {excerpt.path} repeats its lines.")
    if excerpt.kind == "function" and _ignores_input(text) and not _ignores_input(excerpt.text):
        raise ToolError(f"The new {excerpt.name} ignores its arguments.")
    return excerpt, text


def finished(path: str, old: str, new: str, goal: str) -> str:
    """The file's new text, with a renaming carried through and standard modules imported."""
    if (renamed := RENAME.search(goal)) and renamed[1] in _names(old) - _names(new):
        new = re.sub(rf"\b{renamed[1]}(?=\()", renamed[2], new)
    kind = path.rpartition(".")[2].casefold()
    if (problem := _syntax_error(kind, new)) and not (old and _syntax_error(kind, old)):
        raise ToolError(f"The new {path} does not parse: {problem}")
    if kind != "py" or problem:
        return new
    nodes = list(ast.walk(ast.parse(new)))
    used = {getattr(it.value, "id", "") for it in nodes if isinstance(it, ast.Attribute)}
    # A word that also stands without a dot after it is imported, or is a variable.
    modules = sorted(used & sys.stdlib_module_names)
    unbound = [it for it in modules if not re.search(rf"\b{it}\b(?!\.)|import {it}\.", new)]
    return importing(new, [f"import {it}" for it in unbound])


def _syntax_error(kind: str, text: str) -> str:
    try:
        with warnings.catch_warnings(action="ignore"):
            PARSERS.get(kind, str)(text)
    except (SyntaxError, ValueError, RecursionError) as error:
        return str(error)
    return ""


def _names(text: str) -> Counter[str]:
    return Counter(it.name for it in definitions(entire("", text)))


def _lost_lines(excerpt: Excerpt, text: str, goal: str) -> list[str]:
    """Lines that are gone with nothing in their place, and that the goal has no word for."""
    if re.search(r"\b(rewrite|replace|overwrite)\b", goal, re.IGNORECASE) and not _names(text):
        return []
    shown = entire(excerpt.path, excerpt.text)
    functions = [it for it in definitions(shown) if it.kind == "function"]
    free = [it for it in functions if it.name in words(goal)] or functions
    related = {number for it in free for number in range(it.first, it.last)}
    old = [(number, it.strip()) for number, it in enumerate(shown.lines) if it.strip()]
    new = [it.strip() for it in text.split("\n") if it.strip()]
    removed = telling(goal) if REMOVES.search(goal) else set()
    lost = []
    matcher = difflib.SequenceMatcher(None, [it for _, it in old], new, autojunk=False)
    for _, first, last, start, end in matcher.get_opcodes():
        gone = [
            line(it, 60)
            for number, it in old[first:last]
            if number not in related and it not in new and not telling(it) & removed
        ]
        if last - first > end - start:
            lost += gone
    return lost


def _repeats(old: str, new: str) -> bool:
    """As a small model does when it cannot find the end. Code is indented, and may repeat."""
    before, after = (Counter(re.findall(r"(?m)^[#\w].{11,}", text)) for text in (old, new))
    return any(count > before[text] > 0 for text, count in after.items())


def _ignores_input(function: str) -> bool:
    """As when a test's expected value is returned for any input."""
    found = re.match(r"[^(]*\(([^)]*)\)((?s:.*))", function)
    taken = set(words(found[1])) - {"self", "cls", "void"} if found else set()
    return bool(found and taken and not taken & set(words(found[2])))
