"""The F test of lack of fit: the model against one with a free mean for each setting of its predictors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from betahat.arrays import Floats
from betahat.design.groups import Groups
from betahat.errors import ModelError, counted, listing
from betahat.estimation.model import FittedBlock, Model
from betahat.estimation.pile import Pile
from betahat.inference.f_tests import FTest, ratio_test
from betahat.inference.notes import PureError
from betahat.sources.base import Column, joined
from betahat.spelling import either
from betahat.table import Table


@dataclass(frozen=True)
class _Replicates:
    """The residuals by setting. A setting's rows share their fitted value, so these vary as the response does."""

    settings: Sequence[Column]
    weights: Floats
    means: Floats
    pure_error: float

    def __len__(self) -> int:
        return len(self.means)

    @classmethod
    def pooled(cls, parts: Sequence[_Replicates]) -> _Replicates:
        """Sums about each setting's own mean, so that a small pure error keeps its digits beside a large misfit."""
        groups, codes = Groups.of([joined(columns) for columns in zip(*(one.settings for one in parts), strict=True)])
        w, x = np.concatenate([one.weights for one in parts]), np.concatenate([one.means for one in parts])
        totals: Any = np.bincount(codes, w)
        means = np.bincount(codes, w * x) / totals
        return cls(
            groups.keys, totals, means, sum(one.pure_error for one in parts) + float(w @ np.square(x - means[codes]))
        )


def _of_block(keys: Sequence[str], fitted: FittedBlock) -> Pile[_Replicates]:
    block = fitted.block
    weights = np.ones(len(block)) if block.weights is None else block.weights
    rows = _Replicates(list(map(block.column, keys)), weights, fitted.residuals, 0.0)
    return Pile((_Replicates.pooled([rows]),), _Replicates.pooled)


def lack_of_fit_test(model: Model) -> FTest:
    estimate, formula = model.estimate, model.estimate.design.formula
    if estimate.robust or estimate.design.plan.errors:
        raise ModelError(
            "The test of lack of fit holds only for the classical model, with independent errors, which this fit does "
            "not assume. Add the predictor as a factor too, as in 'y ~ x + C(x)', and test that term."
        )
    keys = list(dict.fromkeys(name.key for name in (*formula.predictors, *formula.absorbed_inputs)))
    if not keys:
        raise ModelError("The model has no predictors, so there is no lack of fit to test.")
    found = model.unrepeated.sum_blocks(partial(_of_block, keys)).merged()
    settings, names = len(found), listing(keys)
    df, df_pure = settings - estimate.parameters, estimate.n - settings
    if not df_pure:
        raise ModelError(
            f"Pure error needs replicates, and no two rows agree in {names}. To look for a curve without them, use "
            + either("diagnose().", "'betahat diagnose'.")
        )
    if df < 1:
        raise ModelError(
            f"The model has a coefficient for each of the {counted(settings, 'setting')} of {names}, so it meets "
            "every mean, and there is no lack of fit to test."
        )
    if found.pure_error <= estimate.residual_rounding**2:
        raise ModelError("The replicates agree exactly, so there is no pure error. Are they copies of one reading?")
    sums = np.array([found.weights @ np.square(found.means), found.pure_error, estimate.sse])
    dfs = np.array([df, df_pure, estimate.df_resid])
    table = Table(
        {"term": ["Lack of fit", "Pure error", "Residuals"], "df": dfs, "sum_sq": sums, "mean_sq": sums / dfs}
    )
    hypothesis = f"{' '.join(formula.text.split())} gives the mean at every setting of {names}"
    return ratio_test(hypothesis, (sums[0], df), (sums[1], df_pure), table, [PureError(settings)])
