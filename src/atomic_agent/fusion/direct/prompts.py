"""Asking a small model for one piece of code, in the ways that it is measured to manage."""

import json
import os
import re
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from atomic_agent.core.messages import Assistant, Message, User
from atomic_agent.fusion.direct.excerpts import Excerpt, definitions, entire
from atomic_agent.fusion.direct.finding import RENAME, words

SYSTEM = "You are an expert programmer. Reply with the new code in one code block."
LANGUAGES = {".py": "python", ".js": "javascript", ".mjs": "javascript", ".cjs": "javascript"}
LANGUAGES |= {".ts": "typescript", ".rs": "rust", ".rb": "ruby", ".sh": "bash", ".txt": "text"}
ABOVE = 20  # lines shown before a new function
RESHAPES = re.compile(
    r"\b(param|argument|default|signature|option|keyword|type|annotat|doc|comment|async|accept"
    r"|flag|rename)",
    re.IGNORECASE,
)
HEADING = re.compile(r"(?:.*[(,]\n)*.*[:{]\n(?:[ \t]+(?:(\"{3}|'{3})(?s:.*?)\1|(?:#|//).*)\n)*")

# mend: it sees the code. afresh: only the heading, since it tends to copy a bug that it is shown.
Style = Literal["mend", "afresh"]


class Job(Struct, frozen=True):
    goal: str
    tests: Sequence[str] = ()  # their lines
    background: str = ""
    reshapes: bool = False  # the function is to take other arguments
    checked: bool = True  # a check fails now, so that it tells a right draft from a wrong one


def messages(excerpt: Excerpt, job: Job, style: Style) -> list[Message]:
    return [*EXAMPLES, _ask(excerpt, job, style)]


def fence(excerpt: Excerpt) -> str:
    extension = os.path.splitext(excerpt.path)[1].casefold()
    return f"```{LANGUAGES.get(extension, extension[1:])}\n"


def opening(excerpt: Excerpt, job: Job) -> str:
    """What the code has to start with: the model renames and drops what it is not held to."""
    if excerpt.kind in ("text", "addition"):
        return excerpt.opening
    start, goal = re.split(rf"\b{excerpt.name}\b", excerpt.text)[0], job.goal
    if (renamed := RENAME.search(goal)) and renamed[1] == excerpt.name:
        return start + renamed[2]
    if re.search(rf"(?i)\b(remove|delete) (the )?(function |method )?`?{excerpt.name}\b", goal):
        return ""
    if (heading := _heading(excerpt)) and not (job.reshapes or RESHAPES.search(goal)):
        # A line break and the indent after it are one token, which is the model's to write.
        return heading.removesuffix("\n")
    return "" if "async" in goal else start + excerpt.name


def grammar(excerpt: Excerpt, start: str) -> str:
    """The rest of the code block. After a function, the model would go on to try it out."""
    if start == _heading(excerpt).removesuffix("\n") != "":
        first = ""
    else:
        first = r"[^\n]*" if start else r"[^`\n] [^\n]*"
    indented = "\n " in excerpt.text or "\n\t" in excerpt.text
    inner = r'[ \t)\]{}] [^\n]* | "end"'
    line = inner if excerpt.kind == "function" and indented and start else r'"`"? [^`\n] [^\n]*'
    return rf'root ::= {first} ("\n"+ ({line}))* "\n"+ "```"'


def verbatim(text: str) -> str:
    """The grammar of just this text."""
    # GBNF has JSON's escapes, but for these two.
    escaped = {"\\b": "\\u0008", "\\f": "\\u000c"}
    quoted = json.dumps(text, ensure_ascii=False)
    return "root ::= " + re.sub(r"\\.", lambda it: escaped.get(it[0], it[0]), quoted)


def _ask(excerpt: Excerpt, job: Job, style: Style) -> User:
    # What is the same in every draft comes first, where the server's cache serves it.
    parts = [job.background, *_surroundings(excerpt), f"Task for {excerpt.path}: {job.goal}"]
    parts.append("\n".join(["It must pass:", *job.tests]) if job.tests else "")
    if style == "afresh":
        wanted = _heading(excerpt).partition("\n")[0] or excerpt.name
        parts.append(f"Write `{wanted}`." if wanted else "Write the file.")
    else:
        parts.append(f"This code is wrong:\n{fence(excerpt)}{excerpt.text}```")
        parts.append(f"{job.goal}\nWrite the corrected code.")
    return User("\n".join(filter(None, parts)))


def _surroundings(excerpt: Excerpt) -> list[str]:
    """What the code can use."""
    if excerpt.kind == "addition" and excerpt.lines:
        above = "".join(excerpt.lines[max(excerpt.first - ABOVE, 0) : excerpt.first])
        return [f"The file has this code:\n{fence(excerpt)}{above}```"]
    if excerpt.kind != "function":
        return []
    used = set(words(excerpt.text)) - {excerpt.name}
    constants = [
        it.text.strip()
        for it in definitions(Excerpt("", excerpt.lines, 0, len(excerpt.lines)))
        if it.kind == "constant" and it.name in used and len(it.text) < 200
    ]
    return [f"It can use: {'; '.join(constants[:5])}"] if constants else []


def _heading(excerpt: Excerpt) -> str:
    """A function's signature, with its docstring."""
    found = HEADING.match(excerpt.text) if excerpt.kind == "function" else None
    return found[0] if found and found[0] != excerpt.text else ""


def _example(path: str, old: str, job: Job, style: Style, new: str) -> tuple[Message, Message]:
    lines = entire(path, old).lines
    excerpt = Excerpt(path, lines, 0, len(lines), "function")
    return _ask(excerpt, job, style), Assistant(f"{fence(excerpt)}{new}```")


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
        "mend",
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
        "text.py",
        'def pad(text):\n    return text.center(20, ".")\n',
        Job("pad needs a width parameter, 20 by default.", ['assert pad("a", width=3) == ".a."']),
        "mend",
        'def pad(text, width=20):\n    return text.center(width, ".")\n',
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
