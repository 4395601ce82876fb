"""What each row does to the fit. The effect of leaving a row out has a closed form, so nothing is refitted."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.errors import counted, listing
from betahat.estimation.estimate import Estimate
from betahat.estimation.hat import leverages, weighted, whitened
from betahat.estimation.model import FittedBlock, Model
from betahat.inference.distributions import ratio
from betahat.table import Table, number


class Influence(NamedTuple):
    """One value for each row, NaN where it is 0/0. `row` is the row's number in the source, counted from 1."""

    row: Indices
    fitted: Floats
    residual: Floats
    standardized: Floats
    studentized: Floats
    leverage: Floats
    cooks_distance: Floats


def influence(estimate: Estimate, fitted: FittedBlock) -> Influence:
    """r = e √w / (s √(1 - h)), t = r √((n - k - 1)/(n - k - r²)) and Cook's D = r² h / (k (1 - h))."""
    h, df = leverages(estimate, fitted.block), estimate.df_resid
    left, residual = 1 - h, fitted.residuals
    if not left.all():
        residual = np.where(left == 0, 0.0, residual)
    with np.errstate(divide="ignore", invalid="ignore"):
        r = weighted(fitted.block, residual) / (estimate.sigma * np.sqrt(left))
        squares = r * r
        others = df - squares  # (n - k) times the share of SSE that is left without the row
        others[others < 1e-12 * df] = 0.0
        t = r * np.sqrt((df - 1 if df > 1 else np.nan) / others)
        cooks = squares * h / (estimate.rank * left)
    return Influence(fitted.rows + 1, fitted.block.response - residual, residual, r, t, h, cooks)


def dfbetas(estimate: Estimate, fitted: FittedBlock, measures: Influence) -> Floats:
    """(b - b₍ᵢ₎) / (s₍ᵢ₎ √Vⱼⱼ) for each row and coefficient, where b - b₍ᵢ₎ = V x w e / (1 - h) and V = (X'WX)⁻¹."""
    directions = ratio(estimate.root.T, np.linalg.norm(estimate.root, axis=1))
    with np.errstate(divide="ignore", invalid="ignore"):
        scales = weighted(fitted.block, measures.studentized / np.sqrt(1 - measures.leverage))
        result: Floats = (directions.T @ whitened(estimate, fitted.block).T) * scales
    return result.T


@dataclass(frozen=True)
class Press:
    """The weighted sum of squared errors in predicting each row from all the others."""

    total: float = 0.0
    alone: int = 0
    """The number of rows with leverage 1, which the others cannot predict and `total` leaves out."""

    @classmethod
    def of(cls, fitted: FittedBlock, leverage: Floats) -> Press:
        left = 1 - leverage
        alone = len(left) - np.count_nonzero(left)
        errors = weighted(fitted.block, fitted.residuals) / (np.where(left == 0, np.inf, left) if alone else left)
        return cls(float(errors @ errors), int(alone))

    def __add__(self, other: Press) -> Press:
        return Press(self.total + other.total, self.alone + other.alone)

    @property
    def value(self) -> float:
        return np.nan if self.alone else self.total

    def r_squared(self, estimate: Estimate) -> float:
        """Predicted R², 1 - PRESS/SST."""
        return float(1 - ratio(self.value, estimate.sst))


def _press(estimate: Estimate, fitted: FittedBlock) -> Press:
    return Press.of(fitted, leverages(estimate, fitted.block))


def press(model: Model) -> Press:
    return model.sum_blocks(partial(_press, model.estimate))


class RowTables:
    """The table of rows, a block at a time or whole. `notes` are complete once the last block has been seen."""

    def __init__(self, model: Model, with_dfbetas: bool = False) -> None:
        self._model, self._with_dfbetas = model, with_dfbetas
        self.press = Press()
        self._alone: list[int] = []

    def _block(self, fitted: FittedBlock) -> tuple[dict[str, np.ndarray], Press]:
        estimate = self._model.estimate
        measures = influence(estimate, fitted)
        columns = measures._asdict()
        if self._with_dfbetas:
            changes = dfbetas(estimate, fitted, measures).T
            columns |= {f"dfbetas_{name}": own for name, own in zip(estimate.design.names, changes, strict=True)}
        return columns, Press.of(fitted, measures.leverage)

    def _blocks(self) -> Iterator[dict[str, np.ndarray]]:
        self.press, self._alone = Press(), []
        for columns, own in self._model.map_blocks(self._block):
            self.press += own
            if own.alone:
                self._alone += columns["row"][columns["leverage"] == 1].tolist()
            yield columns

    def __iter__(self) -> Iterator[Table]:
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
        return Table(columns, "Residuals and influence, by row of the source", self.notes)

    @property
    def notes(self) -> list[str]:
        estimate, notes = self._model.estimate, []
        if estimate.exact or not estimate.df_resid:
            return ["The fit is exact, so scaled residuals and Cook's distances are 0/0, and undefined."]
        summed = replace(self.press, alone=0)
        if self._alone:
            notes.append(
                f"Leverage is 1 in row{'s' * (len(self._alone) > 1)} {listing(self._alone)}: the fit passes through "
                "such a row whatever its response, so its scaled residuals and Cook's distance are 0/0, and undefined. "
                f"So is PRESS, which over the other {counted(estimate.n - len(self._alone), 'row')} is "
                f"{number(summed.value)}."
            )
        else:
            notes.append(f"PRESS is {number(summed.value)}, and predicted R² {summed.r_squared(estimate):.4f}.")
        if estimate.df_resid == 1:
            notes.append("Without one of its rows the fit is exact, so studentized residuals are undefined.")
        if estimate.robust:
            notes.append(f"Scaled measures use the classical s, not the {estimate.robust.name} covariance.")
        return notes
