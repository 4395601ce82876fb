"""Whether a row's numbers are the sum, or the mean, of other rows'."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[Any]
Outline = tuple[float, float, float]
"""A column's least and greatest values, and its sum; which is NaN where it is not worth taking."""
LONG = 20_000
"""Totals are looked for only near the ends of more rows than this."""
_CUT = np.arange(1, 11)
"""How many rows a block of statistics may have."""


@np.errstate(all="ignore")
def is_geometric(column: Numbers, row: int, towards: int) -> bool:
    """Whether a row carries on a series such as 1, 2, 4, 8 or 3, 5, 8, 13, where every value is such a sum."""
    run = (column[row:] if 0 < towards - row < 2 else column[row::-1])[:5].astype(np.float64)
    ratios = run[:-1] / run[1:]
    return len(run) == 5 and bool(ratios.min() > 1.2 and ratios.max() < 1.05 * ratios.min())


@np.errstate(all="ignore")
def outlined(columns: Sequence[Numbers], every_row: bool = True) -> list[Outline]:
    if len(columns[0]) <= 2000:  # each call to NumPy then costs more than its work
        block = np.array(columns, np.float64)
        sums = np.add.reduce(block, 1).tolist()
        sums = np.nansum(block, 1).tolist() if math.isnan(sum(sums)) else sums
        return list(zip(np.fmin.reduce(block, 1).tolist(), np.fmax.reduce(block, 1).tolist(), sums, strict=True))
    outlines = []
    for column in columns:
        is_long = len(column) > LONG
        sample = column[:: len(column) // 1024].copy() if is_long and not every_row else column
        summed = not is_long or towers(column, 0) or towers(column, -1)
        total = np.add.reduce(column, dtype=np.float64) if summed else math.nan
        total = np.nansum(column, dtype=np.float64) if summed and math.isnan(total) else total
        outlines.append((float(np.fmin.reduce(sample)), float(np.fmax.reduce(sample)), float(total)))
    return outlines


def towers(column: Numbers, row: int, reach: int = 50) -> bool:
    """Whether the first or the last value is several times any within reach of it."""
    near = column[1:reach] if row == 0 else column[-reach:-1]
    return bool(abs(float(column[row])) / 4 > np.fmax.reduce(np.abs(near)))


def may_be_sum(first: Sequence[float]) -> bool:
    a, b, c, d, e = *first[:4], first[4] if len(first) > 4 else math.inf
    return not (a < 0.995 * (b + c) and b < 0.995 * (c + d) and c < 0.995 * (d + e))


def runs(column: Numbers, first: Sequence[float], step: int) -> Iterator[tuple[int, NDArray[np.intp]]]:
    """Rows that are about the sum of a run of rows next to them. Where there are subtotals, one is near an end:
    `first` has the values at the top, or with a `step` of -1 those from the bottom up."""
    for row, value in enumerate(first[:3]):
        total, count = 0.0, 0
        for part in first[row + 1 :]:
            total, count = total + (part if part > 0 else 0), count + 1
            if total > 0.995 * value:
                break
        else:
            if not 0 < value < 1e300 or len(first) == len(column):
                continue
            reach = int(min(100 * value / total if total else LONG, len(column)))
            with np.errstate(all="ignore"):
                sums = np.fmax(column[::step][row + 1 : row + reach], 0).cumsum(dtype=np.float64)
            count = int(np.abs(sums - value).argmin()) + 1
            total = float(sums[count - 1])
        if count > 1 and abs(total - value) < (0.005 if round(value, 6) == value else 1e-5) * value:
            places = np.arange(row, row + count + 1)
            places = places if step == 1 else len(column) - 1 - places
            yield int(places[0]), places[1:]


@np.errstate(all="ignore")
def running_totals(column: Numbers) -> list[tuple[int, NDArray[np.intp]]]:
    """The last row, if any, that is about the sum of all above it."""
    misses = np.abs(np.nancumsum(column, dtype=np.float64) / column - 2)
    return [(row, np.arange(row)) for row in np.flatnonzero(misses < 0.005)[-1:].tolist()]


@np.errstate(all="ignore")
def match(total: float, parts: Numbers) -> tuple[bytes, float, float] | None:
    """If the parts add up to the total, but for rounding: their proportions, the chance of so near a miss, and the
    ratio of the total to the largest part."""
    digits = 6 if parts.dtype == np.float32 else 12
    parts = parts[np.isfinite(parts) & (parts != 0)].astype(np.float64)
    if len(parts) < 2 or not abs(parts.sum() - total) < 0.01 * abs(total):
        return None
    largest = float(np.abs(parts).max())
    scale = np.float64(10) ** (digits - math.ceil(math.log10(max(largest, abs(total)))))
    steps = np.rint(np.append(parts, total) * scale).astype(np.int64)
    steps //= max(np.gcd.reduce(steps), 1)  # in units of the last digit shown
    miss = abs(int(steps[:-1].sum() - steps[-1]))
    if miss > math.sqrt(len(parts)) or not steps[-1]:
        return None
    return steps.tobytes(), (2 * miss + 1) / abs(int(steps[-1])), abs(total) / largest


def appended_mean(columns: Sequence[Numbers], outlines: Sequence[Outline]) -> tuple[int, int] | None:
    """A row near the end that is, in every column, the mean of the rows above; and how many rows those are.

    It may be the first, second or third of a block of statistics. A design's centre point is no such row, since its
    response is not the mean.
    """
    first, (low, high, total) = columns[0], outlines[0]
    if len(columns) < 2 or not abs(total) + high - low < 1e300:
        return None
    size = len(first) - np.count_nonzero(first != first)
    bottom = first[::-1][: min(max(size - 5, 0), len(_CUT))]
    means = (total - np.add.accumulate(bottom, dtype=np.float64)) / (size - _CUT[: len(bottom)])
    for last, place in zip(*(abs(means[:, None] - bottom) < 1e-6 * (high - low)).nonzero(), strict=True):
        row, rows = len(first) - 1 - int(place), len(first) - 1 - int(last)
        if 0 <= row - rows < 3 and all(_is_mean(one[row], one[:rows]) for one in columns):
            return (row, rows) if _tell(columns, row, rows) > 1 else None
    return None


@np.errstate(all="ignore")
def _is_mean(value: float, others: Numbers) -> bool:
    others = others[np.isfinite(others)].astype(np.float64)
    return len(others) > 0 and bool(abs(value - others.mean()) <= 1e-6 * np.ptp(others))


@np.errstate(all="ignore")
def _tell(columns: Sequence[Numbers], row: int, rows: int) -> int:
    """How many columns could not have their mean in this row by design: they vary freely, and have it nowhere else."""
    gaps = (np.abs(column[:rows] - np.float64(column[row])) for column in columns)
    return sum(len(np.unique(gap)) > 4 and bool(np.nanmin(gap) > 1e-6 * np.nanmax(gap)) for gap in gaps)
