"""Reading, searching, writing and editing files."""

import asyncio
import os
import re
from abc import abstractmethod
from collections.abc import MutableMapping
from typing import Generic, TypeVar

from msgspec import Struct

from atomic_agent.core.errors import ToolError
from atomic_agent.core.tool import Context, Intent, Output, Tool, ToolSpec, schema
from atomic_agent.core.workspace import Handle, Workspace, shown, within
from atomic_agent.store.discreet import WITHHELD
from atomic_agent.workspace.reading import as_text

PAGE_LINES = 2000
PAGE_BYTES = 40_000
REWRITE_LIMIT = 4 << 20  # no model has seen all of a larger file
UTF_16 = (b"\xff\xfe", b"\xfe\xff")
# How documents and images start.
MEDIA = (b"%PDF-", b"PK\3\4", b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"RIFF")


def digest(data: bytes) -> str:
    import hashlib

    return hashlib.sha256(data).hexdigest()[:16]


def _require_text(name: str, data: bytes) -> None:
    if data.startswith(UTF_16):
        raise ToolError(f"{name} is UTF-16, which the file tools do not take. Use iconv on it.")
    if b"\0" in data[:8000]:
        raise ToolError(f"{name} is a binary file of {len(data):,} bytes.")


def _place(path: str, workspace: Workspace | Handle) -> tuple[str, tuple[str, ...]]:
    if "\0" in path:
        raise ToolError("A path cannot hold a NUL character.")
    real = workspace.resolve(path)
    return shown(real, workspace.root), (real,)


class ReadArguments(Struct):
    path: str
    offset: int | None = None
    limit: int | None = None


class Read(Tool[ReadArguments]):
    spec = ToolSpec(
        "fs.read",
        "Read a file, PDF, Office document or image. offset (from 1) and limit count lines.",
        schema({"path": "string"}, {"offset": "integer", "limit": "integer"}),
    )
    effect = "read"
    arguments = ReadArguments

    def intent(self, arguments: ReadArguments, workspace: Workspace) -> Intent:
        return Intent("read", *_place(arguments.path, workspace))

    async def run(self, arguments: ReadArguments, context: Context) -> Output:
        data = await context.workspace.read(arguments.path)
        if data is None:
            raise ToolError(f"There is no file {arguments.path}. Find it with fs_search.")
        first, limit = max(arguments.offset or 1, 1), arguments.limit or PAGE_LINES
        if data.startswith(MEDIA) and (output := await _media(arguments.path, data, first, limit)):
            return output
        _require_text(arguments.path, data)
        text, part = _page(data, first, limit)
        _note_seen(context.seen, context.workspace.resolve(arguments.path), data, part)
        return Output(text)


def _note_seen(seen: MutableMapping[str, str], path: str, data: bytes, part: range) -> None:
    """Until all of a file has been read, its digest is followed by how far the reading has come."""
    if len(data) <= REWRITE_LIMIT and seen.get(path) != (whole := digest(data)):
        earlier, _, reached = seen.get(path, "").partition(":")
        if (int(reached) if earlier == whole else 0) in part:
            seen[path] = whole if part.stop == len(data) else f"{whole}:{part.stop}"


async def _media(name: str, data: bytes, first: int, limit: int) -> Output | None:
    from atomic_agent.tools import documents

    if image := documents.as_image(data, name):
        return Output(f"{name} is this image.", images=(image,))
    if documents.is_document(data):
        text, whole = await asyncio.to_thread(documents.document_start, data, name, first + limit)
        return Output(_page(text.encode(errors="replace"), first, limit, whole)[0])
    return None


def _page(data: bytes, first: int, limit: int, whole: bool = True) -> tuple[str, range]:
    """Some lines, with a note on how to go on, and the bytes that they are."""
    if not data:
        return "[The file is empty.]", range(0)
    start = _skip(data, 0, first - 1)
    wanted = _skip(data, start, max(limit, 1))
    end = min(wanted, start + PAGE_BYTES)
    if end < wanted:
        end = data.rfind(b"\n", start, end) + 1 or end
    text = as_text(data[start:end])
    if end < len(data) or not text:
        total = data.count(b"\n") + (not data.endswith(b"\n")) if whole else "more"
        if not text:
            raise ToolError(f"The file ends at line {total}.")
        last = first + text.count("\n") - 1
        if text.endswith("\n"):
            text += f"[Lines {first}-{last} of {total}. Go on with offset {last + 1}.]"
        else:
            text += f"\n[Line {first} of {total} is cut here. Use shell_run for the rest of it.]"
    return text, range(start, end)


def _skip(data: bytes, at: int, lines: int) -> int:
    block = 1 << 16
    while at < len(data) and (inside := data.count(b"\n", at, at + block)) < lines:
        at, lines = at + block, lines - inside
    while lines and at < len(data):
        at, lines = data.find(b"\n", at) + 1, lines - 1
    return min(at, len(data))


class SearchArguments(Struct):
    pattern: str | None = None
    path: str | None = None
    glob: str | None = None


class Search(Tool[SearchArguments]):
    spec = ToolSpec(
        "fs.search",
        "Find lines by regex, or without a pattern list files.",
        schema({}, {"pattern": "string", "path": "string", "glob": "string"}),
    )
    effect = "read"
    arguments = SearchArguments

    def intent(self, arguments: SearchArguments, workspace: Workspace) -> Intent:
        if "\0" in f"{arguments.pattern}{arguments.glob}":
            raise ToolError("A pattern cannot hold a NUL character.")
        path, glob = _narrowed(arguments, workspace)
        name, paths = _place(path, workspace)
        return Intent("read", f"{arguments.pattern or glob or '*'} in {name}", paths)

    async def run(self, arguments: SearchArguments, context: Context) -> Output:
        path, glob = _narrowed(arguments, context.workspace)
        found = await context.workspace.search(path, arguments.pattern or None, glob)
        return Output(found.rstrip("\n") or "No matches.")


def _narrowed(arguments: SearchArguments, workspace: Workspace | Handle) -> tuple[str, str | None]:
    """The folder to search and the glob, which may be spelt from the workspace or from `path`."""
    folder, (real,) = _place(arguments.path or os.curdir, workspace)
    glob = (arguments.glob or "").removeprefix("./")
    if os.path.isabs(glob):
        glob = shown(glob, workspace.root)
    elif "/" in glob and not glob.startswith(("**", "!", folder.partition("/")[0] + "/")):
        glob = f"{folder}/{glob}".removeprefix("./")
    # ripgrep would walk the whole tree for `src/**`, and bring back what is ignored in it.
    split = re.fullmatch(r"([^*?[{!]+)/\*\*(?:/([^/]+))?", glob)
    if split and within(workspace.resolve(split[1]), real):
        return split[1], split[2]
    return folder, glob or None


class PathArguments(Struct):
    path: str


P = TypeVar("P", bound=PathArguments)


class _FileChange(Tool[P], Generic[P]):
    effect = "write"

    @abstractmethod
    def changed(self, arguments: P, old: bytes | None, known: bool) -> bytes:
        """The file's new content. `known`: the model has seen the old one."""

    def intent(self, arguments: P, workspace: Workspace) -> Intent:
        if arguments.path.endswith("/"):
            raise ToolError("Name a file. Its folders are made as they are needed.")
        return Intent("write", *_place(arguments.path, workspace))

    async def _both(self, arguments: P, context: Context) -> tuple[str, bytes | None, bytes, bool]:
        path = context.workspace.resolve(arguments.path)
        old = await context.workspace.read(path)
        known = not old or (len(old) <= REWRITE_LIMIT and context.seen.get(path) == digest(old))
        return path, old, self.changed(arguments, old, known), known

    async def preview(self, arguments: P, context: Context) -> str:
        from atomic_agent.workspace.diff import unified

        path, old, new, _ = await self._both(arguments, context)
        return unified(shown(path, context.workspace.root), old, new)

    async def run(self, arguments: P, context: Context) -> Output:
        path, old, new, known = await self._both(arguments, context)
        name = shown(path, context.workspace.root)
        if new == old:
            return Output(f"{name} already has that content.")
        await context.workspace.write(path, old, new)
        if known:
            context.seen[path] = digest(new)
        return Output(f"{'Created' if old is None else 'Changed'} {name}.")


class WriteArguments(PathArguments):
    content: str


class Write(_FileChange[WriteArguments]):
    spec = ToolSpec(
        "fs.write",
        "Create a file, or replace all of one that you have read.",
        schema({"path": "string", "content": "string"}),
    )
    arguments = WriteArguments

    def changed(self, arguments: WriteArguments, old: bytes | None, known: bool) -> bytes:
        from atomic_agent.tools.editing import rewritten

        if not known:
            raise ToolError(
                f"Not written: {arguments.path} holds text that you have not seen. "
                "Read all of it first, or use fs_edit."
            )
        if old and WITHHELD in arguments.content and WITHHELD.encode() not in old:
            raise ToolError(f"Not written: {WITHHELD} stands for a key. Use fs_edit around it.")
        return rewritten(old, arguments.content)


class EditArguments(PathArguments):
    old: str
    new: str
    all: bool | None = None


class Edit(_FileChange[EditArguments]):
    spec = ToolSpec(
        "fs.edit",
        "Replace exact text in a file. old must match once, unless all.",
        schema({"path": "string", "old": "string", "new": "string"}, {"all": "boolean"}),
    )
    arguments = EditArguments

    def changed(self, arguments: EditArguments, old: bytes | None, known: bool) -> bytes:
        from atomic_agent.tools.editing import edited

        if old is None:
            raise ToolError(f"There is no file {arguments.path}. Create it with fs_write.")
        _require_text(arguments.path, old)
        return edited(old, arguments.old, arguments.new, bool(arguments.all))
