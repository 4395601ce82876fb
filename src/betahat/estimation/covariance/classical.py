"""The classical covariance s² (X'WX)⁻¹, which holds for independent errors of equal variance.

With √W X = QR, a combination c'b has the `whitened` row c'R⁻¹, and so the variance s² c'(X'WX)⁻¹c = s² ‖c'R⁻¹‖².
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from betahat.arrays import Floats
from betahat.errors import ModelError
from betahat.spelling import either, option

if TYPE_CHECKING:
    from betahat.estimation.estimate import Estimate


def vcov_root(estimate: Estimate, whitened: Floats) -> Floats:
    """S = s c'R⁻¹, with S S' the covariance."""
    return whitened * estimate.sigma


def standard_errors(estimate: Estimate, whitened: Floats) -> Floats:
    """s ‖c'R⁻¹‖: for the coefficients, the roots of the diagonal of s² (X'WX)⁻¹."""
    errors: Floats = estimate.sigma * np.sqrt(np.vecdot(whitened, whitened))
    return errors


def require_independent(estimate: Estimate, what: str) -> None:
    if estimate.errors:
        raise ModelError(
            f"{what} takes the rows as independent, and this fit has {estimate.errors.name} errors. "
            f"Ask it of a fit without {option('errors')}, knowing that it then ignores their correlation."
        )


def require_classical(estimate: Estimate, what: str) -> None:
    estimate.require_independent(what)
    if estimate.robust:
        test, derive = either("test()", "'betahat test'"), either("derive()", "'betahat derive'")
        plan = estimate.design.plan
        classical = f"without {option('cluster')}" if plan.clusters else f"with {option('cov', 'classical')}"
        if plan.weighting == "sampling":
            classical = f"without the sampling weights{f' and {classical}' * bool(plan.clusters)}"
        raise ModelError(
            f"{what} holds only for the classical model, with independent errors of equal variance, and this fit "
            f"uses {estimate.robust.name} standard errors. For a function of the coefficients, use {derive}. "
            f"Use {test} for hypotheses, or refit {classical}."
        )
