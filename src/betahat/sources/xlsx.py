"""What fastexcel does not tell of a sheet: merged cells, hidden rows, the origin of dates, its size before loading."""

from __future__ import annotations

import io
import re
import zipfile
import zlib
from xml.etree.ElementTree import ParseError, fromstring

from betahat.errors import DataError

_MERGE = re.compile(rb'mergeCell ref="([A-Z]{1,3})([1-9][0-9]{0,6}):\1([1-9][0-9]{0,6})"')
_CORNER = re.compile(rb'dimension ref="\w+:([A-Z]{1,3})([0-9]{1,7})"')
_FILLED = re.compile(rb'c r="([A-Z]{1,3})([0-9]{1,7})"[^>]*(?<!/)>(?!</)')
_HIDDEN = re.compile(rb'row (?=[^>]*hidden="(?:1|true)")[^>]*?\br="([0-9]+)"')
_FROM_1904 = re.compile(rb'date1904="(?:1|true)"')
_XLS_FROM_1904 = b"\x22\x00\x02\x00\x01\x00"
"""The DATEMODE record of an xls file, when it is set."""
_MOST_EMPTY_CELLS = 50_000_000


def sheet_xml(content: bytes, sheet: str) -> bytes:
    """Empty for a workbook of another format."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            link = _attributes(archive.read("xl/workbook.xml"), "name", sheet)["id"]
            target = _attributes(archive.read("xl/_rels/workbook.xml.rels"), "Id", link)["Target"]
            return archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
    except (zipfile.BadZipFile, zlib.error, KeyError, ParseError):
        return b""


def merged_down(xml: bytes) -> dict[int, list[tuple[int, int]]]:
    """For each column, the first and last row of each run that is merged down it; all counted from 0."""
    runs: dict[int, list[tuple[int, int]]] = {}
    for letters, first, last in _MERGE.findall(xml):
        runs.setdefault(_number(letters) - 1, []).append((int(first) - 1, int(last) - 1))
    return runs


def hidden_rows(xml: bytes) -> list[int]:
    """Counted from 0."""
    return [int(number) - 1 for number in _HIDDEN.findall(xml)] if b"hidden=" in xml else []


def counts_from_1904(content: bytes) -> bool:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return bool(_FROM_1904.search(archive.read("xl/workbook.xml")))
    except (zipfile.BadZipFile, zlib.error, KeyError):
        return not content.startswith(b"PK") and _XLS_FROM_1904 in content


def check_extent(xml: bytes, subject: str) -> None:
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
    elements = fromstring(xml).iter()  # it fetches nothing, and expat bounds the growth of entities
    found = next((element.attrib for element in elements if element.get(name) == value), {})
    return {name.rpartition("}")[2]: text for name, text in found.items()}
