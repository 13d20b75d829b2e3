"""Changing a file's bytes as a model asks, while keeping what the model cannot see."""

import io
import re
from array import array
from collections.abc import Sequence
from itertools import islice

from atomic_agent.core.errors import ToolError
from atomic_agent.workspace.reading import SIZE_LIMIT, as_text

BOM = b"\xef\xbb\xbf"
MOST_PLACES = 1_000_000
LISTED = 10  # of the places that an ambiguous edit matches
WIDEST_INDENT = 200

# A comment that stands in for code, such as "# ... other functions as before".
ELISION = re.compile(
    rb"^[ \t]*(?:#|//|/\*|<!--|--|\{/\*)[^\n]{0,80}?"
    rb"(?:\.\.\.|\xe2\x80\xa6|\brest of\b|\b(?:as before|unchanged|remains? the same|omitted)\b"
    rb"|\bexisting (?:code|functions|methods)\b)[^\n]*",
    re.IGNORECASE | re.MULTILINE,
)


def _encoded(text: str, like: bytes) -> bytes:
    """The text with the line ends that `like` mostly has."""
    data = text.removeprefix("\ufeff").encode()
    if not data.isascii() and not _is_utf8(like):
        raise ToolError("That file is not UTF-8, so only ASCII text can be put in it safely.")
    data = data.replace(b"\r\n", b"\n")
    if b"\n" in data and b"\r" in like and 2 * like.count(b"\r\n") > like.count(b"\n"):
        return data.replace(b"\n", b"\r\n")
    return data


def _is_utf8(data: bytes) -> bool:
    try:
        return data.isascii() or bool(data.decode())
    except UnicodeDecodeError:
        return False


def rewritten(old: bytes | None, content: str) -> bytes:
    if not old:
        return content.encode()
    if not _is_utf8(old):
        raise ToolError("That file is not UTF-8, and a rewrite would damage it. Use fs_edit.")
    new = (BOM if old.startswith(BOM) else b"") + _encoded(content, old)
    if len(new) < 0.8 * len(old):
        for found in ELISION.finditer(new):
            if found[0].strip() not in old:
                raise ToolError(
                    f'Not written: "{as_text(found[0].strip())}" stands in for text that would '
                    "be lost. Use fs_edit for the part that changes, or write the whole file."
                )
    return new


def edited(data: bytes, old: str, new: str, every: bool) -> bytes:
    """Replace exact text. Only line ends and a BOM may differ: a near match could be wrong."""
    wanted = old.removeprefix("\ufeff").replace("\r\n", "\n").encode()
    if not wanted:
        raise ToolError("`old` is empty. Quote the text to replace, or use fs_write.")
    starts, ends = _places(data, wanted, MOST_PLACES + 1 if every else LISTED + 1)
    if not starts:
        raise ToolError(f"`old` is not in the file. {_hint(data, wanted)}")
    if len(starts) > 1 and not every:
        lines = ", ".join(str(data.count(b"\n", 0, at) + 1) for at in starts[:LISTED])
        count = f"over {LISTED}" if len(starts) > LISTED else len(starts)
        raise ToolError(
            f"`old` is in {count} places (lines {lines}). Quote more, or set all to true."
        )
    replacement = _encoded(new, data)
    size = len(data) + len(starts) * (len(replacement) - len(wanted))
    if len(starts) > MOST_PLACES or size > SIZE_LIMIT:
        raise ToolError(
            f"An edit changes at most {MOST_PLACES:,} places, and leaves at most "
            f"{SIZE_LIMIT >> 20} MiB. Use shell_run."
        )
    result, source, done = io.BytesIO(), memoryview(data), 0
    for start, end in zip(starts, ends, strict=True):
        before = data[max(start - WIDEST_INDENT, 0) : start].rpartition(b"\n")[2]
        if before.isspace() and _misaligned(old, new, before.decode()):
            raise ToolError(f"`old` leaves out indentation. {_hint(data, wanted)}")
        result.writelines((source[done:start], replacement))
        done = end
    result.write(source[done:])
    return result.getvalue()


def _places(data: bytes, wanted: bytes, most: int) -> tuple[Sequence[int], Sequence[int]]:
    """Where the text starts and where it ends, each time, with either kind of line end."""
    starts, ends = array("q"), array("q")
    pattern = re.compile(rb"\r?\n".join(map(re.escape, wanted.split(b"\n"))))
    for found in islice(pattern.finditer(data), most):
        starts.append(found.start())
        ends.append(found.end())
    return starts, ends


def _misaligned(old: str, new: str, indent: str) -> bool:
    """Whether `new`, put in after `indent`, would be out of line with the text around it."""
    own = old[: len(old) - len(old.lstrip(" \t"))]
    if new[:1] in (" ", "\t") and len(new) - len(new.lstrip(" \t")) > len(own):
        return True
    rest = [line for line in new.split("\n")[1:] if line.strip()]
    return "\n" not in old.strip() and bool(rest) and not rest[0].startswith(indent + own)


def _hint(data: bytes, wanted: bytes) -> str:
    first = next((line.strip() for line in wanted.split(b"\n") if line.strip()), b"")
    at = data.find(first) if first else -1
    if at < 0:
        return "Read the file, and copy the text exactly."
    start = data.rfind(b"\n", 0, at) + 1
    lines = data[start : start + 2000].split(b"\n")[: min(wanted.count(b"\n") + 2, 20)]
    number = data.count(b"\n", 0, start) + 1
    return f"Copy it exactly. From line {number} the file has:\n" + as_text(b"\n".join(lines))
