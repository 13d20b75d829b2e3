"""Word, PowerPoint and Excel files as text. Each reader loads its own library."""

import io
from collections.abc import Iterable, Iterator
from typing import Any


def word(data: bytes) -> str:
    import mammoth  # type: ignore[import-untyped]
    from markdownify import markdownify

    no_picture = mammoth.images.img_element(lambda _: {})
    page = mammoth.convert_to_html(io.BytesIO(data), convert_image=no_picture).value
    plain = {"escape_underscores": False, "escape_asterisks": False}
    return markdownify(page, heading_style="ATX", table_infer_header=True, **plain)  # type: ignore[arg-type]


def slides(data: bytes) -> str:
    from pptx import Presentation

    lines = []
    for number, slide in enumerate(Presentation(io.BytesIO(data)).slides, 1):
        lines += [f"[Slide {number}]", *_shapes(slide.shapes)]
        if slide.has_notes_slide and (notes := slide.notes_slide.notes_text_frame):
            lines.append(f"Notes: {notes.text}")
    return "\n".join(filter(None, lines)).replace("\v", "\n")


def sheets(data: bytes) -> str:
    """Each row that is not empty, after its number. A formula with no saved result is shown."""
    written = list(_rows(data, results=False))
    formulas = any(str(cell).startswith("=") for _, _, row in written for cell in row)
    lines, last = [], None
    for (title, number, row), (_, _, results) in zip(
        written, _rows(data, results=True) if formulas else written, strict=True
    ):
        cells = [
            own if result is None else result for own, result in zip(row, results, strict=True)
        ]
        while cells and cells[-1] is None:
            cells.pop()
        if cells:
            lines += [f"[Sheet {title}]"] * (title != last) + [f"{number} {_row(cells)}"]
            last = title
    return "\n".join(lines)


def _rows(data: bytes, results: bool) -> Iterator[tuple[str, int, tuple[object, ...]]]:
    import openpyxl  # type: ignore[import-untyped]

    for sheet in openpyxl.load_workbook(
        io.BytesIO(data), read_only=True, data_only=results
    ).worksheets:
        sheet.reset_dimensions()  # the stated size is often wrong, or the largest there is
        for number, row in enumerate(sheet.iter_rows(values_only=True), 1):
            yield sheet.title, number, row


def _shapes(shapes: Iterable[Any]) -> Iterator[str]:
    for shape in shapes:
        if shape.has_text_frame:
            yield shape.text_frame.text
        elif getattr(shape, "has_table", False):
            yield from (_row(cell.text for cell in row.cells) for row in shape.table.rows)
        else:
            yield from _shapes(getattr(shape, "shapes", ()))


def _row(cells: Iterable[object]) -> str:
    texts = ("" if it is None else " ".join(str(it).split()).replace("|", r"\|") for it in cells)
    return f"| {' | '.join(texts)} |"
