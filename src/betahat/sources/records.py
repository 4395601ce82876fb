"""Lines into cells: a quick proof that a block is regular, and a forgiving splitter for those that are not."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from betahat.sources.options import ALIGNED

Bits = NDArray[np.uint64]
"""One bit for each byte of a block, lowest first."""

_NEWLINE, _RETURN, _QUOTE = b'\n\r"'
_CACHE_BYTES = 1 << 18
_GAP = re.compile(r"\s{2,}|\t")
_ONE, _TOP = np.uint64(1), np.uint64(63)


class Record(NamedTuple):
    line: int
    """Where it starts, counting from 0."""
    cells: list[str]
    broken: bool = False
    """Whether it opens a quotation that it does not close."""


def split(lines: Sequence[str], separator: str, quotes: bool) -> Iterator[Record]:
    """The records in these lines. A space as the separator stands for any run of blanks."""
    if separator == ALIGNED:
        lines, separator = [_GAP.sub("\t", line.strip()) for line in lines], "\t"
    elif separator == " ":
        lines = [line.strip().replace("\t", " ") + "\n" for line in lines]
    csv.field_size_limit(max(csv.field_size_limit(), 1 << 24))
    reader = csv.reader(
        lines, delimiter=separator, skipinitialspace=True, strict=True, quotechar='"' if quotes else None
    )
    start = 0
    while start < len(lines):
        try:
            for cells in reader:
                yield Record(start, cells)
                start = reader.line_num
            return
        except csv.Error:
            yield _mended(start, lines[start], separator) if reader.line_num == start + 1 else Record(start, [], True)
            start = reader.line_num


def _mended(number: int, line: str, separator: str) -> Record:
    """Text after a closing quote, or R's backslash before an inner one, is harmless within one line."""
    escape = "\\" if '\\"' in line else None
    try:
        rows = list(csv.reader([line, ""], delimiter=separator, skipinitialspace=True, escapechar=escape))
    except csv.Error:
        rows = []
    return Record(number, rows[0]) if len(rows) == 2 else Record(number, [], True)


def regular_rows(data: bytes, separator: str, width: int, quotes: bool) -> int | None:
    """The number of records, if each has `width` cells, none is empty, and quotes only enclose whole cells.

    polars checks none of this for the columns that it skips, and pads a short row without a word. `data` ends a line.
    """
    if separator == " " and (data.startswith(b" ") or any(odd in data for odd in (b"  ", b"\n ", b" \n", b" \r"))):
        return None
    values = np.frombuffer(data, np.uint8)
    separators = _where(values, ord(separator))
    ends = np.concatenate([np.flatnonzero(piece == _NEWLINE) + start for start, piece in _cached_pieces(values)])
    if quotes and _QUOTE in data:
        marks = _where(values, _QUOTE)
        inside = _running_parity(marks)
        edges = separators | marks | _where(values, _NEWLINE)
        after_edge = (edges << _ONE) | np.concatenate(([_ONE], edges[:-1] >> _TOP))
        edges |= _where(values, _RETURN)
        before_edge = (edges >> _ONE) | np.concatenate((edges[1:] << _TOP, [_ONE]))
        if inside[-1] >> _TOP or (marks & (inside & ~after_edge | ~inside & ~before_edge)).any():
            return None
        separators &= ~inside
        ends = ends[(inside[ends >> 6] >> (ends & 63).astype(np.uint64)) & _ONE == 0]
    words = ends >> 6
    later_in_word = np.bitwise_count(separators[words] >> (ends & 63).astype(np.uint64))
    before_end = np.cumsum(np.bitwise_count(separators), dtype=np.int64)[words] - later_in_word
    if not np.array_equal(before_end, np.arange(1, len(ends) + 1) * (width - 1)):
        return None
    lengths = np.diff(ends, prepend=-1) - (values[ends - 1] == _RETURN)
    return len(ends) if width == 1 or lengths.min() > width else None


def _cached_pieces(values: NDArray[np.uint8]) -> Iterator[tuple[int, NDArray[np.uint8]]]:
    return ((start, values[start : start + _CACHE_BYTES]) for start in range(0, len(values), _CACHE_BYTES))


def _where(values: NDArray[np.uint8], byte: int) -> Bits:
    bits = np.zeros((len(values) + 63) // 64 * 8, np.uint8)
    for start, piece in _cached_pieces(values):
        packed = np.packbits(piece == byte, bitorder="little")
        bits[start // 8 : start // 8 + len(packed)] = packed
    return bits.view("<u8")


def _running_parity(bits: Bits) -> Bits:
    """Each bit xor all before it: set from an opening quote up to its closing one."""
    parity = bits.copy()
    for shift in (1, 2, 4, 8, 16, 32):
        parity ^= parity << np.uint64(shift)
    parity[1:] ^= -np.bitwise_xor.accumulate(parity[:-1] >> _TOP)
    return parity
