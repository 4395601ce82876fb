"""Summaries by key: for each fit, the cross-products of [X y] about an origin of its own."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from betahat.arrays import Floats, Indices, Mask
from betahat.design.blocks import Blocks, usable_rows
from betahat.design.design import Design
from betahat.design.evaluate import RowError
from betahat.formula.syntax import Name
from betahat.linalg.doubled import Doubled, hstack, rounded, two_sum, zeros_like
from betahat.many.spans import Spans
from betahat.sources.base import Batch

_BLAS_PAYS = 12_000
"""From this many multiplications in a span, a call to BLAS for each span beats NumPy's products over all of them."""


class Columns:
    """The working columns of a design, then the response, then the constant if it is not yet among them.

    With `inputs`, any numeric input that is not a column itself follows, since a Fit knows its mean and its spread.
    """

    def __init__(self, design: Design, inputs: bool) -> None:
        plan, layout, formula = design.plan, design.layout, design.formula
        self.design, self.inputs, self.k = design, inputs, len(design.names)
        self.constant = 0 if formula.intercept else self.k + 1
        places = [{level: code for code, level in enumerate(levels)} for levels in design.levels]
        factors = {variable: place for place, variable in enumerate(plan.factors)}
        self.cells = [[(factors[f], places[factors[f]][level]) for f, level in c.cell] for c in layout.columns]
        """For each column, the factors and their levels where it is not zero."""
        # For each column, the row of a block's numbers that it is made from; row 0 is the constant.
        base = [*layout.base.tolist(), *([] if formula.intercept else [0])]
        assert formula.response is not None
        if isinstance(formula.response.expression, Name) and formula.intercept and not formula.offsets:
            base[self.k] = 1 if plan.numeric[:1] == plan.columns[:1] else base[self.k]  # the input as it stands
        self.cells += [[] for _ in base[self.k :]]
        plain = {row: j for j, row in enumerate(base) if not self.cells[j]}
        for row in range(1, layout.response_row if inputs else 0):
            if plain.setdefault(row, len(base)) == len(base):
                base.append(row)
                self.cells.append([])
        self.of_inputs = [plain[row] for row in range(layout.response_row if inputs else 0)]
        """The columns that are the constant and the numeric inputs."""
        self.size = len(base)
        self.rows = sorted(set(base) - {0})
        """The rows of a block's numbers that are read."""
        self.row_of = np.array([self.rows.index(row) if row else -1 for row in base])
        """For each column, its place among those `rows`; -1 if it is only an indicator or the constant."""
        # The x of f/x is not shifted: which columns would take up its shift depends on each fit's own baseline.
        nested = [row for (_, has_indicators), row in layout.products.items() if not has_indicators]
        self.has_nested = bool(nested)
        self.shifted = (layout.shifted[self.rows] * ~np.isin(self.rows, nested))[:, None]
        self.anchor = np.array([*layout.anchor.tolist(), *[self.constant] * (self.size - self.k - 1)])
        self.upper = upper = np.triu_indices(self.size)
        self.pairs = len(upper[0])
        self.at = np.zeros((self.size, self.size), np.intp)
        """Where each cross-product stands among the `pairs`, which are the upper triangle by rows."""
        self.at[upper] = self.at.T[upper] = np.arange(self.pairs)
        self.first_level = np.cumsum([0, *map(len, design.levels)])
        """Where each factor's levels begin among those of all factors."""
        causes = [[f"missing {key}", *(["zero weight"] if key == plan.weights else [])] for key in plan.columns]
        self.causes = [cause for some in causes for cause in some]

    def column_shifts(self, shifts: Any) -> Any:
        """From a shift for each of `rows` to one for each column."""
        result = shifts[self.row_of]
        result[self.row_of < 0] = 0.0
        return result

    def moved(self, gram: Any, shifts: Any) -> Any:
        """The cross-products of the columns once these shifts are added back to them, as full matrices."""
        full, by = gram[self.at], self.column_shifts(shifts)
        full = full + full[self.anchor] * by[:, None]
        return full + full[:, self.anchor] * by[None]


@dataclass(frozen=True)
class Numbers:
    """Usable rows of the design, not yet shifted nor multiplied by indicators. The rows are along the last axes."""

    values: Any
    codes: Sequence[Indices]
    weights: Floats | None
    offset: Any = 0.0

    def __getitem__(self, rows: Indices) -> Numbers:
        def taken(values: Any) -> Any:
            return None if values is None else values.take(rows, -1, mode="clip")

        values = self.values
        picked = Doubled(taken(values.high), taken(values.low)) if isinstance(values, Doubled) else taken(values)
        return Numbers(picked, list(map(taken, self.codes)), taken(self.weights))

    def working(self, columns: Columns, shift: Callable[[int], Floats]) -> Any:
        """The working columns. `shift` gives, for one of `columns.rows`, what to take off each of its values."""
        precise = isinstance(self.values, Doubled)
        shape = (columns.size, *rounded(self.values).shape[1:])
        result: Any = Doubled(np.empty(shape)) if precise else np.empty(shape)
        for j, (row, cell) in enumerate(zip(columns.row_of.tolist(), columns.cells, strict=True)):
            if row < 0:
                result[j] = 1.0
            elif precise:
                result[j] = self.values[row] - shift(row)
            else:
                np.subtract(self.values[row], shift(row), out=result[j])
            for factor, level in cell:
                for part in (result.high, result.low) if precise else (result,):
                    part[j] *= self.codes[factor] == level
        return result


def read_numbers(columns: Columns, batch: Batch, precise: bool, fitting: bool = True) -> tuple[Numbers, Indices | None]:
    """The batch's usable rows, and which those are (None for all)."""
    design, rows = columns.design, columns.rows
    zeros = np.zeros(len(design.layout.shifted))
    blocks = Blocks(design, batch, zeros, fitting=fitting, precise=precise)
    block = next(blocks.between(0, batch.size, batch.size)) if batch.size else None
    if block is None or block.numbers is None:
        none = np.empty(0, np.intp)
        values: Any = np.empty((len(rows), 0))
        return Numbers(Doubled(values) if precise else values, [none] * len(design.levels), None), none
    unbroken = rows[-1] - rows[0] == len(rows) - 1
    numbers = Doubled(block.numbers, block.low) if precise else block.numbers
    values = numbers[rows[0] : rows[-1] + 1] if unbroken else numbers[rows]
    return Numbers(values, block.codes, block.weights, block.offset), block.kept


@dataclass(frozen=True)
class Chunk:
    """The usable rows of some spans, with each span's bounds among them."""

    numbers: Numbers
    starts: Indices
    stops: Indices
    dropped: Indices
    """For each cause and each span."""

    @classmethod
    def of(cls, columns: Columns, spans: Spans, precise: bool, overlapping: bool) -> Chunk:
        rows, starts, stops = spans.covered(overlapping)
        batch = spans.batch[rows]
        try:
            numbers, kept = read_numbers(columns, batch, precise)
        except RowError as error:
            raise error.at(rows.start + error.row if isinstance(rows, slice) else rows[error.row]) from None
        dropped = np.zeros((len(columns.causes) * columns.inputs, len(spans)), np.intp)
        if kept is None:
            return cls(numbers, starts, stops, dropped)
        if columns.inputs:
            for counts, lost in zip(dropped, _lost_rows(columns.design, batch, kept), strict=True):
                counts[:] = _within(lost, starts, stops)
        return cls(numbers, np.searchsorted(kept, starts), np.searchsorted(kept, stops), dropped)

    def level_counts(self, columns: Columns) -> Indices:
        counts = np.empty((columns.first_level[-1], len(self.starts)), np.intp)
        for first, levels, codes in zip(columns.first_level, columns.design.levels, self.numbers.codes, strict=False):
            for level in range(len(levels)):
                counts[first + level] = _within(np.flatnonzero(codes == level), self.starts, self.stops)
        return counts


def _within(rows: Indices, starts: Indices, stops: Indices) -> Indices:
    return np.searchsorted(rows, stops) - np.searchsorted(rows, starts)


def _lost_rows(design: Design, batch: Batch, kept: Indices) -> list[Indices]:
    """For each cause of dropping a row, the rows whose first cause it is."""
    left = np.delete(np.arange(batch.size), kept)
    lost: list[Indices] = []
    for key in design.plan.columns:
        column = batch.columns[key][left]
        usable, _ = usable_rows(design.plan, Batch(len(left), {key: column}), [key])
        gone: Mask = np.full(len(left), usable is not None)
        gone[usable] = False
        lost += [left[gone & (column != 0)], left[column == 0]] if key == design.plan.weights else [left[gone]]
        left = left[~gone]
    return lost


@dataclass(frozen=True)
class Sums:
    """The summaries of some fits. Without the columns' `inputs`, the last four fields may have no rows."""

    fits: Indices
    n: Indices
    shifts: Floats
    gram: Any
    counts: Indices
    """The rows at each level of each factor."""
    lows: Floats
    highs: Floats
    log_weights: Floats
    dropped: Indices

    def __len__(self) -> int:
        return len(self.fits)

    def __getitem__(self, which: Any) -> Sums:
        return Sums(*(getattr(self, field.name)[..., which] for field in fields(self)))

    @classmethod
    def joined(cls, parts: Sequence[Sums]) -> Sums:
        if len(parts) == 1:
            return parts[0]
        return cls(*(hstack(*(getattr(part, field.name) for part in parts)) for field in fields(cls)))

    @classmethod
    def of_full(cls, columns: Columns, fits: Indices, chunk: Chunk, found: Sequence[Any]) -> Sums:
        """`found` has the shifts, gram, lows, highs and log weights of the spans that have any rows."""
        n = chunk.stops - chunk.starts
        if not n.all():
            fills = (0.0, 0.0, np.inf, -np.inf, 0.0)
            found = [_spread_out(values, n > 0, fill) for values, fill in zip(found, fills, strict=True)]
        shifts, gram, *rest = found
        return cls(fits, n, shifts, gram, chunk.level_counts(columns), *rest, chunk.dropped)  # type: ignore[call-arg]


def _spread_out(values: Any, where: Mask, fill: float) -> Any:
    result = zeros_like(values, len(values), len(where))
    result[:] = fill
    result[:, where] = values
    return result


@np.errstate(all="ignore")  # overflow shows in the cross-products, and the single solver then names its column
def group_sums(columns: Columns, precise: bool, spans: Spans) -> Sums:
    chunk = Chunk.of(columns, spans, precise, overlapping=False)
    numbers, starts = chunk.numbers, chunk.starts[chunk.stops > chunk.starts]
    logs = np.zeros((1, len(starts)))
    if numbers.weights is not None:
        logs[0] = np.add.reduceat(np.log(numbers.weights), starts)
    return Sums.of_full(columns, spans.fits, chunk, (*centred_sums(columns, numbers, starts), logs))


def centred_sums(columns: Columns, numbers: Numbers, starts: Indices) -> tuple[Floats, Any, Floats, Floats]:
    """The origin, cross-products, lows and highs of each run of rows, which goes from its start to the next."""
    values, weights = rounded(numbers.values), numbers.weights
    lengths = np.diff(starts, append=values.shape[1])
    lows, highs = np.minimum.reduceat(values, starts, 1), np.maximum.reduceat(values, starts, 1)
    shifts = _centres(columns, values, weights, starts, lows, highs)
    working = numbers.working(columns, lambda row: np.repeat(shifts[row], lengths))
    return shifts, cross_products(working, weights, starts), lows, highs


def _centres(
    columns: Columns, values: Floats, weights: Floats | None, starts: Indices, lows: Floats, highs: Floats
) -> Floats:
    """Means, held within the range: a column that is constant in a run then becomes exactly zero there."""
    if weights is None:
        means = np.add.reduceat(values, starts, 1) / np.diff(starts, append=values.shape[1])
    else:
        means = np.add.reduceat(values * weights, starts, 1) / np.add.reduceat(weights, starts)
    centres: Floats = np.fmin(np.fmax(means, lows), highs) * columns.shifted
    return centres


def cross_products(rows: Any, weights: Floats | None, starts: Indices) -> Any:
    """Σ w x x' over each run of columns of `rows`, as its upper triangle."""
    size, length = rounded(rows).shape
    pairs = size * (size + 1) // 2
    weighted = rows if weights is None else rows * weights
    gram = zeros_like(rows, pairs, len(starts))
    if not isinstance(rows, Doubled) and (run := _common_length(starts, length)):
        left, right = weighted.reshape(size, -1, run), rows.reshape(size, -1, run)
        return np.vstack([np.vecdot(left[i], right[i:]) for i in range(size)])
    if not isinstance(rows, Doubled) and length * pairs > _BLAS_PAYS * len(starts):
        bounds = zip(starts.tolist(), [*starts[1:].tolist(), length], strict=True)
        full = np.array([weighted[:, start:stop] @ rows[:, start:stop].T for start, stop in bounds])
        return full.transpose(1, 2, 0)[np.triu_indices(size)]
    for i in range(size):
        first = pairs - (size - i) * (size - i + 1) // 2
        gram[first : first + size - i] = run_totals(weighted[i] * rows[i:], starts)
    return gram


def _common_length(starts: Indices, total: int) -> int:
    """Of all the runs; 0 if they differ."""
    run = total // max(len(starts), 1)
    return run if run * len(starts) == total > 0 and np.array_equal(starts, np.arange(0, total, run)) else 0


def run_totals(values: Any, starts: Indices) -> Any:
    """np.add.reduceat along the last axis, in the precision of the values."""
    if not isinstance(values, Doubled):
        return np.add.reduceat(values, starts, -1)
    # Rounded to a grid that is coarse enough for its run, a part of each number adds up without error.
    lengths = np.diff(starts, append=values.high.shape[-1])
    headroom = np.ldexp(4.0, np.frexp(lengths)[1])
    rounder = np.ldexp(1.5, np.frexp(np.maximum.reduceat(np.abs(values.high), starts, -1))[1]) * headroom
    rest, low, total = values.high, values.low, Doubled(np.zeros(rounder.shape))
    for grid in (rounder, rounder * headroom * 2.0**-52):
        spread = np.repeat(grid, lengths, -1)
        part = (rest + spread) - spread
        rest, low = two_sum(rest - part, low)
        total = total + np.add.reduceat(part, starts, -1)
    return total + np.add.reduceat(rest, starts, -1)


@np.errstate(all="ignore")
def merged(columns: Columns, parts: Sequence[Sums]) -> Sums:
    """One summary for each fit, in their order. The parts of a fit are moved to their common mean, and added."""
    whole = Sums.joined(parts)
    if (whole.fits[1:] > whole.fits[:-1]).all():
        return whole
    whole = whole[np.argsort(whole.fits, kind="stable")]
    starts = np.flatnonzero(np.diff(whole.fits, prepend=-1))
    if len(starts) == len(whole):
        return whole
    lows, highs = np.minimum.reduceat(whole.lows, starts, 1), np.maximum.reduceat(whole.highs, starts, 1)
    weights = rounded(whole.gram)[columns.at[columns.constant, columns.constant]]
    shifts = np.nan_to_num(_centres(columns, whole.shifts, weights, starts, lows, highs), posinf=0.0, neginf=0.0)
    lengths = np.diff(starts, append=len(whole))
    common, gram = np.repeat(shifts, lengths, 1), whole.gram.copy()
    shared = np.flatnonzero(np.repeat(lengths > 1, lengths) & (whole.n > 0))
    for first in range(0, len(shared), step := max((1 << 18) // columns.size**2, 1)):
        some = shared[first : first + step]
        before = Doubled(whole.shifts[:, some]) if isinstance(gram, Doubled) else whole.shifts[:, some]
        gram[:, some] = columns.moved(gram[:, some], before - common[:, some])[columns.upper]
    shifts[:, lengths == 1] = whole.shifts[:, starts[lengths == 1]]
    added = {name: run_totals(getattr(whole, name), starts) for name in ("n", "counts", "log_weights", "dropped")}
    gram = run_totals(gram, starts)
    return replace(whole, fits=whole.fits[starts], shifts=shifts, gram=gram, lows=lows, highs=highs, **added)
