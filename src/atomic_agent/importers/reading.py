"""Reading the kinds of file that several agents keep."""

import contextlib
import json
import os
import re
import sqlite3
import sys
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime
from functools import partial
from typing import IO, Any

import msgspec

from atomic_agent.core.errors import AgentError
from atomic_agent.importers.records import Kind, Part, Record, Secret, Server, Skill
from atomic_agent.importers.secrets import is_secret, strays
from atomic_agent.knowledge.paths import entries, listing, resolved
from atomic_agent.knowledge.skills import skill_files

TEXT_LIMIT = 64 << 20  # bytes of a file that is read whole, or of one record
JSON5_LIMIT = 200_000  # characters: its parser is slow, and only people write it
ENV_LINE = re.compile(
    r"""^[ \t]*(?:export[ \t]+)?(\w+)[ \t]*=[ \t]*(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|(.*))""", re.M
)

Json = dict[str, Any]
Records = Iterator[Record]


def files(folder: str, *endings: str, depth: int = 0) -> Iterator[str]:
    """Those with one of these endings, in and `depth` levels under a folder, each only once."""
    seen = set()
    level = [folder]
    for _ in range(depth + 1):
        # One that cannot be listed is yielded, so that reading it gets it named in the report.
        yield from (it for it in level if os.path.isdir(it) and not os.access(it, os.R_OK))
        found = [it for place in level for it in resolved(place, os.path.realpath(place))]
        level = []
        for entry, real in found:
            if entry.name[0] != "." and real not in seen:
                seen.add(real)
                if entry.is_dir() and entry.name != "node_modules":
                    level.append(entry.path)
                elif entry.name.lower().endswith(endings) and entry.is_file():
                    yield entry.path


def folders(folder: str) -> list[str]:
    return [it.path for it in listing(folder) if it.name[0] != "." and it.is_dir()]


def named(folder: str, *names: str) -> list[str]:
    """Those of these files that exist, in any letter case."""
    here = entries(folder)
    return [it.path for name in names if (it := here.get(name.lower())) and it.is_file()]


def part(kind: Kind, path: str, read: Callable[..., Iterable[Record]], *more: Any) -> Records:
    """What `read(path, *more)` yields, if there is such a file."""
    if os.path.isfile(path) or os.path.isdir(path):
        info = os.stat(path)
        yield Part(kind, path, partial(read, path, *more), f"{info.st_size} {info.st_mtime_ns}")


def config(path: str, read: Callable[..., Iterable[Record]], *more: Any) -> Records:
    """What `read(its content, *more)` yields. Its secrets are learnt even if it is broken."""
    yield from secrets_in(path)
    yield from part("file", path, lambda path: read(document(path), *more))


def secrets_in(path: str) -> Records:
    with contextlib.suppress(OSError):
        if os.path.isfile(path) and os.path.getsize(path) <= TEXT_LIMIT:
            with open(path, encoding="utf-8", errors="replace") as file:
                yield from strays(file.read())


def text(path: str) -> str:
    if os.path.getsize(path) > TEXT_LIMIT:
        raise AgentError(f"It is over {TEXT_LIMIT >> 20} MiB.")
    with open(path, encoding="utf-8-sig") as file:
        return file.read()


def document(path: str) -> Json:
    """TOML, YAML, or JSON that may be JSON5."""
    content, kind = text(path), os.path.splitext(path)[1][1:].upper()
    if not content.strip():
        return {}
    if kind in ("YAML", "YML"):
        import yaml

        parse: Callable[[str], Any] = yaml.safe_load
    else:
        parse = tomllib.loads if kind == "TOML" else _json
    try:
        found = parse(content)
        found = _storable(found) if "\\ud" in content.lower() else found
    except Exception as error:  # the parser's own message may quote a key
        where = re.search(r"(?:line |<string>:)(\d+)", str(error))
        raise AgentError(
            f"It is not valid {kind}{f' at line {where[1]}' if where else ''}."
        ) from None
    return {"": found} if isinstance(found, list) else table(found)


def _json(content: str) -> Any:
    try:
        return json.loads(content)
    except ValueError:
        if len(content) > JSON5_LIMIT:
            raise
        import json5

        return json5.loads(content)


def table(value: Any, *keys: str) -> Json:
    """The table at these keys. Anything else there counts as an empty one."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def tables(value: Any) -> list[Json]:
    """The tables in a list, or among a table's values."""
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else []
    return [it for it in items if isinstance(it, dict)]


def switched_off(value: Any) -> bool:
    return str(value).lower() in ("false", "no", "off", "0")


def lines(path: str) -> Iterator[Json]:
    """The records of a JSONL file. A torn line is passed over."""
    good = bad = 0
    with _opened(path) as file, contextlib.suppress(EOFError):
        while line := file.readline(TEXT_LIMIT + 1):
            if found := record(_within_limit(line)):
                good += 1
                yield found
            elif line.strip():
                bad += 1
    if bad and not good:
        raise AgentError("None of its lines is a JSON record.")


def record(data: bytes | str) -> Json:
    try:
        return table(msgspec.json.decode(data))
    except (ValueError, RecursionError):
        pass
    try:  # a BOM, or half a character where JavaScript has cut a string
        loose = json.loads(data.decode("utf-8-sig", "replace") if isinstance(data, bytes) else data)
        return table(_storable(loose))
    except (ValueError, RecursionError):
        return {}


def _storable(value: Any) -> Any:
    """Without half characters, which an escape can spell."""
    return json.loads(json.dumps(value, ensure_ascii=False, default=str).encode(errors="replace"))


def unpacked(data: bytes) -> bytes:
    """One record that was compressed with Zstandard."""
    return _within_limit(zstd().ZstdDecompressor().decompress(data, TEXT_LIMIT + 1))


def _within_limit(data: bytes) -> bytes:
    if len(data) > TEXT_LIMIT:
        raise AgentError(f"One of its records is over {TEXT_LIMIT >> 20} MiB.")
    return data


def _opened(path: str) -> IO[bytes]:
    opened: IO[bytes] = zstd().open(path) if path.endswith(".zst") else open(path, "rb")  # noqa: SIM115
    return opened


def zstd() -> Any:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return zstd


def rows(
    database: sqlite3.Connection, name: str, rest: str = "", *values: object, columns: str = "*"
) -> Iterator[Json]:
    """All columns, since they vary by version, and nothing if this version has no such table."""
    if database.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [name]).fetchone():
        yield from database.execute(f"SELECT {columns} FROM {name} {rest}", values)


def stamps(database: sqlite3.Connection, name: str, order: str) -> dict[str, str]:
    """For each conversation in a table of messages, what changes whenever one is added."""
    columns = f"session_id, count(*) || ' ' || max({order}) AS stamp"
    found = rows(database, name, "GROUP BY session_id", columns=columns)
    return {row["session_id"]: row["stamp"] for row in found}


def moment(value: Any) -> float:
    """Seconds, from ISO text, seconds or milliseconds. 0 if it is none of them."""
    try:
        if isinstance(value, str) and not value.isdigit():
            seconds = datetime.fromisoformat(value).timestamp()
        else:
            seconds = float(value) / (1000 if float(value) > 1e11 else 1)
    except (ValueError, TypeError, OverflowError):
        return 0.0
    return seconds if 0 < seconds < 1e11 else 0.0  # a later time could not be shown


def words(content: Any) -> str:
    """The text of a message's content, which is a string or a list of blocks."""
    if isinstance(content, str):
        return content
    blocks = tables(content if isinstance(content, list) else [content])
    said = "\n".join(it["text"] for it in blocks if isinstance(it.get("text"), str))
    return said or (
        "[image]" if any("image" in str(it.get("type")).lower() for it in blocks) else ""
    )


def live_branch(parents: Mapping[str, str | None]) -> list[str]:
    """The ids from the root to the last entry. A lost parent stands for the entry before."""
    order = list(parents)
    before = dict(zip(order[1:], order, strict=False))
    chain: dict[str, None] = {}
    at = order[-1] if order else None
    while at and at not in chain:
        chain[at] = None
        parent = parents[at]
        at = parent if parent is None or parent in parents else before.get(at)
    return list(chain)[::-1]


def skills(*places: str) -> Records:
    for place in places:
        yield from map(Skill, skill_files(place, 5))


def servers(listed: Json) -> Records:
    return (Server(str(name), table(fields)) for name, fields in listed.items())


def variables(values: Json) -> Records:
    for name, value in values.items():
        if isinstance(value, str) and value:
            yield Secret(name, value, "key" if is_secret(name, value) else "setting")


def dotenv(path: str) -> Records:
    def read(path: str) -> Records:
        found = ENV_LINE.findall(text(path))
        return variables(
            {
                name: re.sub(r'\\(["\\])', r"\1", double)
                or single
                or re.sub(r"(^|\s)#.*", "", bare).strip()
                for name, double, single, bare in found
            }
        )

    yield from part("file", path, read)
    for other in listing(os.path.dirname(path)):
        if other.name.startswith(".env"):  # its backups too
            yield from secrets_in(other.path)
