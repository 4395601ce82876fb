"""What each row does to the fit. The effect of leaving a row out has a closed form, so nothing is refitted."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.diagnostics import notes
from betahat.diagnostics.statistics import cooks_distance
from betahat.errors import LimitError
from betahat.estimation.autoregressive.rows import innovations_model
from betahat.estimation.estimate import Estimate
from betahat.estimation.exclusion import row_labels
from betahat.estimation.hat import leverage, weighted, whitened
from betahat.estimation.model import FittedBlock, Model
from betahat.inference.distributions import ratio
from betahat.note import Note
from betahat.table import Table, with_index
from betahat.validation.errors import ErrorSums


class Influence(NamedTuple):
    """One value for each row, NaN where it is 0/0. `row` is the row's number in the source, counted from 1."""

    row: Indices
    fitted: Floats
    residual: Floats
    standardized: Floats
    studentized: Floats
    leverage: Floats
    cooks_distance: Floats


def standardized_residuals(residuals: Floats, h: Floats, sigma: float) -> Floats:
    """r = e / (s √(1 - h)), for residuals that are multiplied by the root of their weights."""
    return residuals / (sigma * np.sqrt(1 - h))


def studentized_residuals(r: Floats, df: int) -> Floats:
    """t = r √((n - k - 1)/(n - k - r²)): r with the s of the fit that lacks the row."""
    others = df - r * r  # (n - k) times the share of SSE that is left without the row
    others[others < 1e-12 * df] = 0.0
    return r * np.sqrt((df - 1 if df > 1 else np.nan) / others)


def influence(estimate: Estimate, fitted: FittedBlock, h: Floats | None = None) -> Influence:
    """`h` takes the place of the exact leverage."""
    h, df = leverage(estimate, fitted.block) if h is None else h, estimate.df_resid
    residual = np.where(h == 1, 0.0, fitted.residuals)
    with np.errstate(divide="ignore", invalid="ignore"):
        r = standardized_residuals(weighted(fitted.block, residual), h, estimate.sigma)
        t, cooks = studentized_residuals(r, df), cooks_distance(r, h, estimate.n - df)
    return Influence(fitted.rows + 1, fitted.block.response - residual, residual, r, t, h, cooks)


def influence_for_checks(estimate: Estimate, fitted: FittedBlock) -> Influence:
    """With Cook's distance for the slopes alone if factors are absorbed, and residuals that ignore sampling weights."""
    block, absorbed = fitted.block, estimate.absorbed
    weights = 1.0 if block.weights is None else block.weights
    if absorbed:
        of_slopes = np.maximum(estimate.variance_factor(block) - 1 / estimate.total_weight, 0) * weights
        rough = None
        if not absorbed.has_leverage:  # as if the factors were crossed evenly
            left = (
                1 - weights / total[codes]
                for total, codes in zip(absorbed.indicators.weights, block.levels, strict=True)
            )
            rough = 1 - reduce(np.multiply, left, np.maximum(1 - of_slopes, 1e-6))
        found = influence(estimate, fitted, rough)
        distances = ratio(np.square(found.standardized) * of_slopes, (1 - found.leverage) * max(estimate.df_model, 1))
        found = found._replace(cooks_distance=distances)
    else:
        found = influence(estimate, fitted)
    if estimate.design.plan.weighting != "sampling":
        return found
    scales = np.sqrt(estimate.total_weight / estimate.n / weights)  # such a weight says nothing of a row's variance
    return found._replace(standardized=found.standardized * scales, studentized=found.studentized * scales)


def dfbetas(estimate: Estimate, fitted: FittedBlock, measures: Influence) -> Floats:
    """(b - b₍ᵢ₎) / (s₍ᵢ₎ √Vⱼⱼ) for each row and coefficient, where b - b₍ᵢ₎ = V x w e / (1 - h) and V = (X'WX)⁻¹."""
    directions = ratio(estimate.inverse_factor.T, np.linalg.norm(estimate.inverse_factor, axis=1))
    with np.errstate(divide="ignore", invalid="ignore"):
        scales = weighted(fitted.block, measures.studentized / np.sqrt(1 - measures.leverage))
        result: Floats = (directions.T @ whitened(estimate, fitted.block).T) * scales
    return result.T


@dataclass(frozen=True)
class Press:
    """The errors in predicting each row from all the others."""

    sums: ErrorSums = field(default_factory=ErrorSums)
    alone: int = 0
    """The number of rows with leverage 1, which the others cannot predict and `sums` leave out."""

    @classmethod
    def of(cls, fitted: FittedBlock, leverage: Floats) -> Press:
        block, alone = fitted.block, int(np.count_nonzero(leverage == 1))
        rows = leverage != 1 if alone else slice(None)
        weights = np.ones(len(block)) if block.weights is None else block.weights
        errors = fitted.residuals[rows] / (1 - leverage[rows])
        return cls(ErrorSums.of((block.response - block.offset)[rows], errors, weights[rows], len(errors)), alone)

    def __add__(self, other: Press) -> Press:
        return Press(self.sums + other.sums, self.alone + other.alone)

    @property
    def value(self) -> float:
        return self.sums.squares if self.sums.rows else np.nan

    def r_squared(self, estimate: Estimate) -> float:
        """Predicted R², 1 - PRESS/SST, over the rows that can be predicted."""
        return self.sums.r_squared(estimate.centred)


def _press(estimate: Estimate, fitted: FittedBlock) -> Press:
    return Press.of(fitted, leverage(estimate, fitted.block))


def has_leverage(estimate: Estimate) -> bool:
    return not estimate.absorbed or estimate.absorbed.has_leverage


def press(model: Model) -> Press:
    model.estimate.require_independent("PRESS")
    if not has_leverage(model.estimate):
        raise LimitError(f"PRESS needs each row's leverage. {notes.ScaledMeasures('no leverage')}")
    return model.sum_blocks(partial(_press, model.estimate))


class RowTables:
    """The table of rows, a block at a time or whole. `notes` are complete once the last block has been seen."""

    def __init__(self, model: Model, with_dfbetas: bool = False) -> None:
        model.source.check_unchanged()
        self._model, self._checked, self._with_dfbetas = model, innovations_model(model), with_dfbetas
        self.press = Press()
        self._alone: list[int] = []

    def _block(self, fitted: FittedBlock) -> tuple[dict[str, np.ndarray], Press]:
        estimate = self._checked.estimate
        measures = influence(estimate, fitted)
        columns = measures._asdict()
        if self._with_dfbetas:
            changes = dfbetas(estimate, fitted, measures).T
            named = list(zip(estimate.design.names, changes, strict=True))[estimate.design.shown]
            columns |= {f"dfbetas_{name}": values for name, values in named}
        return columns, Press.of(fitted, measures.leverage)

    def _blocks(self) -> Iterator[dict[str, np.ndarray]]:
        self.press, self._alone = Press(), []
        for columns, part in self._checked.map_blocks(self._block):
            self.press += part
            if part.alone:
                self._alone += columns["row"][columns["leverage"] == 1].tolist()
            yield columns

    def __iter__(self) -> Iterator[Table]:
        if self._model.estimate.design.plan.label is not None:  # the labels are held in memory anyway
            return iter([self.whole()])
        return map(Table, self._blocks())

    def whole(self) -> Table:
        n, start = self._model.estimate.n, 0
        columns: dict[str, np.ndarray] = {}
        for block in self._blocks():
            columns = columns or {name: np.empty(n, values.dtype) for name, values in block.items()}
            stop = start + len(block["row"])
            if stop <= n:  # otherwise the source has changed, as the pass will say at its end
                for name, values in block.items():
                    columns[name][start:stop] = values
            start = stop
        table = Table(self.labelled(columns), "Residuals and influence, by row of the source", self.notes)
        return with_index(table, self._model.source.index, columns["row"] - 1)

    def labelled(self, columns: dict[str, Any]) -> dict[str, Any]:
        """With the rows' labels beside their numbers, if the fit names a column of them."""
        if self._model.estimate.design.plan.label is None:
            return columns
        return {"row": columns["row"], "label": row_labels(self._model, columns["row"])} | columns

    @property
    def notes(self) -> list[Note]:
        estimate = self._model.estimate
        if estimate.exact or not estimate.df_resid:
            return [notes.ScaledMeasures("exact")]
        if estimate.errors or not has_leverage(estimate):
            return [notes.ScaledMeasures("innovations" if estimate.errors else "no leverage")]
        found: list[Note] = [
            notes.RowsOfLeverageOne(tuple(self._alone), estimate.n - len(self._alone), self.press.value)
            if self._alone
            else notes.PressFigures(self.press.value, self.press.r_squared(estimate))
        ]
        found += [notes.ScaledMeasures("one df")] * (estimate.df_resid == 1)
        return found + [notes.ScaledMeasures("robust")] * bool(estimate.robust)
