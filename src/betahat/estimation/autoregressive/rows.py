"""The fitted rows in time order, and from them the innovations and their regression."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.design.blocks import Block
from betahat.design.timeline import Timeline, timeline_of
from betahat.estimation import hat
from betahat.estimation.autoregressive.process import FOREVER, kalman_filter
from betahat.estimation.estimate import Estimate
from betahat.estimation.model import FittedBlock, Model
from betahat.formula.syntax import Name
from betahat.linalg.doubled import Doubled
from betahat.linalg.sliced import matmul
from betahat.sources.base import Batch, Kind, Overlay

_ROW = "\0row"


class Ordered(NamedTuple):
    """The used rows, by unit and then earliest first."""

    line: Timeline
    steps: Indices
    z: Floats
    """See ArErrors."""


def in_order(ordinary: Model) -> Ordered:
    estimate, design = ordinary.estimate, ordinary.estimate.design
    line = timeline_of(ordinary.source, design.plan.time, design.plan.unit, design.clock)
    places = np.full(line.rows.max() + 1, -1)
    places[line.rows] = np.arange(len(line.rows))
    z, used = np.empty((len(line.rows), estimate.rank + 1)), np.zeros(len(line.rows), bool)

    def put(fitted: FittedBlock) -> None:
        at: Any = places[fitted.rows]
        at = slice(at[0], at[-1] + 1) if (np.diff(at) == 1).all() else at
        z[at, :-1], z[at, -1], used[at] = hat.whitened(estimate, fitted.block), fitted.residuals, True

    list(ordinary.map_blocks(put))
    if not used.all():
        z, line = z[used], Timeline(line.clock, *(part if part is None else part[used] for part in line[1:]))  # type: ignore[arg-type]
    z[:, -1] *= estimate._solved.working[-1, -1]
    return Ordered(line, _steps(line), z)


def _steps(line: Timeline) -> Indices:
    steps = np.diff(line.ticks, prepend=line.ticks[0] - FOREVER)
    if line.units is not None:
        steps[1:][np.diff(line.units) != 0] = FOREVER
    return steps


class Innovations(NamedTuple):
    """The residuals y - x'b in time order, and what the earlier ones leave of each, scaled to the variance sigma²."""

    line: Timeline
    residuals: Floats
    values: Floats

    def autocorrelations(self, most: int) -> tuple[Floats, Floats]:
        """At lags 0 to `most`, with the number of pairs that are so many steps apart in one unit.

        As for any series, a sum of products is divided by its pairs plus its lag: n, if there is no gap.
        """
        places, lags = np.minimum(_steps(self.line), most + 1).cumsum(), np.arange(most + 1)
        spaced, present = np.zeros((2, places[-1] + 1))
        spaced[places], present[places] = self.values, 1.0
        sums, pairs = (np.array([x[lag:] @ x[: len(x) - lag] for lag in lags]) for x in (spaced, present))
        covariances = sums / np.where(pairs > 0, pairs + lags, np.nan)
        return (covariances / covariances[0]).clip(-1, 1), pairs


def innovations(model: Model) -> Innovations:
    errors = model.estimate.errors
    assert errors is not None
    line, steps, z = in_order(model.ordinary)
    series = z @ errors.inverse_root[:, -1:] * model.estimate.sse**0.5
    return Innovations(line, series[:, 0], kalman_filter(errors.phi, series, steps).innovations[:, 0])


def innovations_model(model: Model) -> Model:
    """The same fit as a regression on the whitened rows, whose errors are independent: its residuals are innovations.

    A block's `response` and columns stay as they are, so a fitted value is the prediction from one step before.
    Only the design's own columns are whitened, so no other column may be regressed on these.
    """
    errors = model.estimate.errors
    if errors is None or errors.whitening:
        return model
    line, steps, z = in_order(model.ordinary)
    whitened = kalman_filter(errors.phi, z, steps).innovations
    places = np.zeros(line.rows.max() + 1, np.intp)
    places[line.rows] = np.arange(len(z))
    design = errors.ordinary.design
    plan = replace(design.plan, kinds={**design.plan.kinds, _ROW: "other"}, also=(*design.plan.also, Name(_ROW)))
    ordinary = replace(errors.ordinary, design=replace(design, plan=plan))
    root: Any = np.linalg.cholesky(whitened.T @ whitened, upper=True)
    errors = replace(errors, ordinary=ordinary, root=root, whitening=_Whitening(ordinary, whitened, places))
    return replace(model, estimate=errors.estimate(), source=_Numbered(model.source), executor=None)


@dataclass(frozen=True, eq=False)
class _Whitening:
    """Puts the whitened rows in a block's place: [X y] is ZR, before and after."""

    ordinary: Estimate
    whitened: Floats
    places: Indices

    def __call__(self, block: Block) -> None:
        solved = self.ordinary._solved
        z, factor = self.whitened[self.places[np.asarray(block.column(_ROW))]], solved.factor[~solved.aliased]
        columns: Any = z @ factor
        if self.ordinary._coordinates.extended:  # R is known only to float64, but its inverse to double-double
            columns, inverse = Doubled(columns), self.ordinary._coordinates.exact_inverse[:, ~solved.aliased]
            for _ in range(2):
                columns = columns - (matmul(columns, inverse) - z).high @ factor
        block.numbers[block.design.layout.structure.rows[: len(solved.aliased)]] = columns.T


class _Numbered(Overlay):
    """With a column of row numbers, by which any sample of the rows finds its whitened values."""

    def kind(self, name: str) -> Kind:
        return "other" if name == _ROW else self.source.kind(name)

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        start = 0
        for batch in self.source.batches([name for name in names if name != _ROW]):
            yield Batch(batch.size, batch.columns | {_ROW: np.arange(start, start + batch.size)})
            start += batch.size
