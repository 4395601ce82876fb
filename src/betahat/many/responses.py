"""Several responses on the same rows, which share the cross-products of X."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from betahat.arrays import Indices
from betahat.design.evaluate import RowError
from betahat.estimation.passes import Passes
from betahat.linalg.threads import in_threads
from betahat.many.readers import GATHERED_NUMBERS, Pile
from betahat.many.spans import Spans
from betahat.many.sums import Columns, Sums, group_sums, merged, read_numbers
from betahat.sources.base import Batch, Column, Source, collect

_CHUNK_NUMBERS = 1 << 18


def response_sums(columns: Columns, responses: Sequence[str], passes: Passes) -> Sums:
    """A summary for each of these columns of numbers, as the response of the design."""
    pile = passes.over(partial(_on_batch, columns, responses))
    assert pile is not None
    return pile.merge(pile.parts)


def _on_batch(columns: Columns, responses: Sequence[str], batch: Batch) -> Pile[Sums]:
    plan, k, at = columns.design.plan, columns.k, columns.at
    inputs = {key: batch.columns[key] for key in plan.columns}

    def alone(values: Column) -> Sums:
        one = np.zeros(1, np.intp)
        rows = Batch(batch.size, inputs | {plan.columns[0]: values})
        return group_sums(columns, False, Spans(rows, None, one, one, one + batch.size))

    def apart(response: int) -> Sums:
        try:
            return replace(alone(batch.columns[responses[response]]), fits=np.array([response]))
        except RowError as error:
            before = error.args[0].replace(repr(plan.columns[0]), repr(responses[response]))
            raise RowError(before, *error.args[1:]) from None

    zeros = np.zeros(batch.size)
    try:
        shared = alone(zeros)
    except RowError:  # in a row that no response may have
        shared = None
    if shared is None or not shared.n[0]:
        return Pile(tuple(map(apart, range(len(responses)) if batch.size else ())), partial(merged, columns))
    numbers, kept = read_numbers(columns, Batch(batch.size, inputs | {plan.columns[0]: zeros}), False)
    x, weights = numbers.working(columns, lambda row: shared.shifts[row]), numbers.weights
    x *= 1.0 if weights is None else weights
    rows = sorted({0, int(columns.row_of[k])})  # of the response as an input, and as the response
    total = shared.gram[at[columns.constant, columns.constant], 0]

    @np.errstate(all="ignore")
    def together(fits: Indices) -> list[Sums]:
        y = np.array([batch.columns[responses[fit]] for fit in fits.tolist()], np.float64)
        complete = np.isfinite(y.sum(1)) if kept is not None else True
        y = y if kept is None else y[:, kept]
        sums, lows, highs = shared[np.zeros(len(fits), np.intp)], y.min(1), y.max(1)
        complete &= np.isfinite(lows) & np.isfinite(highs)
        means = np.clip(y @ x[columns.constant] / total, lows, highs)
        sums.lows[rows], sums.highs[rows], sums.shifts[rows] = lows, highs, means * columns.shifted[rows]
        theirs = np.flatnonzero(np.isin(columns.row_of, rows))
        centred = {j: y - sums.shifts[columns.row_of[j], :, None] for j in theirs[1:].tolist()}
        centred[k] = np.subtract(y, sums.shifts[columns.row_of[k], :, None], out=y)
        for j, values in centred.items():
            sums.gram[at[j]] = x @ values.T
        for i, one in centred.items():
            for j, other in centred.items():
                sums.gram[at[i, j]] = np.vecdot(one if weights is None else one * weights, other)
        return [replace(sums, fits=fits)[complete], *map(apart, fits[~complete].tolist())]

    chunks = np.array_split(
        np.arange(len(responses)), min(len(responses) * batch.size // _CHUNK_NUMBERS + 1, len(responses))
    )
    return Pile(tuple(part for parts in in_threads(together, chunks) for part in parts), partial(merged, columns))


def gathered(
    source: Source, inputs: Sequence[str], responses: Sequence[str], size: int, fits: Indices
) -> Iterator[tuple[int, Batch, Indices]]:
    """The rows for each of these responses, which are read many to a pass. The source has about `size` rows."""
    step = max(GATHERED_NUMBERS // max(size, 1), 1)
    for start in range(0, len(fits), step):
        some = fits[start : start + step].tolist()
        batch = collect(source, [*inputs, *(responses[fit] for fit in some)])
        rows = np.arange(batch.size)
        yield from ((fit, batch, rows) for fit in some)
