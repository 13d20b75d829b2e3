"""Reading, searching, writing and editing files."""

import asyncio
import os
from abc import abstractmethod
from typing import Generic, TypeVar

from msgspec import Struct

from atomic_agent.core.errors import ToolError
from atomic_agent.core.tool import Context, Intent, Output, Tool, ToolSpec, schema
from atomic_agent.core.workspace import Workspace, shown
from atomic_agent.store.discreet import WITHHELD

PAGE_LINES = 2000
PAGE_BYTES = 40_000
# How documents and images start.
MEDIA = (b"%PDF-", b"PK\3\4", b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"RIFF")


def digest(data: bytes) -> str:
    import hashlib

    return hashlib.sha256(data).hexdigest()[:16]


def _place(path: str, workspace: Workspace) -> tuple[str, tuple[str, ...]]:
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
        if b"\0" in data[:8000]:
            raise ToolError(f"{arguments.path} is a binary file of {len(data):,} bytes.")
        context.seen[context.workspace.resolve(arguments.path)] = digest(data)
        return Output(page(data, first, limit))


async def _media(name: str, data: bytes, first: int, limit: int) -> Output | None:
    from atomic_agent.tools import documents

    if image := documents.as_image(data, name):
        return Output(f"{name} is this image.", images=(image,))
    if documents.is_document(data):
        text = await asyncio.to_thread(documents.document_text, data, name)
        return Output(page(text.encode(errors="replace"), first, limit))
    return None


def page(data: bytes, first: int, limit: int) -> str:
    if not data:
        return "[The file is empty.]"
    start = _skip(data, 0, first - 1)
    wanted = _skip(data, start, max(limit, 1))
    end = min(wanted, start + PAGE_BYTES)
    if end < wanted:
        end = data.rfind(b"\n", start, end) + 1 or end
    text = data[start:end].decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
    if end == len(data) and text:
        return text
    total = data.count(b"\n") + (not data.endswith(b"\n"))
    if not text:
        raise ToolError(f"The file has only {total} lines.")
    if not text.endswith("\n"):
        return f"{text}\n[Line {first} of {total} is cut here. Use shell_run for the rest of it.]"
    last = first + text.count("\n") - 1
    return f"{text}[Lines {first}-{last} of {total}. Go on with offset {last + 1}.]"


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
        name, paths = _place(arguments.path or ".", workspace)
        return Intent("read", f"{arguments.pattern or arguments.glob or '*'} in {name}", paths)

    async def run(self, arguments: SearchArguments, context: Context) -> Output:
        found = await context.workspace.search(
            arguments.path or os.curdir, arguments.pattern or None, arguments.glob
        )
        # ripgrep's order varies from run to run, which would hide a repeat.
        lines = found.splitlines()
        if not any(line.startswith("[") for line in lines):
            lines.sort(key=lambda line: line.partition(":")[0])
        return Output("\n".join(lines) or "No matches.")


class PathArguments(Struct):
    path: str


P = TypeVar("P", bound=PathArguments)


class _FileChange(Tool[P], Generic[P]):
    effect = "write"

    @abstractmethod
    def changed(self, arguments: P, old: bytes | None, known: bool) -> bytes:
        """The file's new content. `known`: the model has seen the old one."""

    def intent(self, arguments: P, workspace: Workspace) -> Intent:
        return Intent("write", *_place(arguments.path, workspace))

    async def _both(self, arguments: P, context: Context) -> tuple[str, bytes | None, bytes, bool]:
        path = context.workspace.resolve(arguments.path)
        old = await context.workspace.read(path)
        known = not old or context.seen.get(path) == digest(old)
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
                f"Not written: {arguments.path} holds text that you have not seen. Read it first."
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
        return edited(old, arguments.old, arguments.new, bool(arguments.all))
