"""Taking the code out of a reply, and refusing what does harm that a check might not notice."""

import ast
import builtins
import collections
import contextlib
import difflib
import functools
import json
import math
import re
import symtable
import sys
import tomllib
import warnings
from collections import Counter
from collections.abc import Callable

from atomic_agent.core.errors import ToolError
from atomic_agent.core.text import line, listed
from atomic_agent.fusion.direct.excerpts import Excerpt, definitions, entire, importing
from atomic_agent.fusion.direct.finding import RENAME, telling, words
from atomic_agent.fusion.direct.prompts import Job

REMOVES = re.compile(r"\b(remove|delete|drop|rename|replace|move|inline|rewrite)", re.IGNORECASE)
UNREACHABLE = re.compile(
    r"^([ \t]+)(?:return|raise|throw|continue|break)\b(?!.* (?:if|unless) (?!.* else )).*\n+\1\w",
    re.MULTILINE,
)
RESULT = r"(?:return|else|[?:]) {}(?: *;?$| if | : )"
STUB = re.compile(r"not.?implemented|todo|^\s+(pass|\.\.\.)$", re.IGNORECASE | re.MULTILINE)
USUAL = (collections, functools, math)  # whose names a model uses bare
UNREADABLE = (SyntaxError, ValueError, RecursionError)
PARSERS: dict[str, Callable[[str], object]] = {
    "py": ast.parse,
    "json": json.loads,
    "toml": tomllib.loads,
}


def change(excerpt: Excerpt, text: str, job: Job) -> tuple[Excerpt, str]:
    """What the draft replaces, and its new text."""
    file, goal = Excerpt(excerpt.path, excerpt.lines, 0, len(excerpt.lines)), job.goal
    written = _names(text)
    others = (_names(file.text) - _names(excerpt.text)).keys()
    if written.keys() & others:
        excerpt = file  # it wrote more of the file than it was shown
    if excerpt.kind == "addition" and excerpt.name not in written:
        raise ToolError(f"The new code for {excerpt.path} does not define {excerpt.name}.")
    spared = set(words(goal)) if REMOVES.search(goal) else set()
    lost = sorted((_names(excerpt.text) - written).keys() - spared)
    if lost := lost or (_lost_lines(excerpt, text, goal) if excerpt.kind == "text" else []):
        raise ToolError(f"The rewrite of {excerpt.path} dropped unrelated code: {listed(lost, 3)}")
    if excerpt.kind == "text" and _repeats(excerpt.text, text):
        raise ToolError(f"The rewrite of {excerpt.path} repeats its lines.")
    if excerpt.kind in ("function", "addition") and (flaw := _flaw(excerpt, text, job)):
        raise ToolError(f"The new {excerpt.name} {flaw}.")
    return excerpt, text


def finished(path: str, old: str, new: str, goal: str) -> str:
    """The file's new text, with a renaming carried through and standard modules imported."""
    if (renamed := RENAME.search(goal)) and renamed[1] in _names(old) - _names(new):
        new = re.sub(rf"\b{renamed[1]}(?=\()", renamed[2], new)
    kind = path.rpartition(".")[2].casefold()
    if (problem := _syntax_error(kind, new)) and not (old and _syntax_error(kind, old)):
        raise ToolError(f"The new {path} does not parse: {problem}")
    if kind != "py" or problem or "import *" in new:
        return new
    imports = {name: _import_of(name, new) for name in sorted(_undefined(new))}
    # What the goal names may be another draft's to define.
    known = {*_undefined(old), *words(goal)}
    if unknown := [name for name, found in imports.items() if not found and name not in known]:
        raise ToolError(f"The new {path} uses {unknown[0]}, which is not defined.")
    return importing(new, list(imports.values()))


def _import_of(name: str, code: str) -> str:
    if name in sys.stdlib_module_names and f"{name}." in code:
        return f"import {name}"
    homes = [it.__name__ for it in USUAL if hasattr(it, name) and f"{name}(" in code]
    return f"from {homes[0]} import {name}" if homes else ""


def essence(path: str, text: str) -> str:
    """The same for two drafts that a test cannot tell apart."""
    with contextlib.suppress(*UNREADABLE), warnings.catch_warnings(action="ignore"):
        return ast.dump(ast.parse(text)) if path.endswith(".py") else text
    return text


@functools.lru_cache(2)  # the old text is asked about with every draft
def _undefined(code: str) -> frozenset[str]:
    """The global names that Python code uses and never binds."""
    try:
        with warnings.catch_warnings(action="ignore"):
            top = symtable.symtable(code, "", "exec")
    except UNREADABLE:
        return frozenset()
    tables = top.get_children()
    for table in tables:
        tables += table.get_children()
    # Looking up a name goes through all the functions, so only those of modules are looked up.
    bound = set(top.get_identifiers()) - sys.stdlib_module_names
    symbols = [*map(top.lookup, set(top.get_identifiers()) - bound)]
    symbols += [it for table in tables for it in table.get_symbols() if it.is_global()]
    bound |= {it.get_name() for it in symbols if it.is_assigned() or it.is_imported()}
    used = {it.get_name() for it in symbols if not it.get_name().startswith("__")}
    return frozenset(used - bound - vars(builtins).keys())


def _syntax_error(kind: str, text: str) -> str:
    try:
        with warnings.catch_warnings(action="ignore"):
            PARSERS.get(kind, str)(text)
    except UNREADABLE as error:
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


def _flaw(excerpt: Excerpt, new: str, job: Job) -> str:
    """The ways in which a function passes a few tests, and is wrong."""
    old, goal = excerpt.text, job.goal
    (taken, ignored), ignored_before = _arguments(new), _arguments(old)[1]
    if taken and ignored == taken and (not old or STUB.search(old)):
        return "ignores its arguments"
    if old and ignored - ignored_before and not re.search(r"\b(ignor|unused)", goal):
        return f"ignores its argument {min(ignored - ignored_before)}"
    if len(UNREACHABLE.findall(new)) > len(UNREACHABLE.findall(old)):
        return "has code that cannot be reached"
    for name in re.findall(r"^\s+(?:let |const |var )?(\w+) = ", new, re.MULTILINE):
        if new.count(name) < 2 and not any(name in it for it in (goal, *excerpt.lines)):
            return f"sets {name}, and never uses it"
    if old.count('"""') > new.count('"""') and "doc" not in goal.casefold():
        return "lacks its docstring"
    lost = {it for it in _literals(old) - _literals(new) if it not in goal}
    if len(lost) > 1 and not STUB.search(old) and not REMOVES.search(goal):
        return f"dropped unrelated code: {listed(sorted(lost), 3)}"
    inputs = _literals(" ".join(it.partition("==")[0] for it in job.tests))
    copied = {it for it in inputs & _literals(new) if it.casefold() not in (old + goal).casefold()}
    if any(re.search(rf"==\s*\W?{re.escape(it)}", new) for it in copied):
        return "tests for the input of a test"
    outputs = _literals(" ".join(it.partition("==")[2] for it in job.tests))
    for number in filter(str.isdigit, outputs - _literals(f"{goal}\n{''.join(excerpt.lines)}")):
        if taken and re.search(RESULT.format(number), new, re.MULTILINE):
            return "returns a number that only a test has"
    return ""


def _literals(code: str) -> set[str]:
    """Words in quotes, and numbers that are not small."""
    found = re.findall(r"""(["'])(\w[\w ]+)\1|(?<![\w.])(\d{2,}|[3-9])\b""", code)
    return {text or number for _, text, number in found}


def _arguments(function: str) -> tuple[set[str], set[str]]:
    """Those that it takes, and those of them that it ignores."""
    found = re.match(r"(?:(?!=>)[^({\n])*\(([^)]*)\)((?s:.*))", function)
    if not found:
        return set(), set()
    listing = re.sub(r"\[.*?]|=\s*([\"']).*?\1", "", found[1]).split(",")
    # A name is the last word before a type or a default.
    taken = {name for it in listing for name in words(re.split("[:=]", it)[0])[-1:]}
    taken -= {"self", "cls", "void"}
    return taken, taken - set(words(re.sub(r'"""(?s:.*?)"""|(?m:^\s*#.*)', "", found[2])))
