"""Each coefficient's and sigma's own posterior under normal priors: as columns of a table, and as SciPy's objects."""

from __future__ import annotations

import math
from functools import cache
from typing import Any

import numpy as np

from betahat.arrays import Floats
from betahat.posterior.mixture import SigmaMixture, inverse


class _Sigma:
    """Sigma = s exp(x/2), with the methods of `Normals`."""

    def __init__(self, mixture: SigmaMixture) -> None:
        self._s, self._of_x = mixture.estimate.sigma, mixture.log_variance

    def pdf(self, sigma: Floats) -> Floats:
        return 2 * self._of_x.pdf(2 * np.log(sigma / self._s)) / sigma

    def cdf(self, sigma: Floats) -> Floats:
        return self._of_x.cdf(2 * np.log(sigma / self._s))

    def sf(self, sigma: Floats) -> Floats:
        return 1 - self.cdf(sigma)

    def ppf(self, probability: Any) -> Floats:
        return self._s * np.exp(inverse(self._of_x.cdf, probability, 1.0) / 2)

    def mean(self) -> float:
        x, weights = self._of_x.nodes
        return float(self._s * (weights @ np.exp(x / 2)))

    def sd(self) -> float:
        x, weights = self._of_x.nodes
        return math.sqrt(weights @ (self._s * np.exp(x / 2) - self.mean()) ** 2)


def mixture_columns(mixture: SigmaMixture, level: float) -> dict[str, Floats]:
    """The median, standard deviation, limits and probability above 0 of each coefficient, and last of sigma."""
    coef, sigma = mixture.normals(mixture.coefficients), _Sigma(mixture)
    tails = np.array([1, 1 - level, 1 + level]) / 2
    median, lower, upper = np.column_stack([coef.ppf(tails[:, None]), sigma.ppf(tails)])
    sd = np.append(coef.sd(), sigma.sd())
    if not mixture.has_variance:
        sd[np.append(np.linalg.norm(mixture.coefficients.rest, axis=1) > 0, True)] = math.inf
    return {"median": median, "sd": sd, "lower": lower, "upper": upper, "above_zero": np.append(coef.sf(0.0), 1.0)}


def mixture_marginal(mixture: SigmaMixture, column: int | None) -> Any:
    """SciPy's distribution of the coefficient in a column, or with None of sigma."""
    if column is None:
        return _scipy_family()(_Sigma(mixture), mixture.has_variance, 0.0)()
    linear = mixture.coefficients.take([column])
    return _scipy_family()(mixture.normals(linear), mixture.has_variance or not linear.rest.any(), -math.inf)()


@cache
def _scipy_family() -> Any:
    from scipy.stats import rv_continuous  # slow to import

    class Marginal(rv_continuous):  # type: ignore[misc]
        def __init__(self, law: Any, has_variance: bool, lowest: float) -> None:
            super().__init__(a=lowest, name="posterior")
            self._law, self._given = law, {"law": law, "has_variance": has_variance, "lowest": lowest}

        def _updated_ctor_param(self) -> dict[str, Any]:  # from which SciPy makes the frozen copy
            return self._given

        def _each(self, method: str, values: Any) -> Floats:
            """A few thousand values at a time, since each is spread over all the nodes."""
            pieces = np.array_split(np.ravel(values), np.size(values) // 2048 + 1)
            return np.concatenate([getattr(self._law, method)(piece) for piece in pieces]).reshape(np.shape(values))

        def _pdf(self, x: Any) -> Floats:
            return self._each("pdf", x)

        def _cdf(self, x: Any) -> Floats:
            return self._each("cdf", x)

        def _sf(self, x: Any) -> Floats:
            return self._each("sf", x)

        def _ppf(self, probability: Any) -> Floats:
            return self._each("ppf", probability)

        def _stats(self) -> tuple[float, float, None, None]:
            variance = np.ravel(self._law.sd())[0] ** 2 if self._given["has_variance"] else math.inf
            return np.ravel(self._law.mean())[0], variance, None, None

    return Marginal
