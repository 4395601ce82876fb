"""What fastexcel does not tell of a sheet: merged cells, hidden rows, formulas without values, the origin of dates."""

from __future__ import annotations

import io
import re
import struct
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from xml.etree.ElementTree import ParseError, fromstring

from betahat.errors import DataError

_MERGE = re.compile(rb'mergeCell ref="([A-Z]{1,3})([1-9][0-9]{0,6}):\1([1-9][0-9]{0,6})"')
_CORNER = re.compile(rb'dimension ref="\w+:([A-Z]{1,3})([0-9]{1,7})"')
_FILLED = re.compile(rb'c r="([A-Z]{1,3})([0-9]{1,7})"[^>]*(?<!/)>(?!</)')
_FORMULA = re.compile(rb'<c r="([A-Z]{1,3})([0-9]{1,7})"([^>]*)><f\b[^>]*?(?:/>|>[^<]*</f>)(?:<v>([^<]*))?')
_HIDDEN = re.compile(rb'row (?=[^>]*hidden="(?:1|true)")[^>]*?\br="([0-9]+)"')
_ODS_TAG = re.compile(rb"<table:(table-row|table-cell|covered-table-cell)([ />][^>]*)")
# Records of an xls file: a worksheet's BOF; a ROW; MERGEDCELLS; and DATEMODE, when it is set.
_XLS_SHEET = b"\x09\x08\x10\x00\x00\x06\x10\x00"
_XLS_ROW = re.compile(rb"\x08\x02\x10\x00(..).{10}(.)\x01", re.DOTALL)
_XLS_MERGES = re.compile(rb"\xe5\x00(?=(.{4}))", re.DOTALL)
_XLS_FROM_1904 = b"\x22\x00\x02\x00\x01\x00"
_MOST_EMPTY_CELLS = 50_000_000
_MOST_ROWS = 1 << 20


@dataclass
class SheetDetails:
    """Rows and columns count from 0."""

    hidden: list[int] = field(default_factory=list)
    merged: dict[int, list[tuple[int, int]]] = field(default_factory=lambda: defaultdict(list))
    """For each column, the first and last row of each run that is merged down it."""
    uncomputed: dict[int, list[int]] = field(default_factory=lambda: defaultdict(list))
    """For each column, the rows of formulas that were saved without their values."""
    is_chart: bool = False


def sheet_details(content: bytes, sheets: Sequence[str], sheet: str, subject: str) -> SheetDetails:
    """Of an xlsx, ods or xls workbook. `subject` starts the message if the sheet is too large to load."""
    if not content.startswith(b"PK"):
        parts = content.split(_XLS_SHEET)[1:]
    elif book := _member(content, "xl/workbook.xml"):
        link = _attributes(book, "name", sheet).get("id", "")
        target = _attributes(_member(content, "xl/_rels/workbook.xml.rels"), "Id", link).get("Target", "")
        xml = _member(content, target[1:] if target.startswith("/") else f"xl/{target}")
        _check_extent(xml, subject)
        return _of_xlsx(xml, b'fullCalcOnLoad="1"' in book)
    else:
        parts = _member(content, "content.xml").split(b"<table:table ")[1:]
    read = _of_ods if content.startswith(b"PK") else _of_xls
    return read(parts[sheets.index(sheet)]) if len(parts) == len(sheets) else SheetDetails()


def _of_xlsx(xml: bytes, calculated_on_opening: bool) -> SheetDetails:
    details = SheetDetails(is_chart=b"<chartsheet" in xml[:1000])
    details.hidden += [int(number) - 1 for number in _HIDDEN.findall(xml)] if b"hidden=" in xml else []
    for letters, first, last in _MERGE.findall(xml):
        details.merged[_number(letters) - 1].append((int(first) - 1, int(last) - 1))
    # openpyxl gives a formula no value, and XlsxWriter gives each a 0.
    formulas = _FORMULA.findall(xml) if b"<f" in xml else []
    are_stand_ins = calculated_on_opening and all(value == b"0" for *_, value in formulas)
    for letters, row, attributes, value in formulas:
        if are_stand_ins or not (value or b't="str"' in attributes):
            details.uncomputed[_number(letters) - 1].append(int(row) - 1)
    return details


def _of_ods(xml: bytes) -> SheetDetails:
    def count(tag: bytes, name: bytes) -> int:
        found = re.search(rb'table:number-%s="([0-9]{1,7})"' % name, tag) if name in tag else None
        return int(found[1]) if found else 1

    details, row, height, column = SheetDetails(), 0, 0, 0
    for kind, tag in _ODS_TAG.findall(xml) if b":visibility=" in xml or b"rows-spanned=" in xml else ():
        if kind == b"table-row":
            row, height, column = row + height, count(tag, b"rows-repeated"), 0
            if b'visibility="collapse"' in tag or b'visibility="filter"' in tag:
                details.hidden += range(row, min(row + height, _MOST_ROWS))
            continue
        if (span := count(tag, b"rows-spanned")) > 1 and count(tag, b"columns-spanned") == 1:
            details.merged[column].append((row, row + span - 1))
        column += count(tag, b"columns-repeated")
    return details


def _of_xls(records: bytes) -> SheetDetails:
    details = SheetDetails([int.from_bytes(row, "little") for row, flags in _XLS_ROW.findall(records) if flags[0] & 32])
    for found in _XLS_MERGES.finditer(records):
        size, count = struct.unpack("<HH", found[1])
        ranges = records[found.end(1) : found.end(1) + 8 * count]
        if size == 2 + 8 * count == 2 + len(ranges):  # or the mark is a chance among other bytes
            for first, last, left, right in struct.iter_unpack("<4H", ranges):
                if left == right:
                    details.merged[left].append((first, last))
    return details


def counts_from_1904(content: bytes) -> bool:
    if content.startswith(b"PK"):
        return bool(re.search(rb'date1904="(?:1|true)"', _member(content, "xl/workbook.xml")))
    return _XLS_FROM_1904 in content


def _member(content: bytes, name: str) -> bytes:
    """Empty if the archive lacks it or is damaged, which fastexcel then reports."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return archive.read(name)
    except (zipfile.BadZipFile, zlib.error, KeyError):
        return b""


def _check_extent(xml: bytes, subject: str) -> None:
    """A sheet is loaded as a full rectangle, so one stray cell far away would take all memory."""
    corner = _CORNER.search(xml, 0, 10_000)
    if not corner or _number(corner[1]) * int(corner[2]) <= _MOST_EMPTY_CELLS:
        return
    filled, height, right = 0, 0, b"A"  # the stated corner also counts cells that have only a format
    for cell in _FILLED.finditer(xml):
        filled, height, right = filled + 1, max(height, int(cell[2])), max(right, cell[1], key=lambda x: (len(x), x))
    if _number(right) * height - filled > max(_MOST_EMPTY_CELLS, 4 * filled):
        raise DataError(
            f"{subject} reaches to column {right.decode()} and row {height:,}, but is nearly all empty. "
            "Delete the stray cells, or name the sheet that has the data."
        )


def _number(letters: bytes) -> int:
    return int(sum((letter - ord("@")) * 26**power for power, letter in enumerate(reversed(letters))))


def _attributes(xml: bytes, name: str, value: str) -> dict[str, str]:
    """Those of the first element that has this one, without their namespaces."""
    try:
        elements = fromstring(xml).iter()  # it fetches nothing, and expat bounds the growth of entities
    except ParseError:
        return {}
    found = next((element.attrib for element in elements if element.get(name) == value), {})
    return {name.rpartition("}")[2]: text for name, text in found.items()}
