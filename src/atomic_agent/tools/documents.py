"""PDF and Office documents as text, and images as images."""

import io
import logging
import math
import re
import threading
import warnings
import zipfile
from collections.abc import Callable, Iterator
from functools import lru_cache

from atomic_agent.core.errors import AgentError, ToolError
from atomic_agent.core.extras import needs
from atomic_agent.core.messages import Image
from atomic_agent.core.text import line
from atomic_agent.tools import office

IMAGE_LIMIT = 3_750_000  # in base64, the 5 MB that every provider takes
SIZE_LIMIT = 100 << 20  # unpacked
IMAGES = {
    rb"\x89PNG\r\n": "image/png",
    rb"\xff\xd8\xff": "image/jpeg",
    rb"GIF8[79]a.{0,20}?\0": "image/gif",
    rb"RIFF....WEBP": "image/webp",
}
# The part that each kind has, and its reader.
OFFICE = {
    "word/document.xml": office.word,
    "ppt/presentation.xml": office.slides,
    "xl/workbook.xml": office.sheets,
}


def as_image(data: bytes, name: str) -> Image | None:
    kind = next((it for start, it in IMAGES.items() if re.match(start, data, re.DOTALL)), None)
    if kind and len(data) > IMAGE_LIMIT:
        raise ToolError(f"{name} is an image of over {IMAGE_LIMIT:,} bytes. Read a smaller copy.")
    return Image(kind, data) if kind else None


def is_document(data: bytes) -> bool:
    return data.startswith(b"%PDF-") or _office(data) is not None


def document_text(data: bytes, name: str) -> str:
    return document_start(data, name, math.inf)[0]


def document_start(data: bytes, name: str, lines: float) -> tuple[str, bool]:
    """Its text, read only until there are more than so many lines; and whether that is all."""
    if len(data) > SIZE_LIMIT:
        raise ToolError(f"A document may be at most {SIZE_LIMIT >> 20} MiB.")
    with _one_at_a_time, needs("web"), warnings.catch_warnings(action="ignore"):
        try:
            return _reading(data).until(lines)
        except Exception as error:  # these parsers fail in every way
            _reading.cache_clear()
            if isinstance(error, AgentError | ModuleNotFoundError):
                raise
            problem = line(str(error), 200)
            raise ToolError(f"{name} is damaged or has a password: {problem}") from None


class _Reading:
    def __init__(self, data: bytes) -> None:
        self._rest = (_office(data) or _pdf_pages)(data)
        self._pieces: list[str] = []
        self._lines = 0

    def until(self, lines: float) -> tuple[str, bool]:
        while self._lines <= lines and (piece := next(self._rest, None)) is not None:
            self._pieces.append(piece)
            self._lines += piece.count("\n") + 1
        return "\n".join(self._pieces), self._lines <= lines


_reading = lru_cache(maxsize=1)(_Reading)  # a long document is asked for a page at a time
_one_at_a_time = threading.Lock()


def _office(data: bytes) -> Callable[[bytes], Iterator[str]] | None:
    try:
        parts = zipfile.ZipFile(io.BytesIO(data)).infolist()
    except zipfile.BadZipFile:
        return None
    reader = next((OFFICE[it.filename] for it in parts if it.filename in OFFICE), None)
    if reader and sum(part.file_size for part in parts) > SIZE_LIMIT:
        raise ToolError(f"A document may be at most {SIZE_LIMIT >> 20} MiB, unpacked.")
    return reader


def _pdf_pages(data: bytes) -> Iterator[str]:
    import pypdf

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # it would write over the front end
    blank = True
    for number, page in enumerate(pypdf.PdfReader(io.BytesIO(data)).pages, 1):
        text = page.extract_text().strip()
        blank = blank and not text
        yield f"[Page {number}]\n{text}"
    if blank:
        raise ToolError("That PDF holds no text. It may be a scan, which needs OCR first.")
