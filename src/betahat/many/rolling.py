"""Summaries of overlapping windows, by adding alone: a value that has left a window leaves no rounding in it.

Neighbouring windows share a core of rows. Each is then the core, a running sum leftwards from it, and one rightwards.
The core's mean is their origin, so that it too depends on no row outside any of them.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.linalg.doubled import Doubled, rounded, zeros_like
from betahat.many.spans import Spans, ranges
from betahat.many.sums import Chunk, Columns, Numbers, Sums, centred_sums

_LONGEST_WING = 1 << 12


@np.errstate(all="ignore")
def window_sums(columns: Columns, precise: bool, spans: Spans) -> Sums:
    chunk = Chunk.of(columns, spans, precise, overlapping=True)
    numbers, full = chunk.numbers, chunk.stops > chunk.starts
    starts, stops = chunk.starts[full], chunk.stops[full]
    # Cores begin at multiples of a power of two, of at most two thirds of the window.
    widths = np.minimum(1 << (np.frexp(np.maximum((stops - starts) * 2 // 3, 1))[1] - 1), _LONGEST_WING)
    if len(widths) and widths.min() == widths.max():
        shifts, gram = _about_cores(columns, numbers, starts, stops, int(widths[0]))
    else:
        shifts = np.empty((len(columns.rows), len(starts)))
        gram = zeros_like(numbers.values, columns.pairs, len(starts))
        for width in np.unique(widths).tolist():
            some = np.flatnonzero(widths == width)
            shifts[:, some], gram[:, some] = _about_cores(columns, numbers, starts[some], stops[some], width)
    rest = [np.empty((0, len(starts)))] * 3
    if columns.inputs:
        values = rounded(numbers.values)
        logs = np.zeros((1, values.shape[1])) if numbers.weights is None else np.log(numbers.weights)[None]
        rest = [_reduced(extreme, values, starts, stops) for extreme in (np.minimum, np.maximum)]
        rest.append(_reduced(np.add, logs, starts, stops))
    return Sums.of_full(columns, spans.fits, chunk, (shifts, gram, *rest))


def _about_cores(columns: Columns, numbers: Numbers, starts: Indices, stops: Indices, width: int) -> tuple[Floats, Any]:
    begins = (starts + (width - 1)) & -width
    firsts = np.flatnonzero(np.diff(begins, prepend=-1))
    core_starts, core_stops, windows = begins[firsts], stops[firsts], np.diff(firsts, append=len(starts))
    lengths = core_stops - core_starts
    shifts, cores, _, _ = centred_sums(columns, numbers[ranges(core_starts, core_stops)], lengths.cumsum() - lengths)
    core = np.repeat(np.arange(len(firsts)), windows)

    def wing(edges: Indices, direction: int, reach: Indices, initial: Any) -> Any:
        """For each window, `initial` plus the products of the `reach` rows beyond its core's edge."""
        block = math.isqrt(int(reach.max())) + 1
        length = (int(reach.max()) // block + 1) * block
        rows = numbers[edges + direction * np.arange(length)[:, None]]
        working = rows.working(columns, shifts.__getitem__)
        weighted = working if rows.weights is None else working * rows.weights
        shape = (columns.pairs, length, len(edges))
        products: Any = Doubled(np.empty(shape)) if isinstance(working, Doubled) else np.empty(shape)
        for i in range(columns.size):
            pairs = slice(columns.at[i, i], columns.at[i, -1] + 1)
            if isinstance(working, Doubled):
                products[pairs] = weighted[i] * working[i:]
            else:
                np.multiply(weighted[i], working[i:], out=products[pairs])
        products[:, 0] = initial
        _accumulate(products.reshape(columns.pairs, -1, block, len(edges)))
        sums, places = products.reshape(columns.pairs, -1), reach * len(edges) + core
        return sums[:, places] if isinstance(sums, Doubled) else sums.take(places, 1, mode="clip")

    gram = wing(core_stops - 1, 1, stops - np.repeat(core_stops, windows), cores)
    gram += wing(core_starts, -1, begins - starts, 0.0)
    return np.repeat(shifts, windows, 1), gram


def _accumulate(blocks: Any) -> None:
    """Running sums, in place, through axes 1 and 2: within each block, and then from block to block.

    That takes few calls, each on many numbers, and rounds less than one long sum would.
    """
    _, count, length, _ = rounded(blocks).shape
    for i in range(1, length):
        blocks[:, :, i] += blocks[:, :, i - 1]
    for i in range(1, count):
        blocks[:, i] += blocks[:, i - 1, -1:].copy()


def _reduced(operation: np.ufunc, values: Floats, starts: Indices, stops: Indices) -> Floats:
    """The operation over each window, from a run of 1, 2, 4, ... rows for each binary digit of its length."""
    lengths, places = stops - starts, starts.copy()
    result = np.zeros((len(values), len(starts))) if operation is np.add else values[:, starts]
    for digit in range(int(lengths.max(initial=0)).bit_length()):
        some, run = np.flatnonzero(lengths >> digit & 1), 1 << digit
        result[:, some] = operation(result[:, some], values[:, places[some]])
        places[some] += run
        values = operation(values[:, :-run], values[:, run:])
    return result
