"""Asking a small model for one piece of code, in the ways that it is measured to manage."""

import json
import os
import re
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from atomic_agent.core.messages import Assistant, Message, User
from atomic_agent.core.model import Request
from atomic_agent.fusion.direct.excerpts import Excerpt, definitions, entire
from atomic_agent.fusion.direct.finding import RENAME, words

SYSTEM = "You are an expert programmer. Reply with the new code in one code block."
LANGUAGES = {".py": "python", ".js": "javascript", ".mjs": "javascript", ".cjs": "javascript"}
LANGUAGES |= {".ts": "typescript", ".rs": "rust", ".rb": "ruby", ".sh": "bash", ".txt": "text"}
SHORT = 8  # lines of a function that may be written afresh; a longer one would lose something
ABOVE = 20  # lines shown before a new function
RESHAPES = re.compile(
    r"\b(param|argument|default|signature|option|keyword|type|annotat|doc|comment|async|accept|rename)",
    re.IGNORECASE,
)
HEADING = re.compile(r'(?:.*[(,]\n)*.*[:{]\n(?:[ \t]+(?:"""(?s:.*?)"""|(?:#|//).*)\n)*')

SWAPS = [
    it.split()
    for it in ("+ - * / // %", "< <= > >= == !=", "=== !==", "= += -= *=", "and or", "&& ||")
]
SWAPS += [it.split() for it in ("0 1 2", "True False", "true false", "min max", "any all")]
SWAPPABLE = re.compile(r"(?<= )[-+*/%<>=!&|]+(?= )|(?<![\w.])\w+\b(?!\.)")
MOST_BLANKS = 4

# mend: it sees the code and its failing test. edit: the code alone, since a test also misleads.
# afresh: only the heading, since a small model tends to copy the bug that it is shown.
# blanks: the same, but the grammar holds it to the old code in all but a few operators.
Style = Literal["mend", "edit", "afresh", "blanks"]
FIRST_TRIES: tuple[Style, ...] = ("mend", "edit", "blanks", "afresh")
LATER_TRIES: tuple[Style, ...] = ("mend", "blanks", "edit", "afresh")


class Job(Struct, frozen=True):
    goal: str
    failing: Sequence[str] = ()  # lines of tests
    background: str = ""


def request(excerpt: Excerpt, job: Job, number: int) -> Request:
    """The request for an excerpt's draft of that number, from 0."""
    later = number - len(FIRST_TRIES)
    style = FIRST_TRIES[number] if later < 0 else LATER_TRIES[later % len(LATER_TRIES)]
    temperature = 0.0 if later < 0 else 0.7 if style == "afresh" else 1.0
    body = excerpt.text[len(_heading(excerpt)) :]
    if excerpt.kind == "addition" or not excerpt.lines:
        style, temperature = "afresh", 0.7 if number else 0.0
    elif (style == "blanks" and not (_heading(excerpt) and _blanks(excerpt))) or (
        style == "afresh" and (excerpt.kind != "function" or body.count("\n") > SHORT)
    ):
        style, temperature = "edit", 0.8
    code = _skeleton(excerpt, number // 4) if style == "blanks" else _free(excerpt, job.goal)
    opening = _literal(f"```{_language(excerpt)}\n")
    return Request(
        SYSTEM,
        [*EXAMPLES, _ask(excerpt, job, style)],
        grammar=f'root ::= {opening} {code} "```"',
        max_output=len(excerpt.text) // 2 + (300 if excerpt.lines else 1000),
        temperature=temperature,
    )


def _free(excerpt: Excerpt, goal: str) -> str:
    more = "" if excerpt.kind == "line" else r'(("`"? [^`\n] [^\n]*)? "\n")*'
    return rf'{_literal(_opening(excerpt, goal))} [^`\n] [^\n]* "\n" {more}'


def _blanks(excerpt: Excerpt) -> list[tuple[re.Match[str], list[str]]]:
    """Where a slip of one token may lie, and what could stand there."""
    text = excerpt.text
    return [
        (found, options)
        for found in SWAPPABLE.finditer(text, len(_heading(excerpt)))
        for options in SWAPS
        # A variable's first assignment cannot be anything else.
        if found[0] in options and not (found[0] == "=" and _sets_first(text[: found.start()]))
    ]


def _sets_first(before: str) -> bool:
    name = "".join(re.findall(r"\w+", before.rpartition("\n")[2])[-1:])
    return len(re.findall(rf"\b{name}\b", before)) < 2


def _skeleton(excerpt: Excerpt, turn: int) -> str:
    """The old code with a few blanks. After the first turn there is one, and it has to change."""
    blanks, parts, at = _blanks(excerpt), [], 0
    if turn:
        found, options = blanks[(turn - 1) % len(blanks)]
        blanks = [(found, [it for it in options if it != found[0]])]
    for found, options in blanks[:MOST_BLANKS]:
        choice = " | ".join(map(_literal, options))
        parts += [_literal(excerpt.text[at : found.start()]), f"({choice})"]
        at = found.end()
    return " ".join([*parts, _literal(excerpt.text[at:])])


def _literal(text: str) -> str:
    # GBNF has JSON's escapes, but for these two.
    escaped = {"\\b": "\\u0008", "\\f": "\\u000c"}
    quoted = json.dumps(text, ensure_ascii=False)
    return re.sub(r"\\.", lambda it: escaped.get(it[0], it[0]), quoted)


def _ask(excerpt: Excerpt, job: Job, style: Style) -> User:
    # What is the same in every draft comes first, where the server's cache serves it.
    parts = [job.background, f"Task for {excerpt.path}: {job.goal}"]
    tests = "\n".join(job.failing)
    if style in ("afresh", "blanks"):
        used = set(words(excerpt.text)) - {excerpt.name}
        constants = [
            it.text.strip()
            for it in definitions(Excerpt("", excerpt.lines, 0, len(excerpt.lines)))
            if it.kind == "constant" and it.name in used and len(it.text) < 200
        ]
        parts.append(f"It can use: {'; '.join(constants[:5])}" if constants else "")
        wanted = _heading(excerpt).strip() or excerpt.name
        if excerpt.kind == "addition" and excerpt.lines:
            above = "".join(excerpt.lines[max(excerpt.first - ABOVE, 0) : excerpt.first])
            parts.append(f"It follows this code:\n```{_language(excerpt)}\n{above}```")
        parts.append(tests and f"It must pass:\n{tests}")
        parts.append(f"Write `{wanted}`." if wanted else "Write the file.")
    else:
        parts.append(f"This code is wrong:\n```{_language(excerpt)}\n{excerpt.text}```")
        parts.append(f"It fails:\n{tests}" if tests and style == "mend" else "")
        parts.append(f"{job.goal}\nWrite the corrected code.")
    return User("\n".join(filter(None, parts)))


def _heading(excerpt: Excerpt) -> str:
    """A function's signature, with its docstring."""
    found = HEADING.match(excerpt.text) if excerpt.kind == "function" else None
    return found[0] if found and found[0] != excerpt.text else ""


def _opening(excerpt: Excerpt, goal: str) -> str:
    """What the reply has to start with: the model renames and drops what it is not held to."""
    if excerpt.kind in ("text", "line", "addition"):
        return excerpt.opening
    start = re.split(rf"\b{excerpt.name}\b", excerpt.text)[0]
    if (renamed := RENAME.search(goal)) and renamed[1] == excerpt.name:
        return start + renamed[2]
    if re.search(rf"(?i)\b(remove|delete) (the )?(function |method )?`?{excerpt.name}\b", goal):
        return ""
    if (heading := _heading(excerpt)) and not RESHAPES.search(goal):
        return heading
    return "" if "async" in goal else start + excerpt.name


def _language(excerpt: Excerpt) -> str:
    extension = os.path.splitext(excerpt.path)[1].casefold()
    return LANGUAGES.get(extension, extension[1:])


def _example(path: str, old: str, job: Job, style: Style, new: str) -> tuple[Message, Message]:
    lines = entire(path, old).lines
    excerpt = Excerpt(path, lines, 0, len(lines), "function")
    return _ask(excerpt, job, style), Assistant(f"```{_language(excerpt)}\n{new}```")


EXAMPLES = (
    *_example(
        "shapes.py",
        "def perimeter(width, height):\n    return width + height\n",
        Job("perimeter should count all four sides.", ["assert perimeter(2, 3) == 10"]),
        "mend",
        "def perimeter(width, height):\n    return 2 * (width + height)\n",
    ),
    *_example(
        "names.py",
        "def longest(names):\n    pass\n",
        Job("longest should return the longest name.", ['assert longest(["a", "bc"]) == "bc"']),
        "afresh",
        "def longest(names):\n    return max(names, key=len)\n",
    ),
    *_example(
        "users.js",
        "function label(user) {\n  return user.name;\n}\n",
        Job('Make label return "guest" when there is no user.'),
        "edit",
        'function label(user) {\n  if (!user) {\n    return "guest";\n  }\n'
        "  return user.name;\n}\n",
    ),
    *_example(
        "tags.py",
        'def tag(text):\n    return text.rstrip(".")\n',
        Job("tag should also use capitals.", ['assert tag("new.") == "NEW"']),
        "mend",
        'def tag(text):\n    return text.rstrip(".").upper()\n',
    ),
    *_example(
        "numbers.py",
        "def positives(numbers):\n    found = []\n    for number in numbers:\n"
        "        if number >= 0:\n            found.append(number)\n    return found\n",
        Job("positives wrongly keeps zero. Fix it.", ["assert positives([0, 4]) == [4]"]),
        "mend",
        "def positives(numbers):\n    found = []\n    for number in numbers:\n"
        "        if number > 0:\n            found.append(number)\n    return found\n",
    ),
)
