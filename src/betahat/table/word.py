"""Pages and tables as Word documents, ruled as a journal rules them."""

from __future__ import annotations

import io
from pathlib import Path
from typing import Any

from betahat.errors import LimitError, missing_extra
from betahat.table.cells import Excerpt, code_terms, excerpt, printable
from betahat.table.page import Block, Code, Facts, Page, Tabular
from betahat.table.paper import GUTTER, SetColumn, set_table, text_width

try:
    import docx
    from docx.enum.style import WD_STYLE_TYPE
    from docx.enum.table import WD_TABLE_ALIGNMENT
    from docx.enum.text import WD_ALIGN_PARAGRAPH
    from docx.oxml import OxmlElement
    from docx.oxml.ns import qn
    from docx.shared import Pt, RGBColor
except ImportError:
    raise missing_extra("Saving as .docx", "word") from None

_LINE = 450  # points, which both A4 and Letter have between margins of an inch
_SIZES = (11, 10, 9, 8)
_SLACK = 1.14  # where Times is absent a wider type stands in for it, and numbers must still not wrap
_ONE_PAGE = 40  # rows
_MOST_CELLS = 50_000
_HEAVY, _LIGHT = 8, 4  # rules, in eighths of a point
_SIDES = {"left": WD_ALIGN_PARAGRAPH.LEFT, "centre": WD_ALIGN_PARAGRAPH.CENTER, "right": WD_ALIGN_PARAGRAPH.RIGHT}


def write_word(block: Block, path: Path) -> None:
    document = docx.Document()
    document.core_properties.author = document.core_properties.comments = ""
    document.sections[0].left_margin = document.sections[0].right_margin = Pt(72)
    styles = document.styles
    normal, caption = styles["Normal"], styles["Caption"]
    normal.font.name, normal.font.size = "Times New Roman", Pt(11)
    normal.paragraph_format.space_after, normal.paragraph_format.line_spacing = Pt(4), 1
    caption.font.size, caption.font.color.rgb = Pt(11), RGBColor(0, 0, 0)
    caption.paragraph_format.space_before, caption.paragraph_format.space_after = Pt(10), Pt(4)
    caption.paragraph_format.keep_with_next = True
    for name, size in [*((f"Table Text {size}", size) for size in _SIZES), ("Table Note", 9)]:
        style = styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
        style.base_style, style.font.size = normal, Pt(size)
        style.paragraph_format.space_before = style.paragraph_format.space_after = Pt(1)
    _add(document, block)
    packed = io.BytesIO()  # so that a full disk is an ordinary OSError
    document.save(packed)
    path.write_bytes(packed.getbuffer())


def _add(document: Any, block: Block) -> None:
    if isinstance(block, str):
        if block:
            document.add_paragraph(printable(block))
    elif isinstance(block, Code):
        for terms in code_terms(block):
            font = document.add_paragraph().add_run(" ".join(terms)).font
            font.name, font.size = "Courier New", Pt(9)
    elif isinstance(block, Facts):
        for name, text in block.pairs:
            paragraph = document.add_paragraph()
            paragraph.paragraph_format.left_indent, paragraph.paragraph_format.first_line_indent = Pt(96), Pt(-96)
            paragraph.add_run(f"{printable(name).strip()}\t").bold = True
            paragraph.add_run(printable(text))
    elif isinstance(block, Page):
        if block.title:
            document.add_paragraph(style="Caption").add_run(printable(block.title)).font.size = Pt(12)
        for inner in block.blocks:
            _add(document, inner)
    else:
        _add_table(document, block)


def _add_table(document: Any, table: Tabular) -> None:
    if len(table) * len(table.columns) > _MOST_CELLS:
        raise LimitError(f"A table for Word may have {_MOST_CELLS:,} cells, and this has more. Save it as .xlsx.")
    seen = excerpt(table, whole=True)
    setting = set_table(seen, [_LINE / size for size in _SIZES], _width)
    if table.title:
        document.add_paragraph(printable(table.title), "Caption")
    for place, part in enumerate(setting.parts):
        if place:
            document.add_paragraph()  # or Word would join the two
        _add_part(document, part, seen, _SIZES[setting.size])
    for note in table.notes or [""]:
        document.add_paragraph(printable(note), "Table Note")


def _width(text: str, figure: bool) -> float:
    return text_width(text) * _SLACK


def _add_part(document: Any, part: list[SetColumn], seen: Excerpt, size: int) -> None:
    count = len(part[0].cells.texts)
    # Spare room goes to the columns, since a table reads best at the width of its notes; but not too much of it.
    spare = min(_LINE / size - sum(column.width + GUTTER for column in part), 4 * len(part))
    widths = [Pt(size * (column.width + GUTTER + max(spare, 0) / len(part))) for column in part]
    grid = document.add_table(count + 1, len(part))
    grid.autofit, grid.alignment = False, WD_TABLE_ALIGNMENT.LEFT
    margins = _element("tblCellMar")
    margins.extend(_element(side, w=int(size * GUTTER * 10), type="dxa") for side in ("left", "right"))
    grid._tbl.tblPr.insert_element_before(margins, "w:tblLook")
    for column, width in zip(grid.columns, widths, strict=True):
        column.width = width
    style = document.styles[f"Table Text {size}"].style_id
    for row, line in enumerate(grid.rows, -1):  # the header is row -1
        line._tr.get_or_add_trPr().extend(map(_element, ["cantSplit", *["tblHeader"] * (row < 0)]))
        above = _HEAVY if row < 0 else _LIGHT * (row in seen.rules)
        below = _HEAVY if row == count - 1 else _LIGHT * (row < 0)
        for cell, column, width in zip(line.cells, part, widths, strict=True):
            cell.width = width
            _rule(cell, above, below, heading=row < 0)
            paragraph, cells = cell.paragraphs[0], column.cells
            paragraph._p.style = style  # by name, python-docx would search the styles for each cell
            text, shift = (cells.name, 0.0) if row < 0 else (cells.texts[row], column.shifts[row])
            paragraph.add_run(text if cells.side == "left" else text.strip())
            layout = paragraph.paragraph_format
            layout.alignment = _SIDES[cells.side]
            if shift:
                setattr(layout, "right_indent" if shift > 0 else "left_indent", Pt(abs(shift) * size))
            if row < 0 or row in seen.with_next or count <= _ONE_PAGE:
                layout.keep_with_next = True


def _rule(cell: Any, above: int, below: int, heading: bool) -> None:
    rules = [_element(side, val="single", sz=size) for side, size in (("top", above), ("bottom", below)) if size]
    if rules:
        borders = _element("tcBorders")
        borders.extend(rules)
        cell._tc.get_or_add_tcPr().extend([borders, *[_element("vAlign", val="bottom")] * heading])


def _element(name: str, **attributes: object) -> Any:
    """python-docx has no calls for borders, margins or repeated headers."""
    return OxmlElement(f"w:{name}", {qn(f"w:{key}"): str(value) for key, value in attributes.items()})
