"""The commands that a shell line holds."""

import re
import shlex
from collections.abc import Iterator
from functools import cache, lru_cache

import tree_sitter_bash
from msgspec import Struct
from tree_sitter import Language, Node, Parser

from atomic_agent.core.errors import ToolError
from atomic_agent.gate.rules import program

Words = tuple[str, ...]

# A line made of these alone does nothing but run the commands that it spells out.
PLAIN = frozenset(
    {"program", "list", "pipeline", "redirected_statement", "command", "command_name", "comment"}
    | {"word", "number", "string", "string_content", "raw_string", "concatenation"}
)
HARMLESS_REDIRECT = re.compile(rb"[12]?>&[12]|[12&]?>\s*/dev/null")
# Where the grammar and bash could split words differently, or bash would expand them.
DOUBTFUL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]|[^\s]\\\n|\n\\|\\[ \t]*$")
EXPANDS = re.compile(rb"`|\$[({\[\w]")

SHELLS = frozenset({"sh", "bash", "zsh", "dash", "ksh", "fish", "eval", "source", "su", "watch"})
WRAPPERS = frozenset(
    {"sudo", "doas", "env", "command", "builtin", "exec", "time", "timeout", "nice", "nohup"}
    | {"xargs", "find", "setsid", "stdbuf", "ionice", "flock", "busybox", "uv", "uvx", "npx"}
)
MOST = 1000
DEPTH = 4
WRAPPED_WORDS = 64


class Line(Struct, frozen=True):
    commands: tuple[Words, ...]  # as they are spelt
    plain: bool
    reached: tuple[Words, ...]  # with those behind `sudo`, `sh -c` or a pipe into a shell


@cache
def _parser() -> Parser:
    return Parser(Language(tree_sitter_bash.language()))


def syntax(text: str) -> Node:
    return _parser().parse(text.encode(errors="replace")).root_node


@lru_cache(32)
def parse(text: str, depth: int = DEPTH) -> Line:
    root = syntax(text)
    commands, fed = list[Words](), list[str]()
    plain = not root.has_error and not DOUBTFUL.search(text)
    stack, trailing = [root], dict[int, list[Node]]()
    while stack:
        node = stack.pop()
        if node.type == "file_redirect" and HARMLESS_REDIRECT.fullmatch(node.text or b""):
            continue
        plain = plain and node.type in PLAIN
        if node.type in ("word", "string_content") and EXPANDS.search(node.text or b""):
            plain = False
        elif node.type == "command":
            if len(commands) == MOST:
                raise ToolError(f"A line may hold {MOST:,} commands. Put more in a script.")
            words = node.children_by_field_name("name") + node.children_by_field_name("argument")
            commands.append(tuple(map(_word, words + trailing.get(node.end_byte, []))))
        elif node.type == "redirected_statement" and (body := node.child_by_field_name("body")):
            # In `git >out push` the grammar takes `push` for a second file.
            redirects = node.children_by_field_name("redirect")
            files = [it.children_by_field_name("destination") for it in redirects]
            trailing[body.end_byte] = [word for named in files for word in named[1:]]
        elif node.type == "heredoc_body":
            fed.append((node.text or b"").decode())
        elif node.type == "herestring_redirect":
            fed += map(_word, node.named_children)
        stack += reversed(node.named_children)

    reached = [inner for words in commands for inner in _unwrapped(words)]
    scripts = list(_scripts(reached, fed))
    if "\\\n" in text:
        scripts.append(text.replace("\\\n", ""))
    for script in scripts if depth else ():
        reached += parse(script, depth - 1).reached
    return Line(tuple(commands), plain and bool(commands), tuple(dict.fromkeys(reached)))


def _word(node: Node) -> str:
    text = (node.text or b"").decode()
    if node.descendant_count > MOST // 10 or not re.search(r"""['"\\]""", text):
        return text
    if node.type in ("raw_string", "string") and "\\" not in text:
        return text[1:-1]
    try:
        return " ".join(shlex.split(text.replace("$'", "'")))
    except ValueError:
        return text


def _unwrapped(words: Words) -> list[Words]:
    """The command and, since a wrapper's own options are unknown, all that it might run."""
    if words and program(words[0]) in WRAPPERS:
        return [words[index:] for index in range(min(len(words), WRAPPED_WORDS))]
    return [words] if words else []


def _scripts(commands: list[Words], fed: list[str]) -> Iterator[str]:
    """Text that the line may hand to a shell."""
    shells = [words for words in commands if program(words[0]) in SHELLS]
    if not shells:
        return
    yield from fed
    for words in shells + [it for it in commands if program(it[0]) in ("echo", "printf")]:
        arguments = [it.replace("\\n", "\n") for it in words[1:] if not it.startswith("-")]
        yield from dict.fromkeys([*arguments, " ".join(arguments)])
