"""Word, PowerPoint and Excel files as lines of text. Each reader loads its own library."""

import io
from collections.abc import Iterable, Iterator
from typing import Any


def word(data: bytes) -> Iterator[str]:
    import mammoth  # type: ignore[import-untyped]

    from atomic_agent.tools.markup import markdown

    no_picture = mammoth.images.img_element(lambda _: {})
    yield markdown(mammoth.convert_to_html(io.BytesIO(data), convert_image=no_picture).value)


def slides(data: bytes) -> Iterator[str]:
    from pptx import Presentation

    for number, slide in enumerate(Presentation(io.BytesIO(data)).slides, 1):
        lines = [f"[Slide {number}]", *_shapes(slide.shapes)]
        if slide.has_notes_slide and (notes := slide.notes_slide.notes_text_frame):
            lines.append(f"Notes: {notes.text}")
        yield "\n".join(filter(None, lines)).replace("\v", "\n")


def sheets(data: bytes) -> Iterator[str]:
    """Each row that is not empty, after its number. A formula with no saved result is shown."""
    computed, last = _rows(data, results=True), None  # read only as far as there are formulas
    for title, number, row in _rows(data, results=False):
        cells = list(row)
        if any(map(_is_formula, row)):
            results = next(it[2] for it in computed if it[:2] == (title, number))
            cells = [own if it is None else it for own, it in zip(row, results, strict=True)]
        while cells and cells[-1] is None:
            cells.pop()
        if cells:
            yield f"[Sheet {title}]\n" * (title != last) + f"{number} {_row(cells)}"
            last = title


def _is_formula(cell: object) -> bool:
    return str(cell).startswith("=")


def _rows(data: bytes, results: bool) -> Iterator[tuple[str, int, tuple[object, ...]]]:
    import openpyxl  # type: ignore[import-untyped]

    for sheet in openpyxl.load_workbook(
        io.BytesIO(data), read_only=True, data_only=results
    ).worksheets:
        sheet.reset_dimensions()  # the stated size is often wrong, or the largest there is
        for number, row in enumerate(sheet.iter_rows(values_only=True), 1):
            # An array formula is an object with a text.
            yield sheet.title, number, tuple(getattr(cell, "text", cell) for cell in row)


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
