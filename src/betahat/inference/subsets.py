"""F ratios of extra sums of squares."""

from __future__ import annotations

from collections.abc import Iterator

from betahat.estimation.estimate import Estimate
from betahat.estimation.subsets import Extra, complement, estimable_part, extra_sum_of_squares
from betahat.inference.distributions import ratio
from betahat.inference.statistics import wald

__all__ = ["Extra", "complement", "estimable_part", "extra_sum_of_squares", "f_notes", "f_ratio"]


def f_ratio(estimate: Estimate, extra: Extra) -> float:
    """F = (extra SS/df) / s², or under a robust covariance Wald's form of the same test."""
    if estimate.robust:
        return wald(estimate, extra.departures, extra.directions)
    return float(ratio(ratio(extra.sum_sq, extra.df), estimate.sigma**2))


def f_notes(estimate: Estimate, undefined: bool) -> Iterator[str]:
    """How F was found, if not in the usual way, and why some F that has degrees of freedom is `undefined`."""
    if not estimate.df_resid:
        yield "There are as many coefficients as rows, so nothing is left to estimate sigma, and F is undefined."
    elif estimate.exact:
        yield "The fit is exact, so F is infinite, or 0/0 and undefined where the sum of squares is also 0."
    elif estimate.robust:
        yield (
            f"F is Wald's test on the {estimate.robust.name} covariance, with {estimate.df:,} denominator df. "
            "It is a ratio of mean squares only in the classical model."
        )
        if undefined:
            yield "F is undefined where that covariance is singular: too few clusters, or rows of leverage 1."
