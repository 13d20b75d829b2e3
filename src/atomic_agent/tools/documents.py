"""PDF and Office documents as text, and images as images."""

import io
import logging
import re
import warnings
import zipfile
from collections.abc import Callable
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


@lru_cache(maxsize=1)  # a long document is read a page at a time
def document_text(data: bytes, name: str) -> str:
    try:
        if len(data) > SIZE_LIMIT:
            raise ToolError(f"A document may be at most {SIZE_LIMIT >> 20} MiB.")
        reader = _office(data)
        with needs("web"), warnings.catch_warnings(action="ignore"):
            return (reader or _pdf_text)(data)
    except AgentError:
        raise
    except Exception as error:  # these parsers fail in every way
        raise ToolError(f"{name} is damaged or has a password: {line(str(error), 200)}") from None


def _office(data: bytes) -> Callable[[bytes], str] | None:
    try:
        parts = zipfile.ZipFile(io.BytesIO(data)).infolist()
    except zipfile.BadZipFile:
        return None
    reader = next((OFFICE[it.filename] for it in parts if it.filename in OFFICE), None)
    if reader and sum(part.file_size for part in parts) > SIZE_LIMIT:
        raise ToolError(f"A document may be at most {SIZE_LIMIT >> 20} MiB, unpacked.")
    return reader


def _pdf_text(data: bytes) -> str:
    import pypdf

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # it would write over the front end
    pages = [page.extract_text().strip() for page in pypdf.PdfReader(io.BytesIO(data)).pages]
    if not any(pages):
        raise ToolError("That PDF holds no text. It may be a scan, which needs OCR first.")
    return "\n".join(f"[Page {number}]\n{text}" for number, text in enumerate(pages, 1))
