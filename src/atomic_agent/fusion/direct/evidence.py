"""What a failing check asks for, as a few lines of its tests."""

import ast
import contextlib
import os
import re
import shlex

from atomic_agent.fusion.direct.finding import MOST_FILES, read_all, words
from atomic_agent.fusion.roles import Desk
from atomic_agent.fusion.verdict import TEST

ASSERTION = re.compile(r"(?:assert|expect)\w*[ !(.]|\braises\(|\bt\.(?:Error|Fatal)")
PLACE = re.compile(r'(?<![\w./-])([\w./-]+\.\w+)(?::|", line )(\d+)')
ERROR = re.compile(r"^(?:E +)?(.*(?:Error|error|xpected|want)\b.*)", re.MULTILINE)
SETUP = re.compile(r"(?:const |let |var )?(?:self\.)?(\w+)(?: = |\.\w+\()")
OTHER_ARGUMENTS = re.compile(
    r"unexpected keyword argument|positional arguments? but|required positional"
    r"|too (many|few) arguments|\b(?i:add|give|new|optional|takes?|accepts?)\b[^.\n]*"
    r"\b(parameter|argument)\b(?! but)"
)
UNITTEST = {"Equal": "{} == {}", "True": "{}", "False": "not {}", "IsNone": "{} is None"}
MOST = 4  # assertions


async def tests(desk: Desk, output: str) -> list[str]:
    """The assertions that fail and others like them, each after its setup. Or else the error."""
    commands = re.findall(r"^\$ (.*)", output, re.MULTILINE)
    sources, failing = [_inline(output)], []
    failing += [it for it in sources[0] if ASSERTION.search(it)]
    for path, number in PLACE.findall(output)[:MOST_FILES]:
        if TEST.search(path) or any(os.path.basename(path) in it for it in commands):
            for file in await read_all(desk, [path]):
                sources.append(lines := [it.strip() for it in file.lines])
                failing += filter(ASSERTION.search, lines[int(number) - 1 : int(number)])
    printed = [it.lstrip("> ") for it in output.splitlines() if not it.startswith(("$", "E "))]
    failing = failing or [it for it in printed if ASSERTION.match(it)]
    called = {name for it in failing for name in re.findall(r"(?<!assert\.)\b(\w+)\(", it)}
    called = {it for it in called if not re.match("assert|expect|len$|raises$", it)}
    alike = [it for lines in sources for it in lines if ASSERTION.search(it)]
    subjects = called or set(words(" ".join(failing))) - {"assert", "self"}
    alike = [it for it in alike if subjects & set(words(it))]
    chosen = list(dict.fromkeys([*failing[:2], *alike, *failing]))[:MOST]
    found = []
    for it in chosen:
        lines = next((lines for lines in [*sources, printed] if it in lines), [it])
        at = lines.index(it)
        # pytest prints the parameters of a case above its source.
        found += _setup(it, lines[max(at - 8, 0) : at]) or _setup(it, printed)[:1]
        found += [it, f"    {''.join(lines[at + 1 : at + 2])}"] if it[-1] in ":{(" else [it]
    return [_plain(it)[:240] for it in dict.fromkeys(found)] or ERROR.findall(output)[-1:]


def _inline(output: str) -> list[str]:
    """The statements of a test that the command itself holds."""
    found = re.match(r"""\$ [^\n]*? -[ce] ('[^']*'(?:"'"'[^']*')*|"(?:\\.|[^"\\])*")""", output)
    code = shlex.split(found[1])[0] if found else ""
    return [it.strip() for it in re.split(r"[;\n]", code)]


def _setup(assertion: str, before: list[str]) -> list[str]:
    used = set(words(assertion)) - {"self", "assert", "pytest"}
    return [it for it in before if (found := SETUP.match(it)) and found[1] in used][-4:]


def _plain(line: str) -> str:
    """A small model knows `assert` best."""
    if found := re.match(rf"self\.assert({'|'.join(UNITTEST)})\(", line):
        with contextlib.suppress(SyntaxError, ValueError, IndexError):
            call = ast.parse(line, mode="eval").body
            arguments = map(ast.unparse, getattr(call, "args", ()))
            return f"assert {UNITTEST[found[1]].format(*arguments)}"
    return line
