"""Several responses on the same rows, which share the cross-products of X."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.design.blocks import infinite_value
from betahat.design.evaluate import RowError
from betahat.estimation.passes import Passes
from betahat.estimation.pile import Pile
from betahat.linalg import sliced
from betahat.linalg.doubled import Doubled, rounded
from betahat.linalg.threads import in_threads
from betahat.many.readers import GATHERED_NUMBERS
from betahat.many.spans import Spans
from betahat.many.sums import Columns, Sums, group_sums, merged, read_numbers, run_totals
from betahat.sources.base import Batch, Column, Source, collect

_CHUNK_NUMBERS = 1 << 17


def response_sums(columns: Columns, responses: Sequence[str], fits: Indices, precise: bool, passes: Passes) -> Sums:
    """A summary for each of the `fits` among these columns of numbers, as the response of the design."""
    pile = passes.over(partial(_on_batch, columns, responses, fits, precise))
    assert pile is not None
    return pile.merged()


def _on_batch(columns: Columns, responses: Sequence[str], fits: Indices, precise: bool, batch: Batch) -> Pile[Sums]:
    plan, merge, one = columns.design.plan, partial(merged, columns), np.zeros(1, np.intp)
    if not batch.size:
        return Pile((), merge)

    def with_response(values: Column) -> Spans:
        rows = Batch(batch.size, {key: batch.columns[key] for key in plan.columns[1:]} | {plan.columns[0]: values})
        return Spans(rows, None, one, one, one + batch.size)

    def apart(fit: int) -> Sums:
        try:
            return group_sums(columns, precise, replace(with_response(batch.columns[responses[fit]]), fits=one + fit))
        except RowError as error:
            values = np.asarray(batch.columns[responses[fit]])  # which the design knows by the first response's name
            raise infinite_value(responses[fit], values, error.row) if np.isinf(values[error.row]) else error from None

    stand_in = with_response(np.zeros(batch.size))
    try:
        shared = group_sums(columns, precise, stand_in)
    except RowError:  # perhaps in a row that no response has
        shared = None
    if shared is None or not shared.n[0]:
        return Pile(tuple(map(apart, fits.tolist())), merge)
    numbers, kept = read_numbers(columns, stand_in.batch, precise)
    x = numbers.working(columns, shared.shifts.__getitem__)
    weighted = x if numbers.weights is None else x * numbers.weights

    @np.errstate(all="ignore")
    def together(some: Indices) -> list[Sums]:
        y = np.array([batch.columns[responses[fit]] for fit in some.tolist()], np.float64)
        complete = np.isfinite(y.sum(1))
        sums = _with_responses(columns, shared, weighted, numbers.weights, y if kept is None else y[:, kept])
        return [replace(sums, fits=some)[complete], *map(apart, some[~complete].tolist())]

    chunks = np.array_split(fits, min(len(fits) * batch.size // _CHUNK_NUMBERS + 1, len(fits)))
    return Pile(tuple(part for parts in in_threads(together, chunks) for part in parts), merge)


def _with_responses(columns: Columns, shared: Sums, weighted: Any, weights: Floats | None, y: Floats) -> Sums:
    """The `shared` summary once for each row of y. `weighted` has its working columns, times the weights."""
    at, precise = columns.at, isinstance(weighted, Doubled)
    rows = sorted({0, int(columns.row_of[columns.k])})  # the column as an input, and as the response
    sums, lows, highs = shared[np.zeros(len(y), np.intp)], y.min(1), y.max(1)
    means = y @ rounded(weighted)[columns.constant] / rounded(shared.gram)[at[columns.constant, columns.constant]]
    sums.lows[rows], sums.highs[rows], sums.shifts[rows] = lows, highs, means.clip(lows, highs) * columns.shifted[rows]
    centred: dict[int, Any] = {
        j: (Doubled(y) if precise else y) - sums.shifts[columns.row_of[j], :, None]
        for j in np.flatnonzero(np.isin(columns.row_of, rows)).tolist()
    }
    for j, values in centred.items():
        sums.gram[at[j]] = sliced.product(weighted, values.T, sliced.MAX_SLICES) if precise else weighted @ values.T
    for i, j in combinations_with_replacement(centred, 2):
        left, right = centred[i] if weights is None else centred[i] * weights, centred[j]
        sums.gram[at[i, j]] = (
            run_totals(left * right, np.zeros(1, np.intp))[:, 0] if precise else np.vecdot(left, right)
        )
    return sums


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
