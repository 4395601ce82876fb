"""Normal priors on some coefficients, as users state them."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from betahat.arguments import finite_number
from betahat.arrays import Floats, Indices
from betahat.errors import BetahatError, LimitError, ModelError
from betahat.estimation.estimate import Estimate
from betahat.inference.expressions import require_estimable
from betahat.inference.lookup import find_coefficient
from betahat.spelling import either

_WIDEST, _FARTHEST = 1e70, 1e30


@dataclass(frozen=True, eq=False)
class NormalPrior:
    """Independent normal distributions of the coefficients in these columns, in their own units."""

    columns: Indices
    means: Floats
    sds: Floats


def read_prior(estimate: Estimate, given: Any) -> NormalPrior | None:
    """From each name to its mean and standard deviation. None, or no names, is the reference prior."""
    example = either('prior={"age": (-1000, 200)}', "--prior 'age=-1000, 200'")
    if not isinstance(given, Mapping | None):
        raise BetahatError(f"A prior gives coefficients a mean and a standard deviation, as in {example}.")
    stated: dict[int, tuple[float, float]] = {}
    for key, pair in (given or {}).items():
        if key == "sigma" and key not in estimate.design.names:
            raise ModelError("Only coefficients take a prior. Sigma keeps the reference prior 1/sigma².")
        column = find_coefficient(estimate.design, key)
        name = estimate.design.names[column]
        require_estimable(estimate, {name: column})
        if column in stated:
            raise BetahatError(f"{name!r} has two priors. Give it one.")
        pair = pair.tolist() if isinstance(pair, np.ndarray) else pair
        if not isinstance(pair, Sequence) or isinstance(pair, str | bytes) or len(pair) != 2:
            raise BetahatError(
                f"The prior of {name!r} must be its mean and standard deviation, as in {example}, not {pair!r:.60}."
            )
        stated[column] = _checked(name, pair, estimate.solution[column], estimate.std_errors[column])
    columns = sorted(stated)
    return NormalPrior(np.array(columns), *np.transpose([stated[j] for j in columns])) if stated else None


def _checked(name: str, pair: Sequence[Any], value: float, error: float) -> tuple[float, float]:
    mean, subject = finite_number(pair[0], f"The prior mean of {name!r}"), f"The prior standard deviation of {name!r}"
    infinite = isinstance(pair[1], float) and pair[1] == math.inf
    if infinite or (sd := finite_number(pair[1], subject)) > _WIDEST * error:
        raise LimitError(f"{subject} is over {_WIDEST:.0e} standard errors. For a flat prior, leave it out.")
    if sd < error / _WIDEST:
        least = "0" if sd <= 0 else f"{1 / _WIDEST:.0e} standard errors"
        raise BetahatError(
            f"{subject} must be above {least}, not {sd:g}. For a coefficient that is known, give a small one, such as "
            f"{error / 1e6:.0e}."
        )
    if abs(mean - value) > _FARTHEST * error:
        raise LimitError(f"The prior mean of {name!r} is over {_FARTHEST:.0e} standard errors from its estimate.")
    return mean, sd
