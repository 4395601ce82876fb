"""A bounded, seeded sample of the fitted rows that also keeps the extreme ones."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from betahat.arrays import Floats, Indices, Mask
from betahat.diagnostics.influence import Influence, influence_for_checks
from betahat.estimation.model import FittedBlock, Model
from betahat.sources.base import Batch, Column, Levels, joined

SAMPLE_ROWS = 20_000
_EXTREMES = 50
_FEW_DRAWN = 10


@dataclass(frozen=True, eq=False)
class RowSample:
    """Some of the fitted rows, in the source's order."""

    measures: Influence
    batch: Batch
    """The model's columns and any extra ones. `estimate.blocks(batch)` gives the design."""
    random: Mask
    """The rows that were drawn by chance, and so stand for all. The others are here only for being extreme."""

    def __len__(self) -> int:
        return self.batch.size

    def take(self, rows: Indices) -> RowSample:
        columns = {key: _taken(column, rows) for key, column in self.batch.columns.items()}
        return RowSample(
            Influence._make(values[rows] for values in self.measures), Batch(len(rows), columns), self.random[rows]
        )


class RowSampler:
    """Draws about `size` rows, or all if there are no more. The draw depends on the seed and the row numbers alone.

    Small levels of the largest absorbed factor are drawn whole, since a row that is alone in its level says nothing.
    It adds the 50 largest and smallest studentized residuals, the 50 largest leverages and Cook's distances, and the
    ends of the fitted values and of each numeric column.
    """

    def __init__(self, model: Model, extra: Sequence[str] = (), size: int = SAMPLE_ROWS, seed: int = 0) -> None:
        self._keys = list(dict.fromkeys((*model.estimate.design.plan.columns, *extra)))
        self._share, self._absorbed = size / model.estimate.n, model.estimate.absorbed
        self._salt = np.random.default_rng(seed).integers(1 << 63, dtype=np.uint64)

    def of_block(self, fitted: FittedBlock, measures: Influence) -> RowSample:
        columns = {key: fitted.block.column(key) for key in self._keys}
        draws = fitted.block.rows + (fitted.start + 1)  # the copies of a row with a frequency are drawn singly
        if self._absorbed:
            factor = int(np.argmax(list(map(len, self._absorbed.counts))))
            levels = fitted.block.levels[factor]
            draws = np.where(self._absorbed.counts[factor][levels] * self._share < _FEW_DRAWN, -1 - levels, draws)
        return _thinned(RowSample(measures, Batch(len(draws), columns), self._chances(draws) < self._share))

    def merged(self, parts: Iterable[RowSample]) -> RowSample:
        held: list[RowSample] = []
        for part in parts:
            held.append(part)
            if len(held) == 64:
                held = [_joined(held)]
        return _joined(held)

    def _chances(self, rows: Indices) -> Floats:
        """Uniform numbers from SplitMix64's mixing of each row's number."""
        z = rows.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + self._salt
        z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        result: Floats = (z >> np.uint64(11)) * 2.0**-53
        return result


def sample_rows(model: Model, extra: Sequence[str] = (), size: int = SAMPLE_ROWS, seed: int = 0) -> RowSample:
    """One pass, in flat memory."""
    sampler = RowSampler(model, extra, size, seed)
    parts = model.map_blocks(lambda one: sampler.of_block(one, influence_for_checks(model.estimate, one)), extra)
    return sampler.merged(parts)


def _taken(column: Column, rows: Indices) -> Column:
    """A copy, with only the labels that these rows use: a column of free text has as many as the batch has rows."""
    if not isinstance(column, Levels) or len(column.labels) <= 1000:
        return column[rows]
    used, codes = np.unique(np.append(column.codes[rows].astype(np.intp), -1), return_inverse=True)
    return Levels(codes[:-1] - 1, tuple(column.labels[code] for code in used[1:].tolist()), column.declared)


def _joined(parts: Sequence[RowSample]) -> RowSample:
    if len(parts) == 1:
        return parts[0]
    measures = Influence(*map(np.concatenate, zip(*(part.measures for part in parts), strict=True)))
    columns = {key: joined([part.batch.columns[key] for part in parts]) for key in parts[0].batch.columns}
    random = np.concatenate([part.random for part in parts])
    return _thinned(RowSample(measures, Batch(len(random), columns), random))


def _thinned(sample: RowSample) -> RowSample:
    """The random rows and the extreme ones."""
    keep, measures = sample.random.copy(), sample.measures
    if not keep.all():
        count = min(_EXTREMES, len(keep))
        for values in (measures.studentized, -measures.studentized, measures.leverage, measures.cooks_distance):
            keep[np.argpartition(-values, count - 1)[:count]] = True  # NaN sorts last
        for column in (measures.fitted, *sample.batch.columns.values()):
            if not isinstance(column, Levels):
                ends = [np.argmin(column), np.argmax(column)]
                if column[ends[0]] != column[ends[0]]:  # argmin stops at a missing value
                    ends = [np.argmax(column == end.reduce(column)) for end in (np.fmin, np.fmax)]
                keep[ends] = True
    return sample.take(np.flatnonzero(keep))
