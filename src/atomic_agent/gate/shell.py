"""The commands that a shell line holds."""

import shlex
from functools import cache

import tree_sitter_bash
from msgspec import Struct
from tree_sitter import Language, Node, Parser

# A line made of these alone does nothing but run the commands that it spells out.
PLAIN = frozenset(
    {"program", "list", "pipeline", "command", "command_name", "comment"}
    | {"word", "number", "string", "string_content", "raw_string", "concatenation"}
)


class Line(Struct, frozen=True):
    commands: tuple[tuple[str, ...], ...]
    plain: bool


@cache
def _parser() -> Parser:
    return Parser(Language(tree_sitter_bash.language()))


def parse(text: str) -> Line:
    root = _parser().parse(text.encode()).root_node
    commands, plain, stack = [], not root.has_error, [root]
    while stack:
        node = stack.pop()
        plain = plain and node.type in PLAIN
        if node.type == "command":
            words = node.children_by_field_name("name") + node.children_by_field_name("argument")
            commands.append(tuple(map(_word, words)))
        stack += node.named_children
    return Line(tuple(commands), plain and bool(commands))


def _word(node: Node) -> str:
    text = (node.text or b"").decode()
    try:
        return " ".join(shlex.split(text))
    except ValueError:
        return text
