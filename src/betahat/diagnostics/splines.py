"""The natural spline for a predictor whose curve no scale or square can follow."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from betahat.design.transforms import transform_of, width
from betahat.diagnostics.evidence import Evidence
from betahat.diagnostics.finding import LEAST_SHARE, bic_gain
from betahat.diagnostics.remedy import Remedy
from betahat.diagnostics.scales import PLAIN
from betahat.diagnostics.statistics import intraclass_correlation
from betahat.diagnostics.time_order import (
    moves_slowly,
    order_of,
    residual_correlation,
)
from betahat.diagnostics.units import unit_columns
from betahat.errors import BetahatError
from betahat.formula.syntax import Name
from betahat.formula.terms import Variable
from betahat.inference.distributions import f_p_value

_DFS = (3, 4, 5, 6, 8, 10, 12, 15, 20, 25)
_ROWS_TO_A_DF = 8
_FEWEST_VALUES = 13


class Spline(NamedTuple):
    name: Name
    code: str
    remedy: Remedy
    gain: float


def gain_of(evidence: Evidence, remedy: Remedy) -> float:
    """The fall in BIC, by least squares on the sample."""
    before = evidence.on_sample.estimate
    after = evidence.on_sample.after(remedy).estimate
    return bic_gain(before.n, after.sse / before.sse, before.df_resid - after.df_resid)


def best_spline(evidence: Evidence, columns: Mapping[Name, Sequence[Variable]]) -> Spline | None:
    """For the column along which the residuals wave most, the spline in place of its variables that lowers BIC most."""
    evidence = evidence.on_sample
    inflation = _design_effect(evidence)
    chances = {name: _chance_of_waves(evidence, name, variables, inflation) for name, variables in columns.items()}
    name = min(chances, key=chances.__getitem__, default=None)
    if name is None or chances[name] > 0.02 / len(chances):
        return None
    present = sum(width(one.expression) for one in columns[name])
    most = min(evidence.estimate.df_resid // _ROWS_TO_A_DF, len(np.unique(evidence.numbers(name.key))) // 2)
    found: list[Spline] = []
    with suppress(BetahatError):
        for df in (df for df in _DFS if present < df <= most):
            code = f"ns({PLAIN.code(name)}, df={df})"
            remedy = Remedy(replaced=tuple((one.code, code) for one in columns[name]))
            found.append(Spline(name, code, remedy, gain_of(evidence, remedy)))
            if len(found) > 3 and found[-4].gain > max(0, *(one.gain for one in found[-3:])):
                break
    if not found or (most_gain := max(one.gain for one in found)) <= 0:
        return None
    best = next(one for one in found if one.gain >= most_gain - LEAST_SHARE * len(evidence.rows) / 2)
    return None if _follows_memory(evidence.after(best.remedy), name) else best


def _design_effect(evidence: Evidence) -> float:
    """Moulton's factor. Units whose rows agree make waves along any column that differs between them."""
    factors = (
        1 + intraclass_correlation(evidence.standardized[places], groups)[0] * (len(places) / (groups.max() + 1) - 1)
        for places, groups in evidence.once(unit_columns).values()
    )
    return max((1.0, *factors))


def _chance_of_waves(evidence: Evidence, name: Name, variables: Sequence[Variable], inflation: float) -> float:
    """The p-value for the residuals' means in bands of a column, once its square and its log are taken out."""
    x = evidence.numbers(name.key)
    if len(x) < 40 or len(np.unique(x[:: len(x) // 2000 + 1])) < _FEWEST_VALUES:
        return 1.0
    x, whole = x[:: len(x) // 4000 + 1], evidence.standardized[:: len(x) // 4000 + 1]
    # One wild row makes waves unless it is clipped, and a steep parabola does if it is. They must show both ways.
    residuals = np.column_stack([whole, whole.clip(-3, 3)])
    if not any(transform_of(one.expression).spline for one in variables):
        z = (x - x.mean()) / x.std()
        basis = np.column_stack([np.ones(len(x)), z, z * z, *([np.log(x)] if x.min() > 0 else [])])
        residuals = residuals - basis @ np.linalg.lstsq(basis, residuals)[0]
    edges = np.quantile(x, np.linspace(0, 1, min(len(x) // _ROWS_TO_A_DF, 30), endpoint=False)[1:])
    bands = np.unique(np.searchsorted(edges, x), return_inverse=True)[1]
    if bands.max() < 3:
        return 1.0
    correlation, test = min(intraclass_correlation(version, bands) for version in residuals.T)
    p_value = float(f_p_value(test.statistic / inflation, test.df, len(x) - test.df - 1))
    return p_value if correlation >= LEAST_SHARE else 1.0


def _follows_memory(trial: Evidence, name: Name) -> bool:
    """Whether the column moves slowly along the rows, and correlated errors may have made the waves: some are left."""
    order = trial.once(order_of)
    if trial.estimate.exact or order.unit:
        return False
    x, left = trial.numbers(name.key)[order.places], residual_correlation(trial)
    if order.known:
        return moves_slowly(x) and left > 0.1
    # The file may only be sorted by the column. If it is not, nothing but time would make the column move slowly.
    is_sorted = (np.diff(x) >= 0).all() or (np.diff(x) <= 0).all()
    taken_up = trial.estimate.rank / len(x)  # by the spline itself
    return moves_slowly(x) and left + taken_up > (0.4 if is_sorted else 0.25)
