"""The matrices of a fit as tables: X itself, X'X, X'y, the inverse of X'X, and the coefficients' covariance."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.design.blocks import Blocks
from betahat.design.design import Design
from betahat.errors import LimitError, choose
from betahat.estimation.estimate import Estimate
from betahat.estimation.model import FittedBlock, Model
from betahat.inference.notes import MatrixOfFit
from betahat.sources.base import Batch
from betahat.table import Table, with_index

_TITLES = {
    "X": "Design matrix X",
    "XtX": "X'{W}X",
    "Xty": "X'{W}y",
    "inverse": "Inverse of X'{W}X",
    "covariance": "Covariance of the coefficients",
}
MOST_NUMBERS = 1 << 27
_PIECE_NUMBERS = 1 << 21


def checked_matrix(matrix: Any) -> str:
    """X'X may stand for XtX."""
    return choose(matrix.replace("'", "t") if isinstance(matrix, str) else matrix, list(_TITLES), "matrix")


def matrix_table(model: Model, matrix: Any) -> Table:
    estimate, matrix = model.estimate, checked_matrix(matrix)
    if matrix == "X":
        return _whole_design(model)
    design = estimate.design
    names = design.names[design.shown]
    columns = dict(zip(["X'y"] if matrix == "Xty" else names, _from_summary(estimate, matrix).T, strict=True))
    return _table(estimate, matrix, {"(term)" if "term" in names else "term": names} | columns)


def _table(estimate: Estimate, matrix: str, columns: dict[str, Any]) -> Table:
    plan = estimate.design.plan
    title = _TITLES[matrix].format(W="W" * bool(plan.weights))
    if matrix == "covariance":
        return Table(columns, f"{title}, {estimate.robust.name}" if estimate.robust else title)
    causes = {
        "dropped": matrix == "X" and estimate.sample.dropped,
        "weights": plan.weights and not (matrix == "X" and plan.by_frequency),
        "absorbed": estimate.absorbed,
        "autoregressive": plan.errors and matrix != "X",
        "offsets": matrix == "Xty" and plan.formula.offsets,
        "aliased": matrix == "inverse" and estimate.aliased.any(),
    }
    return Table(columns, title, [MatrixOfFit(cause, matrix == "X") for cause, holds in causes.items() if holds])


def _from_summary(estimate: Estimate, matrix: str) -> Floats:
    shown = estimate.design.shown
    if matrix == "covariance":
        return estimate.vcov[shown, shown]
    if matrix == "inverse":
        root = np.where(estimate.aliased[:, None], np.nan, estimate.inverse_factor)[shown]
        return root @ root.T
    columns = np.column_stack([estimate.factor, estimate.effects])
    columns = (estimate.centre(columns) if estimate.absorbed else columns)[:, shown]
    right = columns[:, -1:] if matrix == "Xty" else columns[:, :-1]
    # X'X = R'R. Its last digits are only rounding, and would hide that counts are whole and that zeros are zero.
    with np.errstate(all="ignore"):
        sizes = np.outer(np.linalg.norm(columns[:, :-1], axis=0), np.linalg.norm(right, axis=0))
        products, unit = columns[:, :-1].T @ right, 10 ** np.clip(np.floor(13.5 - np.log10(sizes)), 0, 300)
    return np.asarray(np.rint(products * unit) / unit + 0.0)


def design_tables(model: Model) -> Iterator[Table]:
    """X in pieces of bounded size, for a file."""
    names = model.estimate.design.names[model.estimate.design.shown]
    for _, rows in _pieces(model):
        yield _table(model.estimate, "X", dict(zip(names, rows.T, strict=True)))


def _whole_design(model: Model) -> Table:
    estimate = model.estimate
    names = estimate.design.names[estimate.design.shown]
    if estimate.n * len(names) > MOST_NUMBERS:
        raise LimitError(
            f"X has {estimate.n:,} rows and {len(names):,} columns, and the limit in memory is {MOST_NUMBERS:,} "
            "numbers. 'betahat design FORMULA DATA -o x.parquet' writes it at any size."
        )
    matrix, places, start = np.empty((len(names), estimate.n)), np.empty(estimate.n, np.intp), 0
    for found, rows in _pieces(model):
        if (stop := start + len(rows)) <= estimate.n:  # or else the source has changed, which the pass will report
            places[start:stop], matrix[:, start:stop] = found, rows.T
        start = stop
    return with_index(_table(estimate, "X", dict(zip(names, matrix, strict=True))), model.source.index, places)


def _pieces(model: Model) -> Iterator[tuple[Indices, Floats]]:
    """Rows of X, with their places in the source."""
    design = model.estimate.design
    length, unshifted = max(_PIECE_NUMBERS // (len(design.names) + 1), 1), np.zeros(len(design.layout.shifted))
    for places, batch in model.ordinary.map_blocks(partial(_predictors, design)):
        for block in Blocks(design, batch, unshifted, fitting=False).between(0, batch.size, length):
            yield places[block.span], block.matrix()[:, design.shown].copy()


def _predictors(design: Design, fitted: FittedBlock) -> tuple[Indices, Batch]:
    columns = {name.key: fitted.block.column(name.key) for name in design.formula.predictors}
    return fitted.rows, Batch(len(fitted.block), columns)
