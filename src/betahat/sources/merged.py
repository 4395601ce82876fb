"""Cells of an xlsx sheet that are merged down a column, as a group's name is. fastexcel gives only the top one."""

from __future__ import annotations

import io
import re
import zipfile
from xml.etree.ElementTree import ParseError, fromstring

_MERGE = re.compile(rb'mergeCell ref="([A-Z]{1,3})([1-9][0-9]{0,6}):\1([1-9][0-9]{0,6})"')


def merged_down(content: bytes, sheet: str) -> dict[int, list[tuple[int, int]]]:
    """For each column, the first and last row of each merged run; all counted from 0. Other formats give none."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            link = _attributes(archive.read("xl/workbook.xml"), "name", sheet)["id"]
            target = _attributes(archive.read("xl/_rels/workbook.xml.rels"), "Id", link)["Target"]
            found = _MERGE.findall(archive.read(target[1:] if target.startswith("/") else f"xl/{target}"))
    except (zipfile.BadZipFile, KeyError, ParseError):
        return {}
    runs: dict[int, list[tuple[int, int]]] = {}
    for letters, first, last in found:
        column = sum((letter - ord("@")) * 26**power for power, letter in enumerate(reversed(letters))) - 1
        runs.setdefault(column, []).append((int(first) - 1, int(last) - 1))
    return runs


def _attributes(xml: bytes, name: str, value: str) -> dict[str, str]:
    """Those of the first element that has this one, without their namespaces."""
    elements = fromstring(xml).iter()  # it fetches nothing, and expat bounds the growth of entities
    found = next((element.attrib for element in elements if element.get(name) == value), {})
    return {name.rpartition("}")[2]: text for name, text in found.items()}
